//! Finds races between clusters, once they have run.
//!
//! Only a flag in global memory can put one cluster after another. So two accesses that conflict race,
//! unless one comes before a flag that its cluster sets, and the other after its cluster has read one.

use super::super::clock::Clock;
use super::cells::{GlobalPages, PAGE, Page, Record};
use super::witness::Witnesses;
use crate::context::Context;
use crate::event::Place;

/// What one cluster has done to global memory.
pub(super) struct Footprint {
    cluster: [u32; 3],
    pub pages: GlobalPages,
    /// All that comes before one of its flags, if it has been followed to its end.
    pub flagged: Option<Clock>,
}

impl Footprint {
    pub fn new(cluster: [u32; 3]) -> Self {
        Self {
            cluster,
            pages: GlobalPages::default(),
            flagged: None,
        }
    }

    /// Whether a flag may put its `own` access before the `other` of another cluster.
    fn may_hand_over(&self, own: Record, other: Record) -> bool {
        // Working code polls a word that another block sets with a plain store.
        let is_flag = own.is(Record::STRONG) || other.is(Record::STRONG);
        other.is(Record::LATE)
            && (is_flag || (self.flagged.as_ref()).is_none_or(|it| it.covers(own.epoch())))
    }
}

pub(super) fn compare(context: &Context<'_>, clusters: &[Footprint], witnesses: &mut Witnesses) {
    for (index, later) in clusters.iter().enumerate() {
        for earlier in &clusters[..index] {
            for (number, page) in &later.pages.0 {
                let Some(other) = earlier.pages.0.get(number) else {
                    continue;
                };
                for_each_conflict([other, page], |[a, b], offset| {
                    if !earlier.may_hand_over(a, b) && !later.may_hand_over(b, a) {
                        let place = Place::Global((number * PAGE + offset) as u64);
                        witnesses.race(context, place, [(earlier.cluster, a), (later.cluster, b)]);
                    }
                });
            }
        }
    }
}

fn for_each_conflict(pages: [&Page; 2], mut visit: impl FnMut([Record; 2], usize)) {
    let width = PAGE / pages[0].pieces().max(pages[1].pieces()).max(1);
    for offset in (0..PAGE).step_by(width) {
        let is_firm = |record: &&Record| record.lanes != 0 && !record.is(Record::TENTATIVE);
        let is_one_value = || {
            let values = pages.map(|page| page.value(offset..offset + width));
            values[0].is_some() && values[0] == values[1]
        };
        for &a in pages[0].cell(offset).0.iter().filter(is_firm) {
            for &b in pages[1].cell(offset).0.iter().filter(is_firm) {
                if (a.conflicts_with(b) || b.conflicts_with(a)) && !is_one_value() {
                    visit([a, b], offset);
                }
            }
        }
    }
}

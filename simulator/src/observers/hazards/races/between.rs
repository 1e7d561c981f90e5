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
}

pub(super) fn compare(context: &Context<'_>, clusters: &[Footprint], witnesses: &mut Witnesses) {
    for (index, later) in clusters.iter().enumerate() {
        for earlier in &clusters[..index] {
            compare_two(context, [earlier, later], witnesses);
        }
    }
}

fn compare_two(context: &Context<'_>, pair: [&Footprint; 2], witnesses: &mut Witnesses) {
    // Working code polls a word that another block sets with a plain store. What that flag comes after is not known.
    let mut has_plain_flag = [false; 2];
    let mut unflagged = Vec::new();
    let mut report = |records: [Record; 2], place| {
        witnesses.race(
            context,
            place,
            [0, 1].map(|side| (pair[side].cluster, records[side])),
        );
    };
    for (number, page) in &pair[1].pages.0 {
        let Some(other) = pair[0].pages.0.get(number) else {
            continue;
        };
        for_each_conflict([other, page], |records, offset| {
            let place = Place::Global((number * PAGE + offset) as u64);
            let is_flagged = |side: usize| {
                let flagged = pair[side].flagged.as_ref();
                records[1 - side].is(Record::LATE)
                    && flagged.is_none_or(|it| it.covers(records[side].epoch()))
            };
            match records.iter().position(|it| it.is(Record::STRONG)) {
                _ if !records.iter().any(|it| it.is(Record::LATE)) => report(records, place),
                Some(side) => has_plain_flag[1 - side] |= !records[side].is(Record::WRITE),
                None if is_flagged(0) || is_flagged(1) => {}
                None => unflagged.push((records, place)),
            }
        });
    }
    for (records, place) in unflagged {
        if !(0..2).any(|side| has_plain_flag[side] && records[1 - side].is(Record::LATE)) {
            report(records, place);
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

//! Finds races between clusters, once they have run.
//!
//! Only a flag in global memory can put one cluster after another. So two accesses race if they
//! conflict, and neither cluster had yet read such a flag.

use super::cells::{GlobalPages, PAGE, Page, Record};
use super::witness::Witnesses;
use crate::context::Context;
use crate::event::Place;

pub(super) fn compare(
    context: &Context<'_>,
    clusters: &[([u32; 3], GlobalPages)],
    witnesses: &mut Witnesses,
) {
    for (index, (later, later_pages)) in clusters.iter().enumerate() {
        for (earlier, earlier_pages) in &clusters[..index] {
            for (number, page) in &later_pages.0 {
                let Some(other) = earlier_pages.0.get(number) else {
                    continue;
                };
                for_each_conflict([other, page], |[a, b], offset| {
                    let place = Place::Global((number * PAGE + offset) as u64);
                    witnesses.race(context, place, [(*earlier, a), (*later, b)]);
                });
            }
        }
    }
}

fn for_each_conflict(pages: [&Page; 2], mut visit: impl FnMut([Record; 2], usize)) {
    let width = PAGE / pages[0].pieces().max(pages[1].pieces()).max(1);
    for offset in (0..PAGE).step_by(width) {
        let is_early =
            |record: &&Record| record.lanes != 0 && !record.is(Record::LATE | Record::TENTATIVE);
        let is_one_value = || {
            let values = pages.map(|page| page.value(offset..offset + width));
            values[0].is_some() && values[0] == values[1]
        };
        for &a in pages[0].cell(offset).0.iter().filter(is_early) {
            for &b in pages[1].cell(offset).0.iter().filter(is_early) {
                if (a.conflicts_with(b) || b.conflicts_with(a)) && !is_one_value() {
                    visit([a, b], offset);
                }
            }
        }
    }
}

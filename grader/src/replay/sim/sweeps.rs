//! Adds up where the tensor copies of a plan's launches went.

use warpgrade_simulator as simulator;

use super::Simulator;
use crate::model::plan;
use crate::model::sweep::{Reach, Sweep};

/// A plan that has more maps and directions than this gets no sweeps.
const MOST: usize = 16;

/// The map and the direction, without the coordinates.
fn key(it: &simulator::Sweep) -> impl PartialEq + use<> {
    let sides: Vec<_> = it.reaches.iter().map(|it| (it.size, it.side)).collect();
    (it.address, it.is_load, it.element_bytes, it.swizzle, sides)
}

/// Adds one launch's sweeps to those of the launches before it.
pub(super) fn add(all: &mut Vec<simulator::Sweep>, more: Vec<simulator::Sweep>) {
    for sweep in more {
        let Some(known) = all.iter_mut().find(|it| key(it) == key(&sweep)) else {
            all.truncate(MOST);
            all.push(sweep);
            continue;
        };
        for (known, new) in known.reaches.iter_mut().zip(sweep.reaches) {
            (known.first, known.last) = (known.first.min(new.first), known.last.max(new.last));
            known.step = known.step.into_iter().chain(new.step).min();
        }
    }
}

impl Simulator<'_> {
    /// Where the unchanged plan's copies went in the rubric's buffers, if its output was wrong here.
    pub fn sweeps(&self) -> Option<Vec<Sweep>> {
        let seen = self.seen.as_ref().filter(|seen| seen.is_wrong)?;
        let buffers = 0..self.job.workload().buffers().len();
        let reach = |it: &simulator::Reach| Reach {
            size: it.size,
            side: it.side,
            first: it.first,
            last: it.last,
            step: it.step,
        };
        let sweep = |it: &simulator::Sweep| {
            Some(Sweep {
                buffer: (buffers.clone()).find(|&index| plan::slot(index).contains(&it.address))?,
                is_load: it.is_load,
                element_bytes: it.element_bytes,
                swizzle: it.swizzle,
                reaches: it.reaches.iter().map(reach).collect(),
                shared: it.shared.clone(),
                place: self.place(&it.site),
            })
        };
        (1..=MOST)
            .contains(&seen.sweeps.len())
            .then(|| seen.sweeps.iter().filter_map(sweep).collect())
    }
}

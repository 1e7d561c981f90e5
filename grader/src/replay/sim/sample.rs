//! Searching a few blocks for hazards, where a GPU runs the whole.

use std::collections::HashSet;

use warpgrade_simulator::{self as simulator, Earlier, FlawKind, GlobalMemory};

use super::{Simulator, Stopped, words};
use crate::model::plan::{Action, volume};
use crate::model::report::Finding;

/// How many differently shaped launches are searched.
const MAX_SHAPES: usize = 4;

/// The steps of the first cluster: enough for one SM's share of a gigabyte in boxes of 512 bytes,
/// since some flaws show only at the exit. One that needs more is searched up to there.
const LONG_STEPS: u64 = 4_000_000;

/// The steps of each cluster that is searched for what sets it apart from the first.
const SHORT_STEPS: u64 = 200_000;

/// A larger fill or copy is left out.
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// Performs an upload, or a small fill or copy. Returns whether memory is as the step would leave it.
pub(super) fn perform_if_small(memory: &mut GlobalMemory, action: &Action) -> bool {
    match *action {
        Action::Launch(_) => false,
        Action::Fill { to, byte, bytes } => {
            bytes <= MAX_COPIED_BYTES && memory.fill(to, bytes, byte).is_ok()
        }
        Action::Copy { to, from, bytes } => {
            bytes <= MAX_COPIED_BYTES && memory.copy(to, from, bytes).is_ok()
        }
        Action::Upload { to, ref data } => memory.write(to, data).is_ok(),
        _ => true,
    }
}

impl Simulator<'_> {
    /// The hazards in three clusters of each shape of launch: the first two, which may race with each
    /// other, and the last, which has the tail. A fixed choice gives every grading the same findings.
    pub fn sampled_hazards(&self) -> Vec<Finding> {
        let request = self.job.request(0);
        let Ok((
            Stopped {
                mut device,
                addresses,
            },
            steps,
        )) = self.set_up(self.program(&self.program), request)
        else {
            return Vec::new();
        };
        let (mut shapes, mut found) = (HashSet::new(), Vec::new());
        let mut earlier = Earlier::AllRan;
        for (index, step) in steps.iter().enumerate() {
            // A sample is undone, so it leaves no result to find a hazard in.
            self.follow_heap(&mut device, &addresses, index, &mut Vec::new());
            let was_done = match &step.action {
                Action::Launch(launch) => {
                    let shape = (&launch.kernel, launch.grid, launch.block, launch.cluster);
                    // What a first call merely tried out would crowd out the launches that count.
                    let counts = index >= self.job.second_call.unwrap_or(0);
                    if counts && shapes.len() < MAX_SHAPES && shapes.insert(shape) {
                        let clusters =
                            volume(launch.grid) / launch.cluster.map_or(1, volume).max(1);
                        let spread = [0, 1, clusters.saturating_sub(1)];
                        for (choices, step_budget) in
                            [(&[0][..], LONG_STEPS), (&spread, SHORT_STEPS)]
                        {
                            let sampled = simulator::Launch {
                                step_budget,
                                ..self.translate(launch, request)
                            };
                            let flaws = device.examine_sample(&sampled, choices, earlier);
                            found.extend(flaws.into_iter().flatten());
                        }
                    }
                    false
                }
                other => perform_if_small(device.memory_mut(), other),
            };
            if !was_done {
                earlier = Earlier::SomeSkipped;
            }
        }
        // The card ends the kernel, so a block that cannot end here lacks only the other blocks.
        found.retain(|flaw| flaw.kind != FlawKind::Deadlock);
        let mut hazards = Vec::new();
        words::add_hazards(self.job.sources, &found, &mut hazards);
        hazards
    }
}

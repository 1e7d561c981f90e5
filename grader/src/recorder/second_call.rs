//! A launcher's second call, and whether it only repeats the first.

use super::calls::Runtime;

use crate::model::plan::{self, Action, Step};

/// How much of each thing the plan had when the second call began.
#[derive(Clone, Copy, Debug)]
pub(super) struct Start {
    pub steps: usize,
    pub launches: usize,
    pub heap_bytes: u64,
    maps: usize,
    streams: usize,
    events: usize,
}

impl Start {
    /// A step of the second call, with whatever that call made numbered as if it had come first.
    fn renumbered(&self, step: &Step) -> Step {
        let index = |index: usize, before| index.checked_sub(before).unwrap_or(index);
        let payload = |bytes: &mut [u8]| {
            for (offset, map) in plan::tokens(bytes).collect::<Vec<_>>() {
                let token = plan::token(index(map, self.maps));
                bytes[offset..offset + token.len()].copy_from_slice(&token);
            }
        };
        let mut action = step.action.clone();
        match &mut action {
            Action::Launch(launch) => payload(&mut launch.parameters),
            Action::Upload { data, .. } => payload(data),
            Action::Record(event) | Action::Wait(event) | Action::SyncEvent(event) => {
                *event = index(*event, self.events);
            }
            Action::Fill { .. } | Action::Copy { .. } | Action::SyncStream | Action::SyncDevice => {
            }
        }
        let stream = step.stream.checked_sub(1);
        Step {
            stream: stream.map_or(0, |stream| index(stream, self.streams) + 1),
            action,
        }
    }
}

impl Runtime<'_> {
    /// Starts the second call if one is due, and says whether it did. A first call that has already
    /// gone wrong is judged alone.
    pub(super) fn begin_second_call(&mut self) -> bool {
        let is_due = self.calls_twice
            && self.second_call.is_none()
            && self.pending.is_none()
            && self.gap.is_none()
            && !self.launch_traces.is_empty();
        if is_due {
            let plan = &self.plan;
            self.second_call = Some(Start {
                steps: plan.steps.len(),
                launches: self.launch_traces.len(),
                heap_bytes: plan.heap_bytes,
                maps: plan.maps.len(),
                streams: plan.streams.len(),
                events: plan.events,
            });
        }
        is_due
    }

    /// Drops a second call that can only do what the first did, so that a replay makes one call.
    pub(super) fn drop_repeated_call(&mut self) {
        let (Some(start), plan) = (self.second_call, &mut self.plan) else {
            return;
        };
        // The same launches can do other work if the first call has left a note on the device.
        if start.heap_bytes > 0 || self.image.has_own_variables() {
            return;
        }
        let (first, second) = plan.steps.split_at(start.steps);
        let (old_maps, new_maps) = plan.maps.split_at(start.maps);

        let repeats = first.len() == second.len()
            && (first.iter().zip(second)).all(|(old, new)| *old == start.renumbered(new))
            && old_maps.starts_with(new_maps);
        if repeats {
            plan.steps.truncate(start.steps);
            plan.maps.truncate(start.maps);
            plan.streams.truncate(start.streams);
            (plan.events, plan.heap_bytes) = (start.events, start.heap_bytes);
            self.launch_traces.truncate(start.launches);
            self.second_call = None;
        }
    }
}

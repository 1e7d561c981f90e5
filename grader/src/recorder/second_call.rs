//! A launcher's second call, and whether it only repeats the first.

use warpgrade_reference::tensor_map::TensorMap;

use super::calls::Runtime;
use super::memory::HOST_PAGE_BYTES;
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
    fn address(&self, address: u64) -> u64 {
        let is_new = (plan::HEAP + self.heap_bytes..plan::SYMBOLS).contains(&address);
        address - if is_new { self.heap_bytes } else { 0 }
    }

    /// A step of the second call, with whatever that call made numbered as if it had come first.
    fn renumbered(&self, step: &Step) -> Step {
        let index = |index: usize, before| index.checked_sub(before).unwrap_or(index);
        let payload = |bytes: &mut [u8]| {
            for (offset, map) in plan::tokens(bytes).collect::<Vec<_>>() {
                let token = plan::token(index(map, self.maps));
                bytes[offset..offset + token.len()].copy_from_slice(&token);
            }
            for word in bytes.as_chunks_mut().0 {
                *word = self.address(u64::from_le_bytes(*word)).to_le_bytes();
            }
        };
        let mut action = step.action.clone();
        match &mut action {
            Action::Launch(launch) => payload(&mut launch.parameters),
            Action::Upload { to, data } => {
                *to = self.address(*to);
                payload(data);
            }
            Action::Fill { to, .. } => *to = self.address(*to),
            Action::Copy { to, from, .. } => {
                (*to, *from) = (self.address(*to), self.address(*from))
            }
            Action::Record(event) | Action::Wait(event) | Action::SyncEvent(event) => {
                *event = index(*event, self.events);
            }
            Action::SyncStream | Action::SyncDevice => {}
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
            let plan = &mut self.plan;
            // New allocations then lie as the first call's did, only further on.
            plan.heap_bytes = plan.heap_bytes.next_multiple_of(HOST_PAGE_BYTES);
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

    /// Drops a second call that asked for just what the first did, so that a replay makes one call.
    pub(super) fn drop_repeated_call(&mut self) {
        let (Some(start), plan) = (self.second_call, &mut self.plan) else {
            return;
        };
        let (first, second) = plan.steps.split_at(start.steps);
        let (old_maps, new_maps) = plan.maps.split_at(start.maps);
        let moved = |map: &Option<TensorMap>| {
            let mut map = map.clone()?;
            map.address = start.address(map.address);
            Some(map)
        };
        let repeats = first.len() == second.len()
            && (first.iter().zip(second)).all(|(old, new)| *old == start.renumbered(new))
            && new_maps.len() <= old_maps.len()
            && (old_maps.iter().zip(new_maps)).all(|(old, new)| *old == moved(new));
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

//! The log of a launcher's allocations.

use std::ops::Range;

use super::calls::Runtime;
use super::places::Places;
use super::wire::{Call, Trace};
use crate::model::heap::{HeapCall, HeapCallKind};

/// A longer log is dropped whole, since part of one would make honest accesses look stray.
const MAX_CALLS: usize = 1 << 16;

/// How many calls have their lines looked up.
const MAX_TRACES: usize = 256;

#[derive(Default)]
pub(super) struct HeapLog {
    calls: Vec<HeapCall>,
    /// Where the first of them were made.
    pub traces: Vec<Trace>,
}

impl HeapLog {
    pub(super) fn finish(&mut self, places: &Places) -> Vec<HeapCall> {
        let mut calls = std::mem::take(&mut self.calls);
        if calls.len() > MAX_CALLS {
            calls.clear();
        }
        for (call, trace) in calls.iter_mut().zip(&self.traces) {
            call.place = places.of(trace);
        }
        calls
    }
}

impl Runtime<'_> {
    pub(super) fn log_heap(&mut self, kind: HeapCallKind, addresses: Range<u64>, call: &Call) {
        if self.runs_main() || self.heap.calls.len() > MAX_CALLS {
            return;
        }
        if self.heap.traces.len() < MAX_TRACES {
            self.heap.traces.push(call.trace.clone());
        }
        self.heap.calls.push(HeapCall {
            steps: self.plan.steps.len(),
            kind,
            addresses,
            place: None,
        });
    }
}

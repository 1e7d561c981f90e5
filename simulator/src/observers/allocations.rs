//! Holds each ordinary access to the heap against the host's allocations.

use std::ops::Range;

use crate::context::Context;
use crate::event::{At, Event, Observer, Place, Reporter};
use crate::flaw::FlawKind;

/// `cudaMalloc` aligns to this, so a card never faults before the next multiple. Working code reads
/// there, as with a last `float4`, and such a read counts only if its value reaches a result.
const ROUNDING: u64 = 256;

pub(crate) struct Allocations {
    /// Empty unless the launch is examined.
    heap: Range<u64>,
    /// The live allocation that was used last.
    sound: Range<u64>,
}

impl Observer for Allocations {
    type Output = ();

    fn new(context: &Context<'_>) -> Self {
        let heap = context.is_examined.then(|| context.memory.heap().clone());
        Self {
            heap: heap.unwrap_or_default(),
            sound: 0..0,
        }
    }

    #[inline(always)]
    fn observe(&mut self, event: &Event<'_>, (): &mut (), reporter: &mut Reporter<'_>) {
        if let Event::Access {
            at,
            access,
            is_write,
            ..
        } = *event
            && let Place::Global(start) = access.place
            && self.heap.contains(&start)
        {
            let end = start + access.length() as u64;
            if start < self.sound.start || end > self.sound.end {
                self.check(at, start..end, is_write, reporter);
            }
        }
    }
}

impl Allocations {
    #[inline(never)]
    fn check(&mut self, at: At, used: Range<u64>, is_write: bool, reporter: &mut Reporter<'_>) {
        let (memory, launch) = (reporter.context.memory, reporter.context.launch);
        let Some(below) = memory.allocation_below(used.start) else {
            return;
        };
        let (verb, end) = (
            if is_write { "writes" } else { "reads" },
            below.addresses.end,
        );
        let is_inside = used.start < end;
        if let Some(freed) = below.freed.as_ref().filter(|_| is_inside) {
            reporter.report(FlawKind::UseAfterFree, at, None, |who, _| {
                let what = below.name(used.start);
                format!("{who} {verb} {what} here, after that memory was freed{freed}")
            });
        } else if used.end <= end {
            self.sound = below.addresses.clone();
        } else if is_write || used.end > end.next_multiple_of(ROUNDING) {
            reporter.report(FlawKind::AllocationOverrun, at, None, |who, _| {
                let meant = memory.allocation_meant(used.start, launch.parameters);
                let what = meant.unwrap_or(below).stray(used.start.max(end));
                format!("{who} {verb} {what}")
            });
        }
    }
}

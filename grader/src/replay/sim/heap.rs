//! Telling the simulator of the launcher's own allocations, so that it can find hazards there.

use std::ops::Range;

use warpgrade_simulator::{Device, FlawKind};

use super::{Simulator, words};
use crate::model::heap::HeapCallKind;
use crate::model::report::{Finding, FindingKind};
use crate::replay::rewrite::Addresses;

impl Simulator<'_> {
    /// Takes the calls that the launcher made just before the step at `index`.
    pub(super) fn follow_heap(
        &self,
        device: &mut Device<'_>,
        addresses: &Addresses,
        index: usize,
        hazards: &mut Vec<Finding>,
    ) {
        let later = &self.job.heap[self.job.heap.partition_point(|call| call.steps < index)..];
        for call in later.iter().take_while(|call| call.steps == index) {
            let range = call.addresses.clone();
            let place = call.place.as_ref().map(ToString::to_string);
            match call.kind {
                HeapCallKind::Allocate => device.memory_mut().allocate(range, false, place),
                HeapCallKind::AllocateMapped => device.memory_mut().allocate(range, true, place),
                HeapCallKind::Free => device.memory_mut().free(range.start, place),
                HeapCallKind::ReadNumber => self.examine_result(device, addresses, range, hazards),
            }
        }
    }

    /// Adds a hazard if what lies at these `recorded` addresses comes from memory that nothing wrote.
    pub(super) fn examine_result(
        &self,
        device: &Device<'_>,
        addresses: &Addresses,
        recorded: Range<u64>,
        hazards: &mut Vec<Finding>,
    ) {
        let start = addresses.real(recorded.start);
        let flaw = device.examine_result(start..start + (recorded.end - recorded.start));
        // A read that races finds nothing written only when it happens to come first.
        let flaw = flaw.filter(|flaw| {
            let race = (
                FindingKind::Hazard(FlawKind::DataRace),
                self.place(&flaw.site),
            );
            (hazards.iter()).all(|it| (&it.kind, &it.place) != (&race.0, &race.1))
        });
        words::add_hazards(self.job.sources, flaw.as_slice(), hazards);
    }
}

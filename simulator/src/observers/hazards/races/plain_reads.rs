//! The short path for most accesses: plain reads of a block's own shared memory, which every write to
//! it plainly comes before. It leaves the records, and counts the work, as the full check does.

use std::ops::Range;

use super::Search;
use super::cells::{PAGE, Record};
use crate::address::RESERVED_SHARED;
use crate::event::{Coalesced, Place};
use crate::lanes::Lanes;

/// The latest read, if it was of one element. The lanes that come next often read the same one.
pub(super) struct Repeats {
    place: Place,
    block: usize,
    page: usize,
    bytes: Range<usize>,
    /// The lanes that know what the first did.
    alike: Lanes,
    /// Its lanes are those that have repeated the read, and are not in the page's records yet.
    record: Record,
    work: u64,
}

impl Search {
    /// Takes note of a read that repeats the one before, and returns the work.
    #[inline(always)]
    pub(super) fn repeat_read(&mut self, access: &Coalesced) -> Option<u64> {
        let repeats = self.repeats.as_mut()?;
        let is_repeat = access.place == repeats.place
            && access.lanes.is_power_of_two()
            && access.lanes & repeats.alike != 0;
        is_repeat.then(|| {
            repeats.record.lanes |= access.lanes;
            repeats.work
        })
    }

    /// Must come before any event that is not such a repeat.
    #[inline(always)]
    pub(super) fn record_repeats(&mut self) {
        if let Some(repeats) = self.repeats.take().filter(|it| it.record.lanes != 0) {
            let page = self.shared[repeats.block].page(repeats.page);
            page.add_lanes(repeats.bytes, repeats.record);
        }
    }

    /// Returns the work, or `None` if the read needs the full check.
    #[inline(never)]
    pub(super) fn read_plainly(&mut self, warp: usize, access: &Coalesced) -> Option<u64> {
        self.record_repeats();
        let Place::Shared { block, offset } = access.place else {
            return None;
        };
        let reader = &self.order.warps[warp];
        let (number, start) = (offset / PAGE, offset % PAGE);
        let bytes = start..start + access.length();
        let is_plain = self.is_plain_load
            && block == reader.block
            && offset >= RESERVED_SHARED as usize
            && bytes.end <= PAGE
            && self.doubts.are_written(block, number, &bytes);
        let (alike, clock) = reader.clocks.common(access.lanes).filter(|_| is_plain)?;
        let record = |lanes| Record {
            time: reader.clocks.now(0).time,
            lanes,
            pc: self.pc,
            warp: warp as u16,
            flags: Record::LATE * u8::from(self.order.has_heard_from_outside),
        };
        let page = self.shared[block].page(number);
        let growth = page.fit(access.size);
        let mut work = 1;
        if bytes.len() == access.size {
            work += page.read(bytes.clone(), record(access.lanes), clock)?;
            self.repeats = Some(Repeats {
                place: access.place,
                block,
                page: number,
                bytes,
                alike,
                record: record(0),
                work,
            });
        } else {
            for (lane, within) in access.offsets() {
                let start = start + within;
                work += page.read(start..start + access.size, record(1 << lane), clock)?;
            }
        }
        Some(growth + work)
    }
}

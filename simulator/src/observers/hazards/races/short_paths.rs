//! Short paths for the commonest accesses, which find what the full check would: plain reads of an
//! input or of a block's own shared memory, a warp's store to a whole page of global memory, and lanes that read
//! or atomically update one element in turn.

use std::ops::Range;

use super::cells::{PAGE, Record};
use super::{Gathered, Search};
use crate::address::RESERVED_SHARED;
use crate::context::Context;
use crate::decode::role::Role;
use crate::event::{Coalesced, Place};
use crate::lanes::Lanes;

/// The latest access, if it was to one element. The lanes that come next often use the same one.
pub(super) struct Repeats {
    place: Place,
    page: usize,
    bytes: Range<usize>,
    /// The lanes that know what the first did.
    alike: Lanes,
    /// All, or none if each repeat comes after the one before and so stands for it.
    kept: Lanes,
    /// Its lanes are those that have repeated the access, and are not in the page's records yet.
    record: Record,
    work: u64,
}

impl Search {
    /// Whether an access repeats the one before, which it then notes, or is a store, whose values
    /// come with the next event.
    #[inline(always)]
    pub(super) fn needs_no_look(&mut self, access: &Coalesced, is_write: bool) -> bool {
        if let Some(repeats) = &mut self.repeats
            && access.place == repeats.place
            && access.lanes.is_power_of_two()
            && access.lanes & repeats.alike != 0
        {
            repeats.record.lanes = repeats.record.lanes & repeats.kept | access.lanes;
            self.work_left = self.work_left.saturating_sub(repeats.work);
            return true;
        }
        is_write && self.is_store
    }

    /// Must come before any event that is not such a repeat.
    #[inline(always)]
    pub(super) fn record_repeats(&mut self, gathered: &mut Gathered) {
        if let Some(repeats) = &self.repeats {
            if repeats.record.lanes != 0 {
                let page = match repeats.place {
                    Place::Shared { block, .. } => self.shared[block].page(repeats.page),
                    _ => gathered.global[self.number].pages.page(repeats.page),
                };
                page.add_lanes(repeats.bytes.clone(), repeats.record, repeats.kept);
            }
            self.repeats = None;
        }
    }

    /// Takes one lane's atomic or copy, if every earlier access plainly comes before it.
    #[inline(always)]
    pub(super) fn add_one(
        &mut self,
        warp: usize,
        access: &Coalesced,
        start: usize,
        record: Record,
        gathered: &mut Gathered,
    ) -> bool {
        let page = match access.place {
            Place::Shared { block, .. } => self.shared[block].page(start / PAGE),
            _ => gathered.global[self.number].pages.page(start / PAGE),
        };
        let (within, lanes) = (start % PAGE, access.lanes);
        let clocks = &self.order.warps[warp].clocks;
        page.add_one(
            within..within + access.size,
            Record { lanes, ..record },
            clocks,
        )
    }

    /// One lane's atomic at `start` has been checked and recorded. Once two lanes have updated an
    /// element in turn, the warp has learnt all that it can from it, and a third changes only who was last.
    #[inline]
    pub(super) fn expect_repeats(
        &mut self,
        (warp, access, start): (usize, &Coalesced, usize),
        record: Record,
        gathered: &mut Gathered,
    ) {
        let (place, updater) = (access.place, &self.order.warps[warp]);
        let is_second = self.updated.replace(place) == Some(place);
        let is_asynchronous = usize::from(record.warp) != warp;
        if !is_second || is_asynchronous || self.doubts.is_atomic_in_doubt() {
            return;
        }
        let number = start / PAGE;
        let page = match place {
            Place::Shared { block, .. } if block != updater.block => return,
            Place::Shared { block, .. } => self.shared[block].page(number),
            _ => gathered.global[self.number].pages.page(number),
        };
        let bytes = start % PAGE..start % PAGE + access.size;
        let common = updater.clocks.common(access.lanes);
        self.repeats = common
            .filter(|(_, clock)| page.is_same_for_all_lanes(bytes.clone(), record, clock))
            .map(|(alike, _)| Repeats {
                place,
                page: number,
                bytes,
                alike,
                kept: if self.order.has_flag_readers {
                    0
                } else {
                    Lanes::MAX
                },
                record,
                work: 1,
            });
    }

    /// Passes over a plain read of the input that was used last. Returns the work.
    #[inline(always)]
    pub(super) fn read_input(&self, address: u64, context: &Context<'_>) -> Option<u64> {
        (self.regions[1].contains(&address) && !context.memory.may_be_unset(address)).then_some(1)
    }

    /// Takes a plain store to one whole page of global memory. Returns the work,
    /// or `None` if the store needs the full check.
    #[inline(always)]
    pub(super) fn write_plainly(
        &mut self,
        warp: usize,
        access: &Coalesced,
        bytes: &[u8],
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> Option<u64> {
        let (Place::Global(address), op) = (access.place, self.op(context)) else {
            return None;
        };
        let is_plain = (address as usize).is_multiple_of(PAGE)
            && access.size >= 4
            && !op.is_strong()
            && op.role != Role::Asynchronous
            && !self.doubts.is_watching();
        let value = bytes.try_into().ok().filter(|_| is_plain)?;
        if self.is_input(address, context) {
            return None;
        }
        self.record_repeats(gathered);
        let record = Record {
            lanes: access.lanes,
            ..self.record(warp, true, context)
        };
        let (_, clock) = self.order.warps[warp].clocks.common(access.lanes)?;
        let page = gathered.global[self.number]
            .pages
            .page(address as usize / PAGE);
        Some(1 + page.write_row(record, value, clock)?)
    }

    /// Takes a plain read that every write plainly comes before. Returns the work, or `None` if the read needs the full check.
    #[inline(never)]
    pub(super) fn read_plainly(
        &mut self,
        warp: usize,
        access: &Coalesced,
        gathered: &mut Gathered,
    ) -> Option<u64> {
        self.record_repeats(gathered);
        let Place::Shared { block, offset } = access.place else {
            return None;
        };
        let reader = &self.order.warps[warp];
        let (number, start) = (offset / PAGE, offset % PAGE);
        let bytes = start..start + access.length();
        let is_plain = block == reader.block
            && offset >= RESERVED_SHARED as usize
            && bytes.end <= PAGE
            && self.doubts.are_written(block, number, &bytes);
        let (alike, clock) = reader.clocks.common(access.lanes).filter(|_| is_plain)?;
        let record = |lanes| Record {
            time: reader.clocks.now(0).time,
            lanes,
            pc: self.pc,
            warp: warp as u16,
            flags: Record::LATE * u16::from(self.order.has_heard_from_outside),
        };
        let page = self.shared[block].page(number);
        let growth = page.fit(access.size);
        let mut work = 1;
        if bytes.len() == access.size {
            work += page.read(bytes.clone(), record(access.lanes), clock)?;
            self.repeats = Some(Repeats {
                place: access.place,
                page: number,
                bytes,
                alike,
                kept: Lanes::MAX,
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

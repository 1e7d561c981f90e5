//! Checks each ordinary access of a cluster against its earlier ones.

use super::cells::{PAGE, Record, pages};
use super::{Gathered, Search, idioms};
use crate::address::RESERVED_SHARED;
use crate::context::Context;
use crate::decode::op::{Access, Action, Source};
use crate::decode::role::Role;
use crate::event::{At, Coalesced, Place, Values};
use crate::lanes::{self, Lanes};

/// One access of some lanes.
pub(super) struct Touch<'a> {
    pub at: At,
    pub access: Coalesced,
    pub kind: Kind<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Read,
    /// By an atomic or a copy.
    Write,
    /// With the bytes that it leaves, and the warp's registers.
    Store(&'a [u8], &'a dyn Values),
}

/// Of lanes that store to one place, the first whose value the last one's replaces.
fn loser(store: &Access<Source>, values: &dyn Values, lanes: Lanes) -> Option<usize> {
    let bits = u64::MAX >> (64 - 8 * store.element_bytes.min(8));
    let varied = (store.elements.iter()).filter(|&&from| !values.is_uniform(from, lanes));
    let losers = varied.filter_map(|&from| {
        let winner = values.get(from, lanes::last(lanes));
        lanes::each(lanes).find(|&lane| (values.get(from, lane) ^ winner) & bits != 0)
    });
    losers.min()
}

/// The place with this offset or address, in the memory that `place` is in.
pub(super) fn place_at(place: Place, offset: usize) -> Place {
    match place {
        Place::Shared { block, .. } => Place::Shared { block, offset },
        _ => Place::Global(offset as u64),
    }
}

impl Search {
    /// Returns the work.
    #[inline]
    pub(super) fn access(
        &mut self,
        touch: &Touch<'_>,
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> u64 {
        self.record_repeats(gathered);
        let (&Touch { at, access, kind }, op) = (touch, self.op(context));
        let (is_write, is_atomic) = (
            !matches!(kind, Kind::Read),
            matches!(op.action, Action::Atomic(_)),
        );
        let witnesses = &mut gathered.witnesses;
        let mut work =
            1 + (self.doubts).follow_access(at, access, is_write, self.pc, context, witnesses);
        let (start, space) = match access.place {
            Place::Shared { block, offset } => {
                self.visit(
                    at.warp,
                    access.lanes,
                    block,
                    Some(offset),
                    witnesses,
                    context,
                );
                (offset, block << 24)
            }
            Place::Global(address) => (address as usize, 0),
            Place::Local(_) | Place::Param(_) => return work,
        };
        // A reader of a flag comes after its writer's access, and so reads it first.
        if !is_write && idioms::reads_flag(op) {
            self.order.has_heard_from_outside |= matches!(access.place, Place::Global(_));
            work += self.signal(at, access, space + start, false);
        }
        // An atomic's read is part of its write.
        let is_checked = (is_write || !is_atomic)
            && match access.place {
                // Cooperative groups keep their own state before the kernel's variables.
                Place::Shared { .. } => start >= RESERVED_SHARED as usize,
                _ => !self.is_input(start as u64, context),
            };
        let record = is_checked.then(|| self.record(at.warp, is_write, context));
        if let Some(record) = record {
            let is_lone = access.lanes.is_power_of_two()
                && !matches!(kind, Kind::Store(..))
                && op.role != Role::Tentative;
            work += match is_lone && self.add_one(at.warp, &access, start, record, gathered) {
                true => 1,
                false => self.check(touch, start, record, gathered, context),
            };
            if let (Action::Load(load), Role::Tentative) = (&op.action, op.role) {
                work += self.hold_values(load, (access, start, record), gathered, context);
            }
        }
        if is_write && op.is_strong() && self.order.has_flag_readers {
            work += self.signal(at, access, space + start, true);
        }
        if let Some(record) = record.filter(|_| is_atomic) {
            self.expect_repeats((at.warp, &access, start), record, gathered);
        }
        work
    }

    /// Inputs are not searched.
    #[inline]
    pub(super) fn is_input(&mut self, address: u64, context: &Context<'_>) -> bool {
        if let Some(index) = self.regions.iter().position(|it| it.contains(&address)) {
            return index == 1;
        }
        let (region, is_input) = context.memory.region_around(address).unwrap_or_default();
        self.regions[usize::from(is_input)] = region;
        is_input
    }

    #[inline(never)]
    fn signal(&mut self, at: At, access: Coalesced, start: usize, is_write: bool) -> u64 {
        let mut work = 0;
        for word in start / 4..(start + access.length()).div_ceil(4) {
            work += self.order.signal(at.warp, word, is_write);
        }
        work
    }

    /// The record of the present access, as yet with no lanes.
    #[inline]
    pub(super) fn record(&self, warp: usize, is_write: bool, context: &Context<'_>) -> Record {
        let op = self.op(context);
        let epoch = match is_write && op.role == Role::Asynchronous {
            true => self.order.copy_epoch(warp, 0),
            false => self.order.warps[warp].clocks.now(0),
        };
        Record {
            time: epoch.time,
            lanes: 0,
            pc: self.pc,
            warp: epoch.warp as u16,
            flags: Record::flags_of(op, is_write)
                | (Record::LATE * u16::from(self.order.has_heard_from_outside)),
        }
    }

    #[inline(never)]
    fn check(
        &mut self,
        &Touch { at, access, kind }: &Touch<'_>,
        start: usize,
        record: Record,
        Gathered { witnesses, global }: &mut Gathered,
        context: &Context<'_>,
    ) -> u64 {
        let (op, cluster) = (self.op(context), self.cluster);
        let clocks = &self.order.warps[at.warp].clocks;
        let mut race = |records: [Record; 2], address: usize| {
            let place = place_at(access.place, address);
            if !self.tentative.holds_back(records, place, clocks) {
                witnesses.race(context, place, records.map(|record| (cluster, record)));
            }
        };
        let by = |lanes| Record { lanes, ..record };
        let stored = match (&op.action, kind) {
            (Action::Store(store), Kind::Store(bytes, values)) if op.role != Role::Asynchronous => {
                let is_shared = access.stride == 0 && !access.lanes.is_power_of_two();
                if is_shared
                    && !record.is(Record::STRONG)
                    && let Some(loser) = loser(store, values, access.lanes)
                {
                    race([by(1 << loser), by(1 << lanes::last(access.lanes))], start);
                }
                Some(bytes)
            }
            _ => None,
        };
        let end = start + access.length();
        // Each element of a tentative load is used or dropped by itself.
        let grain = match (&op.action, op.role) {
            (Action::Load(load), Role::Tentative) => load.element_bytes,
            _ => access.size,
        };
        let (mut left, mut work) = (access.lanes, 0);
        for (number, part) in pages(&(start..end)) {
            let page = match access.place {
                Place::Shared { block, .. } => self.shared[block].page(number),
                _ => global[self.number].pages.page(number),
            };
            let (first, mut lanes) = (number * PAGE, left);
            if first + part.end < end {
                (0..part.len() / access.size).for_each(|_| left &= left.wrapping_sub(1));
                lanes &= !left;
            }
            let value = stored.map(|bytes| &bytes[first + part.start - start..][..part.len()]);
            let on_race = &mut |records, within| race(records, first + within);
            work += page.fit(grain);
            work += page.access((part, access.size), by(lanes), value, clocks, on_race);
        }
        work
    }
}

//! What is left of a cluster once its allowance is spent.
//!
//! A cluster often meets the others only at its end, when it adds its results to theirs. So its accesses
//! to global memory are still recorded for [`between`](super::between), though no longer checked against
//! each other. Each operation has its own share of the work, so a long loop leaves enough for what follows.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cells::{PAGE, Record};
use super::{Gathered, idioms};
use crate::context::Context;
use crate::decode::op::{Action, Pc};
use crate::decode::role::Role;
use crate::event::{Coalesced, Event, Place};

const ALLOWANCE: u64 = 1_000_000;

/// An operation's share is split evenly, so that what is recorded does not depend on the order of the
/// warps. Each gets enough for a few pages.
const SHARE: usize = 8192;
const LEAST_SHARE: usize = 384;

pub(super) struct Remainder {
    /// The cluster's index in [`Gathered::global`].
    number: usize,
    /// The operation whose events come next.
    pc: Pc,
    work_left: u64,
    /// What is left of each share, by operation and then by warp. Empty until an operation needs it.
    shares: Vec<Vec<u64>>,
    /// For each operation, the stretch in which its writes have gone unrecorded.
    passed_over: BTreeMap<Pc, Range<u64>>,
}

impl Remainder {
    pub fn new(number: usize, pc: Pc, context: &Context<'_>) -> Self {
        Self {
            number,
            pc,
            work_left: ALLOWANCE,
            shares: vec![Vec::new(); context.code.ops.len()],
            passed_over: BTreeMap::new(),
        }
    }

    /// Returns whether to go on.
    #[inline(always)]
    pub fn observe(
        &mut self,
        event: &Event<'_>,
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> bool {
        let (at, access, is_write, value) = match *event {
            Event::Performing { pc, .. } => {
                self.pc = pc;
                return true;
            }
            Event::Access {
                at,
                access,
                is_write,
                ..
            } => (at, access, is_write, None),
            Event::Stored {
                at, access, bytes, ..
            } => (at, access, true, Some(bytes)),
            _ => return true,
        };
        match access.place {
            Place::Global(address) => {
                let touch = (access, address, is_write);
                self.access(at.warp, touch, value, gathered, context)
            }
            _ => true,
        }
    }

    #[inline(never)]
    fn access(
        &mut self,
        warp: usize,
        (access, address, is_write): (Coalesced, u64, bool),
        value: Option<&[u8]>,
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> bool {
        let op = &context.code.ops[self.pc as usize];
        match op.action {
            // From here on the cluster may come after any other.
            _ if !is_write && idioms::reads_flag(op) => return false,
            // An atomic's read is part of its write, and a store's value comes with the next event.
            Action::Atomic(_) if !is_write => return true,
            Action::Store(_) if value.is_none() => return true,
            _ if op.role == Role::Tentative => return true,
            _ => {}
        }
        let shares = &mut self.shares[self.pc as usize];
        if shares.is_empty() {
            let warps = context.blocks_per_cluster * context.warps_per_block;
            shares.resize(warps, (SHARE / warps).max(LEAST_SHARE) as u64);
        }
        let end = address.saturating_add(access.length() as u64);
        if shares[warp] == 0 {
            if is_write {
                let stretch = self.passed_over.entry(self.pc).or_insert(address..end);
                *stretch = stretch.start.min(address)..stretch.end.max(end);
            }
            return true;
        }
        // Blocks may all write one value and then read it, which is a race only if a write goes unseen.
        let is_unseen = |stretch: &Range<u64>| stretch.start < end && address < stretch.end;
        let is_input = (context.memory.region_around(address)).is_some_and(|region| region.1);
        if is_input || !is_write && self.passed_over.values().any(is_unseen) {
            shares[warp] = shares[warp].saturating_sub(32);
            return true;
        }
        let (pages, mut work) = (&mut gathered.global[self.number].pages, 0);
        for (lane, within) in access.offsets() {
            let record = Record {
                time: 0,
                lanes: 1 << lane,
                pc: self.pc,
                warp: warp as u16,
                flags: Record::flags_of(op, is_write),
            };
            let start = address as usize + within;
            let (page, start) = (pages.page(start / PAGE), start % PAGE);
            work += 1 + page.fit(access.size);
            let value = value.map(|bytes| &bytes[within..][..access.size]);
            page.note(start..start + access.size, record, value);
        }
        shares[warp] = shares[warp].saturating_sub(work);
        self.work_left = self.work_left.saturating_sub(work);
        self.work_left != 0
    }
}

//! Checks each access to shared memory against the copies and accesses before it.

use std::ops::Range;

use super::At;
use super::access::{Piece, Place};
use super::cluster::{Cluster, SharedAt};
use crate::hazard::{Clock, GroupState, IssuedStore, Mark};
use crate::lanes::Lanes;
use crate::ptx::Origin;
use crate::report::HazardKind;

/// A prime. Addresses that collide share their ordering, which can hide a hazard but not make one.
const SIGNAL_CLOCKS: usize = 509;

/// How shared memory is being used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    Write,
    CopyOut,
    CopyIn,
}

impl Use {
    fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::CopyOut => "starts a TMA store from",
            Self::CopyIn => "starts a TMA load into",
        }
    }
}

impl Cluster<'_> {
    pub fn note_ordinary_access(
        &mut self,
        at: At,
        block: usize,
        offset: usize,
        piece: Piece,
        is_write: bool,
    ) {
        if !self.context.code.is_asynchronous {
            return;
        }
        let range = offset..offset + piece.length();
        // Lanes are judged only for the bytes that they touch themselves.
        let touching = |lanes: Lanes, span: &Range<usize>| {
            let starts = piece
                .offsets()
                .map(|(lane, within)| (lane, offset + within));
            starts
                .filter(|&(lane, start)| lanes >> lane & 1 != 0 && span.contains(&start))
                .map(|(_, start)| start)
                .next()
        };
        let usage = if is_write { Use::Write } else { Use::Read };
        self.check_loads(at, block, &range, piece.lanes, usage, touching);
        if is_write {
            self.check_stores(at, block, &range, piece.lanes, usage, touching);
        }
        let (knowledge, shadow) = (
            &self.warps[at.warp].knowledge,
            &mut self.blocks[block].shadow,
        );
        for (lane, within) in piece.offsets() {
            let (stamp, origin) = (knowledge.now(1 << lane), at.origin);
            let start = offset + within;
            shadow.mark(start..start + piece.size, is_write, Mark { stamp, origin });
        }
    }

    /// `lane` is about to start a copy into or out of a range.
    pub fn check_copy(
        &mut self,
        at: At,
        lane: Lanes,
        block: usize,
        range: &Range<usize>,
        usage: Use,
    ) {
        let touching = |_: Lanes, span: &Range<usize>| Some(span.start.max(range.start));
        match usage {
            Use::CopyIn => self.check_stores(at, block, range, lane, usage, touching),
            _ => self.check_loads(at, block, range, lane, usage, touching),
        }
        self.check_fence(at, lane, block, range, usage);
    }

    fn check_loads(
        &mut self,
        at: At,
        block: usize,
        range: &Range<usize>,
        lanes: Lanes,
        usage: Use,
        touching: impl Fn(Lanes, &Range<usize>) -> Option<usize>,
    ) {
        let (knowledge, block) = (&self.warps[at.warp].knowledge, &self.blocks[block]);
        let early = block
            .shadow
            .loads
            .overlapping(range)
            .iter()
            .find_map(|(span, load)| {
                let barrier = &block.barriers[load.barrier];
                let unaware = barrier.unaware_of_landing(knowledge, lanes, load.landed.get());
                let start = (unaware != 0).then(|| touching(unaware, span))??;
                Some((start, load.origin, barrier.offset))
            });
        if let Some((start, load, barrier)) = early {
            let (verb, start, barrier) = (usage.verb(), SharedAt(start), SharedAt(barrier));
            self.report(HazardKind::ReadBeforeArrival, at, load, |who, there| {
                format!("{who} {verb} {start} here, but the TMA load {there} may not have arrived; first wait for its phase of the barrier at {barrier}")
            });
        }
    }

    fn check_stores(
        &mut self,
        at: At,
        block: usize,
        range: &Range<usize>,
        lanes: Lanes,
        usage: Use,
        touching: impl Fn(Lanes, &Range<usize>) -> Option<usize>,
    ) {
        let knowledge = &self.warps[at.warp].knowledge;
        let judge = |(span, store): &(Range<usize>, IssuedStore)| {
            let (unaware, reason) = match store.group.state.get() {
                GroupState::Open => (lanes, "its thread has not committed it"),
                GroupState::Committed => (lanes, "no wait_group of its thread has covered it yet"),
                GroupState::Awaited(wait) => (
                    knowledge.unaware(lanes, wait),
                    "nothing orders this after the wait_group of its thread",
                ),
                GroupState::Forgotten => return None,
            };
            let start = (unaware != 0).then(|| touching(unaware, span))??;
            Some((start, store.origin, reason))
        };
        let early = self.blocks[block]
            .shadow
            .stores
            .overlapping(range)
            .iter()
            .find_map(judge);
        if let Some((start, store, reason)) = early {
            let (verb, start) = (usage.verb(), SharedAt(start));
            self.report(HazardKind::OverwriteBeforeStoreRead, at, store, |who, there| {
                format!("{who} {verb} {start} here, but the TMA store {there} may still be reading it: {reason}")
            });
        }
    }

    /// Ordinary writes conflict with any copy, and ordinary reads with a copy in.
    fn check_fence(&mut self, at: At, lane: Lanes, block: usize, range: &Range<usize>, usage: Use) {
        let knowledge = &self.warps[at.warp].knowledge;
        let mut cleared = [Mark::default(); 2];
        let mut looked_at = 0;
        let mut unfenced: Option<(Origin, bool, bool)> = None;
        'search: for marks in self.blocks[block].shadow.marks(range) {
            looked_at += 1;
            for is_write in [true, false] {
                let (mark, cleared) = (
                    marks[usize::from(is_write)],
                    &mut cleared[usize::from(is_write)],
                );
                if mark.stamp.lanes == 0 || mark == *cleared || !(is_write || usage == Use::CopyIn)
                {
                    continue;
                }
                if let (is_ordered, false) = knowledge.order_after(lane, mark.stamp) {
                    unfenced = Some((mark.origin, is_write, is_ordered));
                    break 'search;
                }
                *cleared = mark;
            }
        }
        self.charge(looked_at);
        if let Some((access, is_write, is_ordered)) = unfenced {
            let (verb, start) = (usage.verb(), SharedAt(range.start));
            let noun = if is_write { "write" } else { "read" };
            let lacking = match is_ordered {
                true => "no fence.proxy.async comes",
                false => "it needs both a barrier and a fence.proxy.async",
            };
            self.report(HazardKind::MissingProxyFence, at, access, |who, there| {
                format!("{who} {verb} {start} here, after the ordinary {noun} {there}; {lacking} between them")
            });
        }
    }

    /// Calls `exchange` with the clock behind each address of a volatile or atomic access.
    fn for_each_signal(
        &mut self,
        at: At,
        piece: Piece,
        exchange: impl Fn(&mut super::warp::Warp, Lanes, &mut Clock),
    ) {
        let start = match piece.place {
            _ if !self.context.code.is_asynchronous => return,
            Place::Global(address) => address as usize,
            Place::Shared { block, offset } => block << 24 | offset,
            Place::Local(_) | Place::Param(_) => return,
        };
        for (lane, within) in piece.offsets() {
            let index = (start + within) / 4 % SIGNAL_CLOCKS;
            if self.signals.len() <= index {
                self.signals.resize_with(index + 1, Clock::default);
            }
            let lanes = if piece.stride == 0 {
                piece.lanes
            } else {
                1 << lane
            };
            exchange(&mut self.warps[at.warp], lanes, &mut self.signals[index]);
            self.charge(1 + self.warps.len() as u64 / 2);
            if piece.stride == 0 {
                break;
            }
        }
    }

    /// Flags order their threads whatever fences go with them, as they do in practice on the card.
    pub fn release_signal(&mut self, at: At, piece: Piece) {
        self.for_each_signal(at, piece, |warp, lanes, clock| {
            warp.knowledge.release(warp.widen(lanes), clock);
        });
    }

    pub fn acquire_signal(&mut self, at: At, piece: Piece) {
        self.for_each_signal(at, piece, |warp, lanes, clock| {
            warp.knowledge.acquire(lanes, clock)
        });
    }
}

//! Checks each access to shared memory against the copies and accesses before it.

use std::ops::Range;

use super::HazardSearch;
use super::clock::Clock;
use super::shadow::{GroupState, IssuedStore, LastAccess};
use crate::context::Context;
use crate::event::{At, Coalesced, Place, Reporter};
use crate::findings::Wording;
use crate::flaw::{FlawKind, Mistake};
use crate::lanes::Lanes;
use crate::matrix::Tile;
use crate::naming::SharedAt;
use crate::origin::Origin;

/// A prime. Addresses that collide share their ordering, which can hide a hazard but not make one.
const SIGNAL_CLOCKS: usize = 509;

const EARLY_RELOAD: &str = "If this line should use the earlier load's data, the buffer was handed back too soon: arrive on its free barrier only after every thread's last use of it. If it should use the new data, wait again for each load.";
const WRONG_PARITY: &str = "Wait with the parity of the load's own phase. Keep one for each barrier: start it at 0, flip it after each wait, and start again at 0 if you initialise the barrier again.";

/// How shared memory is being used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    Write,
    CopyOut,
    CopyIn,
    Multiply,
}

impl Use {
    fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write => "writes",
            Self::CopyOut => "starts a TMA store from",
            Self::CopyIn => "starts a TMA load into",
            Self::Multiply => "issues a wgmma that reads",
        }
    }
}

/// Some lanes' use of a range of one block's shared memory.
struct SharedUse {
    at: At,
    lanes: Lanes,
    block: usize,
    range: Range<usize>,
    usage: Use,
}

impl SharedUse {
    /// Names the bytes from `start` on: an element, or as much as a copy takes in.
    fn name<'a>(&self, start: usize, context: &Context<'a>) -> SharedAt<'a> {
        match self.usage {
            Use::CopyIn | Use::CopyOut => context.shared_range(&(start..self.range.end)),
            _ => context.shared_at(start),
        }
    }
}

impl HazardSearch {
    #[inline]
    pub(super) fn access(
        &mut self,
        at: At,
        access: Coalesced,
        is_write: bool,
        reporter: &mut Reporter<'_>,
    ) {
        let Place::Shared { block, offset } = access.place else {
            return;
        };
        let used = SharedUse {
            at,
            lanes: access.lanes,
            block,
            range: offset..offset + access.length(),
            usage: if is_write { Use::Write } else { Use::Read },
        };
        // Lanes are judged only for the bytes that they touch themselves.
        let touching = |lanes: Lanes, span: &Range<usize>| {
            let starts = access
                .offsets()
                .map(|(lane, within)| (lane, offset + within));
            starts
                .filter(|&(lane, start)| lanes >> lane & 1 != 0 && span.contains(&start))
                .map(|(_, start)| start)
                .next()
        };
        self.check_loads(&used, touching, reporter);
        if is_write {
            self.check_stores(&used, touching, reporter);
        }
        let (clocks, shadow) = (&self.warps[at.warp].clocks, &mut self.blocks[block].shadow);
        let mut mark = |lanes, start: usize| {
            let (epoch, origin) = (clocks.now(lanes), at.origin);
            shadow.mark(
                start..start + access.size,
                is_write,
                LastAccess { epoch, origin },
            );
        };
        match access.stride {
            0 => mark(access.lanes, offset),
            _ => (access.offsets()).for_each(|(lane, within)| mark(1 << lane, offset + within)),
        }
    }

    /// `lane` is about to start a copy into or out of a range.
    pub(super) fn check_copy(
        &self,
        at: At,
        lane: usize,
        block: usize,
        range: &Range<usize>,
        usage: Use,
        reporter: &mut Reporter<'_>,
    ) {
        let used = SharedUse {
            at,
            lanes: 1 << lane,
            block,
            range: range.clone(),
            usage,
        };
        let touching = |_: Lanes, span: &Range<usize>| Some(span.start.max(range.start));
        match usage {
            Use::CopyIn => self.check_stores(&used, touching, reporter),
            _ => self.check_loads(&used, touching, reporter),
        }
        if self.blocks[block].shadow.has_marks(range) {
            self.check_fence(&used, |_| true, reporter);
        }
    }

    /// Some warps are about to multiply with one span of a tile.
    pub(super) fn check_tile(
        &self,
        origin: Origin,
        warps: Range<usize>,
        tile: &Tile,
        range: Range<usize>,
        reporter: &mut Reporter<'_>,
    ) {
        let block = self.warps[warps.start].block;
        let at = At {
            warp: warps.start,
            origin,
        };
        let mut used = SharedUse {
            at,
            lanes: Lanes::MAX,
            block,
            range,
            usage: Use::Multiply,
        };
        for warp in warps {
            (used.at.warp, used.lanes) = (warp, self.warps[warp].alive);
            self.check_loads(&used, |_, span| tile.first_read_in(span), reporter);
        }
        // This looks at every granule, so one lane of the last warp, the least likely to be a lone
        // writer, stands for all.
        if self.blocks[block].shadow.has_marks(&used.range) {
            used.lanes = 1;
            self.check_fence(
                &used,
                |granule| tile.first_read_in(granule).is_some(),
                reporter,
            );
        }
    }

    /// `touching` gives the first byte of a span that some of the lanes use, if they use any.
    #[inline(always)]
    fn check_loads(
        &self,
        used: &SharedUse,
        touching: impl Fn(Lanes, &Range<usize>) -> Option<usize>,
        reporter: &mut Reporter<'_>,
    ) {
        let (clocks, block) = (&self.warps[used.at.warp].clocks, &self.blocks[used.block]);
        let early = block
            .shadow
            .loads
            .overlapping(&used.range)
            .iter()
            .find_map(|(span, load)| {
                let barrier = &block.mbarriers[load.barrier];
                let unaware = barrier.unaware_of_landing(clocks, used.lanes, load.landed.get());
                let start = (unaware != 0).then(|| touching(unaware, span))??;
                let wrong_wait = barrier.wrong_wait(used.at.warp, load.landed.get());
                let is_reload = load.warp != used.at.warp
                    && barrier.knows_phase_before(clocks, unaware, load.landed.get());
                Some((start, load.origin, barrier.offset, wrong_wait, is_reload))
            });
        if let Some((start, load, barrier, wrong_wait, is_reload)) = early {
            let (verb, context) = (used.usage.verb(), reporter.context);
            let (start, barrier) = (used.name(start, context), context.shared_at(barrier));
            reporter.report(FlawKind::ReadBeforeArrival, used.at, load, |who, there| {
                let early = format!("{who} {verb} {start} here, but the TMA load {there} may not have arrived");
                let Some((wait, phase)) = wrong_wait else {
                    return match is_reload {
                        true => Wording(format!("{early}; this warp has waited only for an earlier phase of the barrier at {barrier}"), Some(EARLY_RELOAD)),
                        false => format!("{early}; first wait for its phase of the barrier at {barrier}").into(),
                    };
                };
                let (wait, right) = (context.program.mention(wait, used.at.origin), phase % 2);
                Wording(
                    format!("{early}: the wait {wait} is for parity {} and so passes at once, while that load is in phase {phase} of the barrier at {barrier}, whose parity is {right}", 1 - right),
                    Some(WRONG_PARITY),
                )
            });
        }
    }

    #[inline(always)]
    fn check_stores(
        &self,
        used: &SharedUse,
        touching: impl Fn(Lanes, &Range<usize>) -> Option<usize>,
        reporter: &mut Reporter<'_>,
    ) {
        let clocks = &self.warps[used.at.warp].clocks;
        let judge = |(span, store): &(Range<usize>, IssuedStore)| {
            let (unaware, reason) = match store.group.state.get() {
                GroupState::Open => (used.lanes, "its thread has not committed it"),
                GroupState::Committed => {
                    (used.lanes, "no wait_group of its thread has covered it yet")
                }
                GroupState::Awaited(wait) => (
                    clocks.unaware(used.lanes, wait),
                    "nothing orders this after the wait_group of its thread",
                ),
                GroupState::Forgotten => return None,
            };
            let start = (unaware != 0).then(|| touching(unaware, span))??;
            Some((start, store.origin, reason))
        };
        if !self.blocks[used.block].readers.is_empty() {
            self.check_readers(used, &touching, reporter);
        }
        let early = self.blocks[used.block]
            .shadow
            .stores
            .overlapping(&used.range)
            .iter()
            .find_map(judge);
        if let Some((start, store, reason)) = early {
            let (verb, start) = (used.usage.verb(), used.name(start, reporter.context));
            reporter.report(FlawKind::OverwriteBeforeStoreRead, used.at, store, |who, there| {
                format!("{who} {verb} {start} here, but the TMA store {there} may still be reading it: {reason}")
            });
        }
    }

    #[inline(never)]
    fn check_readers(
        &self,
        used: &SharedUse,
        touching: &dyn Fn(Lanes, &Range<usize>) -> Option<usize>,
        reporter: &mut Reporter<'_>,
    ) {
        let clocks = &self.warps[used.at.warp].clocks;
        let early = self.blocks[used.block].readers.iter().find_map(|reader| {
            reader
                .reads
                .overlapping(&used.range)
                .iter()
                .find_map(|(span, read)| {
                    let (unaware, reason) = reader.unaware_of_end(read, clocks, used.lanes);
                    let start = (unaware != 0).then(|| touching(unaware, span))??;
                    let start = read.tile.first_read_in(&(start..used.range.end))?;
                    Some((start, read.origin, reason))
                })
        });
        if let Some((start, wgmma, reason)) = early {
            let (verb, start) = (used.usage.verb(), used.name(start, reporter.context));
            reporter.report(FlawKind::OverwriteBeforeWgmmaRead, used.at, wgmma, |who, there| {
                format!("{who} {verb} {start} here, but the wgmma {there} may still be reading it: {reason}")
            });
        }
    }

    /// Ordinary writes conflict with any copy, and ordinary reads with a copy in.
    #[inline(never)]
    fn check_fence(
        &self,
        used: &SharedUse,
        is_used: impl Fn(&Range<usize>) -> bool,
        reporter: &mut Reporter<'_>,
    ) {
        let clocks = &self.warps[used.at.warp].clocks;
        let mut cleared = [LastAccess::default(); 2];
        let mut looked_at = 0;
        let mut unfenced: Option<(Origin, bool, bool)> = None;
        'search: for (granule, marks) in self.blocks[used.block].shadow.marks(&used.range) {
            looked_at += 1;
            for is_write in [true, false] {
                let (mark, cleared) = (
                    marks[usize::from(is_write)],
                    &mut cleared[usize::from(is_write)],
                );
                if mark.epoch.lanes == 0
                    || mark == *cleared
                    || !(is_write || used.usage == Use::CopyIn)
                {
                    continue;
                }
                if let (is_ordered, false) = clocks.order_after(used.lanes, mark.epoch)
                    && is_used(&granule)
                {
                    unfenced = Some((mark.origin, is_write, is_ordered));
                    break 'search;
                }
                *cleared = mark;
            }
        }
        reporter.charge(looked_at);
        if let Some((access, is_write, is_ordered)) = unfenced {
            let (verb, start) = (
                used.usage.verb(),
                used.name(used.range.start, reporter.context),
            );
            let noun = if is_write { "write" } else { "read" };
            let lacking = match is_ordered {
                true => "no fence.proxy.async comes",
                false => "it needs both a barrier and a fence.proxy.async",
            };
            reporter.report(FlawKind::MissingProxyFence, used.at, access, |who, there| {
                format!("{who} {verb} {start} here, after the ordinary {noun} {there}; {lacking} between them")
            });
            if is_write && !is_ordered {
                reporter.blame(
                    FlawKind::MissingProxyFence,
                    used.at,
                    Mistake::MissingBarrier,
                );
            }
        }
    }

    /// A volatile or atomic write releases to a clock behind its address, and a read acquires it.
    /// Flags order their threads whatever fences go with them, as they do in practice on the card.
    pub(super) fn signal(
        &mut self,
        at: At,
        access: Coalesced,
        is_write: bool,
        reporter: &mut Reporter<'_>,
    ) {
        let start = match access.place {
            Place::Global(address) => address as usize,
            Place::Shared { block, offset } => block << 24 | offset,
            Place::Local(_) | Place::Param(_) => return,
        };
        for (lane, within) in access.offsets() {
            let index = (start + within) / 4 % SIGNAL_CLOCKS;
            if self.signals.len() <= index {
                self.signals.resize_with(index + 1, Clock::default);
            }
            let lanes = if access.stride == 0 {
                access.lanes
            } else {
                1 << lane
            };
            let (warp, clock) = (&mut self.warps[at.warp], &mut self.signals[index]);
            if is_write {
                warp.release(lanes, clock);
            } else {
                warp.clocks.acquire(lanes, clock);
            }
            reporter.charge(1 + self.warps.len() as u64 / 2);
            if access.stride == 0 {
                break;
            }
        }
    }
}

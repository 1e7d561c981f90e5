//! Checks that each use of another block's shared memory comes before that block's end.

use super::super::clock::Epoch;
use super::Search;
use super::witness::{Party, Sort, Witness, Witnesses};
use crate::context::Context;
use crate::decode::op::Pc;
use crate::event::Place;
use crate::lanes::{self, Lanes};

/// The lines that are told apart for one warp and one peer.
const MOST_LINES: usize = 8;

/// A warp's latest use of a peer's memory on one line.
struct Visit {
    pc: Pc,
    epoch: Epoch,
    /// That of the first use on this line. `None` for an mbarrier.
    offset: Option<usize>,
}

pub(super) struct Visits {
    /// For each block, those of each warp of the cluster.
    by_target: Vec<Vec<Vec<Visit>>>,
    /// The last thread of each block that has ended.
    exits: Vec<Option<Party>>,
}

impl Visits {
    pub fn new(context: &Context<'_>) -> Self {
        let blocks = context.blocks_per_cluster;
        Self {
            by_target: (0..blocks).map(|_| Vec::new()).collect(),
            exits: vec![None; blocks],
        }
    }
}

impl Search {
    /// These lanes use the shared memory of the block of rank `target`.
    #[inline]
    pub(super) fn visit(
        &mut self,
        warp: usize,
        lanes: Lanes,
        target: usize,
        offset: Option<usize>,
        witnesses: &mut Witnesses,
        context: &Context<'_>,
    ) {
        let visitor = &self.order.warps[warp];
        if visitor.block == target {
            return;
        }
        let (pc, epoch, ops) = (self.pc, visitor.clocks.now(lanes), &context.code.ops);
        let by_warp = &mut self.visits.by_target[target];
        by_warp.resize_with(self.order.warps.len(), Vec::new);
        let visits = &mut by_warp[warp];
        let is_here = |visit: &Visit| ops[visit.pc as usize].origin == ops[pc as usize].origin;
        match visits.iter().position(is_here) {
            Some(index) if visits[index].epoch.time == epoch.time => {
                visits[index].epoch.lanes |= lanes
            }
            Some(index) => visits[index].epoch = epoch,
            None => {
                visits.truncate(MOST_LINES - 1);
                visits.push(Visit { pc, epoch, offset });
            }
        }
        if self.visits.exits[target].is_some() {
            self.judge_visits(target, warp, witnesses, context);
        }
    }

    /// Some lanes of this warp have exited.
    pub(super) fn after_exit(
        &mut self,
        warp: usize,
        witnesses: &mut Witnesses,
        context: &Context<'_>,
    ) {
        let (block, cluster, pc) = (self.order.warps[warp].block, self.cluster, self.pc);
        if self.order.barriers.end_of(block).is_some() {
            // Only the block matters, whichever of its warps happens to be last.
            let warp = block * context.warps_per_block;
            self.visits.exits[block] = Some(Party {
                block,
                cluster,
                warp,
                lane: 0,
                pc,
            });
            for visitor in 0..self.visits.by_target[block].len() {
                self.judge_visits(block, visitor, witnesses, context);
            }
        }
    }

    #[inline(never)]
    fn judge_visits(
        &self,
        block: usize,
        warp: usize,
        witnesses: &mut Witnesses,
        context: &Context<'_>,
    ) {
        let (Some(end), Some(there)) =
            (self.order.barriers.end_of(block), self.visits.exits[block])
        else {
            return;
        };
        for &Visit { pc, epoch, offset } in &self.visits.by_target[block][warp] {
            let late = end.unknown_lanes(epoch);
            if late != 0 {
                let here = Party {
                    block: self.order.warps[warp].block,
                    warp,
                    lane: lanes::first(late),
                    pc,
                    ..there
                };
                let place = offset.map(|offset| Place::Shared { block, offset });
                witnesses.add(
                    context,
                    Witness {
                        may_be_padding: false,
                        follows_flag: false,
                        sort: Sort::PeerExited,
                        place,
                        here,
                        there,
                    },
                );
            }
        }
    }
}

//! Issues a `wgmma` once the four warps of its warpgroup have all reached it.

use std::mem::discriminant;

use warpgrade_reference::text::grouped;

use super::cluster::Cluster;
use super::warp::{LaneGroup, State, Warp};
use super::{Step, advice};
use crate::decode::matrix_op::{MatrixOp, WARPGROUP, Wgmma, WgmmaA};
use crate::decode::op::Action;
use crate::event::{At, Event, IssuedWgmma, Observer};
use crate::findings::Wording;
use crate::flaw::FlawKind;
use crate::lanes::Lanes;
use crate::matrix::Tile;
use crate::report::FaultKind;

/// The steps that issuing takes, without the arithmetic.
const STEPS_TO_ISSUE: u64 = 16;

impl<'a, O: Observer> Cluster<'a, O> {
    /// Whether the block has all four warps of this one's warpgroup.
    #[inline]
    pub fn has_warpgroup(&self, warp: usize) -> bool {
        self.warps[warp].number | (WARPGROUP - 1) < self.context.warps_per_block
    }

    /// The running lane group is its whole warp.
    pub fn reach_wgmma(&mut self, at: At, group: &mut LaneGroup) -> Step {
        let number = self.warps[at.warp].number;
        let first = at.warp - number % WARPGROUP;
        let mut pcs = [group.pc; WARPGROUP];
        let is_whole = self.has_warpgroup(at.warp)
            && (first..).zip(&mut pcs).all(|(warp, pc)| {
                match self.warps[warp].groups[..] {
                    [ref only] if only.state == State::AwaitingWarpgroup => *pc = only.pc,
                    _ => return warp == at.warp,
                }
                true
            });
        if !is_whole {
            self.warps[at.warp].hold(group, Lanes::MAX, State::AwaitingWarpgroup);
            return Ok(());
        }
        let code = self.context.code;
        let ops = pcs.map(|pc| match &code.ops[pc as usize].action {
            Action::Matrix(op) => match &**op {
                MatrixOp::Wgmma(wgmma) => Some(wgmma),
                _ => None,
            },
            _ => None,
        });
        let [Some(w), Some(x), Some(y), Some(z)] = ops else {
            return Err(self.undefined(at, "meets its warpgroup at different instructions"));
        };
        let issued = self.agree(at, first, [w, x, y, z])?;
        // Before the check, so that a caller can learn why a descriptor overreaches.
        if let Some(seen) = &self.context.seen_wgmmas {
            self.keep_wgmma(at, &issued, seen)?;
        }
        for tile in issued.tiles() {
            self.check_tile(at, tile)?;
        }
        self.emit(Event::Wgmma {
            at,
            issued: &issued,
        });
        self.multiply_in_warpgroup(at, &issued)?;
        self.charge(STEPS_TO_ISSUE);
        for warp in &mut self.warps[first..first + WARPGROUP] {
            warp.groups.iter_mut().for_each(LaneGroup::resume_after);
        }
        Ok(())
    }

    /// What the warpgroup asks for. PTX wants the same descriptors in every thread, and the card
    /// simply takes those of the first.
    #[inline(always)]
    fn agree(
        &self,
        at: At,
        first_warp: usize,
        ops: [&'a Wgmma; WARPGROUP],
    ) -> Step<IssuedWgmma<'a>> {
        let (first, registers) = (ops[0], &self.warps[first_warp].registers);
        let (form, accumulates) = (first.form, registers.get(first.accumulates, 0) != 0);
        let agrees = |(op, warp): (&&Wgmma, &Warp)| {
            let is_same_form = std::ptr::eq(*op, first)
                || op.form == form && discriminant(&op.a) == discriminant(&first.a);
            let adding = warp.registers.truth(op.accumulates, Lanes::MAX);
            is_same_form && adding == Lanes::MAX * Lanes::from(accumulates)
        };
        if !ops.iter().zip(&self.warps[first_warp..]).all(agrees) {
            let what = "issues a wgmma whose shape, types or scales are not the same in all 128 threads of its warpgroup";
            return Err(self.undefined(at, what));
        }
        let a = match first.a {
            WgmmaA::Descriptor(a) => Some(registers.get(a, 0)),
            WgmmaA::Registers(_) => None,
        };
        let b = registers.get(first.b, 0);
        Ok(IssuedWgmma {
            first_warp,
            ops,
            a: a.map(|a| Tile::new(a, 64, form.arithmetic.a, form.transposes[0])),
            b: Tile::new(b, form.n, form.arithmetic.b, form.transposes[1]),
            accumulates,
        })
    }

    #[inline(always)]
    fn check_tile(&mut self, at: At, tile: &Tile) -> Step {
        let (extent, context) = (tile.extent(), self.context);
        match context.shared_start <= extent.start && extent.end <= context.shared_end {
            true => Ok(()),
            false => self.check_stray_tile(at, tile),
        }
    }

    #[cold]
    fn check_stray_tile(&mut self, at: At, tile: &Tile) -> Step {
        let (context, hazard) = (self.context, FlawKind::OutOfBounds);
        self.charge(tile.rows as u64);
        let outside = [0..context.shared_start, context.shared_end..usize::MAX];
        let Some(stray) = outside.iter().find_map(|range| tile.first_read_in(range)) else {
            return Ok(());
        };
        let what = format!(
            "issues a wgmma here that reads {}, outside the block's shared memory; its descriptor starts at {}, with a leading offset of {} bytes and a stride offset of {}",
            context.shared_at(stray),
            context.shared_at(tile.start),
            grouped(tile.leading_offset as u64),
            grouped(tile.stride_offset as u64),
        );
        let advice = Some(advice::DESCRIPTOR);
        if (tile.first_read_in(&(context.shared_allocated..usize::MAX))).is_some() {
            let kinds = (FaultKind::IllegalAddress, Some(hazard));
            return Err(self.advised_fault(at, kinds, &what, advice));
        }
        self.report(hazard, at, None, |who, _| {
            Wording(format!("{who} {what}"), advice)
        });
        Ok(())
    }
}

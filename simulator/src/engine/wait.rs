//! Waits for a phase of an mbarrier.

use super::Step;
use super::cluster::Cluster;
use super::mbarrier::Barrier;
use super::step::STEPS_BEYOND_WARP;
use super::warp::{LaneGroup, Poll, State, Warp};
use crate::decode::op::{Address, Op, Patience, Wait};
use crate::event::{At, BarrierId, Event, Observer};
use crate::flaw::FlawKind;
use crate::lanes::{self, Lanes};
use crate::turns::Turns;

impl<O: Observer> Cluster<'_, O> {
    /// Waits, for the next lanes of `left`.
    #[inline(never)]
    pub fn wait(
        &mut self,
        at: At,
        group: &mut LaneGroup,
        left: &mut Lanes,
        address: &Address,
        wait: &Wait,
    ) -> Step {
        // Each lane has a token of its own, but those of one parity wait as one.
        let registers = &self.warps[at.warp].registers;
        let parity_of = |lane| registers.get(wait.phase, lane) as u32 % 2;
        let parity = parity_of(lanes::first(*left));
        let mut alike = match registers.uniform(wait.phase, *left) {
            Some(_) => *left,
            None => lanes::filter(*left, |lane| parity_of(lane) == parity),
        };
        let (lanes, place, []) = self.next_alike(at, &mut alike, address, [])?;
        *left &= !lanes;
        let Some(id) = self.use_barrier(at, group, lanes, place)? else {
            return Ok(());
        };
        let barrier = &mut self.blocks[usize::from(id.0)].barriers[usize::from(id.1)];
        let waiters = Waiters {
            at,
            lanes,
            wait,
            turns: self.context.turns,
            warp: &mut self.warps[at.warp],
            group,
        };
        let has_ended = waiters.test(parity, id, barrier, &mut self.wanted);
        if wait.patience == Patience::Once && !has_ended {
            self.report_single_try(at);
        }
        self.emit(Event::MbarrierWait {
            at,
            lanes,
            barrier: id,
            has_ended,
        });
        Ok(())
    }

    /// Waits, if the whole lane group agrees on a phase of a sound barrier in its own block.
    #[inline(never)]
    pub fn wait_together(&mut self, index: usize, group: &mut LaneGroup, op: &Op) -> Option<()> {
        let (address, wait) = op.wait().filter(|_| !self.warps[index].is_initialising)?;
        let (at, lanes) = (
            At {
                warp: index,
                origin: op.origin,
            },
            group.lanes,
        );
        let registers = &self.warps[index].registers;
        let base = registers.common_or_constant(address.base, lanes)?;
        let parity = registers.common_or_constant(wait.phase, lanes)? as u32;
        let start = base.wrapping_add_signed(address.offset);
        let (block, offset) = self.in_own_shared(at, address.space, start, 8, 8)?;
        let number = self.blocks[block].find_barrier(offset)?;
        let (id, barrier) = (
            (block as u16, number as u16),
            &mut self.blocks[block].barriers[number],
        );
        let waiters = Waiters {
            at,
            lanes,
            wait,
            turns: self.context.turns,
            warp: &mut self.warps[index],
            group,
        };
        let has_ended = waiters.test(parity, id, barrier, &mut self.wanted);
        if wait.patience == Patience::Once && !has_ended {
            self.report_single_try(at);
        }
        group.gave_up = false;
        self.charge(STEPS_BEYOND_WARP);
        self.charge_for_mbarrier();
        self.emit(Event::MbarrierUse {
            at,
            lanes,
            barrier: id,
        });
        self.emit(Event::MbarrierWait {
            at,
            lanes,
            barrier: id,
            has_ended,
        });
        Some(())
    }

    #[cold]
    fn report_single_try(&mut self, at: At) {
        if self.context.is_examined {
            self.report(FlawKind::SingleTryWait, at, None, |who, _| {
                format!("{who} tries only once here to wait for a phase, and goes on if that try gives up")
            });
        }
    }

    /// Ends the wait of a warp that has just been woken, without finding its operands again.
    /// If anything has happened to the barrier since, the warp must run its wait afresh instead.
    #[inline(always)]
    pub fn end_wait(&mut self, index: usize, group: &mut LaneGroup) -> Option<()> {
        let warp = &mut self.warps[index];
        // A watched warp forgets its waking too, or that would end its next wait once it is unwatched.
        let (id, completed) = warp.woken_by.take().filter(|_| !self.is_watched)?;
        let (block, lanes) = (&self.blocks[warp.block], group.lanes);
        let barrier = block.barriers.get(usize::from(id.1))?;
        let is_as_it_was = usize::from(id.0) == warp.block
            && barrier.completed == completed
            && barrier.phase() > 0
            && block.find_barrier(barrier.offset).is_some();
        if !is_as_it_was || warp.is_initialising || warp.has_join_at(group.pc, lanes) {
            return None;
        }
        let op = &self.context.code.ops[group.pc as usize];
        warp.registers.set(op.wait()?.1.to, lanes, 1);
        group.gave_up = false;
        let at = At {
            warp: index,
            origin: op.origin,
        };
        self.charge(1 + STEPS_BEYOND_WARP);
        self.charge_for_mbarrier();
        self.emit(Event::MbarrierWait {
            at,
            lanes,
            barrier: id,
            has_ended: true,
        });
        Some(())
    }
}

/// Lanes of the running lane group that wait for the same phase.
struct Waiters<'a> {
    at: At,
    lanes: Lanes,
    wait: &'a Wait,
    turns: Turns,
    warp: &'a mut Warp,
    group: &'a mut LaneGroup,
}

impl Waiters<'_> {
    /// Gives them their answer, or puts them to sleep. Returns whether the phase has ended.
    #[inline(always)]
    fn test(
        self,
        parity: u32,
        id: BarrierId,
        barrier: &mut Barrier,
        wanted: &mut Vec<BarrierId>,
    ) -> bool {
        let Self {
            at,
            lanes,
            wait,
            turns,
            warp,
            group,
        } = self;
        if barrier.phase() % 2 != u64::from(parity % 2) {
            warp.registers.set(wait.to, lanes, 1);
            return true;
        }
        if !std::mem::replace(&mut barrier.is_wanted, true) && !barrier.in_flight.is_empty() {
            wanted.push(id);
        }
        let poll = Some(Poll {
            origin: at.origin,
            barrier: Some(id),
        });
        let may_give_up = wait.patience != Patience::Endless;
        let is_hasty = wait.patience == Patience::Once && turns == Turns::ThreadsReversed;
        if wait.patience == Patience::None || is_hasty || (may_give_up && group.gave_up) {
            warp.registers.set(wait.to, lanes, 0);
            group.has_polled = true;
        } else {
            barrier.add_sleeper(at.warp);
            warp.hold(group, lanes, State::InPhase { may_give_up });
            // Set before the copy, this would stall the host's processor.
            if let Some(held) = warp.groups.last_mut() {
                held.poll = poll;
            }
        }
        group.poll = poll;
        false
    }
}

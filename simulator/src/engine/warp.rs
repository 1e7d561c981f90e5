//! A warp: its lane groups, and how they diverge and reconverge.

use super::registers::Registers;
use crate::decode::op::Pc;
use crate::event::BarrierId;
use crate::lanes::{self, Lanes};
use crate::origin::Origin;

/// A loop that has changed nothing for this long lets the cluster check whether it ever will.
const IDLE_LAPS_BEFORE_SPINNING: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum State {
    Ready,
    /// In a loop that changes nothing, until something else does.
    Spinning,
    /// Waiting for the lanes that took the other side of a branch.
    Reconverging,
    /// Waiting for these lanes to reach a shuffle, a vote or a `__syncwarp`.
    AtCollective(Lanes),
    /// At a named barrier, waiting for the rest of its warp.
    AwaitingOwnWarp(u8),
    /// At a named barrier, waiting for other warps.
    AtBarrier(u8),
    AtClusterBarrier,
    /// At an operation of the tensor cores, waiting for the rest of its warp.
    AwaitingLanes,
    /// A whole warp at a `wgmma`, waiting for the rest of its warpgroup.
    AwaitingWarpgroup,
    /// At a `setmaxnreg`, waiting until each thread can have this many.
    AwaitingRegisters(u32),
    /// Waiting for the phase of the mbarrier in [`LaneGroup::poll`] to end.
    InPhase {
        may_give_up: bool,
    },
    /// Waiting for an mbarrier to be initialised at this shared address.
    Uninitialised(u32),
    /// Before a store, in [the trial](super::lost_updates) only.
    InUpdate,
}

/// A look at something that another thread is expected to change.
#[derive(Clone, Copy)]
pub(super) struct Poll {
    pub origin: Origin,
    pub barrier: Option<BarrierId>,
}

/// Lanes that are at the same operation.
#[derive(Clone, Copy)]
pub(super) struct LaneGroup {
    pub pc: Pc,
    pub lanes: Lanes,
    pub state: State,
    /// The cluster's count of changes when this lane group last went round a loop.
    pub changes_seen: u64,
    /// How often it has gone round since then.
    pub idle_laps: u32,
    /// Its latest poll, and whether that was on this lap.
    pub poll: Option<Poll>,
    pub has_polled: bool,
    /// Whether its `try_wait` has run out of time.
    pub gave_up: bool,
}

impl LaneGroup {
    pub fn starting(lanes: Lanes) -> Self {
        Self {
            pc: 0,
            lanes,
            state: State::Ready,
            changes_seen: u64::MAX,
            idle_laps: 0,
            poll: None,
            has_polled: false,
            gave_up: false,
        }
    }

    #[inline]
    pub fn is_ready(&self, changes: u64) -> bool {
        self.state == State::Ready
            || (self.state == State::Spinning && self.changes_seen != changes)
    }

    /// Goes round a loop, unless nothing has changed since the last lap: that may be a spin.
    #[inline(always)]
    pub fn takes_busy_lap(&mut self, changes: u64) -> bool {
        let is_busy = self.changes_seen != changes;
        if is_busy {
            (self.changes_seen, self.has_polled, self.idle_laps) = (changes, false, 0);
        }
        is_busy
    }

    pub fn resume_after(&mut self) {
        self.pc += 1;
        self.state = State::Ready;
    }
}

/// Lanes that have diverged, and will wait for each other at `pc`.
#[derive(Clone, Copy)]
struct Join {
    pc: Pc,
    lanes: Lanes,
}

pub(super) struct Warp {
    /// Its block's rank.
    pub block: usize,
    /// Its index in that block.
    pub number: usize,
    pub alive: Lanes,
    pub registers: Registers,
    /// What its latest `setmaxnreg` left each thread.
    pub registers_held: Option<u32>,
    /// All but the running lane group, in the order in which they will run.
    pub groups: Vec<LaneGroup>,
    joins: Vec<Join>,
    /// Each lane's local memory in turn; empty until it is used.
    pub local: Vec<u8>,
    /// The lanes that have arrived in the cluster barrier's present round.
    pub in_cluster_round: Lanes,
    /// Whether its latest use of an mbarrier was to initialise one.
    pub is_initialising: bool,
    /// The mbarrier that has woken all its lanes at once, and that barrier's completed phases then.
    pub woken_by: Option<(BarrierId, u64)>,
}

impl Warp {
    pub fn new(block: usize, number: usize, registers: usize) -> Self {
        Self {
            block,
            number,
            alive: 0,
            registers: Registers::new(registers),
            registers_held: None,
            groups: Vec::new(),
            joins: Vec::new(),
            local: Vec::new(),
            in_cluster_round: 0,
            is_initialising: false,
            woken_by: None,
        }
    }

    pub fn start(&mut self, lanes: Lanes) {
        self.alive = lanes;
        self.registers.reset();
        self.registers_held = None;
        self.groups.clear();
        self.groups.push(LaneGroup::starting(lanes));
        self.joins.clear();
        self.local.clear();
        self.in_cluster_round = 0;
        (self.is_initialising, self.woken_by) = (false, None);
    }

    /// Takes the next lane group to run, together with any other that is ready at the same place.
    /// Returns whether there was one.
    #[inline(always)]
    pub fn take_ready(&mut self, changes: u64, taken: &mut LaneGroup) -> bool {
        match self.groups[..] {
            [] => false,
            [ref only] if only.state == State::Ready => {
                *taken = *only;
                self.groups.clear();
                true
            }
            [ref only] if only.state != State::Spinning => false,
            _ => self.search_and_take(changes, taken),
        }
    }

    #[inline(never)]
    fn search_and_take(&mut self, changes: u64, taken: &mut LaneGroup) -> bool {
        let Some(index) = self.groups.iter().position(|group| group.is_ready(changes)) else {
            return false;
        };
        *taken = self.groups[index];
        if taken.state == State::Spinning {
            (taken.state, taken.changes_seen) = (State::Ready, changes);
        }
        // None before it is ready.
        let mut kept = index;
        for later in index + 1..self.groups.len() {
            let other = &self.groups[later];
            if other.pc == taken.pc && other.state == State::Ready {
                taken.lanes |= other.lanes;
            } else {
                self.groups[kept] = *other;
                kept += 1;
            }
        }
        self.groups.truncate(kept);
        true
    }

    /// Some lanes of the running lane group take a branch. Returns where the group goes on.
    #[inline(always)]
    pub fn branch(
        &mut self,
        group: &mut LaneGroup,
        taken: Lanes,
        target: Pc,
        join: Option<Pc>,
        changes: u64,
    ) -> Pc {
        if taken != group.lanes {
            if let Some(join) = join {
                self.plan_join(join, group.lanes);
            }
            // The lowest lane goes first, since it is usually the one that sets things up.
            if taken >> lanes::first(group.lanes) & 1 == 0 {
                // Lanes that skip an `if` have nothing to do but wait for the rest.
                let state = match join == Some(target) && target > group.pc {
                    true => State::Reconverging,
                    false => State::Ready,
                };
                self.split_off(group, taken, target, state);
                return group.pc + 1;
            }
            self.split_off(group, group.lanes & !taken, group.pc + 1, State::Ready);
        }
        if target <= group.pc && !group.takes_busy_lap(changes) {
            group.idle_laps += 1;
            if std::mem::take(&mut group.has_polled) || group.idle_laps >= IDLE_LAPS_BEFORE_SPINNING
            {
                group.idle_laps = 0;
                self.split_off(group, group.lanes, target, State::Spinning);
            }
        }
        target
    }

    /// Moves some lanes of the running lane group into a lane group of their own.
    #[inline(always)]
    pub fn split_off(&mut self, group: &mut LaneGroup, lanes: Lanes, pc: Pc, state: State) {
        group.lanes &= !lanes;
        self.groups.push(LaneGroup {
            pc,
            lanes,
            state,
            ..*group
        });
    }

    /// Stops some lanes at their operation. The others will wait for them just after it.
    #[inline(always)]
    pub fn hold(&mut self, group: &mut LaneGroup, lanes: Lanes, state: State) {
        if lanes != group.lanes {
            self.plan_join(group.pc + 1, group.lanes);
        }
        self.split_off(group, lanes, group.pc, state);
    }

    pub fn plan_join(&mut self, pc: Pc, lanes: Lanes) {
        match self
            .joins
            .iter_mut()
            .find(|join| join.pc == pc && join.lanes & lanes != 0)
        {
            Some(join) => join.lanes |= lanes,
            None => self.joins.push(Join { pc, lanes }),
        }
    }

    pub fn lanes_where(&self, test: impl Fn(&LaneGroup) -> bool) -> Lanes {
        let matching = self.groups.iter().filter(|group| test(group));
        matching.fold(0, |lanes, group| lanes | group.lanes)
    }

    #[inline(always)]
    pub fn has_join_at(&self, pc: Pc, lanes: Lanes) -> bool {
        (self.joins.iter()).any(|join| join.pc == pc && join.lanes & lanes != 0)
    }

    /// A bit for each operation at which these lanes have a join, modulo 64.
    #[inline(always)]
    pub fn join_bits(&self, lanes: Lanes) -> u64 {
        let mut bits = 0;
        for join in &self.joins {
            // There are seldom two, and the compiler would otherwise prepare vectors for many.
            std::hint::black_box(());
            bits |= u64::from(join.lanes & lanes != 0) << (join.pc % 64);
        }
        bits
    }

    /// The running lane group has reached a possible join. Returns whether it goes on.
    #[inline(never)]
    pub fn reconverge(&mut self, group: &mut LaneGroup) -> bool {
        let is_here = |join: &Join| join.pc == group.pc && join.lanes & group.lanes != 0;
        let Some(index) = self.joins.iter().position(is_here) else {
            return true;
        };
        let Join { pc, lanes } = self.joins[index];
        let is_waiting =
            |s: &LaneGroup| s.state == State::Reconverging && s.pc == pc && s.lanes & lanes != 0;
        let present = group.lanes | self.lanes_where(is_waiting);
        if lanes & self.alive & !present != 0 {
            self.split_off(group, group.lanes, pc, State::Reconverging);
            return false;
        }
        self.groups.retain(|other| !is_waiting(other));
        self.joins.swap_remove(index);
        group.lanes = present;
        true
    }

    /// Has the lane groups at joins look again, now that lanes which they waited for may have exited.
    pub fn recheck_joins(&mut self) {
        for group in self
            .groups
            .iter_mut()
            .filter(|s| matches!(s.state, State::Reconverging | State::AwaitingLanes))
        {
            group.state = State::Ready;
        }
    }

    /// Lets the lane groups that have any of these lanes leave their joins alone. Returns whether
    /// any did.
    pub fn abandon_joins(&mut self, lanes: Lanes) -> bool {
        let mut any = false;
        for group in &mut self.groups {
            if group.state == State::Reconverging && group.lanes & lanes != 0 {
                self.joins
                    .retain(|join| join.pc != group.pc || join.lanes & group.lanes == 0);
                any = true;
            }
        }
        if any {
            self.recheck_joins();
        }
        any
    }
}

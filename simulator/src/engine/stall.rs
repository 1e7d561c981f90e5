//! What happens when no warp can run: loads land, waits time out, and at last a deadlock is proved.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Step;
use super::cluster::{Cluster, Stop};
use super::warp::{LaneGroup, State};
use crate::event::Observer;
use crate::lanes::Lanes;
use crate::turns::Turns;

/// How long polling may go on in vain before joins are broken and unwanted loads land.
const MOST_FUTILE_POLLS: u64 = 256;

/// The same, in a cluster whose polling has already been seen to be a wait.
const FEW_FUTILE_POLLS: u64 = 4;

/// The time that a stall adds to the cluster's clock.
const STALL_NANOSECONDS: u64 = 1000;

/// The stalls since anything last changed.
#[derive(Default)]
pub(super) struct Stall {
    changes: u64,
    count: u64,
    /// Whether any load has gone to global memory. A loop may poll with a plain one.
    pub has_read_global: bool,
    /// For Brent's cycle detection: the number of states seen, and the hash of an earlier one.
    samples: u64,
    landmark: Option<u64>,
}

/// How long a cluster polls before it makes way. A wait that counts its laps or reads the clock never
/// repeats its state, so only its length shows it, and a kernel that waits once will wait again.
#[derive(Default)]
pub(super) struct Polling {
    /// The number of polls, and the cluster's changes, when it last made way.
    latest: Option<(u64, u64)>,
}

impl Polling {
    /// It doubles while nothing changes, since a deadlock may take many polls to prove.
    fn limit(&self, changes: u64) -> u64 {
        match self.latest {
            None => MOST_FUTILE_POLLS,
            Some((polls, then)) if then == changes => (2 * polls).min(MOST_FUTILE_POLLS),
            Some(_) => FEW_FUTILE_POLLS,
        }
    }
}

fn is_sleeper(group: &LaneGroup) -> bool {
    matches!(
        group.state,
        State::Spinning | State::InPhase { may_give_up: true }
    )
}

impl<O: Observer> Cluster<'_, O> {
    /// Tries the mildest remedy first. Returns why the cluster stops, if it does.
    pub fn resolve_stall(&mut self) -> Step<Option<Stop>> {
        let lanes_leave = self.context.turns == Turns::ThreadsReversed && self.abandon_all_joins();
        if lanes_leave || self.land_wanted()? || self.free_needed_lanes() {
            return Ok(None);
        }
        // The trial has no need to prove that only another cluster can end a spin.
        if self.is_in_update()
            || self.trial.is_some() && self.polled_global_at == Some(self.changes)
        {
            self.wake_sleepers();
            return Ok(Some(Stop::Waiting { is_stuck: false }));
        }
        if self.stall.changes != self.changes || self.stall.count == 0 {
            self.stall = Stall {
                changes: self.changes,
                ..Stall::default()
            };
        }
        self.stall.count += 1;
        let has_sleepers = self
            .warps
            .iter()
            .any(|warp| warp.groups.iter().any(is_sleeper));
        let is_stuck = !has_sleepers || self.state_repeats();
        let limit = self.polling.limit(self.changes);
        if is_stuck || self.stall.count.is_multiple_of(limit) {
            let is_freed = self.abandon_all_joins() || self.land_all()?;
            let polls = self.polled_global_at == Some(self.changes) || self.stall.has_read_global;
            let awaits_others = has_sleepers && polls;
            if !is_stuck && (is_freed || awaits_others) {
                self.polling.latest = Some((limit, self.changes));
            }
            if is_freed {
                self.changes += 1;
                return Ok(None);
            }
            if awaits_others {
                self.wake_sleepers();
                return Ok(Some(Stop::Waiting { is_stuck }));
            }
            if is_stuck {
                return Err(self.explain_deadlock());
            }
        }
        self.wake_sleepers();
        Ok(None)
    }

    /// Warps have kept busy for a long time, perhaps only because they wait in a way that changes
    /// things.
    pub fn interrupt_busy_warps(&mut self) -> Step<Option<Stop>> {
        self.land_wanted()?;
        self.free_needed_lanes();
        self.wake_sleepers();
        if self.is_in_update() {
            return Ok(Some(Stop::Waiting { is_stuck: false }));
        }
        if !self
            .warps
            .iter()
            .flat_map(|warp| &warp.groups)
            .any(|group| group.poll.is_some())
        {
            return Ok(None);
        }
        self.abandon_all_joins();
        Ok(self
            .polled_global_at
            .take()
            .map(|_| Stop::Waiting { is_stuck: false }))
    }

    fn land_wanted(&mut self) -> Step<bool> {
        let mut any = false;
        while let Some(id) = self.wanted.pop() {
            if self.barrier_mut(id).is_wanted {
                any |= self.land_until_phase_ends(id)?;
            }
        }
        Ok(any)
    }

    fn land_all(&mut self) -> Step<bool> {
        if self.loads_in_flight == 0 {
            return Ok(false);
        }
        for rank in 0..self.blocks.len() {
            for index in 0..self.blocks[rank].barrier_count() {
                while self.land_next((rank as u16, index as u16))? {}
            }
        }
        Ok(true)
    }

    /// Frees the lanes that wait at a join while the rest of their warp waits for them at a barrier.
    fn free_needed_lanes(&mut self) -> bool {
        let mut any = false;
        for warp in &mut self.warps {
            let needed = warp
                .groups
                .iter()
                .fold(0, |needed, group| match group.state {
                    State::AtCollective(members) => needed | members,
                    State::AwaitingOwnWarp(_) | State::AtClusterBarrier | State::AwaitingLanes => {
                        Lanes::MAX
                    }
                    _ => needed,
                });
            any |= needed != 0 && warp.abandon_joins(needed);
        }
        any
    }

    fn abandon_all_joins(&mut self) -> bool {
        let freed = self
            .warps
            .iter_mut()
            .map(|warp| warp.abandon_joins(Lanes::MAX));
        freed.filter(|&freed| freed).count() > 0
    }

    fn wake_sleepers(&mut self) {
        self.pass_time(STALL_NANOSECONDS);
        for group in self.warps.iter_mut().flat_map(|warp| &mut warp.groups) {
            if is_sleeper(group) {
                group.gave_up = group.state != State::Spinning;
                group.state = State::Ready;
            }
        }
    }

    /// Whether the threads have been in exactly this state before, with memory unchanged since.
    /// They have all had their turns in between, so they would go round like that for ever.
    fn state_repeats(&mut self) -> bool {
        // Most waits end within a stall or two, and a long one need not be sampled every time.
        let count = self.stall.count;
        if count < 3 || (count > 64 && !count.is_multiple_of(64)) {
            return false;
        }
        let mut hasher = DefaultHasher::new();
        for warp in &self.warps {
            self.output.steps += warp.registers.hash_into(&mut hasher);
            for group in &warp.groups {
                (group.pc, group.lanes, group.state).hash(&mut hasher);
            }
        }
        let state = Some(hasher.finish());
        if state == self.stall.landmark {
            return true;
        }
        self.stall.samples += 1;
        if self.stall.samples.is_power_of_two() {
            self.stall.landmark = state;
        }
        false
    }
}

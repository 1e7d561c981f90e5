//! The order in which a cluster's code puts its threads' accesses.
//!
//! It also counts what orders threads only in practice: shuffles and votes, and flags with no fence.

use std::collections::VecDeque;

use super::super::barriers::{Barriers, Warp};
use super::super::clock::{Clock, Epoch};
use super::idioms;
use crate::context::Context;
use crate::decode::op::{Op, SmallGroup};
use crate::decode::role::Role;
use crate::event::{BarrierId, Event};
use crate::lanes::Lanes;

/// A prime. Flags that collide share their ordering, which can hide a race but not make one.
const FLAG_CLOCKS: usize = 509;

/// Older groups of `cp.async` are covered by whichever wait comes next.
const MOST_GROUPS: usize = 256;

/// A warp's `cp.async`s and `st.async`s, which the clocks treat as the doings of one more warp.
#[derive(Default)]
struct Copier {
    /// How often its copies have been committed, or tied to an mbarrier.
    ticks: u32,
    /// Who committed a group, and at which of its times.
    groups: VecDeque<(Lanes, u32)>,
    forgotten_until: u32,
}

#[derive(Default)]
struct Mbarrier {
    arrivals: Clock,
    released: Clock,
}

pub(super) struct Order {
    pub warps: Vec<Warp>,
    pub barriers: Barriers,
    copiers: Vec<Copier>,
    /// By rank, and then by index.
    mbarriers: Vec<Vec<Mbarrier>>,
    /// For each hash of an address, its position in `flags` plus one, or zero.
    flag_numbers: Vec<u16>,
    flags: Vec<Clock>,
    /// If no operation reads a flag, what is released through flags need not be kept.
    pub has_flag_readers: bool,
    /// Whether a thread has read a flag in global memory, through which it may follow another cluster.
    pub has_heard_from_outside: bool,
}

fn mbarrier(all: &mut [Vec<Mbarrier>], (block, index): BarrierId) -> &mut Mbarrier {
    let (all, index) = (&mut all[usize::from(block)], usize::from(index));
    if all.len() <= index {
        all.resize_with(index + 1, Mbarrier::default);
    }
    &mut all[index]
}

impl Order {
    pub fn new(context: &Context<'_>) -> Self {
        let (mut warps, mut barriers) = (Warp::all(context), Barriers::default());
        barriers.start(context, &mut warps);
        let has_flag_readers = context.code.ops.iter().any(idioms::reads_flag);
        Self {
            copiers: warps.iter().map(|_| Copier::default()).collect(),
            warps,
            barriers,
            mbarriers: (0..context.blocks_per_cluster)
                .map(|_| Vec::new())
                .collect(),
            flag_numbers: vec![0; FLAG_CLOCKS * usize::from(has_flag_readers)],
            flags: Vec::new(),
            has_flag_readers,
            has_heard_from_outside: false,
        }
    }

    /// The work of joining two clocks.
    #[inline]
    fn join_work(&self) -> u64 {
        1 + self.warps.len() as u64 / 16
    }

    /// When the copies that these lanes now start will be done.
    pub fn copy_epoch(&self, warp: usize, lanes: Lanes) -> Epoch {
        Epoch {
            warp: (self.warps.len() + warp) as u32,
            lanes: self.warps[warp].widen(lanes),
            time: self.copiers[warp].ticks + 1,
        }
    }

    fn close_copies(&mut self, warp: usize, lanes: Lanes) -> Epoch {
        let epoch = self.copy_epoch(warp, lanes);
        self.copiers[warp].ticks += 1;
        epoch
    }

    /// `op` is the latest to be performed. Returns the work.
    #[inline]
    pub fn follow(&mut self, event: &Event<'_>, op: &Op) -> u64 {
        match *event {
            Event::MbarrierUse { .. } => return 0,
            Event::Exchange { warp, lanes, .. } => {
                self.barriers.sync_warp(&mut self.warps[warp], lanes);
            }
            Event::MbarrierArrive {
                at, lanes, barrier, ..
            }
            | Event::MbarrierCompleteBytes {
                at, lanes, barrier, ..
            } => {
                let copies =
                    (op.role == Role::Asynchronous).then(|| self.close_copies(at.warp, lanes));
                let arrivals = &mut mbarrier(&mut self.mbarriers, barrier).arrivals;
                self.warps[at.warp].release(lanes, arrivals);
                copies.into_iter().for_each(|copies| arrivals.learn(copies));
            }
            // Whoever sees a load land comes after its start.
            Event::LoadSent {
                at, lane, barrier, ..
            } => {
                let arrivals = &mut mbarrier(&mut self.mbarriers, barrier).arrivals;
                self.warps[at.warp].release(1 << lane, arrivals);
            }
            Event::MbarrierPhaseEnd { barrier } => {
                let barrier = mbarrier(&mut self.mbarriers, barrier);
                barrier.released.copy_from(&barrier.arrivals);
            }
            Event::MbarrierWait {
                at,
                lanes,
                barrier,
                has_ended: true,
            } => {
                let released = &mbarrier(&mut self.mbarriers, barrier).released;
                self.warps[at.warp].clocks.acquire(lanes, released);
            }
            _ => self.barriers.follow(event, &mut self.warps),
        }
        self.join_work()
    }

    /// Commits or awaits groups of `cp.async`. Returns the work.
    pub fn group_copies(&mut self, warp: usize, lanes: Lanes, group: SmallGroup) -> u64 {
        if group.commits {
            let time = self.close_copies(warp, lanes).time;
            let copier = &mut self.copiers[warp];
            copier.groups.push_back((lanes, time));
            if copier.groups.len() > MOST_GROUPS {
                copier.forgotten_until = copier.groups.pop_front().map_or(0, |group| group.1);
            }
        }
        let Some(pending) = group.leaves_pending else {
            return 1;
        };
        let (mut left, mut work) = (lanes, 0);
        while left != 0 {
            // Lanes that have committed the same latest groups are dealt with together.
            let (lowest, mut alike) = (left & left.wrapping_neg(), left);
            let copier = &self.copiers[warp];
            let mut own = copier.groups.iter().rev().filter(|group| {
                work += 1;
                let is_own = group.0 & lowest != 0;
                alike &= if is_own { group.0 } else { !group.0 };
                is_own
            });
            let time = own
                .nth(pending)
                .map_or(copier.forgotten_until, |group| group.1);
            let done = Epoch {
                time,
                ..self.copy_epoch(warp, alike)
            };
            self.warps[warp].clocks.learn(alike, done);
            left &= !alike;
        }
        work
    }

    /// All that comes before some flag of the cluster's, once it has ended, if any thread reads flags.
    pub fn flagged_in_the_end(&self) -> Option<Clock> {
        let has_ended = |block| self.barriers.end_of(block).is_some();
        (self.has_flag_readers && (0..self.mbarriers.len()).all(has_ended)).then(|| {
            let mut all = Clock::default();
            self.flags.iter().for_each(|flag| all.join(flag));
            all
        })
    }

    /// A flag speaks for its whole warp, since working code relies on the lanes' running together.
    /// `word` tells flags apart. Returns the work.
    #[inline]
    pub fn signal(&mut self, warp: usize, word: usize, is_write: bool) -> u64 {
        let number = &mut self.flag_numbers[word % FLAG_CLOCKS];
        if *number == 0 && is_write {
            self.flags.push(Clock::default());
            *number = self.flags.len() as u16;
        }
        if let Some(index) = number.checked_sub(1) {
            let flag = &mut self.flags[usize::from(index)];
            match is_write {
                true => self.warps[warp].release(Lanes::MAX, flag),
                false => self.warps[warp].clocks.acquire(Lanes::MAX, flag),
            }
        }
        1 + self.join_work()
    }
}

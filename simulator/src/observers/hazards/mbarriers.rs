//! The order that mbarriers give, and the hazards in setting them up and leaving them.

use std::collections::VecDeque;
use std::ops::Index;
use std::rc::Rc;

use super::HazardSearch;
use super::barriers::Warp;
use super::clock::{Clock, Epoch, WarpClocks};
use super::shadow::IssuedLoad;
use crate::event::{At, BarrierId, Reporter};
use crate::flaw::FlawKind;
use crate::lanes::Lanes;
use crate::origin::Origin;

/// A load that landed more phases ago than this is taken to be known to everyone.
const REMEMBERED_PHASES: u64 = 4;

/// A block's mbarriers, by their index.
#[derive(Default)]
pub(super) struct Mbarriers {
    /// Those from `count` on are left from earlier blocks, for their allocations.
    all: Vec<Mbarrier>,
    count: usize,
}

impl Mbarriers {
    pub fn reset(&mut self) {
        self.count = 0;
    }

    /// Adds a barrier, if `index` is the next one.
    fn introduce(&mut self, index: usize, offset: usize) {
        if index == self.count {
            self.count += 1;
            if self.all.len() == index {
                self.all.push(Mbarrier::default());
            }
            self.all[index].reset(offset);
        }
    }
}

impl Index<usize> for Mbarriers {
    type Output = Mbarrier;

    fn index(&self, index: usize) -> &Mbarrier {
        &self.all[index]
    }
}

#[derive(Default)]
pub(super) struct Mbarrier {
    pub offset: usize,
    /// Completed phases, counted on across initialisations.
    completed: u64,
    completed_at_init: u64,
    pub in_flight: VecDeque<Rc<IssuedLoad>>,
    /// The latest load to land, and `completed` then, until some thread sees that phase end.
    unseen_load: Option<(Origin, u64)>,
    init_origin: Origin,
    /// The initialisations that no use has come between. Any one of them will do.
    initialisers: Vec<Epoch>,
    is_used: bool,
    /// Of the first 64 warps, some whose living lanes all come after one of them. That cannot end.
    aware_warps: u64,
    arrivals: Clock,
    released: Clock,
    /// The successful waits at each recent value of `completed`.
    waits: [Vec<Epoch>; REMEMBERED_PHASES as usize],
    /// A bit for each warp among the latest of those, modulo 64, which spares newcomers a search.
    waiter_bits: u64,
    /// The latest wait that passed on old news while a load was in flight, and `completed` then.
    stale_wait: Option<(At, u64)>,
}

impl Mbarrier {
    fn reset(&mut self, offset: usize) {
        (self.offset, self.completed) = (offset, 0);
        (self.is_used, self.unseen_load, self.stale_wait) = (true, None, None);
        self.arrivals.clear();
        self.released.clear();
        self.waits.iter_mut().for_each(Vec::clear);
    }

    fn latest_waits(&mut self) -> &mut Vec<Epoch> {
        &mut self.waits[(self.completed % REMEMBERED_PHASES) as usize]
    }

    pub fn land_load(&mut self) {
        if let Some(load) = self.in_flight.pop_front() {
            load.landed.set(Some(self.completed));
            self.unseen_load = Some((load.origin, self.completed));
        }
    }

    pub fn end_phase(&mut self) {
        self.completed += 1;
        self.released.copy_from(&self.arrivals);
        self.latest_waits().clear();
        self.waiter_bits = 0;
    }

    /// The line on which `warp` has waited for a load with the wrong parity, and the load's phase.
    pub fn wrong_wait(&self, warp: usize, landed: Option<u64>) -> Option<(Origin, u64)> {
        let (wait, completed) = self.stale_wait?;
        let phase = completed.checked_sub(self.completed_at_init)?;
        (wait.warp == warp && completed == landed.unwrap_or(self.completed))
            .then_some((wait.origin, phase))
    }

    /// Whether `lanes` have seen the phase before a load's end, and so may mean to use that one's data.
    pub fn knows_phase_before(
        &self,
        clocks: &WarpClocks,
        lanes: Lanes,
        landed: Option<u64>,
    ) -> bool {
        let phase = landed.unwrap_or(self.completed);
        phase > self.completed_at_init
            && self.unaware_of_landing(clocks, lanes, Some(phase - 1)) == 0
    }

    /// Those of `lanes` that are not ordered after a wait which covers a load.
    pub fn unaware_of_landing(
        &self,
        clocks: &WarpClocks,
        lanes: Lanes,
        landed: Option<u64>,
    ) -> Lanes {
        let Some(landed) = landed else { return lanes };
        if self.completed - landed > REMEMBERED_PHASES {
            return 0;
        }
        let waits = (landed + 1..=self.completed)
            .flat_map(|n| &self.waits[(n % REMEMBERED_PHASES) as usize]);
        unaware_of_all(clocks, lanes, waits)
    }
}

fn unaware_of_all<'a>(
    clocks: &WarpClocks,
    lanes: Lanes,
    events: impl IntoIterator<Item = &'a Epoch>,
) -> Lanes {
    let mut events = events.into_iter();
    let left = events.try_fold(lanes, |lanes, &event| {
        Some(clocks.unaware(lanes, event)).filter(|&left| left != 0)
    });
    left.unwrap_or(0)
}

/// Adds an event, unless its lanes have already done the same: the earliest is the one that counts.
/// Returns whether it was added.
#[inline]
fn add_first(events: &mut Vec<Epoch>, event: Epoch) -> bool {
    let is_own = |earlier: &&Epoch| earlier.warp == event.warp;
    let Some(first) = events.iter().position(|earlier| is_own(&earlier)) else {
        events.push(event);
        return true;
    };
    let own = events[first..].iter().filter(is_own);
    let is_new = own.fold(event.lanes, |lanes, earlier| lanes & !earlier.lanes) != 0;
    if is_new {
        events.push(event);
    }
    is_new
}

impl HazardSearch {
    #[inline(always)]
    pub(super) fn mbarrier(&mut self, (block, index): BarrierId) -> &mut Mbarrier {
        &mut self.blocks[usize::from(block)].mbarriers.all[usize::from(index)]
    }

    #[inline]
    fn warp_and_mbarrier(
        &mut self,
        at: At,
        (block, index): BarrierId,
    ) -> (&mut Warp, &mut Mbarrier) {
        let barriers = &mut self.blocks[usize::from(block)].mbarriers;
        (
            &mut self.warps[at.warp],
            &mut barriers.all[usize::from(index)],
        )
    }

    pub(super) fn initialise_mbarrier(
        &mut self,
        at: At,
        lanes: Lanes,
        id: BarrierId,
        offset: usize,
    ) {
        let barriers = &mut self.blocks[usize::from(id.0)].mbarriers;
        barriers.introduce(id.1.into(), offset);
        let (warp, barrier) = self.warp_and_mbarrier(at, id);
        if std::mem::take(&mut barrier.is_used) {
            barrier.initialisers.clear();
        }
        add_first(&mut barrier.initialisers, warp.clocks.now(lanes));
        (barrier.init_origin, barrier.aware_warps) = (at.origin, 0);
        barrier.completed_at_init = barrier.completed;
    }

    #[inline(always)]
    pub(super) fn use_mbarrier(
        &mut self,
        at: At,
        lanes: Lanes,
        id: BarrierId,
        reporter: &mut Reporter<'_>,
    ) {
        if self.mbarrier(id).aware_warps & 1u64.unbounded_shl(at.warp as u32) == 0 {
            self.check_initialisation(at, lanes, id, reporter);
        }
    }

    #[inline(never)]
    fn check_initialisation(
        &mut self,
        at: At,
        lanes: Lanes,
        id: BarrierId,
        reporter: &mut Reporter<'_>,
    ) {
        let (warp, barrier) = self.warp_and_mbarrier(at, id);
        barrier.is_used = true;
        let unaware = unaware_of_all(&warp.clocks, warp.alive, &barrier.initialisers);
        barrier.aware_warps |= u64::from(unaware == 0).unbounded_shl(at.warp as u32);
        if unaware & lanes == 0 {
            return;
        }
        let block_of = |init: &Epoch| init.warp as usize / reporter.context.warps_per_block;
        let is_remote = (barrier.initialisers.iter()).all(|init| block_of(init) != warp.block);
        let remedy = if is_remote {
            "the cluster"
        } else {
            "the block"
        };
        let shown = reporter.context.shared_at(barrier.offset);
        reporter.report(FlawKind::UninitialisedBarrier, at, barrier.init_origin, |who, there| {
            format!("{who} uses the barrier at {shown} here, but nothing makes it wait for the initialisation {there}; synchronise {remedy} in between")
        });
    }

    pub(super) fn release_to_mbarrier(&mut self, at: At, lanes: Lanes, id: BarrierId) {
        let (warp, barrier) = self.warp_and_mbarrier(at, id);
        warp.release(lanes, &mut barrier.arrivals);
    }

    pub(super) fn acquire_from_mbarrier(&mut self, at: At, lanes: Lanes, id: BarrierId) {
        let (warp, barrier) = self.warp_and_mbarrier(at, id);
        warp.clocks.acquire(lanes, &barrier.released);
        let (now, bit) = (warp.clocks.now(lanes), 1 << (at.warp % 64));
        let is_new = match barrier.waiter_bits & bit {
            0 => {
                barrier.latest_waits().push(now);
                true
            }
            _ => add_first(barrier.latest_waits(), now),
        };
        let is_old_news = !is_new || barrier.completed == barrier.completed_at_init;
        if is_old_news && !barrier.in_flight.is_empty() {
            barrier.stale_wait = Some((at, barrier.completed));
        }
        barrier.waiter_bits |= bit;
        (barrier.unseen_load).take_if(|(_, landed)| *landed < barrier.completed);
    }

    /// The barrier's block has exited, so nobody will wait for its loads.
    pub(super) fn retire_mbarrier(
        &mut self,
        exit: At,
        id: BarrierId,
        last_issuer: Option<usize>,
        reporter: &mut Reporter<'_>,
    ) {
        if let Some((origin, _)) = self.mbarrier(id).unseen_load {
            let warp = last_issuer.unwrap_or(exit.warp);
            reporter.report(FlawKind::ExitWithCopiesInFlight, At { warp, origin }, exit.origin, |_, there| {
                format!("no thread waits for the TMA load that starts here before the block exits {there}")
            });
        }
    }
}

//! Records a [`Trace`] of one cluster for the model of time, and then only counts its bytes.
//!
//! The engine's order of events is one that the kernel allows. The trace keeps, of that order, only
//! what each wait needed, so the model can give the steps quite another.

mod path;
pub(crate) mod trace;
mod traffic;
mod work;

use std::cell::Cell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::rc::Rc;

use self::trace::{Awaited, Deed, FIRED, Signal, Step, Trace, Work};
use self::work::{Counter, End, Paths};
use crate::context::Context;
use crate::decode::op::{Action, Op};
use crate::event::{At, BarrierId, Event, Observer, Reporter};
use crate::lanes::{self, Lanes, WARP_SIZE};
use crate::machine::Unit;
use crate::origin::Origin;

/// A trace shows a kernel's rhythm once it has this many laps of its buffers, and this much data.
const TELLING_LAPS: usize = 10;
const TELLING_BYTES: u64 = 16 << 10;

/// When the cluster should stop.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bounds {
    /// The trace is cut once it is telling and has the first number of steps, or has the second.
    pub steps: [usize; 2],
    /// Counting ends after this many bytes. A cluster that claims its work with atomics would take
    /// the whole grid's when it runs alone, so it gets the second number.
    pub bytes: [u64; 2],
}

#[derive(Default)]
pub(crate) struct Tracer {
    pub trace: Trace,
    pub bounds: Bounds,
    /// Raised when a bound is reached.
    pub should_pause: Rc<Cell<bool>>,
    /// The bytes read from and written to global memory, and the latter alone, also after the cut.
    pub bytes: u64,
    pub written: u64,
    pub has_atomics: bool,
    /// Whether data passes between blocks, or the TMA adds it to what was there.
    pub is_more_than_a_copy: bool,
    warps: Vec<Warp>,
    paths: Paths,
    mbarriers: HashMap<BarrierId, Mbarrier>,
    /// The open round of each named barrier of each block, and of the cluster's barrier.
    rounds: HashMap<Option<(usize, u8)>, Signal>,
    last_cluster_round: Signal,
    /// The latest write to each flag in each block.
    flags: HashMap<(usize, usize), Signal>,
    /// The buffers that have been stored, and the instructions of each warp that have written.
    writers: HashSet<(bool, usize, usize)>,
    steps: usize,
    writes: usize,
}

#[derive(Default)]
struct Warp {
    counter: Counter,
    /// The running operation, and whether it has made a step yet.
    pc: usize,
    has_stepped: bool,
    origin: Origin,
    alive: Lanes,
    /// The work up to a poll that failed. What it does until one succeeds is only waiting.
    work_before_spin: Option<Work>,
    /// The wait that it is in.
    blocked: Option<(Awaited, Origin, Option<BarrierId>)>,
    awaited_read: Signal,
    /// For each lane, its latest store, and the latest store at each of its commits.
    groups: [(Signal, Vec<Signal>); WARP_SIZE],
}

#[derive(Default)]
struct Mbarrier {
    address: u32,
    phase: Signal,
    last_phase: Signal,
    /// The warp and the step of each load in flight.
    loads: VecDeque<(usize, usize)>,
}

impl Observer for Tracer {
    type Output = ();

    fn new(context: &Context<'_>) -> Self {
        let warps = context.blocks_per_cluster * context.warps_per_block;
        let warp = |index| Warp {
            alive: context.lanes_of(index % context.warps_per_block),
            ..Warp::default()
        };
        Self {
            trace: Trace {
                warps: vec![Vec::new(); warps],
                warps_per_block: context.warps_per_block,
                paths: vec![Vec::new()],
                signals: vec![0],
                ..Trace::default()
            },
            warps: (0..warps).map(warp).collect(),
            paths: Paths::new(context),
            ..Self::default()
        }
    }

    #[inline(always)]
    fn observe(&mut self, event: &Event<'_>, _: &mut (), reporter: &mut Reporter<'_>) {
        self.count(event);
        if !self.trace.is_cut {
            self.record(event, &reporter.context.code.ops);
        }
    }

    fn watches_instructions(&self) -> bool {
        !self.trace.is_cut
    }
}

impl Tracer {
    /// Ends the trace. Returns whether the cluster should go on, to have its bytes counted.
    pub fn cut(&mut self) -> bool {
        self.trace.is_cut = true;
        self.should_pause.set(false);
        !self.has_counted_enough()
    }

    /// The named barriers that each block is given.
    pub fn named_barriers(&self) -> u64 {
        self.paths.barriers()
    }

    fn has_counted_enough(&self) -> bool {
        self.bytes >= self.bounds.bytes[usize::from(self.has_atomics)]
    }

    /// Ends each warp that is left in the wait that it cannot leave.
    pub fn hang(&mut self) {
        let never = self.open_signal();
        let phase = |id| Some(self.mbarriers.get(&id)?.phase).filter(|&it| it != FIRED);
        for (warp, steps) in self.warps.iter().zip(&mut self.trace.warps) {
            match (steps.last_mut(), warp.blocked) {
                _ if warp.alive == 0 => {}
                (_, Some((awaited, origin, barrier))) => steps.push(Step {
                    work: Work::default(),
                    deed: Deed::Wait(awaited),
                    signal: barrier.and_then(phase).unwrap_or(never),
                    origin,
                }),
                (Some(last), None) if matches!(last.deed, Deed::Wait(Awaited::Flag(_))) => {
                    last.signal = never
                }
                _ => {}
            }
        }
    }

    /// A signal that needs one step, or that lacks one until it is closed.
    fn open_signal(&mut self) -> Signal {
        self.trace.signals.push(1);
        self.trace.signals.len() as Signal - 1
    }

    fn close(&mut self, signal: Signal) {
        let needed = &mut self.trace.signals[signal as usize];
        *needed = needed.saturating_sub(1);
    }

    /// Adds the step that an instruction of this `unit` makes.
    fn step(&mut self, index: usize, unit: Unit, deed: Deed, signal: Signal) {
        let warp = &mut self.warps[index];
        let is_next_lane = std::mem::replace(&mut warp.has_stepped, true);
        // Only these take a warp's lanes one after another.
        let work = match is_next_lane && !matches!(unit, Unit::Copy | Unit::Initialisation) {
            true => Work::default(),
            false => {
                let end = End {
                    unit,
                    pc: warp.pc,
                    is_next_lane,
                };
                warp.counter.work.has_idle_lanes = warp.alive & !warp.counter.lanes != 0;
                (warp.counter).finish(end, &mut self.paths, &mut self.trace.paths)
            }
        };
        self.push(index, work, deed, signal);
    }

    /// Adds a wait that has no instruction of its own.
    fn wait(&mut self, index: usize, awaited: Awaited, signal: Signal) {
        self.push(index, Work::default(), Deed::Wait(awaited), signal);
    }

    fn push(&mut self, index: usize, work: Work, deed: Deed, signal: Signal) {
        let warp = &mut self.warps[index];
        (warp.work_before_spin, warp.blocked) = (None, None);
        self.trace.warps[index].push(Step {
            work,
            deed,
            signal,
            origin: warp.origin,
        });
        self.steps += 1;
        let is_telling = self.written >= TELLING_BYTES
            && self.writes >= TELLING_LAPS * self.trace.writes_per_lap;
        if self.steps >= self.bounds.steps[usize::from(!is_telling)] {
            self.should_pause.set(true);
        }
    }

    fn arrive(&mut self, warp: usize, unit: Unit, signal: Signal) {
        self.trace.signals[signal as usize] += 1;
        self.step(warp, unit, Deed::Arrive, signal);
    }

    /// The open phase of a barrier.
    fn phase(&mut self, id: BarrierId) -> Signal {
        if self.mbarriers.entry(id).or_default().phase == FIRED {
            self.mbarriers.entry(id).or_default().phase = self.open_signal();
        }
        self.mbarriers[&id].phase
    }

    fn arrive_in_round(&mut self, warp: usize, barrier: Option<(usize, u8)>) -> Signal {
        let known = self.rounds.get(&barrier).copied();
        let round = known.unwrap_or_else(|| self.open_signal());
        self.rounds.insert(barrier, round);
        self.arrive(warp, Unit::Barrier, round);
        round
    }

    fn end_round(&mut self, barrier: Option<(usize, u8)>) -> Signal {
        let round = self.rounds.remove(&barrier).unwrap_or(FIRED);
        self.close(round);
        round
    }

    #[inline(never)]
    fn record(&mut self, event: &Event<'_>, ops: &[Op]) {
        match *event {
            Event::Instruction { at, lanes, action } => self.begin(at, lanes, action, ops),
            Event::Exit { at, lanes } => {
                self.warps[at.warp].alive &= !lanes;
                if self.warps[at.warp].alive == 0 {
                    self.step(at.warp, Unit::Exit, Deed::Exit, FIRED);
                }
            }
            Event::CommitGroup { at, lanes } => {
                for lane in lanes::each(lanes) {
                    let (latest, groups) = &mut self.warps[at.warp].groups[lane];
                    groups.push(*latest);
                }
            }
            // A warp's stores end in the order in which they were issued.
            Event::WaitGroup { at, lanes, pending } => {
                let groups = &self.warps[at.warp].groups;
                let awaited = |lane: usize| groups[lane].1.iter().rev().nth(pending).copied();
                let latest = lanes::each(lanes).filter_map(awaited).max();
                self.step(
                    at.warp,
                    Unit::WaitGroup,
                    Deed::Wait(Awaited::Stores),
                    latest.unwrap_or(FIRED),
                );
            }
            Event::MbarrierInit {
                at,
                barrier,
                offset,
                ..
            } => {
                self.step(at.warp, Unit::Initialisation, Deed::Arrive, FIRED);
                let known = self.mbarriers.entry(barrier).or_default();
                (known.address, known.phase, known.last_phase) = (offset as u32, FIRED, FIRED);
            }
            Event::MbarrierArrive { at, barrier, .. }
            | Event::MbarrierCompleteBytes { at, barrier, .. } => {
                let phase = self.phase(barrier);
                self.arrive(at.warp, Unit::Arrival, phase);
            }
            Event::MbarrierPhaseEnd { barrier } => {
                let known = self.mbarriers.entry(barrier).or_default();
                let phase = std::mem::take(&mut known.phase);
                known.last_phase = phase;
                self.close(phase);
            }
            Event::MbarrierWait {
                at,
                barrier,
                has_ended,
                ..
            } => self.test(at, barrier, has_ended),
            Event::NamedBarrierArrive { warp, id } => {
                let block = warp / self.trace.warps_per_block;
                let round = self.arrive_in_round(warp, Some((block, id)));
                if !matches!(&ops[self.warps[warp].pc].action, Action::NamedBarrier(it) if !it.waits)
                {
                    self.wait(warp, Awaited::NamedBarrier(id), round);
                }
            }
            Event::NamedBarrierOpen { block, id } => _ = self.end_round(Some((block, id))),
            Event::ClusterBarrierArrive { warp, .. } => _ = self.arrive_in_round(warp, None),
            Event::ClusterBarrierOpen => self.last_cluster_round = self.end_round(None),
            Event::ClusterBarrierLeave { warp, .. } => {
                let round = self.last_cluster_round;
                self.wait(warp, Awaited::ClusterBarrier, round);
            }
            _ => self.record_traffic(event, ops),
        }
    }

    fn begin(&mut self, at: At, lanes: Lanes, action: &Action, ops: &[Op]) {
        // The action lies within its operation, so its address gives the operation's index.
        let pc = (std::ptr::from_ref(action).addr() - ops.as_ptr().addr()) / size_of::<Op>();
        let warp = &mut self.warps[at.warp];
        (warp.pc, warp.origin) = (pc, at.origin);
        let read = warp.counter.count(ops, pc, lanes);
        if read > warp.awaited_read {
            warp.awaited_read = read;
            self.wait(at.warp, Awaited::Read, read);
        }
        let warp = &mut self.warps[at.warp];
        warp.has_stepped = false;
        if let Action::ClusterWait = action {
            warp.blocked = Some((Awaited::ClusterBarrier, at.origin, None));
        }
    }

    fn test(&mut self, at: At, barrier: BarrierId, has_ended: bool) {
        let known = self.mbarriers.entry(barrier).or_default();
        let (awaited, phase) = (Awaited::Mbarrier(known.address), known.last_phase);
        let warp = &mut self.warps[at.warp];
        warp.counter.work = *warp.work_before_spin.get_or_insert(warp.counter.work);
        match has_ended {
            true => self.step(at.warp, Unit::Test, Deed::Wait(awaited), phase),
            false => warp.blocked = Some((awaited, at.origin, Some(barrier))),
        }
    }

    /// A spin on a flag becomes one wait, for the write that it last saw.
    fn read_flag(&mut self, at: At, (block, offset): (usize, usize)) {
        let awaited = Awaited::Flag(offset as u32);
        let write = self.flags.get(&(block, offset)).copied().unwrap_or(FIRED);
        match self.trace.warps[at.warp].last_mut() {
            Some(last) if matches!(last.deed, Deed::Wait(it) if it == awaited) => {
                last.signal = write;
                self.warps[at.warp].counter.forget();
            }
            _ => self.step(at.warp, Unit::Shared, Deed::Wait(awaited), write),
        }
    }
}

//! One cluster of blocks, and the turns that its warps take.

use super::Step;
use super::barrier::ClusterBarrier;
use super::block::Block;
use super::lost_updates::Trial;
use super::output::Output;
use super::progress::Progress;
use super::registers::Spare;
use super::sparse::SparseOperands;
use super::stall::{Polling, Stall};
use super::warp::{LaneGroup, Warp};
use crate::address::RANK_SHIFT;
use crate::context::{Context, WarpName, coordinates};
use crate::decode::op::SHARED_BASE;
use crate::descriptor::Descriptors;
use crate::event::{At, BarrierId, Coalesced, Event, Observer};
use crate::findings::Wording;
use crate::flaw::{FlawKind, Mistake};
use crate::lanes::Lanes;
use crate::origin::Origin;
use crate::report::{Fault, FaultKind, Limit, Outcome};
use crate::turns::Turns;

/// Warps that keep busy must not hold up loads and joins for ever.
const MOST_BUSY_ROUNDS: u32 = 4096;

/// The steps of a cluster that never touches global memory count this many times, so that a grid
/// which is far too large uses its budget up soon.
const IDLE_WEIGHT: u64 = 5;

/// With its neighbours reversed, a cluster makes way after this many of its first flags.
const PAUSES: u8 = 4;

/// Each byte of a variable that has no value yet. That is large and finite as a sum of any type.
pub(super) const STALE_BYTE: u8 = 0x5a;

/// How a cluster's run ended, when nothing went wrong.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Finished,
    /// It is polling global memory; if `is_stuck`, only another cluster can free it.
    Waiting {
        is_stuck: bool,
    },
    /// It has set a flag, and makes way for the other clusters. A ticket is an atomic's result.
    Paused {
        has_ticket: bool,
    },
}

pub(super) struct Cluster<'a, O: Observer> {
    pub context: &'a Context<'a>,
    /// Its position among the grid's clusters, and its number.
    pub index: [u32; 3],
    pub number: u64,
    pub blocks: Vec<Block>,
    pub warps: Vec<Warp>,
    pub live_warps: usize,
    pub barrier: ClusterBarrier,
    /// Counts the events that could end another thread's wait.
    pub changes: u64,
    /// The value of `changes` at the latest poll of global memory.
    pub polled_global_at: Option<u64>,
    /// The barriers that have both a waiter and a load in flight.
    pub wanted: Vec<BarrierId>,
    pub loads_in_flight: usize,
    pub awaits_initialisation: bool,
    /// How often it will yet make way after setting a flag, and whether it is about to.
    pub pauses_left: u8,
    pub pause: Option<Stop>,
    /// Whether only each block's first warp runs in this round. What it sets up at once is in time on a card.
    pub is_head_start: bool,
    pub stall: Stall,
    pub polling: Polling,
    pub progress: Progress,
    /// Where the latest bulk load and the latest bulk store were in global memory.
    pub latest_copies: [u64; 2],
    /// Reused by each copy, load and store.
    staging: Vec<u8>,
    pub spare: Spare,
    pub sparse: SparseOperands,
    pub descriptors: Descriptors,
    /// Set if it runs only to look for a lost update.
    pub trial: Option<Box<Trial>>,
    pub observer: O,
    /// Whether the observer is told of each instruction.
    pub is_watched: bool,
    pub output: Output<O>,
    /// `output.steps` minus this is the time on the cluster's clock.
    pub time_origin: u64,
    turn_length: u32,
}

impl<'a, O: Observer> Cluster<'a, O> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let (blocks, warps) = (context.blocks_per_cluster, context.warps_per_block);
        let registers = context.code.registers as usize;
        let warp = |index| Warp::new(index / warps, index % warps, registers);
        let observer = O::new(context);
        Self {
            context,
            index: [0; 3],
            number: 0,
            blocks: (0..blocks)
                .map(|_| Block::new(context.shared_allocated))
                .collect(),
            warps: (0..blocks * warps).map(warp).collect(),
            live_warps: 0,
            barrier: ClusterBarrier::default(),
            changes: 0,
            polled_global_at: None,
            wanted: Vec::new(),
            loads_in_flight: 0,
            awaits_initialisation: false,
            pauses_left: 0,
            pause: None,
            is_head_start: false,
            stall: Stall::default(),
            polling: Polling::default(),
            progress: Progress::default(),
            latest_copies: [0; 2],
            staging: Vec::new(),
            spare: Spare::default(),
            sparse: SparseOperands::default(),
            descriptors: Descriptors::default(),
            trial: None,
            is_watched: observer.watches_instructions(),
            observer,
            output: Output::default(),
            time_origin: 0,
            turn_length: 0,
        }
    }

    /// Becomes the cluster of this number. Nothing of the one before may show.
    pub fn start(&mut self, number: u64) {
        let context = self.context;
        let random = warpgrade_reference::data::derive_seed(context.launch.seed, number);
        self.turn_length = 192 + (random % 128) as u32;
        let poison = context.poison();
        (self.number, self.index) = (number, coordinates(number, context.clusters));
        for (rank, block) in self.blocks.iter_mut().enumerate() {
            block.start(
                context.block_index(self.index, rank),
                context.warps_per_block,
                poison,
            );
        }
        for warp in &mut self.warps {
            warp.start(context.lanes_of(warp.number));
            warp.registers
                .set(SHARED_BASE, Lanes::MAX, (warp.block as u64) << RANK_SHIFT);
            // The card leaves in them what earlier blocks did.
            let stale = u64::from_le_bytes([STALE_BYTE; 8]);
            for &register in context
                .code
                .noted
                .registers
                .iter()
                .chain(&context.code.undefined)
            {
                warp.registers.set(register, Lanes::MAX, stale);
            }
        }
        self.live_warps = self.warps.len();
        self.barrier
            .reset(context.threads.len() * self.blocks.len());
        (self.changes, self.polled_global_at) = (0, None);
        self.wanted.clear();
        (self.progress, self.polling) = Default::default();
        self.awaits_initialisation = false;
        self.pauses_left =
            PAUSES * u8::from(context.reads_flags && context.reverses_neighbours_of(number));
        self.pause = None;
        self.is_head_start = context.turns == Turns::ThreadsReversed;
        self.time_origin = self.output.steps;
        self.emit(Event::ClusterStart);
        self.charge(context.steps_to_start());
    }

    /// Runs until the end, or until `output.steps` passes `allowance` or `should_stop` says so.
    pub fn run(&mut self, allowance: u64, should_stop: &dyn Fn() -> bool) -> Step<Stop> {
        self.stall = Stall::default();
        let (mut busy_rounds, mut group) = (0, LaneGroup::starting(0));
        let (start, mut counted) = (self.output.steps, self.output.steps);
        while self.live_warps > 0 {
            if should_stop() {
                return Err(Box::new(Outcome::Cancelled));
            }
            self.is_watched = self.observer.watches_instructions();
            let mut has_run = false;
            let warps = self.warps.len() as u64;
            for turn in 0..warps {
                let warp = self.context.in_turn(turn, warps) as usize;
                if self.is_head_start && self.warps[warp].number != 0 {
                    continue;
                }
                let mut turn_left = self.turn_length;
                while turn_left > 0 && self.warps[warp].take_ready(self.changes, &mut group) {
                    has_run = true;
                    self.run_group(warp, &mut group, &mut turn_left)?;
                    let steps =
                        self.output.steps - std::mem::replace(&mut counted, self.output.steps);
                    let is_futile = self.progress.after(steps) > self.context.patience;
                    if is_futile || self.output.steps > allowance {
                        let budget = match is_futile {
                            true => self.context.patience,
                            false => self.context.launch.step_budget,
                        };
                        let site = self.context.program.site(self.origin_at(&group));
                        return Err(Box::new(Outcome::Limit(Limit::StepBudget { budget, site })));
                    }
                    if group.lanes != 0 {
                        self.warps[warp].groups.push(group);
                    }
                }
                if let Some(pause) = self.pause {
                    self.pause = None;
                    return Ok(pause);
                }
            }
            self.is_head_start = false;
            self.charge(self.warps.len() as u64 / 4);
            busy_rounds = if has_run { busy_rounds + 1 } else { 0 };
            let stop = match busy_rounds % MOST_BUSY_ROUNDS {
                0 if has_run => self.interrupt_busy_warps()?,
                0 => self.resolve_stall()?,
                _ => None,
            };
            if let Some(stop) = stop {
                return Ok(stop);
            }
        }
        let steps = self.output.steps - start + self.context.steps_to_start();
        match self.progress.has_touched_memory {
            true => self.output.fruitful_steps += steps,
            false => self.charge((IDLE_WEIGHT - 1) * steps),
        }
        Ok(Stop::Finished)
    }

    pub fn origin_at(&self, group: &LaneGroup) -> Origin {
        self.context.code.ops.get(group.pc as usize)?.origin
    }

    #[inline]
    pub fn charge(&mut self, steps: u64) {
        self.output.steps += steps;
    }

    /// Lends `work` this many bytes, which hold whatever was last put there.
    #[inline(always)]
    pub fn with_staging<T>(
        &mut self,
        length: usize,
        work: impl FnOnce(&mut Self, &mut [u8]) -> T,
    ) -> T {
        let mut staging = std::mem::take(&mut self.staging);
        if staging.len() < length {
            staging.resize(length, 0);
        }
        let result = work(self, &mut staging[..length]);
        self.staging = staging;
        result
    }

    /// Inlined, so that each observer's choice of what to do with the event is made at compile time.
    #[inline(always)]
    pub fn emit(&mut self, event: Event<'_>) {
        let (mut reporter, observed) = self.output.split(self.context, &self.index);
        self.observer.observe(&event, observed, &mut reporter);
    }

    /// Tells of a store, while the warp's registers still hold what it has written.
    #[inline(always)]
    pub fn emit_store(&mut self, at: At, access: Coalesced, bytes: &[u8], is_signal: bool) {
        self.emit_write(at, access, is_signal);
        let values = &self.warps[at.warp].registers;
        let (mut reporter, observed) = self.output.split(self.context, &self.index);
        self.observer.observe(
            &Event::Stored {
                at,
                access,
                bytes,
                values,
            },
            observed,
            &mut reporter,
        );
    }

    pub fn who(&self, warp: usize) -> WarpName {
        self.context.warp_name(self.index, warp)
    }

    /// Adds a finding for what the engine itself must detect to go on: a bad address or a hang.
    pub fn report<W: Into<Wording>>(
        &mut self,
        kind: FlawKind,
        at: At,
        other: Origin,
        message: impl FnOnce(WarpName, &str) -> W,
    ) {
        let (mut reporter, _) = self.output.split(self.context, &self.index);
        reporter.report(kind, at, other, message);
    }

    pub fn blame(&mut self, kind: FlawKind, at: At, mistake: Mistake) {
        let (mut reporter, _) = self.output.split(self.context, &self.index);
        reporter.blame(kind, at, mistake);
    }

    /// `what` continues a sentence that starts with the warp's name.
    #[cold]
    pub fn fault(
        &mut self,
        at: At,
        kind: FaultKind,
        hazard: Option<FlawKind>,
        what: &str,
    ) -> Box<Outcome> {
        self.advised_fault(at, (kind, hazard), what, None)
    }

    /// The same, with what to try if more is known of the cause than the two kinds say.
    #[cold]
    pub fn advised_fault(
        &mut self,
        at: At,
        (kind, hazard): (FaultKind, Option<FlawKind>),
        what: &str,
        advice: Option<&'static str>,
    ) -> Box<Outcome> {
        let message = format!("{} {what}", self.who(at.warp));
        if let Some(hazard) = hazard {
            self.report(hazard, at, None, |_, _| Wording(message.clone(), advice));
        }
        self.output.advice = advice;
        let site = self.context.program.site(at.origin);
        Box::new(Outcome::Fault(Fault {
            kind,
            message,
            site,
        }))
    }

    #[cold]
    pub fn unsupported(&self, at: At, what: &str) -> Box<Outcome> {
        let (what, site) = (what.to_owned(), self.context.program.site(at.origin));
        Box::new(Outcome::Limit(Limit::Unsupported { what, site }))
    }

    /// `what` continues a sentence that starts with the warp's name.
    #[cold]
    pub fn undefined(&self, at: At, what: &str) -> Box<Outcome> {
        let what = format!("{} {what}", self.who(at.warp));
        let site = self.context.program.site(at.origin);
        Box::new(Outcome::Limit(Limit::Undefined { what, site }))
    }
}

//! Spreads a grid's clusters over host threads, with the result that one thread would give.
//!
//! Clusters first run side by side, and their outputs are merged in order. That is only sound while
//! they do not affect each other. If memory says that they might, or one waits for another, the
//! launch is undone and run again on one thread.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use warpgrade_reference::gpu::GpuModel;

use super::cluster::{Cluster, Stop};
use super::neighbours::Neighbours;
use super::output::Output;
use super::registers::BYTES_PER_REGISTER;
use super::{hang, lost_updates};
use crate::activity::Activity;
use crate::context::{Context, RaceScope};
use crate::decode::Code;
use crate::event::Observer;
use crate::examination::{Earlier, Examination};
use crate::flaw::Flaw;
use crate::lanes::WARP_SIZE;
use crate::launch::Launch;
use crate::memory::GlobalMemory;
use crate::program::Program;
use crate::report::{Limit, Outcome, Site};
use crate::turns::Turns;
use crate::wgmma::{SeenWgmma, WgmmaMode};

/// For the registers, local memory and shared memory of all the clusters that exist at once.
const CLUSTER_MEMORY: u64 = 512 << 20;

/// A launch that outruns a larger budget is not run again only to find where one thread would have stopped.
const LARGEST_BUDGET_TO_REPEAT: u64 = 200_000_000;

/// A launch that the driver would accept, and how to run it.
pub(crate) struct Grid<'a> {
    pub gpu: &'a GpuModel,
    pub program: &'a Program,
    pub code: &'a Code,
    pub launch: &'a Launch<'a>,
    pub cluster: [u32; 3],
    pub patience: u64,
    pub wgmma: WgmmaMode,
    pub is_cooperative: bool,
    pub guesses: bool,
    pub turns: Turns,
    pub is_examined: bool,
    pub race_scope: RaceScope,
}

impl Grid<'_> {
    fn context<'a>(&'a self, memory: &'a GlobalMemory) -> Context<'a> {
        Context {
            is_examined: self.is_examined,
            wgmma: self.wgmma,
            guesses: self.guesses && !self.wgmma.allows_no_luck,
            is_cooperative: self.is_cooperative,
            turns: self.turns,
            ..Context::new(
                self.gpu,
                self.program,
                self.code,
                self.launch,
                self.cluster,
                memory,
            )
        }
    }

    pub fn run<O: Observer>(&self, memory: &mut GlobalMemory) -> Examination {
        let (mut threads, lost) = (self.launch.threads, self.lost_update::<O>(memory));
        let (outcome, output) = loop {
            memory.begin_launch();
            let context = Context {
                patience: self.patience,
                race_scope: self.race_scope,
                ..self.context(memory)
            };
            let mut result = context.run::<O>(threads);
            result
                .iter_mut()
                .for_each(|(_, output)| context.conclude(output));
            memory.end_launch(matches!(result, Some((Outcome::Finished, _))));
            match result {
                Some(result) => break result,
                None => threads = 1,
            }
        };
        let is_wanted = self.is_examined && matches!(outcome, Outcome::Deadlock(_));
        let hang = output.hung.filter(|_| is_wanted).and_then(|number| {
            memory.begin_launch();
            let hang = hang::explain::<O>(&self.context(memory), number);
            memory.end_launch(false);
            hang
        });
        let mut examination = output.into_examination(outcome);
        if let Some(lost) = lost {
            lost_updates::add(lost, &mut examination.flaws);
        }
        Examination {
            hang,
            ..examination
        }
    }

    /// Runs [the trial](lost_updates) if the launch is searched for races, and undoes it.
    fn lost_update<O: Observer>(&self, memory: &mut GlobalMemory) -> Option<Flaw> {
        if self.race_scope == RaceScope::Nothing || self.code.trusted_updates().is_empty() {
            return None;
        }
        memory.begin_launch();
        let context = self.context(memory);
        let lost = lost_updates::find::<O>(&context, context.room());
        memory.end_launch(false);
        lost
    }

    /// Runs some clusters one after another, and undoes them. Each choice picks one, modulo their number.
    pub fn sample<O: Observer>(
        &self,
        choices: &[u64],
        memory: &mut GlobalMemory,
    ) -> Vec<(Outcome, Vec<Activity>)> {
        memory.begin_launch();
        let run = |&choice: &u64| {
            let context = Context {
                is_sample: true,
                ..self.context(memory)
            };
            context.run_alone::<O>(choice, &mut Output::default())
        };
        let sampled = choices.iter().map(run).collect();
        memory.end_launch(false);
        sampled
    }

    /// Runs the first cluster until it has issued a few `wgmma`, and undoes it.
    pub fn first_wgmmas<O: Observer>(&self, memory: &mut GlobalMemory) -> Vec<SeenWgmma> {
        memory.begin_launch();
        let context = Context {
            seen_wgmmas: Some(Mutex::default()),
            ..self.context(memory)
        };
        context.run_alone::<O>(0, &mut Output::default());
        let seen = context.seen_wgmmas.and_then(|seen| seen.into_inner().ok());
        memory.end_launch(false);
        seen.unwrap_or_default()
    }

    /// Runs the cluster of this number alone for up to so many steps, and undoes it. `prepare` gives a
    /// flag that pauses it, and `goes_on` is asked at each pause. There is no outcome if it says no.
    pub fn run_with_pauses<O: Observer>(
        &self,
        (number, steps): (u64, u64),
        memory: &mut GlobalMemory,
        prepare: impl FnOnce(&mut O) -> Rc<Cell<bool>>,
        goes_on: impl Fn(&mut O) -> bool,
    ) -> (Option<Outcome>, O) {
        memory.begin_launch();
        let context = self.context(memory);
        let ran = if context.room() == 0 {
            let outcome = no_room("this kernel's registers and local memory");
            (Some(outcome), O::new(&context))
        } else {
            let mut cluster = Cluster::<O>::new(&context);
            let should_pause = prepare(&mut cluster.observer);
            cluster.start(number);
            let outcome = loop {
                match cluster.run(steps, &|| should_pause.get() || context.is_cancelled()) {
                    Ok(Stop::Finished) => break Some(Outcome::Finished),
                    Ok(_) => {
                        break Some(no_room("the blocks that this one waits for"));
                    }
                    Err(end) if *end != Outcome::Cancelled || context.is_cancelled() => {
                        break Some(*end);
                    }
                    Err(_) if !goes_on(&mut cluster.observer) => break None,
                    Err(_) => cluster.is_watched = cluster.observer.watches_instructions(),
                }
            };
            (outcome, cluster.observer)
        };
        memory.end_launch(false);
        ran
    }

    /// Like `sample`, for the flaws. The card may start any clusters first, so a flaw that these
    /// show is one of the whole launch.
    pub fn examine_sample<O: Observer>(
        &self,
        choices: &[u64],
        earlier: Earlier,
        memory: &mut GlobalMemory,
    ) -> Vec<Flaw> {
        memory.begin_launch();
        let context = Context {
            race_scope: RaceScope::Everything,
            is_memory_stale: earlier != Earlier::AllRan,
            ..self.context(memory)
        };
        let count = context.cluster_count().max(1);
        let numbers: BTreeSet<u64> = choices.iter().map(|choice| choice % count).collect();
        let mut output = Output::<O>::default();
        for number in numbers {
            let (outcome, _) = context.run_alone(number, &mut output);
            if !matches!(outcome, Outcome::Finished | Outcome::Limit(_)) {
                break;
            }
        }
        context.conclude(&mut output);
        memory.end_launch(false);
        output.into_examination(Outcome::Finished).flaws
    }
}

fn no_room(what: &'static str) -> Outcome {
    Outcome::Limit(Limit::Memory { what })
}

impl Context<'_> {
    pub(super) fn is_cancelled(&self) -> bool {
        self.launch.cancel.is_some_and(|flag| flag.load(Relaxed))
    }

    fn conclude<O: Observer>(&self, output: &mut Output<O>) {
        let (mut reporter, observed) = output.split(self, &[0; 3]);
        O::conclude(observed, &mut reporter);
    }

    /// How many clusters may exist at once.
    fn room(&self) -> u64 {
        let registers = u64::from(self.code.registers) * BYTES_PER_REGISTER as u64;
        let warp = registers + self.code.local_bytes.min(CLUSTER_MEMORY) * WARP_SIZE as u64 + 2048;
        // The record of accesses to shared memory is about three times its size.
        let block = warp * self.warps_per_block as u64 + 4 * self.shared_allocated as u64;
        CLUSTER_MEMORY / (block * self.blocks_per_cluster as u64)
    }

    /// Runs one cluster with the whole budget to itself.
    fn run_alone<O: Observer>(
        &self,
        choice: u64,
        output: &mut Output<O>,
    ) -> (Outcome, Vec<Activity>) {
        if self.room() == 0 {
            let outcome = no_room("this kernel's registers and local memory");
            return (outcome, Vec::new());
        }
        let allowance = output.steps.saturating_add(self.launch.step_budget);
        let mut cluster = Cluster::<O>::new(self);
        std::mem::swap(&mut cluster.output, output);
        cluster.start(choice % self.cluster_count().max(1));
        let outcome = match cluster.run(allowance, &|| self.is_cancelled()) {
            Ok(Stop::Finished) => Outcome::Finished,
            Ok(_) => no_room("the blocks that this one waits for"),
            Err(outcome) => *outcome,
        };
        std::mem::swap(&mut cluster.output, output);
        (outcome, cluster.observer.activities())
    }

    /// `None` if the launch must be run again on one thread.
    fn run<O: Observer>(&self, threads: usize) -> Option<(Outcome, Output<O>)> {
        match (threads as u64).min(self.cluster_count()).min(self.room()) {
            _ if self.room() == 0 => {
                let outcome = no_room("this kernel's registers and local memory");
                Some((outcome, Output::default()))
            }
            // It cannot finish, so it runs only for long enough to show an early fault or hang.
            _ if self.cluster_count().saturating_mul(self.steps_to_start())
                > self.launch.step_budget =>
            {
                let mut output = Output::default();
                let allowance = self.launch.step_budget.min(self.patience);
                Some((self.run_in_order(allowance, &mut output), output))
            }
            0 | 1 => {
                let mut output = Output::default();
                Some((
                    self.run_in_order(self.launch.step_budget, &mut output),
                    output,
                ))
            }
            threads => Parallel::run(self, threads),
        }
    }

    /// One cluster at a time; those that wait on global memory stay resident and take turns.
    fn run_in_order<O: Observer>(&self, allowance: u64, output: &mut Output<O>) -> Outcome {
        let most_resident = self
            .room()
            .min(self.gpu.blocks_per_sm.saturating_mul(self.gpu.sms))
            .max(1) as usize;
        let mut waiting: VecDeque<Cluster<O>> = VecDeque::new();
        let mut neighbours = Neighbours::new(self);
        let mut finished = None;
        let mut numbers = 0..self.cluster_count();
        let (mut stuck_in_a_row, mut was_overtaken) = (0, false);
        loop {
            // A cluster that went out of turn goes on as soon as it can, or all the later ones would wait too.
            let resumes =
                was_overtaken && !waiting.is_empty() || neighbours.come_before(numbers.start);
            let number = (waiting.len() + neighbours.paused() < most_resident && !resumes)
                .then(|| numbers.next())
                .flatten();
            was_overtaken = number.is_some_and(|turn| self.cluster_in_turn(turn) + 1 == turn);
            let mut cluster = match number {
                Some(_) => finished.take().unwrap_or_else(|| Cluster::new(self)),
                None => match neighbours.resume().or_else(|| waiting.pop_front()) {
                    Some(cluster) => cluster,
                    None => return Outcome::Finished,
                },
            };
            std::mem::swap(&mut cluster.output, output);
            if let Some(turn) = number {
                cluster.start(self.cluster_in_turn(turn));
            }
            let changes = cluster.changes;
            let mut result = cluster.run(allowance, &|| self.is_cancelled());
            let is_stuck =
                result == Ok(Stop::Waiting { is_stuck: true }) && cluster.changes == changes;
            stuck_in_a_row = if is_stuck && number.is_none() && !resumes {
                stuck_in_a_row + 1
            } else {
                0
            };
            if stuck_in_a_row > waiting.len() && neighbours.paused() == 0 {
                result = Err(match numbers.is_empty() {
                    true => cluster.explain_deadlock(),
                    false => Box::new(no_room("all the blocks that wait for each other")),
                });
            }
            std::mem::swap(&mut cluster.output, output);
            match result {
                Ok(Stop::Finished) => finished = Some(cluster),
                Ok(Stop::Waiting { .. }) => waiting.push_back(cluster),
                Ok(Stop::Paused { has_ticket }) => neighbours.pause(cluster, has_ticket),
                Err(outcome) => return *outcome,
            }
            neighbours.note_turn(matches!(result, Ok(Stop::Waiting { .. })), waiting.len());
        }
    }
}

/// A run of consecutive clusters, as one host thread left it.
struct Batch<O: Observer> {
    output: Output<O>,
    failure: Option<Box<Outcome>>,
    /// The steps that it was allowed, which may be too many if earlier batches were still running.
    allowance: u64,
}

/// The batches so far, merged up to the first that is missing or has failed.
struct Merged<O: Observer> {
    output: Output<O>,
    count: u64,
    failure: Option<Box<Outcome>>,
    early: BTreeMap<u64, Batch<O>>,
}

struct Parallel<'a, O: Observer> {
    context: &'a Context<'a>,
    batch_size: u64,
    next_batch: AtomicU64,
    first_failed_batch: AtomicU64,
    needs_order: AtomicBool,
    /// By all batches, merged or not.
    steps_taken: AtomicU64,
    merged: Mutex<Merged<O>>,
}

impl<'a, O: Observer> Parallel<'a, O> {
    fn run(context: &'a Context<'a>, threads: u64) -> Option<(Outcome, Output<O>)> {
        let run = Self {
            context,
            batch_size: (context.cluster_count() / (64 * threads)).clamp(1, 4096),
            next_batch: AtomicU64::new(0),
            first_failed_batch: AtomicU64::new(u64::MAX),
            needs_order: AtomicBool::new(false),
            steps_taken: AtomicU64::new(0),
            merged: Mutex::new(Merged {
                output: Output::default(),
                count: 0,
                failure: None,
                early: BTreeMap::new(),
            }),
        };
        std::thread::scope(|scope| {
            for _ in 1..threads {
                // If the system refuses a thread, the others do its share.
                _ = std::thread::Builder::new().spawn_scoped(scope, || run.work());
            }
            run.work();
        });
        if context.is_cancelled() {
            return Some((Outcome::Cancelled, Output::default()));
        }
        let is_sound = !run.is_unsound();
        let merged = run
            .merged
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        is_sound.then(|| {
            (
                merged.failure.map_or(Outcome::Finished, |end| *end),
                merged.output,
            )
        })
    }

    fn is_unsound(&self) -> bool {
        self.needs_order.load(Relaxed) || self.context.memory.order_matters()
    }

    fn work(&self) {
        let context = self.context;
        let budget = context.launch.step_budget;
        let mut cluster = Cluster::new(context);
        while self.steps_taken.load(Relaxed) <= budget {
            let index = self.next_batch.fetch_add(1, Relaxed);
            let first = index * self.batch_size;
            let should_stop = || {
                self.is_unsound()
                    || self.first_failed_batch.load(Relaxed) < index
                    || context.is_cancelled()
            };
            if first >= context.cluster_count() || should_stop() {
                return;
            }
            let allowance = budget.saturating_sub(self.lock().output.steps);
            let mut failure = None;
            for turn in first..context.cluster_count().min(first + self.batch_size) {
                cluster.start(context.cluster_in_turn(turn));
                match cluster.run(allowance, &should_stop) {
                    Ok(Stop::Finished) => continue,
                    Ok(_) => self.needs_order.store(true, Relaxed),
                    Err(outcome) => failure = Some(outcome),
                }
                self.first_failed_batch.fetch_min(index, Relaxed);
                break;
            }
            let output = std::mem::take(&mut cluster.output);
            self.steps_taken.fetch_add(output.steps, Relaxed);
            let batch = Batch {
                output,
                failure,
                allowance,
            };
            self.merge(index, batch);
        }
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Merged<O>> {
        self.merged.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn merge(&self, index: u64, batch: Batch<O>) {
        let merged = &mut *self.lock();
        merged.early.insert(index, batch);
        while merged.failure.is_none()
            && let Some(mut batch) = merged.early.remove(&merged.count)
        {
            let left = self
                .context
                .launch
                .step_budget
                .saturating_sub(merged.output.steps);
            let ran_past_budget =
                batch.output.steps > left && (batch.allowance != left || batch.failure.is_none());
            // What fits in memory depends on what the other threads held at the time.
            let ran_out = matches!(
                batch.failure.as_deref(),
                Some(Outcome::Limit(Limit::Memory { .. }))
            );
            let budget = self.context.launch.step_budget;
            if ran_past_budget && budget > LARGEST_BUDGET_TO_REPEAT {
                let site = Site::default();
                batch.failure = Some(Box::new(Outcome::Limit(Limit::StepBudget { budget, site })));
            } else if ran_past_budget || ran_out {
                self.needs_order.store(true, Relaxed);
            }
            merged.output.merge(batch.output);
            merged.failure = batch.failure;
            merged.count += 1;
        }
    }
}

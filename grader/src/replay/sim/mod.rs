//! Replaying a plan on the simulator.

mod calls;
mod estimate;
mod heap;
mod live;
mod operands;
mod orders;
mod origins;
mod product;
mod regions;
mod sample;
mod sweeps;
mod timeline;
mod words;
mod work;
mod wrong_product;

use std::cell::OnceCell;
use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::atomic::AtomicBool;

use warpgrade_reference::matmul::Cause;
use warpgrade_reference::workload::{Fill, Workload};
use warpgrade_simulator::{
    self as simulator, Contents, Device, GlobalMemory, Limit, MemoryError, Outcome, Program, Site,
    Tamper,
};

pub(super) use self::calls::{Stopped, run_and_stop};
pub use self::live::LiveSimulator;
use self::orders::Order;
use self::product::{is_sparse, wgmma_mode};
use self::regions::input_bytes_read;
use self::words::sentence;
use super::rewrite::{self, Addresses};
use super::{Backend, Job, Replay, ReplayRequest};
use crate::model::evidence::{Crossing, Probe, Problem, Run, Traffic, has_word};
use crate::model::following::Product;
use crate::model::image::Image;
use crate::model::plan::{self, Action, Launch, Plan, Step, volume};
use crate::model::report::timeline::Timeline;
use crate::model::report::{Finding, Place};
use crate::model::rubric::{Case, Rubric};
use crate::model::sources::Sources;
use crate::model::symptom::Symptom;
use crate::os::interrupt;
use crate::os::process::{KEPT_OUTPUT_BYTES, Output};

/// A replay's budget is this, and more for each byte, atomic update and operation of its work.
const BASE_STEPS: f64 = 20e6;
const STEPS_PER_BYTE: f64 = 1.5;
const STEPS_PER_ATOMIC: f64 = 40.0;
const STEPS_PER_FLOP: f64 = 16.0;

/// What a kernel with a `wgmma` gets for each operation of a product whose factors are sparse. That
/// leaves room for a few instructions on every sum after each K tile.
const STEPS_PER_SPARSE_FLOP: f64 = 1.0 / 128.0;

/// How long a block may compute without reaching new data, besides its atomics and operations: a
/// few seconds. An endless loop would otherwise run for as long as a copy of gigabytes may.
const PATIENCE_STEPS: f64 = 100e6;

/// One plan on the simulator. Nothing is done until it is asked for.
pub struct Simulator<'a> {
    job: Job<'a>,
    /// Whether to count the clusters that read the inputs, which costs a pass over them.
    counts_readers: bool,
    /// Whether the first of two calls is held to its output on the way to the second.
    judges: bool,
    /// Whether it goes on where a barrier gets too much, since no GPU will show what comes of that.
    guesses: bool,
    order: Order,
    /// Ends a launch soon after it is raised.
    cancel: &'a AtomicBool,
    program: OnceCell<Program>,
    /// What the unchanged plan did, once it has been run.
    seen: Option<Seen>,
}

struct Seen {
    crossing: Crossing,
    hazards: Vec<Finding>,
    printed: String,
    traffic: Result<Vec<Traffic>, Problem>,
    /// Whether a kernel came to a state from which it can never end.
    is_deadlocked: bool,
    /// Whether one used up its steps while its blocks were finishing.
    is_only_long: bool,
    /// Whether elements of the output were wrong, and what they held if it is a product.
    is_wrong: bool,
    cause: Option<Cause>,
    /// Whether the last `wgmma` had run before half of the factors had been read.
    is_wgmma_token: bool,
    /// Who waits for whom there.
    hang: Option<Timeline>,
    /// How a kernel that did not finish ended, where no hazard says.
    ending: Option<Symptom>,
    sweeps: Vec<simulator::Sweep>,
    /// How many steps the kernels took.
    steps: u64,
}

impl Seen {
    fn note(&mut self, replay: &Replay) {
        (self.is_wrong, self.cause) = (replay.tally.wrong > 0, replay.cause.clone());
    }

    fn nothing() -> Self {
        Self {
            crossing: Crossing::default(),
            hazards: Vec::new(),
            printed: String::new(),
            traffic: Ok(Vec::new()),
            is_deadlocked: false,
            is_only_long: false,
            is_wrong: false,
            cause: None,
            is_wgmma_token: false,
            hang: None,
            ending: None,
            sweeps: Vec::new(),
            steps: 0,
        }
    }
}

/// Simulates a replay until `cancel` is raised, and describes its deadlock if it has one.
pub(super) fn find_deadlock(
    job: Job<'_>,
    request: ReplayRequest,
    cancel: &AtomicBool,
) -> Option<Problem> {
    let (simulator, mut seen) = (
        Simulator {
            cancel,
            ..Simulator::new(job, false)
        },
        Seen::nothing(),
    );
    let problem = simulator.execute(request, &mut seen).err();
    problem.filter(|_| seen.is_deadlocked)
}

/// A part's kernels, ready to be simulated. A line of a course header is blamed on its caller.
pub fn decode(rubric: &Rubric, sources: &Sources, image: &Image) -> Program {
    let is_course_header = |path: &str| {
        (rubric.headers.iter()).any(|header| std::path::Path::new(path).ends_with(&header.name))
    };
    let is_own = |path: &str| sources.file(path).is_some() && !is_course_header(path);
    Program::load(image.module.clone(), is_own)
        .with_launch_registers(image.launch_registers())
        .with_device_c(&image.declarations())
        .with_machine_code(&image.cubin, &image.ptx)
}

/// The change that the simulator makes for `probe`, if it is one that no card can make.
fn tamper(probe: Probe) -> Option<Tamper> {
    match probe {
        Probe::ZeroRemote => Some(Tamper::ZeroRemote),
        Probe::SpoilMulticast { min_blocks, rank } => {
            Some(Tamper::SpoilMulticast { min_blocks, rank })
        }
        _ => None,
    }
}

impl From<MemoryError> for Problem {
    fn from(error: MemoryError) -> Self {
        Self::limit(format!(
            "The simulator cannot follow this: {error}. Grade it on a GPU."
        ))
    }
}

impl Backend for Simulator<'_> {
    fn device(&self) -> Option<&str> {
        None
    }

    fn take_output(&mut self) -> Output {
        let mut output = Output::default();
        if let Some(seen) = &mut self.seen {
            output.push(std::mem::take(&mut seen.printed).as_bytes());
        }
        output
    }

    fn replay(&mut self, request: ReplayRequest) -> Result<Replay, Problem> {
        let mut seen = Seen::nothing();
        let result = self.execute(request, &mut seen);
        let crossing = seen.crossing;
        if request.probe.is_none() {
            if self.guesses && result.as_ref().is_ok_and(|(replay, _)| replay.is_right()) {
                self.try_other_orders(request, &mut seen.hazards);
            }
            seen.traffic = result.clone().map(|(_, traffic)| traffic);
            self.seen = Some(seen);
        }
        result.map(|(replay, _)| Replay { crossing, ..replay })
    }
}

impl<'a> Simulator<'a> {
    pub fn new(job: Job<'a>, counts_readers: bool) -> Self {
        Self {
            job,
            counts_readers,
            judges: true,
            guesses: false,
            order: Order::USUAL,
            cancel: interrupt::flag(),
            program: OnceCell::new(),
            seen: None,
        }
    }

    /// The same, told whether it stands in for a GPU.
    pub fn for_backend(self, is_backend: bool) -> Self {
        Self {
            guesses: is_backend,
            ..self
        }
    }

    /// How each buffer's bytes travel.
    pub fn traffic(&mut self) -> Result<Vec<Traffic>, Problem> {
        if self.seen.is_none() {
            self.replay(self.job.request(0))?;
        }
        self.seen
            .as_ref()
            .map_or(Ok(Vec::new()), |seen| seen.traffic.clone())
    }

    /// Adds what the unchanged plan's bytes did to `run`.
    pub fn count_into(&mut self, run: &mut Run) {
        run.traffic = Some(self.traffic());
        run.crossing = self
            .seen
            .as_ref()
            .map(|seen| seen.crossing)
            .unwrap_or_default();
    }

    pub fn hazards(&self) -> &[Finding] {
        self.seen.as_ref().map_or(&[], |seen| &seen.hazards)
    }

    pub fn ending(&self) -> Option<Symptom> {
        self.seen.as_ref()?.ending.clone()
    }

    /// Whether the plan was given up for its size alone.
    pub fn is_only_long(&self) -> bool {
        self.seen.as_ref().is_some_and(|seen| seen.is_only_long)
    }

    /// What the checks must know of how a product was worked out, once the plan has been run.
    pub fn product(&self) -> Option<Product> {
        let seen = self.seen.as_ref()?;
        is_sparse(self.job.workload()).then_some(Product {
            is_wgmma_token: seen.is_wgmma_token,
        })
    }

    fn has_wgmma(&self, launch: &Launch) -> bool {
        let kernel = self.job.image.kernels.get(&launch.kernel);
        kernel.is_some_and(|it| it.instructions.keys().any(|it| has_word(it, "mma_async")))
    }

    /// Whether no `wgmma` comes from the step at `index` on, though most of the factors are still
    /// unread. A runtime copy or a read-back may have read them unseen.
    fn is_wgmma_over_early(
        &self,
        device: &Device<'_>,
        steps: &[Step],
        index: usize,
    ) -> Result<bool, MemoryError> {
        let workload = self.job.workload();
        let may_help = |(at, step): (usize, &Step)| match &step.action {
            Action::Launch(launch) => at >= index && self.has_wgmma(launch),
            action => matches!(action, Action::Copy { .. }),
        };
        let read = input_bytes_read(workload, device.memory())? + self.job.plan.host_bytes();
        Ok(read < workload.bytes_read() / 2 && !steps.iter().enumerate().any(may_help))
    }

    fn program<'p>(&self, room: &'p OnceCell<Program>) -> &'p Program {
        room.get_or_init(|| decode(self.job.rubric, self.job.sources, self.job.image))
    }

    fn execute(
        &self,
        request: ReplayRequest,
        seen: &mut Seen,
    ) -> Result<(Replay, Vec<Traffic>), Problem> {
        let stopped = self.run_steps(self.program(&self.program), request, seen, |_| Ok(()))?;
        self.inspect_call(
            &stopped.device,
            &stopped.addresses,
            request,
            self.job.last_call(),
            &mut seen.hazards,
        )
        .inspect(|(replay, _)| seen.note(replay))
    }

    /// A device with the first call's buffers in place, and the steps to perform on it.
    fn set_up<'p>(
        &self,
        program: &'p Program,
        request: ReplayRequest,
    ) -> Result<(Stopped<'p>, Vec<Step>), Problem> {
        let workload = self.job.workload();
        let opening = self.opening(request);
        let mut device = Device::with_gpu(program, self.job.rubric.gpu)?;
        device.set_guessing(self.guesses);
        device.set_wgmma_mode(wgmma_mode(workload, request));
        for region in &self.job.layout(opening)?.regions {
            regions::map(device.memory_mut(), region, workload, opening.seed)?;
        }
        let case = &self.job.part.cases[self.job.case];
        for (index, buffer) in workload.buffers().iter().enumerate() {
            // The workload has 64-bit numbers and structs only as bytes.
            let item = (case.answer.as_ref()).and_then(|it| Some(&it.buffers.get(index)?.item));
            let size = item.map_or(buffer.element.bytes(), |item| item.bytes());
            let addresses = plan::buffer_range(workload, index);
            (device.memory_mut()).name(&buffer.name, addresses, size as u64);
            if buffer.fill == Fill::Poison && workload.open().contains(&index) {
                device.memory_mut().mark_blank(&buffer.name);
            }
            if (case.harness.arguments.get(index)).is_some_and(|it| it.bytes.is_some()) {
                device.memory_mut().mark_scratch(&buffer.name);
            }
        }
        if self.job.plan.heap_bytes > 0 {
            device.memory_mut().map(
                plan::HEAP,
                self.job.plan.heap_bytes.next_multiple_of(plan::GUARD_BYTES),
                Contents::Plain,
            )?;
        }
        let symbols =
            self.job.plan.symbols.iter().filter_map(|symbol| {
                Some((symbol.address, program.variable(&symbol.name)?.address))
            });
        let addresses = Addresses {
            arena: plan::ARENA,
            symbols: symbols.collect(),
        };
        let Ok(mut steps) = rewrite::steps(self.job.plan, request.probe, &addresses, |map| {
            Ok::<_, Infallible>(simulator::encode_tensor_map(map))
        });
        match &self.order {
            &Order::AsAsked(turns) => device.set_turns(turns),
            Order::Steps(order) => steps = order.iter().map(|&it| steps[it].clone()).collect(),
        }
        device.set_patience((PATIENCE_STEPS + arithmetic_steps(workload, self.job.plan)) as u64);
        Ok((Stopped { device, addresses }, steps))
    }

    /// Runs the plan. `on_filled` is called whenever the buffers have been given a call's input.
    fn run_steps<'p>(
        &self,
        program: &'p Program,
        request: ReplayRequest,
        seen: &mut Seen,
        on_filled: impl Fn(&mut GlobalMemory) -> Result<(), MemoryError>,
    ) -> Result<Stopped<'p>, Problem> {
        refuse_if_too_large(&self.job.part.cases[self.job.case])?;
        let workload = self.job.workload();
        let (
            Stopped {
                mut device,
                addresses,
            },
            steps,
        ) = self.set_up(program, request)?;
        on_filled(device.memory_mut())?;
        let (mut budget, mut read) = (calls::Budget::new(budget(workload, self.job.plan)), 0);
        let mut previous = None;
        for index in 0..=steps.len() {
            self.follow_heap(&mut device, &addresses, index, &mut seen.hazards);
            if self.job.second_call == Some(index) {
                self.begin_second_call(&mut device, &addresses, request, seen)?;
                on_filled(device.memory_mut())?;
                (previous, read) = (None, 0);
            }
            let Some(step) = steps.get(index) else { break };
            if self.changes_nothing(&device, &step.action, &mut previous)? {
                continue;
            }
            match &step.action {
                Action::Launch(launch) => {
                    let for_wgmma = self.has_wgmma(launch).then(|| wgmma_steps(workload));
                    let extra = for_wgmma.unwrap_or_else(|| self.unforeseen_steps(launch));
                    let ending = budget.spend(extra, |steps| {
                        self.launch(&mut device, launch, request, steps, seen)
                    });
                    if ending.is_err() {
                        seen.is_wgmma_token = self.is_wgmma_over_early(&device, &steps, index)?;
                    }
                    ending?;
                    if self.counts_readers && read < workload.bytes_read() {
                        let before = std::mem::replace(
                            &mut read,
                            input_bytes_read(workload, device.memory())?,
                        );
                        let clusters =
                            volume(launch.grid) / launch.cluster.map_or(1, volume).max(1);
                        seen.crossing.readers += if read > before { clusters } else { 0 };
                    }
                }
                &Action::Fill { to, byte, bytes } => device.memory_mut().fill(to, bytes, byte)?,
                Action::Upload { to, data } => device.memory_mut().write(*to, data)?,
                &Action::Copy { to, from, bytes } => device.memory_mut().copy(to, from, bytes)?,
                _ => {}
            }
        }
        Ok(Stopped { device, addresses })
    }

    /// `launch` in the simulator's terms.
    fn translate<'l>(
        &'l self,
        launch: &'l Launch,
        request: ReplayRequest,
    ) -> simulator::Launch<'l> {
        simulator::Launch {
            cluster: launch.cluster,
            dynamic_shared_bytes: launch.dynamic_shared,
            seed: request.seed,
            tamper: request.probe.and_then(tamper),
            threads: self.job.threads.get(),
            cancel: Some(self.cancel),
            ..simulator::Launch::new(
                &launch.kernel,
                launch.grid,
                launch.block,
                &launch.parameters,
            )
        }
    }

    fn launch(
        &self,
        device: &mut Device<'_>,
        launch: &Launch,
        request: ReplayRequest,
        budget: &mut u64,
        seen: &mut Seen,
    ) -> Result<(), Problem> {
        let translated = simulator::Launch {
            step_budget: *budget,
            ..self.translate(launch, request)
        };
        device.set_cooperative(launch.cooperative);
        // Nobody reads the hazards of an altered replay.
        let result = match request.probe {
            Some(_) => device
                .launch(&translated)
                .map(|report| (report, Vec::new(), None, None)),
            None => device.examine(&translated).map(|it| {
                sweeps::add(&mut seen.sweeps, it.sweeps);
                seen.is_only_long = it.is_only_long;
                (it.report, it.flaws, it.hang, it.advice)
            }),
        };
        let (report, mut flaws, hang, advice) = result
            .map_err(|error| Problem::grader(format!("The simulator refused a launch that the recorder accepted: {error}. Please report this.")))?;
        *budget = budget.saturating_sub(report.steps);
        seen.steps += report.steps;
        seen.crossing.bytes += report.crossed_bytes;
        if seen.printed.len() <= KEPT_OUTPUT_BYTES {
            seen.printed += &self.job.sources.tidy(&report.printed);
        }
        words::add_exits_that_count(self.job.part, &report, &mut flaws);
        words::add_hazards(self.job.sources, &flaws, &mut seen.hazards);
        seen.ending = words::ending(&report.outcome, hang.as_ref(), advice);
        Err(match report.outcome {
            Outcome::Finished => return Ok(()),
            Outcome::Fault(fault) => words::fault(self.job.sources, &fault),
            Outcome::Deadlock(deadlock) if self.kernels_may_overlap(launch) => {
                let problem = sentence(&deadlock.message);
                Problem::limit(format!("The simulator runs kernels one at a time, and this one cannot end alone: {problem} Grade it on a GPU.")).at(self.place(&deadlock.site))
            }
            Outcome::Deadlock(deadlock) => {
                seen.is_deadlocked = true;
                seen.hang = hang.and_then(|hang| self.draw_hang(device, launch, &hang));
                words::hang(self.job.sources, &deadlock)
            }
            Outcome::Limit(_) if seen.is_only_long => Problem::limit(
                "Undecided: the kernel's blocks were finishing, but all of them together are more work than the simulator takes on. The code may well be right: grade it on a GPU. To have it judged here, use fewer threads for the same data.",
            ),
            Outcome::Limit(limit) => {
                let (advice, site) = match &limit {
                    Limit::StepBudget { site, .. } => (
                        "Look for an endless loop, or a grid that is far too large; if there is neither, grade it on a GPU.",
                        Some(site),
                    ),
                    Limit::Undefined { site, .. } => {
                        ("Mend this, or see what a GPU makes of it.", Some(site))
                    }
                    Limit::Unsupported { site, .. } => {
                        ("The code may well be right: grade it on a GPU.", Some(site))
                    }
                    Limit::Memory { .. } => {
                        ("The code may well be right: grade it on a GPU.", None)
                    }
                };
                Problem::limit(format!("Undecided: {limit}. {advice}"))
                    .at(site.and_then(|site| self.place(site)))
            }
            Outcome::Cancelled => Problem::grader("The simulator was interrupted."),
        })
    }

    /// Whether this launch might be waiting for another that the card would run beside it.
    fn kernels_may_overlap(&self, launch: &Launch) -> bool {
        let streams = self
            .job
            .plan
            .steps
            .iter()
            .filter(|step| matches!(step.action, Action::Launch(_)))
            .map(|step| step.stream);
        launch.overlaps_previous || streams.collect::<HashSet<_>>().len() > 1
    }

    fn place(&self, site: &Site) -> Option<Place> {
        words::place(self.job.sources, site)
    }
}

/// A built-in product that the host does not judge has sparse factors when it is large, and is quick.
fn refuse_if_too_large(case: &Case) -> Result<(), Problem> {
    match case.workload.flops().filter(|_| case.answer.is_some()) {
        _ if case.is_gpu_only => Err(Problem::gpu_only()),
        Some(flops) if flops > Case::MAX_SIMULATED_FLOPS => Err(Problem::limit(format!(
            "Undecided: this case has {flops:.1e} operations, and the simulator takes on at most {:.1e}. Grade it on a GPU. Staff can mark it `gpu_only`, beside a smaller case.",
            Case::MAX_SIMULATED_FLOPS
        ))),
        _ => Ok(()),
    }
}

fn budget(workload: &Workload, plan: &Plan) -> u64 {
    let for_bytes = STEPS_PER_BYTE * workload.bytes_moved() as f64;
    (BASE_STEPS + for_bytes + arithmetic_steps(workload, plan)) as u64
}

fn wgmma_steps(workload: &Workload) -> u64 {
    let flops = workload.flops().filter(|_| is_sparse(workload));
    (STEPS_PER_SPARSE_FLOP * flops.unwrap_or(0.0)) as u64
}

fn arithmetic_steps(workload: &Workload, plan: &Plan) -> f64 {
    let blocks = plan.launches().map(|launch| volume(launch.grid)).max();
    let flops = workload.flops().filter(|_| !is_sparse(workload));
    STEPS_PER_ATOMIC * workload.atomics(blocks.unwrap_or(0)) as f64
        + STEPS_PER_FLOP * flops.unwrap_or(0.0)
}

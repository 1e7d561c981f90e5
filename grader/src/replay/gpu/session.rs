//! One team's turn at a GPU: holding its worker to deadlines, and replacing it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::Gpu;
use super::client::{Worker, machine};
use super::lobby::Lobby;
use super::lock::Lock;
use super::protocol::{self, Bulk, Case, Request, Response, Stretch};
use crate::model::evidence::{Cause, Problem};
use crate::model::plan;
use crate::os::clock::Standing;
use crate::os::process::Output;
use crate::os::sandbox::Sandbox;
use crate::os::timings::{self, Activity, timed};
use crate::replay::{Backend, Job, Replay, ReplayRequest, rewrite, sim};

/// A plan is suspected of hanging after this long, and after this many times its slowest replay.
const PROMPT_END: Duration = Duration::from_millis(500);
const SLOWER_THAN_BEFORE: u32 = 4;

/// One team's use of one GPU. It must stay on the thread that made it.
pub struct Session<'a> {
    sandbox: &'a Sandbox,
    gpu: &'a Gpu,
    kernels: &'a [u8],
    streams: bool,
    output: Output,
    waiting: &'a dyn Fn(),
    worker: Option<Worker>,
    /// Held whenever there is a worker: making or ending a context would disturb a timed run.
    lock: Option<Lock>,
}

impl<'a> Session<'a> {
    /// Takes the GPU, calling `waiting` while another grader has it. `kernels` is the cubin of the
    /// grader's own kernels, and `streams` says whether a plan is known to have streams of its own.
    pub fn open(
        sandbox: &'a Sandbox,
        gpu: &'a Gpu,
        kernels: &'a [u8],
        streams: bool,
        waiting: &'a dyn Fn(),
    ) -> Result<Self, Problem> {
        let mut session = Self {
            sandbox,
            gpu,
            kernels,
            streams,
            output: Output::default(),
            waiting,
            worker: None,
            lock: None,
        };
        session.worker()?;
        Ok(session)
    }

    /// The GPU.
    pub fn gpu(&self) -> &Gpu {
        self.gpu
    }

    /// The GPU as the backend of one job.
    pub(crate) fn load<'s>(&'s mut self, job: Job<'s>) -> impl Backend {
        Loaded::new(self, job)
    }

    /// Runs a plan without judging its output. What it prints is printed again in the full replay.
    pub(in crate::replay) fn run_and_stop(
        &mut self,
        job: Job<'_>,
        request: ReplayRequest,
    ) -> Result<(), Problem> {
        let mut loaded = Loaded::new(self, job);
        let ran = loaded.run(request, &[], false);
        loaded.take_output();
        ran.map(drop)
    }

    /// What that left at these recorded addresses.
    pub(in crate::replay) fn read(&mut self, addresses: Range<u64>) -> Result<Vec<u8>, Problem> {
        match self.worker()?.ask(&Request::Read(addresses))? {
            Response::Bytes(bytes) => Ok(bytes),
            _ => Err(machine("its worker answered out of turn")),
        }
    }

    /// The seconds between two of its events.
    pub(in crate::replay) fn elapsed(&mut self, events: [usize; 2]) -> Result<f64, Problem> {
        self.seconds(&Request::Elapsed(events))
    }

    /// The seconds of a control copy of so many bytes.
    pub(crate) fn time_control(&mut self, bytes: u64) -> Result<f64, Problem> {
        self.seconds(&Request::Control(bytes))
    }

    /// Has the next plan run in a new context, and keeps the GPU meanwhile.
    pub(crate) fn start_afresh(&mut self) {
        self.end_worker();
        self.output = Output::default();
    }

    fn seconds(&mut self, request: &Request) -> Result<f64, Problem> {
        match self.worker()?.ask(request)? {
            Response::Seconds(seconds) => Ok(seconds),
            _ => Err(machine("its worker answered out of turn")),
        }
    }

    pub(super) fn worker(&mut self) -> Result<&mut Worker, Problem> {
        let worker = match self.worker.take() {
            Some(worker) => worker,
            None => self.new_worker()?,
        };
        Ok(self.worker.insert(worker))
    }

    /// Takes the GPU, unless this session has it, and makes a context there.
    fn new_worker(&mut self) -> Result<Worker, Problem> {
        let mut worker = Worker::start(self.sandbox, self.streams).map_err(machine)?;
        // Loading the driver disturbs nobody, so it is done while another team has the GPU.
        let lobby = match worker.ask(&Request::HasRoom(self.gpu.ordinal))? {
            Response::Room(true) => Lobby::of(self.gpu),
            _ => Arc::default(),
        };
        // Asking for no address in particular exercises the fallback on any machine.
        let arena_hint = if env::var_os("WARPGRADE_RELOCATE").is_some() {
            0
        } else {
            plan::ARENA
        };
        let request = Request::Open {
            ordinal: self.gpu.ordinal,
            kernels: self.kernels.to_vec(),
            arena_hint,
        };
        let mut open = || timed(Activity::GpuStart, || worker.ask(&request)).map(drop);
        if self.lock.is_some() {
            open()?;
        } else {
            let take = |waiting: &dyn Fn()| Ok(Lock::take(self.gpu, waiting)?);
            let (lock, opened) = lobby.enter(take, self.waiting, open)?;
            self.lock = Some(lock);
            opened?;
        }
        Ok(worker)
    }

    fn end_worker(&mut self) {
        if let Some(mut worker) = self.worker.take() {
            let _ = timed(Activity::GpuEnd, || worker.child.end());
            self.output.append(&worker.child.take_output());
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.end_worker();
    }
}

/// One plan on a session's GPU.
struct Loaded<'s, 'a> {
    session: &'s mut Session<'a>,
    job: Job<'s>,
    /// The cubin that the worker holds.
    code: Option<&'s [u8]>,
    /// The longest that a replay has taken to end.
    longest: Duration,
    /// Why the last replay was given up, if it was.
    hang: Option<Hang>,
}

enum Hang {
    /// It ran past its deadline.
    Overdue,
    /// The simulator has proved this deadlock.
    Proved(Problem),
}

impl<'s, 'a> Loaded<'s, 'a> {
    fn new(session: &'s mut Session<'a>, job: Job<'s>) -> Self {
        // In a context with one queue, the plan's streams would take turns.
        if !job.plan.streams.is_empty() && !session.streams {
            session.streams = true;
            session.end_worker();
        }
        Self {
            session,
            job,
            code: None,
            longest: Duration::ZERO,
            hang: None,
        }
    }

    /// A missed deadline counts only if it recurs, in a new context.
    fn run(
        &mut self,
        request: ReplayRequest,
        later: &[ReplayRequest],
        is_checked: bool,
    ) -> Result<Replay, Problem> {
        self.hang = None;
        match self.run_calls(request, later, is_checked) {
            Err(_) if matches!(self.hang, Some(Hang::Overdue)) => {
                self.run_calls(request, later, is_checked)
            }
            ran => ran,
        }
    }

    /// Runs each of the plan's calls on its own input.
    fn run_calls(
        &mut self,
        request: ReplayRequest,
        later: &[ReplayRequest],
        is_checked: bool,
    ) -> Result<Replay, Problem> {
        let Job {
            second_call, plan, ..
        } = self.job;
        let job = self.job;
        // The host supplies the inputs of such a case, and reads its outputs between replays.
        let needs_host = job.part.cases[job.case].answer.is_some();
        let later = if needs_host || second_call.is_some() {
            &[]
        } else {
            later
        };
        let mut call = |input, steps: Range<usize>, continues| {
            let example = job.example(input)?;
            let supplied = example.iter().flat_map(|example| &example.buffers);
            let stretch = Stretch {
                steps: steps.clone(),
                continues,
                is_checked,
                supplied: (supplied.map(|(&at, bytes)| (at, Bulk(bytes.clone())))).collect(),
            };
            let started = Instant::now();
            let mut replay = self
                .attempt(request, input, stretch, later)
                .or_else(|problem| {
                    self.session.end_worker();
                    self.code = None;
                    if problem.cause == Cause::Team {
                        // Without a proof, a hang or a fault is the team's only if the card still works.
                        if !matches!(self.hang, Some(Hang::Proved(_))) {
                            self.session.worker()?;
                        }
                        timings::ended(Activity::Hang, started);
                    }
                    Err(problem)
                })?;
            if is_checked {
                let mut read = |addresses| self.session.read(addresses);
                job.judge_outputs(input, steps, &mut read, &mut replay)?;
            }
            Ok(replay)
        };
        let Some(start) = second_call else {
            return call(request, 0..plan.steps.len(), false);
        };
        let first = call(request.for_first_call(), 0..start, false)?;
        let second = call(request, start..plan.steps.len(), true)?;
        if is_checked {
            self.job
                .check_first_call(request.for_first_call(), &first)?;
        }
        Ok(second)
    }

    /// Runs one call of the replay `request`, on `input`.
    fn attempt(
        &mut self,
        request: ReplayRequest,
        input: ReplayRequest,
        stretch: Stretch,
        later: &[ReplayRequest],
    ) -> Result<Replay, Problem> {
        let (worker, Job { image, part, .. }) = (self.session.worker()?, self.job);
        let variant = image
            .variants
            .iter()
            .find(|(probe, _)| Some(*probe) == request.probe);
        let cubin = variant.map_or(Ok(&image.cubin), |(_, cubin)| {
            cubin.as_ref().map_err(Clone::clone)
        })?;
        if self.code.replace(cubin) != Some(cubin) {
            let variables = image.variables.keys().cloned().collect();
            worker.ask(&Request::Load(Box::new(Case {
                cubin: cubin.clone(),
                variables,
                parameters: protocol::parameters(image),
                plan: rewrite::for_the_driver(self.job.plan, image),
                workload: self.job.workload().clone(),
            })))?;
        }
        worker.start_replay(input, stretch, later)?;
        let started = Instant::now();
        let patience = PROMPT_END
            .max(SLOWER_THAN_BEFORE * self.longest)
            .min(part.deadline);
        if worker.next_within(patience)?.is_none()
            && let Some(hang) =
                await_slow_plan(worker, self.job, request, part.deadline - patience)?
        {
            let seconds = part.deadline.as_secs_f64();
            return Err(match self.hang.insert(hang) {
                Hang::Proved(deadlock) => deadlock.clone(),
                Hang::Overdue => Problem::team(format!(
                    "The kernel hangs: it had not ended after {seconds} s. Look for a barrier that never completes, or an endless loop."
                )),
            });
        }
        self.longest = self.longest.max(started.elapsed());
        match worker.next()? {
            Response::Replayed(replay) => Ok(*replay),
            _ => Err(machine("its worker answered out of turn")),
        }
    }
}

/// Gives a plan the time that it has `left`, while the simulator runs the same replay. A deadlock
/// there ends the wait, so that a hang does not keep the GPU from other teams. `None` if it ends.
fn await_slow_plan(
    worker: &mut Worker,
    job: Job<'_>,
    request: ReplayRequest,
    left: Duration,
) -> Result<Option<Hang>, Problem> {
    let (mut clock, cancel, deadlock) = (
        worker.child.clock(),
        AtomicBool::new(false),
        OnceLock::new(),
    );
    let mut wait = || loop {
        if worker.next_within(Duration::ZERO)?.is_some() {
            return Ok(None);
        }
        if let Some(Some(problem)) = deadlock.get() {
            return Ok(Some(Hang::Proved(Problem::clone(problem))));
        }
        match clock.against(left) {
            Standing::InTime => {}
            Standing::Overdue => return Ok(Some(Hang::Overdue)),
            Standing::Starved => return Err(machine("its worker got no time to run")),
        }
    };
    thread::scope(|scope| {
        // A thread that cannot start costs only time.
        let _ = thread::Builder::new().spawn_scoped(scope, || {
            deadlock.get_or_init(|| sim::find_deadlock(job, request, &cancel))
        });
        let ended = wait();
        cancel.store(true, Ordering::Relaxed);
        ended
    })
}

impl Backend for Loaded<'_, '_> {
    fn device(&self) -> Option<&str> {
        Some(&self.session.gpu.name)
    }

    fn take_output(&mut self) -> Output {
        let Session { worker, output, .. } = self.session;
        if let Some(worker) = worker {
            output.append(&worker.child.take_output());
        }
        std::mem::take(output)
    }

    fn step_aside(&mut self) {
        self.session.end_worker();
        self.session.lock = None;
        self.code = None;
    }

    fn replay(&mut self, request: ReplayRequest) -> Result<Replay, Problem> {
        self.run(request, &[], true)
    }

    fn replay_before(
        &mut self,
        request: ReplayRequest,
        later: &[ReplayRequest],
    ) -> Result<Replay, Problem> {
        self.run(request, later, true)
    }
}

impl Drop for Loaded<'_, '_> {
    fn drop(&mut self) {
        // Answers that nobody wanted must not be taken for the next plan's.
        if (self.session.worker.as_ref()).is_some_and(|worker| !worker.ahead.is_empty()) {
            self.session.end_worker();
        }
    }
}

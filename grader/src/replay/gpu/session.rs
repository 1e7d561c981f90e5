//! The grader's side of a GPU worker: starting it, holding it to deadlines, and replacing it.

use std::env;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use warpgrade_reference::gpu::Figures;

use super::lock::Lock;
use super::protocol::{self, Bulk, Case, Request, Response, Stretch};
use super::{Gpu, worker};
use crate::model::evidence::{Cause, Problem};
use crate::model::plan;
use crate::os::clock::Standing;
use crate::os::interrupt;
use crate::os::process::{Child, Output};
use crate::os::sandbox::{Policy, Profile, Sandbox};
use crate::os::timings::{self, Activity, timed};
use crate::replay::{Backend, Job, Replay, ReplayRequest, rewrite, sim};
use crate::strings;

/// How long the worker may take over anything that is not a team's plan.
const PATIENCE: Duration = Duration::from_secs(120);

/// A plan is suspected of hanging after this long, and after this many times its slowest replay.
const PROMPT_END: Duration = Duration::from_millis(500);
const SLOWER_THAN_BEFORE: u32 = 4;

/// What the worker inherits: how to find the driver, and which GPUs are ours.
const ENVIRONMENT: [&str; 4] = [
    "LD_LIBRARY_PATH",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_MPS_PIPE_DIRECTORY",
];

#[derive(Debug)]
pub(super) struct Worker {
    child: Child,
    requests: UnixStream,
    responses: Receiver<Response>,
}

pub(super) fn machine(problem: impl std::fmt::Display) -> Problem {
    Problem::grader(format!(
        "The GPU could not be used: {problem}. Run `warpgrade doctor`, and grade again."
    ))
}

impl Worker {
    /// `streams` says whether any plan that it will replay has streams of its own.
    fn start(sandbox: &Sandbox, streams: bool) -> io::Result<Self> {
        let policy = Policy {
            profile: Profile::Worker,
            read: vec!["/".into()],
            // The driver opens its devices, and names its threads.
            write: vec!["/dev".into(), "/proc".into()],
            cpu_seconds: None,
            memory_bytes: None,
            file_bytes: None,
        };
        let (requests, theirs) = UnixStream::pair()?;
        let mut command = sandbox.command(policy, sandbox.helper());
        command
            .arg(worker::COMMAND)
            .stdin(OwnedFd::from(theirs))
            .envs([
                ("CUDA_MODULE_LOADING", "EAGER"),
                ("CUDA_CACHE_DISABLE", "1"),
            ]);
        command.envs(
            ENVIRONMENT
                .into_iter()
                .filter_map(|name| Some((name, env::var_os(name)?))),
        );
        if !streams {
            // Setting up a context's eight queues is half of what it costs.
            command.env("CUDA_DEVICE_MAX_CONNECTIONS", "1");
        }
        let child = Child::spawn(command)?;
        let (reader, (sender, responses)) = (requests.try_clone()?, mpsc::channel());
        thread::Builder::new().spawn(move || {
            while protocol::receive(&reader).is_ok_and(|response| sender.send(response).is_ok()) {}
        })?;
        requests.set_write_timeout(Some(PATIENCE))?;
        Ok(Self {
            child,
            requests,
            responses,
        })
    }

    pub(super) fn ask(&mut self, request: &Request) -> Result<Response, Problem> {
        protocol::send(&self.requests, request).map_err(machine)?;
        self.next()
    }

    pub(super) fn next(&mut self) -> Result<Response, Problem> {
        self.next_within(PATIENCE)?
            .ok_or_else(|| machine("the driver does not answer"))
    }

    /// The next response, or `None` after `limit`.
    pub(super) fn next_within(&mut self, limit: Duration) -> Result<Option<Response>, Problem> {
        let mut clock = self.child.clock();
        loop {
            return match self.responses.recv_timeout(Duration::from_millis(20)) {
                Ok(Response::Fault(what)) => Err(Problem::team(format!(
                    "The kernel faulted on the GPU: {what}"
                ))),
                Ok(Response::Failed(problem)) => Err(machine(problem)),
                Ok(response) => Ok(Some(response)),
                Err(RecvTimeoutError::Timeout) if interrupt::requested() => {
                    Err(machine("the grader was interrupted"))
                }
                Err(RecvTimeoutError::Timeout) if clock.against(limit) == Standing::InTime => {
                    continue;
                }
                Err(RecvTimeoutError::Timeout) => Ok(None),
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.child.end().map_err(machine)?;
                    Err(machine(format!(
                        "its worker ended ({status}) {}",
                        strings::clipped(self.child.take_output().text().trim(), 300)
                    )))
                }
            };
        }
    }
}

/// The GPUs of this machine.
#[derive(Debug, Default)]
pub struct Survey {
    /// Those that the driver sees.
    pub gpus: Vec<Gpu>,
    /// Its major CUDA release.
    pub(crate) release: u32,
    /// It has no context. While it keeps the driver open, every later worker starts ten times sooner.
    surveyor: Surveyor,
}

impl Survey {
    /// What the driver says of one of its GPUs.
    pub(crate) fn figures(&self, gpu: &Gpu) -> Result<Figures, Problem> {
        let worker = self.surveyor.0.as_ref().and_then(|it| it.lock().ok());
        let mut worker = worker.ok_or_else(|| machine("the driver is not loaded"))?;
        match worker.ask(&Request::Figures(gpu.clone()))? {
            Response::Figures(figures) => Ok(figures),
            _ => Err(machine("its worker answered out of turn")),
        }
    }
}

#[derive(Debug, Default)]
struct Surveyor(Option<Mutex<Worker>>);

impl Drop for Surveyor {
    fn drop(&mut self) {
        // The driver takes a while to close, and nobody needs to wait for that.
        if let Some(worker) = self.0.take() {
            let _ = thread::Builder::new().spawn(move || drop(worker));
        }
    }
}

/// Asks the driver for its GPUs, or says why it cannot be asked.
pub fn survey(sandbox: &Sandbox) -> Result<Survey, String> {
    Surveying::start(sandbox)?.finish()
}

/// A driver that has been loaded, and is looking for its GPUs.
#[derive(Debug)]
pub struct Surveying {
    worker: Worker,
    release: u32,
}

impl Surveying {
    /// Loads the driver, or says why it cannot be asked.
    pub fn start(sandbox: &Sandbox) -> Result<Self, String> {
        let worker = Worker::start(sandbox, false).map_err(|error| error.to_string())?;
        for request in [Request::Version, Request::Survey] {
            protocol::send(&worker.requests, &request).map_err(|error| error.to_string())?;
        }
        match Self::answer(&worker) {
            Some(Response::Version(version)) => Ok(Self {
                worker,
                release: version.unsigned_abs() / 1000,
            }),
            other => Err(Self::refusal(other)),
        }
    }

    /// The driver's major CUDA release.
    pub fn release(&self) -> u32 {
        self.release
    }

    /// Waits for the list.
    pub fn finish(self) -> Result<Survey, String> {
        match Self::answer(&self.worker) {
            Some(Response::Gpus(gpus)) => Ok(Survey {
                gpus,
                release: self.release,
                surveyor: Surveyor(Some(Mutex::new(self.worker))),
            }),
            other => Err(Self::refusal(other)),
        }
    }

    fn answer(worker: &Worker) -> Option<Response> {
        timed(Activity::GpuStart, || {
            worker.responses.recv_timeout(PATIENCE)
        })
        .ok()
    }

    fn refusal(answer: Option<Response>) -> String {
        match answer {
            Some(Response::Failed(problem)) => problem,
            _ => "the NVIDIA driver does not answer".into(),
        }
    }
}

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
    /// grader's own kernels, and `streams` says whether any of the team's plans has its own.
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
        let ran = loaded.run(request, false);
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
            None => {
                let mut worker = Worker::start(self.sandbox, self.streams).map_err(machine)?;
                // Loading the driver disturbs nobody, so it is done while another team has the GPU.
                worker.ask(&Request::Survey)?;
                if self.lock.is_none() {
                    self.lock = Some(Lock::take(self.gpu, self.waiting)?);
                }
                // Asking for no address in particular exercises the fallback on any machine.
                let arena_hint = if env::var_os("WARPGRADE_RELOCATE").is_some() {
                    0
                } else {
                    plan::ARENA
                };
                let open = Request::Open {
                    ordinal: self.gpu.ordinal,
                    kernels: self.kernels.to_vec(),
                    arena_hint,
                };
                timed(Activity::GpuStart, || worker.ask(&open))?;
                worker
            }
        };
        Ok(self.worker.insert(worker))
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
    /// Whether the last replay ran past its deadline.
    is_overdue: bool,
}

impl<'s, 'a> Loaded<'s, 'a> {
    fn new(session: &'s mut Session<'a>, job: Job<'s>) -> Self {
        Self {
            session,
            job,
            code: None,
            longest: Duration::ZERO,
            is_overdue: false,
        }
    }

    /// A missed deadline counts only if it recurs, in a new context.
    fn run(&mut self, request: ReplayRequest, is_checked: bool) -> Result<Replay, Problem> {
        self.is_overdue = false;
        match self.run_calls(request, is_checked) {
            Err(_) if self.is_overdue => self.run_calls(request, is_checked),
            ran => ran,
        }
    }

    /// Runs each of the plan's calls on its own input.
    fn run_calls(&mut self, request: ReplayRequest, is_checked: bool) -> Result<Replay, Problem> {
        let Job {
            second_call, plan, ..
        } = self.job;
        let job = self.job;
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
            let mut replay = self.attempt(request, input, stretch).or_else(|problem| {
                self.session.end_worker();
                self.code = None;
                // A hang or a fault is the team's only if the card still works.
                if problem.cause == Cause::Team {
                    self.session.worker()?;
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
        worker.ask(&Request::Replay(input, stretch))?;
        let started = Instant::now();
        let patience = PROMPT_END
            .max(SLOWER_THAN_BEFORE * self.longest)
            .min(part.deadline);
        if worker.next_within(patience)?.is_none()
            && !await_slow_plan(worker, self.job, request, part.deadline - patience)?
        {
            self.is_overdue = true;
            let seconds = part.deadline.as_secs_f64();
            return Err(Problem::team(format!(
                "The kernel hangs: it had not ended after {seconds} s. Look for a barrier that never completes, or an endless loop."
            )));
        }
        self.longest = self.longest.max(started.elapsed());
        match worker.next()? {
            Response::Replayed(replay) => Ok(*replay),
            _ => Err(machine("its worker answered out of turn")),
        }
    }
}

/// Gives a plan the time that it has `left`, while the simulator runs the same replay. A deadlock
/// there ends the wait, so that a hang does not keep the GPU from other teams. False if time runs out.
fn await_slow_plan(
    worker: &mut Worker,
    job: Job<'_>,
    request: ReplayRequest,
    left: Duration,
) -> Result<bool, Problem> {
    let (mut clock, cancel, deadlock) = (
        worker.child.clock(),
        AtomicBool::new(false),
        OnceLock::new(),
    );
    let mut wait = || loop {
        if worker.next_within(Duration::ZERO)?.is_some() {
            return Ok(true);
        }
        if let Some(Some(problem)) = deadlock.get() {
            return Err(Problem::clone(problem));
        }
        match clock.against(left) {
            Standing::InTime => {}
            Standing::Overdue => return Ok(false),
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
        self.run(request, true)
    }
}

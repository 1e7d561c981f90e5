//! Launchers that ask the device for results or times. Here the recorder is joined to a backend.

use std::cell::OnceCell;

use super::carried;
use super::gather::Engine;
use super::reliance::{self, Reliance, Told, Transcript, staging};
use crate::model::evidence::{Cause, Problem};
use crate::model::plan::Plan;
use crate::model::readings::Readings;
use crate::model::report::{Finding, FindingKind};
use crate::os::process::Output;
use crate::recorder::{self, Calls, ReadSoFar, Recorded, Recorder};
use crate::replay::gpu::Session;
use crate::replay::{Backend, Job, OnGpu, OnSimulator, Replay, ReplayRequest, SPARE_INPUT};

/// One case's launcher, to be run with a backend behind it.
pub struct Launcher<'a> {
    pub recorder: Recorder<'a>,
    pub calls: Calls,
    /// The case. Its plan is not used.
    pub job: Job<'a>,
}

/// How a launcher's plan follows from what it reads back.
#[derive(Debug, Default)]
pub struct Dependence {
    /// Whether it changed with the input. If not, it still may on a rarer one.
    is_seen: bool,
    /// Whether it is known to follow only from a little that the kernels make.
    is_trusted: bool,
    /// The times between events that the launcher has been told.
    times: Vec<f64>,
    /// What it read for the first input.
    first: Reading,
}

/// What a launcher read in one run.
#[derive(Debug, Default)]
struct Reading {
    transcript: Transcript,
    /// In one call.
    read: ReadSoFar,
    /// If it takes host arrays to the device or back, its plan without the bytes that it only moved.
    staged: Option<Plan>,
}

impl Reading {
    fn told<'a>(&'a self, request: ReplayRequest, plan: &'a Plan) -> Told<'a> {
        Told {
            request,
            transcript: &self.transcript,
            read: self.read,
            plan: self.staged.as_ref().unwrap_or(plan),
        }
    }
}

fn plan_of(recorded: &Recorded) -> Option<&Plan> {
    recorded
        .recording
        .as_ref()
        .ok()
        .map(|recording| &recording.plan)
}

impl Launcher<'_> {
    fn record(&self, device: &mut dyn Readings) -> (Recorded, Reading) {
        let mut transcript = Transcript::default();
        // A built-in kernel's output is never so small that the plan cannot tell who made it.
        let recorded = match self.job.workload().has_kernel() && !staging::has_host_arrays(self.job)
        {
            true => self.recorder.record(self.calls, Some(device)),
            false => (self.recorder).record(self.calls, Some(&mut transcript.noting(device))),
        };
        let mut read = recorded.read;
        read.bytes /= 1 + u64::from(self.calls.twice);
        let staged = plan_of(&recorded).and_then(|plan| self.staged(plan, &transcript));
        (
            recorded,
            Reading {
                transcript,
                read,
                staged,
            },
        )
    }

    fn staged(&self, plan: &Plan, transcript: &Transcript) -> Option<Plan> {
        (staging::has_host_arrays(self.job) && !staging::is_host_alone(self.job, plan, transcript))
            .then(|| staging::as_copies(self.job, plan, transcript))
    }

    fn on_gpu(
        &self,
        session: &mut Session<'_>,
        seed: u64,
        times: &mut Vec<f64>,
    ) -> (Recorded, Reading) {
        let request = ReplayRequest {
            seed,
            ..self.job.request(0)
        };
        self.record(&mut OnGpu::new(self.job, request, session, times))
    }

    /// The error is for a launcher that may be honest or not. `first` is one of the runs' readings.
    fn weigh(
        &self,
        runs: [Told<'_>; 2],
        first: &Reading,
        is_trusted: bool,
    ) -> Result<Reliance, Problem> {
        let reliance = reliance::weigh(self.job, runs, is_trusted, |mut transcript| {
            let recorded = self.recorder.record(self.calls, Some(&mut transcript));
            let plan = recorded.recording.ok()?.plan;
            Some(self.staged(&plan, &transcript).unwrap_or(plan))
        });
        match reliance {
            Reliance::Unclear => Err(unclear()),
            Reliance::OnHost
                if first.staged.is_some() && staging::sends_other_data(runs.map(|it| it.plan)) =>
            {
                Err(reworked())
            }
            reliance => Ok(reliance),
        }
    }

    /// Replaces a recording that was made on placeholders with one for the first input. It comes with
    /// a [`Dependence`] if other inputs may be given plans of their own.
    pub fn settle(
        &self,
        draft: Recorded,
        engine: &mut Engine<'_>,
    ) -> (Recorded, Option<Dependence>) {
        let (program, mut times) = (OnceCell::new(), Vec::new());
        let mut record = |input| {
            let request = self.job.request(input);
            match engine {
                Engine::Gpu(session) => Ok(self.on_gpu(session, request.seed, &mut times)),
                Engine::Sim => Ok(self.record(&mut OnSimulator::new(self.job, request, &program))),
                Engine::Nothing(why) => Err(why.clone()),
            }
        };
        let (mut first, reading) = match record(0) {
            Ok(first) => first,
            Err(why) if why.cause == Cause::Limit => {
                return (without_results(draft, recorder::needs_real_bytes()), None);
            }
            Err(why) => return (without_results(draft, why), None),
        };
        // Where outputs are counted or returned, reading back is the assignment.
        if !self.job.workload().has_kernel() {
            (first.findings).retain(|finding| finding.kind != FindingKind::ReadBack);
        }
        let plan = match &first.recording {
            Err(why) if first.is_unanswered => return (without_results(draft, why.clone()), None),
            Ok(recording) if first.has_read => &recording.plan,
            _ => return (first, None),
        };
        if stands(&draft) && plan_of(&draft) == Some(plan) {
            let dependence = Dependence {
                times,
                first: reading,
                ..Dependence::default()
            };
            return (first, Some(dependence));
        }
        let Ok((mut spare, for_spare)) = record(SPARE_INPUT) else {
            return (first, None);
        };
        let Some(other) = plan_of(&spare) else {
            return (spare, None);
        };
        let runs = [
            reading.told(self.job.request(0), plan),
            for_spare.told(self.job.request(SPARE_INPUT), other),
        ];
        match self.weigh(runs, &reading, false) {
            // On other inputs this plan is still right if the kernels do the work, and wrong if the host did.
            Ok(Reliance::OnHost) => {
                let message = "What the launcher sends to the device, or returns, follows from more of the data that it reads back than sizes and counts need. So its calls for one input were replayed on others.";
                (spare.findings).push(Finding::new(FindingKind::ReadBack, message).for_staff());
                spare.is_for_spare_input = true;
                (spare, None)
            }
            Ok(reliance) => {
                let dependence = Dependence {
                    is_seen: other != plan,
                    is_trusted: reliance == Reliance::OnKernels,
                    times,
                    first: reading,
                };
                (first, Some(dependence))
            }
            Err(problem) => {
                let finding = Finding::new(FindingKind::ReadBack, &problem.message);
                first.findings.push(finding.for_staff());
                first.recording = Err(problem);
                (first, None)
            }
        }
    }
}

/// Said in place of a wrong element, which would be one of another input's answer.
pub const WORKED_ON_HOST: &str = "The launcher works its answer out on the host, which earns nothing: the kernels and copies that it asks for on one input give a wrong output on another. Compute the output in a kernel.";

/// [`carried::check_fixed`], which does not count what the host only moves.
pub fn check_fixed(
    job: Job<'_>,
    has_read: bool,
    dependence: Option<&Dependence>,
) -> Result<Option<Finding>, Problem> {
    let Some(plan) = dependence.and_then(|it| it.first.staged.as_ref()) else {
        return carried::check_fixed(job, has_read);
    };
    carried::check_fixed(Job { plan, ..job }, has_read).map_err(|problem| match problem.cause {
        Cause::Team => reworked(),
        _ => problem,
    })
}

fn reworked() -> Problem {
    Problem::limit(
        "Undecided: the launcher changes data on the host, on its way to or from the device, and the grader cannot tell a new layout or type from computing the answer there. Copy the arrays as they are and do the rest in kernels, or ask staff to read the code.",
    )
}

fn unclear() -> Problem {
    Problem::limit(
        "Undecided: the launcher reads back enough to work its answer out on the host, and the grader cannot tell whether it does. If it only checks the kernels, remove that check, or have it print a mismatch and carry on. Otherwise ask staff to read the code.",
    )
}

/// Whether a recording on placeholders seems not to depend on them.
fn stands(draft: &Recorded) -> bool {
    (draft.recording.as_ref()).is_ok_and(|recording| !recording.summary.follows_placeholders)
}

/// What is left when the plan so far cannot be run, for the reason `why`. A draft that stands still
/// shows the launches' shapes, and its replay meets the same end and says more about it.
fn without_results(mut draft: Recorded, why: Problem) -> Recorded {
    let is_kept = stands(&draft) && why.cause != Cause::Grader;
    match &mut draft.recording {
        Ok(recording) if is_kept => {
            recording.summary.follows_placeholders = why.cause == Cause::Limit
        }
        // Such as a forbidden call, which no placeholder excuses.
        Err(problem) if problem.cause == Cause::Team => {}
        recording => *recording = Err(why),
    }
    draft
}

/// A GPU on which the launcher runs again for each input that needs it.
pub struct Afresh<'a, 'g> {
    launcher: &'a Launcher<'a>,
    /// The case, with its plan for the first input. Probes have that input too, so they alter this
    /// plan, and the launcher never sees what they do.
    job: Job<'a>,
    session: &'a mut Session<'g>,
    dependence: Dependence,
    /// What the first replay printed.
    output: Option<Output>,
}

impl<'a, 'g> Afresh<'a, 'g> {
    pub fn new(
        launcher: &'a Launcher<'a>,
        job: Job<'a>,
        session: &'a mut Session<'g>,
        dependence: Dependence,
    ) -> Self {
        Self {
            launcher,
            job,
            session,
            dependence,
            output: None,
        }
    }

    fn run(&mut self, job: Job<'_>, request: ReplayRequest) -> Result<Replay, Problem> {
        let mut gpu = self.session.load(job);
        let replay = gpu.replay(request);
        let printed = gpu.take_output();
        self.output.get_or_insert(printed);
        replay
    }

    /// The replay of the launcher's own plan for this input, if that is another and may be used.
    fn run_own_plan(&mut self, request: ReplayRequest) -> Result<Option<Replay>, Problem> {
        let Self {
            launcher,
            job,
            dependence,
            ..
        } = self;
        let (recorded, reading) =
            launcher.on_gpu(self.session, request.seed, &mut dependence.times);
        let (plan, job) = (&recorded.recording?.plan, *job);
        if plan == job.plan {
            return Ok(None);
        }
        let runs = [
            reading.told(request, plan),
            dependence.first.told(job.request(0), job.plan),
        ];
        match launcher.weigh(runs, &dependence.first, dependence.is_trusted)? {
            Reliance::OnHost => return Ok(None),
            reliance => dependence.is_trusted |= reliance == Reliance::OnKernels,
        }
        self.dependence.is_seen = true;
        let second_call = recorded.second_call;
        self.run(
            Job {
                plan,
                second_call,
                ..job
            },
            request,
        )
        .map(Some)
    }
}

impl Backend for Afresh<'_, '_> {
    fn device(&self) -> Option<&str> {
        Some(&self.session.gpu().name)
    }

    fn take_output(&mut self) -> Output {
        self.output.take().unwrap_or_default()
    }

    fn step_aside(&mut self) {
        self.session.load(self.job).step_aside();
    }

    fn replay(&mut self, request: ReplayRequest) -> Result<Replay, Problem> {
        if request.probe.is_some() {
            return self.run(self.job, request);
        }
        if self.dependence.is_seen {
            let own = self.run_own_plan(request)?;
            return own.map_or_else(|| self.run(self.job, request), Ok);
        }
        match self.run(self.job, request) {
            Ok(replay) if replay.is_right() => Ok(replay),
            Err(problem) if problem.cause != Cause::Team => Err(problem),
            wrong => self.run_own_plan(request)?.map_or(wrong, Ok),
        }
    }
}

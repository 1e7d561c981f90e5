//! All that grading does with a backend: settling the plans that needed one, and replaying them.

use std::num::NonZeroUsize;

use super::gather::{self, Ahead, Engine, Foreseen};
use super::prepare::PreparedPart;
use super::read_back::{self, Afresh, Dependence, Launcher};
use super::sampling::Sample;
use super::{Grader, Prepared, Progress, altered};
use crate::compile::Workspace;
use crate::model::evidence::{Evidence, Problem};
use crate::model::image::Program;
use crate::model::plan::Plan;
use crate::model::rubric::Part;
use crate::os::parallel;
use crate::os::timings::{Activity, timed};
use crate::recorder::Recorded;
use crate::replay::Job;

pub(super) const WAITING: &str = "waiting for another grader to leave the GPU";

/// One submission's turn at the backend.
pub(super) struct Turn<'a> {
    gpu: usize,
    waiting: &'a dyn Fn(),
    pub engine: Option<Engine<'a>>,
    /// Asked when some parts have been run: whether more of them are ready for the same context.
    pub goes_on: &'a dyn Fn() -> bool,
}

impl<'a> Turn<'a> {
    pub fn new(gpu: usize, waiting: &'a dyn Fn()) -> Self {
        Self {
            gpu,
            waiting,
            engine: None,
            goes_on: &|| false,
        }
    }
}

/// Stands in a job whose plan is still being recorded.
static NO_PLAN: Plan = Plan {
    maps: Vec::new(),
    streams: Vec::new(),
    events: 0,
    heap_bytes: 0,
    symbols: Vec::new(),
    steps: Vec::new(),
};

impl Grader {
    /// Runs the kernels, on the GPU at this index if the backend is a GPU, and gives the evidence
    /// for each part. The GPU is held against other processes too.
    pub fn run(&self, prepared: Prepared, gpu: usize, progress: Progress<'_>) -> Vec<Evidence> {
        let waiting = || progress(WAITING);
        self.run_in(&mut Turn::new(gpu, &waiting), prepared, progress)
    }

    /// The same, in a turn that other parts of this submission may have begun.
    pub(super) fn run_in<'a>(
        &'a self,
        turn: &mut Turn<'a>,
        prepared: Prepared,
        progress: Progress<'_>,
    ) -> Vec<Evidence> {
        let Prepared {
            workspace,
            mut parts,
            solution,
            threads,
            follows_bytes,
        } = prepared;
        let Ok(workspace) = &workspace else {
            return parts.into_iter().map(|part| part.evidence).collect();
        };
        let (mut evidence, sampled) = parallel::beside(
            |sample| self.search(sample),
            |search| {
                if let Some(solution) = solution {
                    self.time_solution(solution, &mut parts, turn, progress);
                }
                let settings = (threads, follows_bytes);
                let evidence = self.run_parts(workspace, parts, settings, turn, search, progress);
                // The search must not keep the GPU.
                if !(turn.goes_on)() {
                    turn.engine = None;
                }
                evidence
            },
        );
        sampled.iter().for_each(|it| it.add_to(&mut evidence));
        evidence
    }

    /// Hands each part to `search` as soon as its plans are known.
    pub(super) fn run_parts<'a, 'w>(
        &'a self,
        workspace: &'w Workspace,
        parts: Vec<PreparedPart>,
        (threads, follows_bytes): (NonZeroUsize, bool),
        turn: &mut Turn<'a>,
        search: &dyn Fn(Sample<'w>),
        progress: Progress<'_>,
    ) -> Vec<Evidence> {
        let sample = |index, part: &Part, program: &Program, cases: &[Recorded]| {
            let sample = self.sample(index, workspace, part, program, cases);
            sample.into_iter().for_each(search);
        };
        for (index, prepared) in parts.iter().enumerate() {
            if let Some((program, cases)) = &prepared.recorded
                && !cases.iter().any(|case| self.is_draft(case))
            {
                sample(index, &prepared.part, program, cases);
            }
        }
        let recorded = parts.iter().flat_map(|part| &part.recorded);
        let streams = (recorded.flat_map(|(_, cases)| cases))
            .flat_map(|case| &case.recording)
            .any(|recording| !recording.plan.streams.is_empty());
        let (gpu, waiting) = (turn.gpu, turn.waiting);
        let engine = &mut turn.engine;
        let open = || self.engine(gpu, streams, waiting);
        let run_part = |(index, prepared)| {
            let PreparedPart {
                part,
                mut evidence,
                recorded,
                mut foreseen,
            } = prepared;
            let Some((mut program, mut cases)) = recorded else {
                return evidence;
            };
            let mut dependences = Vec::new();
            progress(&format!("running {}", part.id));
            if cases.iter().any(|case| self.is_draft(case)) {
                let engine = engine.get_or_insert_with(open);
                (cases, dependences) = timed(Activity::Record, || {
                    self.settle(&part, workspace, &program, cases, engine)
                });
                foreseen = self.ready(&part, workspace, &mut program, &mut cases);
                sample(index, &part, &program, &cases);
            }
            for (index, (case, recorded)) in part.cases.iter().zip(&cases).enumerate() {
                recorded.report(index, &mut evidence);
                if let Err(problem) = &recorded.recording {
                    evidence.launch_problem = Some(Problem {
                        message: case.label(&problem.message),
                        ..problem.clone()
                    });
                    return evidence;
                }
            }
            let (engine, mut dependences) =
                (engine.get_or_insert_with(open), dependences.into_iter());
            for (case, recorded) in cases.iter().enumerate() {
                let mut launcher = self.launcher(&part, case, workspace, &program);
                (launcher.job.threads, launcher.job.follows_bytes) = (threads, follows_bytes);
                let dependence = dependences.next().flatten();
                timed(Activity::Run, || {
                    let foreseen = foreseen.get(case);
                    replay(
                        &launcher,
                        recorded,
                        foreseen,
                        dependence,
                        engine,
                        &mut evidence,
                    );
                    altered::add(&launcher, recorded, &mut evidence);
                });
            }
            gather::leave_out_the_rest(&part, &mut evidence);
            evidence
        };
        parts.into_iter().enumerate().map(run_part).collect()
    }

    /// Records each draft among `cases` again, with `engine` behind the launcher.
    fn settle(
        &self,
        part: &Part,
        workspace: &Workspace,
        program: &Program,
        cases: Vec<Recorded>,
        engine: &mut Engine<'_>,
    ) -> (Vec<Recorded>, Vec<Option<Dependence>>) {
        let settle = |(case, recorded)| match self.is_draft(&recorded) {
            true => self
                .launcher(part, case, workspace, program)
                .settle(recorded, engine),
            false => (recorded, None),
        };
        cases.into_iter().enumerate().map(settle).unzip()
    }

    fn launcher<'a>(
        &'a self,
        part: &'a Part,
        case: usize,
        workspace: &'a Workspace,
        program: &'a Program,
    ) -> Launcher<'a> {
        let calls = self.calls(part, case);
        Launcher {
            recorder: self.recorder(part, workspace, program, calls),
            calls,
            job: self.job(part, case, workspace, &program.image, &NO_PLAN),
        }
    }
}

fn replay(
    launcher: &Launcher<'_>,
    recorded: &Recorded,
    foreseen: Option<&Foreseen>,
    dependence: Option<Dependence>,
    engine: &mut Engine<'_>,
    evidence: &mut Evidence,
) {
    let Ok(recording) = &recorded.recording else {
        return;
    };
    let job = Job {
        plan: &recording.plan,
        heap: &recorded.heap,
        step_places: &recorded.step_places,
        second_call: recorded.second_call,
        ..launcher.job
    };
    let (summary, probes) = (&recording.summary, &recording.probes);
    let ahead = Ahead { probes, foreseen };
    let runs_nothing = matches!(engine, Engine::Nothing(_));
    match (!runs_nothing)
        .then(|| read_back::check_fixed(job, recorded.has_read, dependence.as_ref()))
    {
        Some(Err(why)) => {
            return gather::case(job, summary, ahead, &mut Engine::Nothing(why), evidence);
        }
        Some(Ok(finding)) => evidence.findings.extend(finding),
        None => {}
    }
    let pictures = evidence.pictures.len();
    match (engine, dependence) {
        (Engine::Gpu(session), Some(dependence)) => {
            let mut gpu = Afresh::new(launcher, job, session, dependence);
            gather::case_on_gpu(job, summary, ahead, &mut gpu, evidence);
        }
        // The simulator replays only the first input, which the plan was recorded for.
        (engine, _) => gather::case(job, summary, ahead, engine, evidence),
    }
    if recorded.is_for_spare_input
        && let Some(Ok(run)) = evidence.cases.get_mut(job.case).map(|case| &mut case.run)
        && let Some(flaw) = &mut run.flaw
    {
        *flaw = read_back::WORKED_ON_HOST.into();
        evidence.symptoms.remove(&job.case);
        evidence.pictures.truncate(pictures);
    }
}

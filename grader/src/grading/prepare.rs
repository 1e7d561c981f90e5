//! All that grading does before it needs a GPU: compiling and recording.

use std::num::NonZeroUsize;
use std::thread;

use warpgrade_reference::data::derive_seed;

use super::gather::{self, Foreseen};
use super::solution::Solution;
use super::{Grader, Progress};
use crate::compile::Workspace;
use crate::model::answer::References;
use crate::model::evidence::{Evidence, Problem};
use crate::model::image::Program;
use crate::model::marks::DeviceCode;
use crate::model::report::Backend;
use crate::model::rubric::{Case, Part};
use crate::model::submission::Submission;
use crate::os::timings::{Activity, timed};
use crate::recorder::{Calls, Recorded, Recorder};

use crate::os::parallel;
use crate::replay::Job;

/// A submission that has been compiled and recorded, and waits only for its kernels to be run.
#[derive(Debug)]
pub struct Prepared {
    pub(super) workspace: Result<Workspace, Problem>,
    pub(super) parts: Vec<PreparedPart>,
    pub(super) solution: Option<Solution>,
    /// This submission's share of the cores.
    pub(super) threads: NonZeroUsize,
    /// See [`Job::follows_bytes`](crate::replay::Job::follows_bytes).
    pub(crate) follows_bytes: bool,
}

#[derive(Debug)]
pub(super) struct PreparedPart {
    pub part: Part,
    pub evidence: Evidence,
    /// The program and its cases, up to the first that failed for good.
    pub recorded: Option<(Program, Vec<Recorded>)>,
    /// For each case, if a GPU will run it.
    pub foreseen: Vec<Foreseen>,
}

impl Prepared {
    /// For each part, the marks of the kernels that it launches, if it compiled.
    pub(crate) fn device_codes(&self) -> Vec<Option<DeviceCode>> {
        let of = |part: &PreparedPart| {
            let (program, cases) = part.recorded.as_ref()?;
            let launches = (cases.iter().flat_map(|case| &case.recording))
                .flat_map(|recording| recording.plan.launches());
            let launched = launches.map(|launch| launch.kernel.as_str()).collect();
            Some(DeviceCode::of(&program.image.module, &launched))
        };
        self.parts.iter().map(of).collect()
    }
}

impl Grader {
    /// Compiles and records `parts`, up to `threads` of them at a time. This needs no GPU.
    pub fn prepare(
        &self,
        submission: Submission,
        parts: &[&Part],
        threads: NonZeroUsize,
        progress: Progress<'_>,
    ) -> Prepared {
        let workspace = Workspace::new(submission).map_err(Problem::from);
        progress("compiling");
        let built = thread::scope(|scope| {
            // On a cold cache our own code is built meanwhile. A thread that cannot start costs only time.
            let _ = thread::Builder::new().spawn_scoped(scope, || self.compiler.support());
            if self.may_have_gpu() {
                let kernels =
                    || (self.backend() == Backend::Gpu).then(|| self.compiler.checking_kernels());
                let _ = thread::Builder::new().spawn_scoped(scope, kernels);
            }
            match &workspace {
                Ok(workspace) => self
                    .compiler
                    .compile(&self.rubric, parts, workspace, threads),
                Err(problem) => (parts.iter())
                    .map(|_| (Err(problem.clone()), Evidence::default()))
                    .collect(),
            }
        });
        progress("recording the launchers");
        let record = |(&part, (program, evidence)): (&&Part, (Result<_, _>, _))| {
            let built = program
                .and_then(|program| Ok((workspace.as_ref().map_err(Clone::clone)?, program)));
            self.record(part, built, evidence)
        };
        let recorded = parallel::map(parts.iter().zip(built), threads, record);
        Prepared {
            solution: self.prepare_solution(parts, &recorded, threads),
            parts: recorded,
            workspace,
            threads,
            follows_bytes: true,
        }
    }

    fn record(
        &self,
        part: &Part,
        built: Result<(&Workspace, Program), Problem>,
        mut evidence: Evidence,
    ) -> PreparedPart {
        // Its workspaces get this team's sizes.
        let (mut part, mut foreseen) = (part.clone(), Vec::new());
        let is_run = |case: &&Case| !case.is_gpu_only || self.backend() == Backend::Gpu;
        let count = part.cases.iter().take_while(is_run).count();
        evidence.sms = Some(self.told_gpu().sms).filter(|&sms| sms != self.rubric.gpu.sms);
        let recorded = built
            .and_then(|(workspace, mut program)| {
                self.fit_to_card(&mut program, workspace)?;
                Ok((workspace, program))
            })
            .map_err(|problem| evidence.compile_problem = Some(problem))
            .ok()
            .map(|(workspace, mut program)| {
                let mut cases = Vec::new();
                for case in 0..count {
                    let calls = self.calls(&part, case);
                    let recorder = self.recorder(&part, workspace, &program, calls);
                    let recorded = timed(Activity::Record, || recorder.record(calls, None));
                    for (&index, &bytes) in &recorded.workspaces {
                        part.cases[case].workload.size_workspace(index, bytes);
                    }
                    let has_failed = recorded.recording.is_err() && !self.is_draft(&recorded);
                    cases.push(recorded);
                    if has_failed {
                        break;
                    }
                }
                evidence
                    .findings
                    .extend(self.not_started(&part, workspace.submission(), &cases));
                if !cases.iter().any(|recorded| self.is_draft(recorded)) {
                    foreseen = self.ready(&part, workspace, &mut program, &mut cases);
                }
                (program, cases)
            });
        PreparedPart {
            part,
            evidence,
            recorded,
            foreseen,
        }
    }

    /// A launcher that is timed is called twice, so that what it does only once is not charged to it.
    pub(super) fn calls(&self, part: &Part, case: usize) -> Calls {
        // With the same input again, the second call could hand back the first one's answer.
        let has_one_input = || {
            let (case, seed) = (&part.cases[case], derive_seed(self.seed_of(part), 0));
            case.answer.is_some()
                && self
                    .references
                    .example(case, seed)
                    .is_ok_and(|it| it.is_fixed)
        };
        let twice = gather::is_timed(&self.rubric.device, part, case) && !has_one_input();
        Calls { case, twice }
    }

    pub(super) fn recorder<'a>(
        &'a self,
        part: &'a Part,
        workspace: &'a Workspace,
        program: &'a Program,
        calls: Calls,
    ) -> Recorder<'a> {
        Recorder {
            toolchain: &self.compiler.toolchain,
            sandbox: &self.compiler.sandbox,
            gpu: self.told_gpu(),
            sources: &workspace.sources,
            part,
            program,
            seconds: self.rubric.launcher_seconds * (1 + u64::from(calls.twice)),
        }
    }

    /// Whether the launcher asked for something that the backend can tell it better.
    pub(super) fn is_draft(&self, recorded: &Recorded) -> bool {
        recorded.has_read || (recorded.has_timed && self.backend() == Backend::Gpu)
    }

    /// Does what a run on a GPU needs of the CPU: before the GPU is taken, unless a plan is a draft.
    pub(super) fn ready(
        &self,
        part: &Part,
        workspace: &Workspace,
        program: &mut Program,
        cases: &mut [Recorded],
    ) -> Vec<Foreseen> {
        if self.backend() != Backend::Gpu || cases.iter().any(|case| case.recording.is_err()) {
            return Vec::new();
        }
        let (image, mut variants, mut foreseen) = (&mut program.image, Vec::new(), Vec::new());
        for (case, recorded) in cases.iter_mut().enumerate() {
            let Ok(recording) = &mut recorded.recording else {
                continue;
            };
            for probe in gather::probes_on_gpu(&self.rubric.device, part, case, &recording.summary)
            {
                if probe.changes_code() && !variants.contains(&probe) {
                    variants.push(probe);
                }
            }
            let job = Job {
                second_call: recorded.second_call,
                ..self.job(part, case, workspace, image, &recording.plan)
            };
            recording.probes = timed(Activity::Foresee, || {
                job.prepare_examples();
                foreseen.push(Foreseen::new(job, &recording.summary));
                gather::probe_ahead(job, &recording.summary)
            });
        }
        image.variants = self.compiler.variants(image, variants, workspace.root());
        foreseen
    }
}

//! All that grading does before it needs a GPU: compiling and recording.

use std::num::NonZeroUsize;
use std::thread;

use super::{Grader, Progress, gather};
use crate::compile::Workspace;
use crate::model::evidence::{Evidence, Problem, Recording};
use crate::model::image::{Image, Program};
use crate::model::report::Backend;
use crate::model::rubric::{Case, Part};
use crate::model::submission::Submission;
use crate::os::timings::{Activity, timed};
use crate::recorder::Recorder;

use crate::os::parallel;

/// A submission that has been compiled and recorded, and waits only for its kernels to be run.
#[derive(Debug)]
pub struct Prepared {
    pub(super) workspace: Result<Workspace, Problem>,
    pub(super) parts: Vec<PreparedPart>,
    /// This submission's share of the cores.
    pub(super) threads: NonZeroUsize,
    /// See [`Job::follows_bytes`](crate::replay::Job::follows_bytes).
    pub(crate) follows_bytes: bool,
}

#[derive(Debug)]
pub(super) struct PreparedPart {
    pub part: Part,
    pub evidence: Evidence,
    pub recorded: Option<(Image, Vec<Recording>)>,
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
            if self.backend == Backend::Gpu {
                let _ =
                    thread::Builder::new().spawn_scoped(scope, || self.compiler.checking_kernels());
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
            timed(Activity::Record, || self.record(part, built, evidence))
        };
        Prepared {
            parts: parallel::map(parts.iter().zip(built), threads, record),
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
        let recorded = built
            .map_err(|problem| evidence.compile_problem = Some(problem))
            .ok()
            .and_then(|(workspace, program)| {
                let recorder = Recorder {
                    toolchain: &self.compiler.toolchain,
                    sandbox: &self.compiler.sandbox,
                    gpu: self.rubric.gpu,
                    sources: &workspace.sources,
                    part,
                    program: &program,
                    seconds: self.rubric.launcher_seconds,
                };
                let record = |(index, case): (_, &Case)| {
                    recorder
                        .record(index, &mut evidence)
                        .map_err(|problem| Problem {
                            message: case.label(&problem.message),
                            ..problem
                        })
                };
                let plans = part
                    .cases
                    .iter()
                    .enumerate()
                    .map(record)
                    .collect::<Result<Vec<_>, _>>();
                plans
                    .map_err(|problem| evidence.launch_problem = Some(problem))
                    .ok()
                    .map(|plans| self.ready(part, workspace, program.image, plans))
            });
        PreparedPart {
            part: part.clone(),
            evidence,
            recorded,
        }
    }

    /// Does what a run on a GPU needs of the CPU, before the GPU is taken.
    fn ready(
        &self,
        part: &Part,
        workspace: &Workspace,
        mut image: Image,
        mut recordings: Vec<Recording>,
    ) -> (Image, Vec<Recording>) {
        if self.backend == Backend::Gpu {
            let mut variants = Vec::new();
            for (case, recording) in recordings.iter_mut().enumerate() {
                for probe in
                    gather::probes_on_gpu(&self.rubric.device, part, case, &recording.summary)
                {
                    if probe.changes_code() && !variants.contains(&probe) {
                        variants.push(probe);
                    }
                }
                let job = self.job(part, case, workspace, &image, &recording.plan);
                recording.probes = gather::probe_ahead(job, &recording.summary);
            }
            image.variants = self.compiler.variants(&image, variants, workspace.root());
        }
        (image, recordings)
    }
}

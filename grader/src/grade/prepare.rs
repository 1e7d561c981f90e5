//! All that grading does before it needs a GPU: building and recording.

use std::num::NonZeroUsize;
use std::thread;

use super::{Grader, Progress};
use crate::build::{Image, Program, Stage};
use crate::evidence::{Evidence, Setback};
use crate::intake::Submission;
use crate::record::Recorder;
use crate::report::Backend;
use crate::rubric::{Case, Part};
use crate::run::Recording;
use crate::timings::{Activity, timed};
use crate::{check, parallel};

/// A submission that has been built and recorded, and waits only for its kernels to be run.
#[derive(Debug)]
pub struct Prepared<'r> {
    pub(super) stage: Result<Stage, Setback>,
    pub(super) parts: Vec<PreparedPart<'r>>,
}

#[derive(Debug)]
pub(super) struct PreparedPart<'r> {
    pub part: &'r Part,
    pub evidence: Evidence,
    pub recorded: Option<(Image, Vec<Recording>)>,
}

impl<'r> Grader<'r> {
    /// Builds and records `parts`, up to `threads` of them at a time. This needs no GPU.
    pub fn prepare(
        &self,
        submission: Submission,
        parts: &[&'r Part],
        threads: NonZeroUsize,
        progress: Progress<'_>,
    ) -> Prepared<'r> {
        let stage = Stage::new(submission).map_err(Setback::from);
        progress("compiling");
        let built = thread::scope(|scope| {
            // On a cold cache our own code is built meanwhile. A thread that cannot start costs only time.
            let _ = thread::Builder::new().spawn_scoped(scope, || self.builder.support());
            if self.backend == Backend::Gpu {
                let _ =
                    thread::Builder::new().spawn_scoped(scope, || self.builder.checking_kernels());
            }
            match &stage {
                Ok(stage) => self.builder.build(self.rubric, parts, stage, threads),
                Err(setback) => (parts.iter())
                    .map(|_| (Err(setback.clone()), Evidence::default()))
                    .collect(),
            }
        });
        progress("recording the launchers");
        let record = |(&part, (program, evidence)): (&&'r Part, (Result<_, _>, _))| {
            let built =
                program.and_then(|program| Ok((stage.as_ref().map_err(Clone::clone)?, program)));
            timed(Activity::Record, || self.record(part, built, evidence))
        };
        Prepared {
            parts: parallel::map(parts.iter().zip(built), threads, record),
            stage,
        }
    }

    fn record(
        &self,
        part: &'r Part,
        built: Result<(&Stage, Program), Setback>,
        mut evidence: Evidence,
    ) -> PreparedPart<'r> {
        let recorded = built
            .map_err(|setback| evidence.build_setback = Some(setback))
            .ok()
            .and_then(|(stage, program)| {
                let recorder = Recorder {
                    builder: &self.builder,
                    stage,
                    part,
                    program: &program,
                    seconds: self.rubric.launcher_seconds,
                };
                let record = |(index, case): (_, &Case)| {
                    recorder
                        .record(index, &mut evidence)
                        .map_err(|setback| Setback {
                            message: case.label(&setback.message),
                            ..setback
                        })
                };
                let plans = part
                    .cases
                    .iter()
                    .enumerate()
                    .map(record)
                    .collect::<Result<Vec<_>, _>>();
                plans
                    .map_err(|setback| evidence.launch_setback = Some(setback))
                    .ok()
                    .map(|plans| self.ready(part, stage, program.image, plans))
            });
        PreparedPart {
            part,
            evidence,
            recorded,
        }
    }

    /// Does what a run on a GPU needs of the CPU, before the GPU is taken.
    fn ready(
        &self,
        part: &Part,
        stage: &Stage,
        mut image: Image,
        mut recordings: Vec<Recording>,
    ) -> (Image, Vec<Recording>) {
        if self.backend == Backend::Gpu {
            let probes =
                check::code_probes(part, recordings.iter().map(|recording| &recording.summary));
            image.variants = self.builder.variants(&image, probes, stage.root());
            for (case, recording) in recordings.iter_mut().enumerate() {
                self.job(part, case, stage, &image).probe_ahead(recording);
            }
        }
        (image, recordings)
    }
}

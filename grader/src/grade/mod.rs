//! The stages in order, for one submission: build, record, run, check.

mod prepare;
mod score;
mod setup;

use std::num::NonZeroUsize;

use warpgrade_reference::data::derive_seed;

pub use self::prepare::Prepared;
use self::prepare::PreparedPart;
use self::score::provenance;
pub use self::score::{score, ungraded};
pub use self::setup::{BackendChoice, Options, SetupError, hopper_gpus};
use crate::build::{Builder, Image, Stage};
use crate::evidence::{Evidence, Setback};
use crate::intake::Submission;
use crate::report::{Backend, Provenance, Report};
use crate::rubric::{Part, Rubric};
use crate::run::gpu::{Gpu, Session, Survey};
use crate::run::{Engine, Job};
use crate::timings::{Activity, timed};

/// Told what the grader is doing now, in a few words.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// A machine that is ready to grade against one rubric. Threads can share it.
#[derive(Debug)]
pub struct Grader<'r> {
    rubric: &'r Rubric,
    seed: u64,
    jobs: NonZeroUsize,
    builder: Builder,
    backend: Backend,
    survey: Survey,
    notes: Vec<String>,
}

impl<'r> Grader<'r> {
    /// The GPUs that kernels run on; none unless that is the backend.
    pub fn gpus(&self) -> &[Gpu] {
        &self.survey.gpus
    }

    /// How many cores it compiles on.
    pub fn jobs(&self) -> NonZeroUsize {
        self.jobs
    }

    /// What the sandbox lacks, to warn of before anything is run.
    pub fn sandbox_gap(&self) -> Option<&str> {
        self.builder.sandbox.gap()
    }

    /// What holds for every report from this machine, such as a missing sandbox.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Grades `parts` of one submission, on the first GPU if there is one.
    pub fn grade(
        &self,
        submission: Submission,
        parts: &[&'r Part],
        progress: Progress<'_>,
    ) -> Report {
        let run = self.provenance(&submission, 0);
        let prepared = self.prepare(submission, parts, self.jobs, progress);
        score(
            self.rubric,
            parts,
            &self.run(prepared, 0, progress),
            run,
            self.notes.clone(),
        )
    }

    /// What is needed to repeat the grading of `submission` on the GPU at this index.
    pub fn provenance(&self, submission: &Submission, gpu: usize) -> Provenance {
        Provenance {
            nvcc: Some(self.builder.toolchain.version.clone()),
            backend: self.backend,
            device: self.gpus().get(gpu).map(|gpu| gpu.name.clone()),
            sandbox: self.builder.sandbox.layers(),
            ..provenance(self.rubric, submission, self.seed)
        }
    }

    fn job<'a>(
        &'a self,
        part: &'a Part,
        case: usize,
        stage: &'a Stage,
        image: &'a Image,
    ) -> Job<'a> {
        // A part's inputs do not depend on which other parts are graded.
        let seed = part
            .id
            .bytes()
            .fold(self.seed, |seed, byte| derive_seed(seed, byte.into()));
        Job {
            rubric: self.rubric,
            part,
            case,
            stage,
            image,
            seed,
        }
    }

    /// Runs the kernels, on the GPU at this index if the backend is a GPU, and gives the evidence
    /// for each part. The GPU is held against other processes too.
    pub fn run(&self, prepared: Prepared<'r>, gpu: usize, progress: Progress<'_>) -> Vec<Evidence> {
        let Prepared { stage, parts } = prepared;
        let recorded = parts.iter().flat_map(|part| &part.recorded);
        let mut plans = recorded.flat_map(|(_, plans)| plans);
        let streams = plans.any(|recording| !recording.plan.streams.is_empty());
        let waiting = || progress("waiting for another grader to leave the GPU");
        let mut engine = None;
        let run_part = |PreparedPart {
                            part,
                            mut evidence,
                            recorded,
                        }| {
            if let (Ok(stage), Some((image, plans))) = (&stage, recorded) {
                let engine = engine.get_or_insert_with(|| self.engine(gpu, streams, &waiting));
                progress(&format!("running {}", part.id));
                for (case, recording) in plans.into_iter().enumerate() {
                    let job = self.job(part, case, stage, &image);
                    timed(Activity::Run, || job.run(engine, recording, &mut evidence));
                }
            }
            evidence
        };
        parts.into_iter().map(run_part).collect()
    }

    fn engine<'a>(&'a self, gpu: usize, streams: bool, waiting: &'a dyn Fn()) -> Engine<'a> {
        match (self.backend, self.gpus().get(gpu)) {
            (Backend::Sim, _) => Engine::Sim,
            (_, Some(gpu)) => {
                let session = self.builder.checking_kernels().and_then(|kernels| {
                    Session::open(&self.builder.sandbox, gpu, kernels, streams, waiting)
                });
                session.map_or_else(Engine::Nothing, |session| Engine::Gpu(Box::new(session)))
            }
            (_, None) => Engine::Nothing(Setback::limit(
                "No kernels were run. Use --backend sim, or a Hopper GPU, to decide this.",
            )),
        }
    }
}

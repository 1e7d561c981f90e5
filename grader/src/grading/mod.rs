//! The stages in order, for one submission: compile, record, replay, check.

pub mod doctor;
pub mod gather;
mod prepare;
pub mod rubric;
mod score;
mod setup;
pub mod stored;

use std::num::NonZeroUsize;

use warpgrade_reference::data::derive_seed;

use self::gather::Engine;
pub use self::prepare::Prepared;
use self::prepare::PreparedPart;
use self::score::provenance;
pub use self::score::{score, ungraded};
pub use self::setup::{BackendChoice, Options, SetupError, new_seed, usable_gpus};
use crate::compile::{Compiler, Workspace};
use crate::model::evidence::{Evidence, Problem};
use crate::model::image::Image;
use crate::model::plan::Plan;
use crate::model::report::{Backend, Provenance, Report};
use crate::model::rubric::{Part, Rubric};
use crate::model::submission::Submission;
use crate::os::timings::{Activity, timed};
use crate::replay::Job;
use crate::replay::gpu::{Gpu, Session, Survey};

/// Told what the grader is doing now, in a few words.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// A machine that is ready to grade against one rubric. Threads can share it.
#[derive(Debug)]
pub struct Grader {
    rubric: Rubric,
    seed: u64,
    jobs: NonZeroUsize,
    compiler: Compiler,
    backend: Backend,
    survey: Survey,
    notes: Vec<String>,
}

impl Grader {
    /// The rubric that it grades against.
    pub fn rubric(&self) -> &Rubric {
        &self.rubric
    }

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
        self.compiler.sandbox.gap()
    }

    /// What holds for every report from this machine, such as a missing sandbox.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Grades `parts` of one submission, on the first GPU if there is one.
    pub fn grade(&self, submission: Submission, parts: &[&Part], progress: Progress<'_>) -> Report {
        let run = self.provenance(&submission, 0);
        let prepared = self.prepare(submission, parts, self.jobs, progress);
        score(
            &self.rubric,
            parts,
            &self.run(prepared, 0, progress),
            run,
            self.notes.clone(),
        )
    }

    /// What is needed to repeat the grading of `submission` on the GPU at this index.
    pub fn provenance(&self, submission: &Submission, gpu: usize) -> Provenance {
        Provenance {
            nvcc: Some(self.compiler.toolchain.version.clone()),
            backend: self.backend,
            device: self.gpus().get(gpu).map(|gpu| gpu.name.clone()),
            sandbox: self.compiler.sandbox.layers(),
            ..provenance(&self.rubric, submission, self.seed)
        }
    }

    fn job<'a>(
        &'a self,
        part: &'a Part,
        case: usize,
        workspace: &'a Workspace,
        image: &'a Image,
        plan: &'a Plan,
    ) -> Job<'a> {
        // A part's inputs do not depend on which other parts are graded.
        let seed = part
            .id
            .bytes()
            .fold(self.seed, |seed, byte| derive_seed(seed, byte.into()));
        Job {
            rubric: &self.rubric,
            part,
            case,
            sources: &workspace.sources,
            image,
            plan,
            seed,
            threads: self.jobs,
            follows_bytes: true,
        }
    }

    /// Runs the kernels, on the GPU at this index if the backend is a GPU, and gives the evidence
    /// for each part. The GPU is held against other processes too.
    pub fn run(&self, prepared: Prepared, gpu: usize, progress: Progress<'_>) -> Vec<Evidence> {
        let Prepared {
            workspace,
            parts,
            threads,
            follows_bytes,
        } = prepared;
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
            if let (Ok(workspace), Some((image, plans))) = (&workspace, recorded) {
                let engine = engine.get_or_insert_with(|| self.engine(gpu, streams, &waiting));
                progress(&format!("running {}", part.id));
                for (case, recording) in plans.iter().enumerate() {
                    let job = self.job(&part, case, workspace, &image, &recording.plan);
                    let job = Job {
                        threads,
                        follows_bytes,
                        ..job
                    };
                    timed(Activity::Run, || {
                        gather::case(
                            job,
                            &recording.summary,
                            &recording.probes,
                            engine,
                            &mut evidence,
                        )
                    });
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
                let session = self.compiler.checking_kernels().and_then(|kernels| {
                    Session::open(&self.compiler.sandbox, gpu, kernels, streams, waiting)
                });
                session.map_or_else(Engine::Nothing, |session| Engine::Gpu(Box::new(session)))
            }
            (_, None) => Engine::Nothing(Problem::limit(
                "No kernels were run. Use --backend sim, or a Hopper GPU, to decide this.",
            )),
        }
    }
}

//! The stages in order, for one submission: compile, record, replay, check.

mod altered;
mod carried;
pub mod doctor;
pub mod draft;
pub mod gather;
pub mod hollow;
mod machine;
mod overlap;
mod own_main;
mod prepare;
mod read_back;
mod references;
mod reliance;
pub mod rubric;
mod run;
mod sampling;
mod score;
mod setup;
pub mod shipped;
mod solution;
pub mod starter;
pub mod stored;

use std::num::NonZeroUsize;

use warpgrade_reference::data::derive_seed;

use self::gather::Engine;
use self::machine::Machine;
pub use self::machine::usable_gpus;
pub use self::prepare::Prepared;
use self::score::provenance;
pub use self::score::{score, ungraded};
pub use self::setup::{BackendChoice, Options, SetupError, new_seed};
use crate::compile::{Compiler, Workspace};
use crate::model::evidence::Problem;
use crate::model::image::Image;
use crate::model::plan::Plan;
use crate::model::report::{Backend, Provenance, Report};
use crate::model::rubric::{Part, Rubric};
use crate::model::submission::Submission;
use crate::replay::Job;
use crate::replay::gpu::{Gpu, Session};

/// Told what the grader is doing now, in a few words.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// A machine that is ready to grade against one rubric. Threads can share it.
#[derive(Debug)]
pub struct Grader {
    rubric: Rubric,
    seed: u64,
    jobs: NonZeroUsize,
    compiler: Compiler,
    machine: Machine,
    references: references::Runner,
}

impl Grader {
    /// The rubric that it grades against.
    pub fn rubric(&self) -> &Rubric {
        &self.rubric
    }

    /// The GPUs that kernels run on; none unless that is the backend.
    pub fn gpus(&self) -> &[Gpu] {
        &self.settled().survey.gpus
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
        &self.settled().notes
    }

    /// Grades `parts` of one submission, on the first GPU if there is one.
    pub fn grade(&self, submission: Submission, parts: &[&Part], progress: Progress<'_>) -> Report {
        let evidence = self.gather_all(&submission, parts, progress);
        let run = self.provenance(&submission, 0);
        score(&self.rubric, parts, &evidence, run, self.notes().to_vec())
    }

    /// What is needed to repeat the grading of `submission` on the GPU at this index.
    pub fn provenance(&self, submission: &Submission, gpu: usize) -> Provenance {
        Provenance {
            nvcc: Some(self.compiler.toolchain.version.clone()),
            backend: self.backend(),
            device: self.gpus().get(gpu).map(|gpu| gpu.name.clone()),
            sandbox: self.compiler.sandbox.layers(),
            ..provenance(&self.rubric, submission, self.seed)
        }
    }

    /// A part's inputs do not depend on which other parts are graded.
    fn seed_of(&self, part: &Part) -> u64 {
        (part.id.bytes()).fold(self.seed, |seed, byte| derive_seed(seed, byte.into()))
    }

    fn job<'a>(
        &'a self,
        part: &'a Part,
        case: usize,
        workspace: &'a Workspace,
        image: &'a Image,
        plan: &'a Plan,
    ) -> Job<'a> {
        Job {
            rubric: &self.rubric,
            part,
            case,
            sources: &workspace.sources,
            image,
            plan,
            heap: &[],
            step_places: &[],
            second_call: None,
            seed: self.seed_of(part),
            threads: self.jobs,
            follows_bytes: true,
            references: Some(&self.references),
        }
    }

    fn engine<'a>(&'a self, gpu: usize, streams: bool, waiting: &'a dyn Fn()) -> Engine<'a> {
        match (self.backend(), self.gpus().get(gpu)) {
            (Backend::Sim, _) => Engine::Sim,
            (_, Some(gpu)) => {
                let session = self.compiler.checking_kernels().and_then(|kernels| {
                    Session::open(&self.compiler.sandbox, gpu, kernels, streams, waiting)
                });
                session.map_or_else(Engine::Nothing, |session| Engine::Gpu(Box::new(session)))
            }
            (_, None) => Engine::Nothing(Problem::limit(
                "No kernels were run. Use --backend sim, or a GPU, to decide this.",
            )),
        }
    }
}

//! From the options to a machine that is ready to grade.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::{Grader, Progress};
use crate::build::{Builder, Shortcuts};
use crate::cache::Cache;
use crate::report::Backend;
use crate::rubric::Rubric;
use crate::run::gpu::{self, Gpu, Survey};
use crate::sandbox::{self, Sandbox};
use crate::toolchain::{Toolchain, ToolchainError};

/// What `--backend` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum BackendChoice {
    /// A Hopper GPU if there is one, else the simulator.
    #[default]
    Auto,
    /// A Hopper GPU, or stop.
    Gpu,
    /// The simulator, which decides all but speed.
    Sim,
    /// Run no kernels: check only what the launch plan decides.
    None,
}

/// How to grade.
#[derive(Clone, Debug)]
pub struct Options {
    /// What is to run the kernels.
    pub backend: BackendChoice,
    /// How much confinement is demanded.
    pub sandbox: sandbox::Mode,
    /// The seed of every input.
    pub seed: u64,
    /// Whether to install nvcc if there is none.
    pub fetch_nvcc: bool,
    /// How many cores to compile on.
    pub jobs: NonZeroUsize,
    /// The ways in which building may save time.
    pub shortcuts: Shortcuts,
    /// The `warpgrade` binary, which is started again to confine programs and to drive the GPU.
    pub helper: PathBuf,
}

/// Why this machine cannot grade at all.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// There is no compiler.
    #[error(transparent)]
    Toolchain(#[from] ToolchainError),
    /// The sandbox is required and missing.
    #[error("--sandbox require: {0}")]
    Sandbox(String),
    /// A GPU is required and missing.
    #[error(
        "--backend gpu needs a Hopper GPU, but {0}. Use --backend sim, or run `warpgrade doctor`."
    )]
    NoGpu(String),
}

/// Narrows `survey` to the rubric's own kind of GPU, else to any Hopper; or says why there is none.
pub fn hopper_gpus(mut survey: Survey, rubric: &Rubric) -> Result<Survey, String> {
    let (mut hoppers, others): (Vec<_>, Vec<_>) = survey.gpus.drain(..).partition(Gpu::is_hopper);
    if hoppers.iter().any(|gpu| rubric.device.is(&gpu.name)) {
        hoppers.retain(|gpu| rubric.device.is(&gpu.name));
    }
    match (hoppers.is_empty(), others.first()) {
        (false, _) => {
            survey.gpus = hoppers;
            Ok(survey)
        }
        (true, Some(other)) => Err(format!("the {} here is not a Hopper GPU", other.name)),
        (true, None) => Err("the driver sees no GPU".into()),
    }
}

impl<'r> Grader<'r> {
    /// Finds the sandbox, the compiler and the GPUs.
    pub fn new(
        rubric: &'r Rubric,
        options: &Options,
        progress: Progress<'_>,
    ) -> Result<Self, SetupError> {
        let (cache, sandbox) = (
            Cache::locate(),
            Sandbox::detect(&options.helper, options.sandbox),
        );
        if let Some(gap) = sandbox
            .gap()
            .filter(|_| options.sandbox == sandbox::Mode::Require)
        {
            return Err(SetupError::Sandbox(gap.to_owned()));
        }
        let announce = || progress("fetching nvcc (270 MB)");
        let toolchain = Toolchain::find(&cache, options.fetch_nvcc.then_some(&announce))?;
        let mut notes: Vec<_> = sandbox
            .gap()
            .map(|gap| format!("No full sandbox: {gap}"))
            .into_iter()
            .collect();
        let (backend, survey) = match options.backend {
            BackendChoice::None => (Backend::None, Survey::default()),
            BackendChoice::Sim => (Backend::Sim, Survey::default()),
            choice => match gpu::survey(&sandbox).and_then(|all| hopper_gpus(all, rubric)) {
                Ok(survey) => (Backend::Gpu, survey),
                Err(why) if choice == BackendChoice::Gpu => return Err(SetupError::NoGpu(why)),
                Err(why) => {
                    notes.push(format!("The kernels ran on the simulator, because {why}."));
                    (Backend::Sim, Survey::default())
                }
            },
        };
        let mut builder = Builder::new(toolchain, sandbox, cache, rubric.compile_seconds);
        builder.shortcuts = options.shortcuts;
        Ok(Self {
            rubric,
            seed: options.seed,
            jobs: options.jobs,
            builder,
            backend,
            survey,
            notes,
        })
    }
}

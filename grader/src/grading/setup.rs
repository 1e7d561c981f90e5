//! From the options to a machine that is ready to grade.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::machine::Machine;
use super::references::Runner;
use super::{Grader, Progress};
use crate::compile::{Compiler, Shortcuts};
use crate::model::evidence::Problem;
use crate::model::report::Backend;
use crate::model::rubric::Rubric;
use crate::os::cache::Cache;
use crate::os::sandbox::{self, Sandbox};
use crate::os::toolchain::{Toolchain, ToolchainError};

/// What `--backend` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum BackendChoice {
    /// A GPU that runs the rubric's code if there is one, else the simulator.
    #[default]
    Auto,
    /// Such a GPU, or stop.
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

/// A random seed that is short enough to type, and exact in any JSON reader.
pub fn new_seed() -> u64 {
    RandomState::new().hash_one(()) >> 32
}

impl Options {
    /// The defaults, with a new seed.
    pub(crate) fn new(helper: PathBuf) -> Self {
        Self {
            backend: BackendChoice::default(),
            sandbox: sandbox::Mode::default(),
            seed: new_seed(),
            fetch_nvcc: false,
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            shortcuts: Shortcuts::default(),
            helper,
        }
    }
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
        "--backend gpu needs a GPU that runs the rubric's code, but {0}. Use --backend sim, or run `warpgrade doctor`."
    )]
    NoGpu(String),
}

impl Grader {
    /// Finds the sandbox, the compiler and the GPUs.
    pub fn new(
        rubric: &Rubric,
        options: &Options,
        progress: Progress<'_>,
    ) -> Result<Self, SetupError> {
        let grader = Self::start(rubric, options, progress)?;
        grader.confirm().map(|()| grader)
    }

    /// The same, but the driver may still be looking for its GPUs, so that compiling can begin
    /// meanwhile. No report counts until [`Grader::confirm`] has agreed.
    pub(crate) fn start(
        rubric: &Rubric,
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
        let machine = Machine::ask(&sandbox, options.backend)?;
        let fetching = options.fetch_nvcc.then_some(&announce as &dyn Fn());
        let toolchain = Toolchain::find_for_driver(&cache, fetching, machine.driver_release)?;
        let references = Runner::new(&toolchain, &sandbox, &cache, &rubric.headers, options.jobs);
        let mut compiler = Compiler::new(toolchain, sandbox, cache, rubric.compile_seconds);
        (compiler.shortcuts, compiler.gpu) = (options.shortcuts, rubric.gpu);
        Ok(Self {
            rubric: rubric.clone(),
            seed: options.seed,
            jobs: options.jobs,
            compiler,
            machine,
            references,
        })
    }

    /// Compiles the grader's own code now, which shows that it can grade and spares the first team the wait.
    pub fn warm_up(&self) -> Result<(), Problem> {
        self.compiler.support()?;
        if self.backend() == Backend::Gpu {
            self.compiler.checking_kernels()?;
        }
        Ok(())
    }
}

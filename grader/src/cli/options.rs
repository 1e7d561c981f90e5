//! The options that every grading command takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::grading::{BackendChoice, Options};
use crate::os::sandbox::Mode;
use crate::os::timings;

use super::Failure;

#[derive(clap::Args)]
pub struct Grading {
    /// Grade only this part; may be repeated
    #[arg(long = "part", value_name = "ID")]
    pub parts: Vec<String>,
    /// The rubric [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    pub rubric: Option<PathBuf>,
    /// What runs the kernels
    #[arg(long, value_enum, default_value_t)]
    pub backend: BackendChoice,
    /// The seed of all inputs [default: a new one each time]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How strictly nvcc and the submitted code are confined
    #[arg(long, value_enum, default_value_t)]
    pub sandbox: Mode,
    /// Install NVIDIA's compiler into the cache if no nvcc is found
    #[arg(long)]
    pub fetch_nvcc: bool,
    /// How many cores to compile on [default: all]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Say on standard error where the time went
    #[arg(long)]
    pub timings: bool,
}

impl Grading {
    pub fn options(&self) -> Result<Options, Failure> {
        let defaults = Options::new(own_path()?);
        let shortcuts = match std::env::var_os("WARPGRADE_SHORTCUTS") {
            Some(list) => list
                .to_string_lossy()
                .parse()
                .map_err(Failure::wrong_call)?,
            None => defaults.shortcuts,
        };
        if self.timings {
            timings::start();
        }
        Ok(Options {
            jobs: self.jobs.unwrap_or(defaults.jobs),
            shortcuts,
            backend: self.backend,
            sandbox: self.sandbox,
            seed: self.seed.unwrap_or(defaults.seed),
            fetch_nvcc: self.fetch_nvcc,
            helper: defaults.helper,
        })
    }
}

/// This binary, which starts itself again to confine programs and to drive the GPU.
pub fn own_path() -> Result<PathBuf, Failure> {
    std::env::current_exe().map_err(|error| {
        Failure::our_fault(format!(
            "cannot find warpgrade's own file: {error}. Is /proc mounted?"
        ))
    })
}

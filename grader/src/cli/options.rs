//! The options that every grading command takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use crate::grading::{BackendChoice, Options};
use crate::os::sandbox::Mode;
use crate::os::timings;
use crate::remote::{Patience, RemoteError};

use super::Failure;

#[derive(Default, clap::Args)]
pub struct Grading {
    /// Grade only this part; may be repeated
    #[arg(long = "part", value_name = "ID")]
    pub parts: Vec<String>,
    /// The rubric: a file, or a name from `warpgrade rubric list` [default: the built-in one]
    #[arg(long, value_name = "FILE|NAME")]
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

/// Whether the `--backend` of [`Grading`] was typed, which its value cannot tell.
pub struct BackendTyped(pub bool);

impl clap::FromArgMatches for BackendTyped {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(
            matches.value_source("backend") == Some(ValueSource::CommandLine),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|typed| *self = typed)
    }
}

impl clap::Args for BackendTyped {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// An environment variable, unless it is blank. CI platforms give an empty one for a missing secret.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

pub fn patience() -> Result<Patience, RemoteError> {
    variable("WARPGRADE_PATIENCE").map_or(Ok(Patience::default()), |seconds| seconds.parse())
}

/// This binary, which starts itself again to confine programs and to drive the GPU.
pub fn own_path() -> Result<PathBuf, Failure> {
    std::env::current_exe().map_err(|error| {
        Failure::our_fault(format!(
            "cannot find warpgrade's own file: {error}. Is /proc mounted?"
        ))
    })
}

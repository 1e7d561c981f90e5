//! A grader for CUDA assignments.
//!
//! ```no_run
//! use warpgrade::{Grader, Options, Rubric, Submission};
//!
//! let rubric = Rubric::from_file("rubric.toml")?;
//! let grader = Grader::new(&rubric, &Options::new("/usr/local/bin/warpgrade"))?;
//! let report = grader.grade(&Submission::from_path("team-7")?);
//! for check in report.checks() {
//!     println!("{}/{}: {:?}", check.part, check.id, check.outcome);
//! }
//! println!("{} of {}", report.score(), report.max_score());
//! # Ok::<(), warpgrade::Error>(())
//! ```
//!
//! `docs/architecture.md` describes the modules behind this.

// Each group imports only from the groups below it. `tests/layers.rs` holds this.
mod api;
mod released;

mod cli;

mod review;

mod class;
mod remote;
mod serve;

mod grading;
mod web;

mod checks;
mod compile;
mod recorder;
mod replay;
mod unpack;

mod render;

mod model;

mod os;

mod strings;

pub use self::api::{
    Check, Error, Grader, Options, Outcome, Report, Rubric, Submission, run_command_line,
};
pub use self::released::*;

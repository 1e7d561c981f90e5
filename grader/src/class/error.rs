//! What can stop a batch.

use std::fmt::Display;
use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
use std::path::{Path, PathBuf};

use super::download::ClassError;
use crate::grading::SetupError;
use crate::os::files::FileError;
use crate::os::slurm::SlurmError;

/// Something wrong in a file that staff wrote or saved.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {message}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct StaffFileError {
    path: PathBuf,
    line: Option<usize>,
    message: String,
}

impl StaffFileError {
    pub(super) fn new(path: &Path, line: Option<usize>, message: impl Display) -> Self {
        Self {
            path: path.into(),
            line,
            message: message.to_string(),
        }
    }
}

/// Why a batch stopped.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum BatchError {
    #[error(transparent)]
    Download(#[from] ClassError),
    #[error(transparent)]
    StaffFile(#[from] StaffFileError),
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error("{0}. What was graded is kept: put that right, and run the same command to continue.")]
    File(#[from] FileError),
    #[error("another warpgrade batch is using {}. Wait for it, or give another --out folder.", .0.display())]
    Busy(PathBuf),
    #[error("{} is not in a format that this warpgrade reads. Use the warpgrade that wrote it, or give another --out folder.", .0.display())]
    Format(PathBuf),
    #[error("the results would land among the submissions. Give --out a folder of its own.")]
    OutIsInput,
    #[error("--regrade names no team `{name}`. {suggestion}")]
    NoSuchTeam { name: String, suggestion: String },
    #[error(
        "cannot run {program}: {reason}. Run this where Slurm's commands work, or leave out --slurm."
    )]
    NoSlurm {
        program: &'static str,
        reason: String,
    },
    #[error(
        "sbatch refused the job: {0}\nPass what your site needs with --sbatch, such as --sbatch=--partition=gpu."
    )]
    JobRefused(String),
    #[error(
        "cannot put {what} together: {reason}. This is a fault in warpgrade; please report it."
    )]
    Render { what: &'static str, reason: String },
}

impl BatchError {
    /// Whether the call or one of its files is at fault, and not the grader or the machine.
    pub fn is_usage(&self) -> bool {
        let is_out_of_room = matches!(self, Self::Download(ClassError::File(error))
            if matches!(error.cause().kind(), StorageFull | QuotaExceeded | FileTooLarge));
        !(is_out_of_room || matches!(self, Self::File(_) | Self::Setup(_) | Self::Render { .. }))
    }

    pub(super) fn slurm(error: SlurmError) -> Self {
        match error {
            SlurmError::NotRun { program, source } => Self::NoSlurm {
                program,
                reason: source.to_string(),
            },
            SlurmError::Failed { program, complaint } => Self::NoSlurm {
                program,
                reason: complaint,
            },
            SlurmError::NoJobId(answer) => {
                Self::JobRefused(format!("it gave no job id, but `{answer}`."))
            }
        }
    }

    pub(super) fn rendering<E: Display>(what: &'static str) -> impl FnOnce(E) -> Self {
        move |error| Self::Render {
            what,
            reason: error.to_string(),
        }
    }
}

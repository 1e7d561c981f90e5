//! The library's public face. Every type is opaque or `non_exhaustive`, so that the code behind it
//! can change without breaking a course's tool.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::grading::{self, BackendChoice};
use crate::model::report::Status;
use crate::render::junit;
use crate::{cli, model, unpack};

/// Why a call gave no result. A wrong submission is no error: its [`Report`] says what is wrong.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The rubric cannot be read, or has a mistake.
    #[error(transparent)]
    Rubric(Source),
    /// The submission cannot be read, or is past a limit.
    #[error(transparent)]
    Submission(Source),
    /// This machine lacks the compiler, or the GPU that was required.
    #[error(transparent)]
    Machine(Source),
    /// A report cannot be put into the format that was asked for.
    #[error(transparent)]
    Format(Source),
}

type Source = Box<dyn std::error::Error + Send + Sync>;

/// One assignment: its parts, checks and points.
#[derive(Clone, Debug)]
pub struct Rubric(model::rubric::Rubric);

impl Rubric {
    /// Reads a rubric, and the headers that it names.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load(Some(path.as_ref()))
    }

    /// The rubric that `warpgrade rubric show` prints.
    pub fn built_in() -> Result<Self, Error> {
        Self::load(None)
    }

    fn load(path: Option<&Path>) -> Result<Self, Error> {
        grading::rubric::load_file(path)
            .map(Self)
            .map_err(|error| Error::Rubric(error.into()))
    }
}

/// The source files of one team, held in memory.
#[derive(Clone, Debug)]
pub struct Submission(model::submission::Submission);

impl Submission {
    /// Reads a folder, a zip or tar.gz, or one source file.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Error> {
        unpack::read(path.as_ref())
            .map(Self)
            .map_err(|error| Error::Submission(error.into()))
    }
}

/// How to grade. The defaults are those of `warpgrade check`.
#[derive(Clone, Debug)]
pub struct Options(grading::Options);

impl Options {
    /// `binary` is the `warpgrade` command, which is started to confine programs and to drive the GPU.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self(grading::Options::new(binary.into()))
    }

    /// Uses the simulator, even if there is a GPU.
    pub fn on_simulator(mut self) -> Self {
        self.0.backend = BackendChoice::Sim;
        self
    }

    /// Makes it an error to have no GPU.
    pub fn on_gpu(mut self) -> Self {
        self.0.backend = BackendChoice::Gpu;
        self
    }

    /// Sets the seed of all inputs.
    pub fn seed(mut self, seed: u64) -> Self {
        self.0.seed = seed;
        self
    }

    /// Installs NVIDIA's compiler into the cache if no nvcc is found.
    pub fn fetch_nvcc(mut self) -> Self {
        self.0.fetch_nvcc = true;
        self
    }
}

/// A machine that is ready to grade against one rubric. Threads can share it.
#[derive(Debug)]
pub struct Grader(grading::Grader);

impl Grader {
    /// Finds the sandbox, the compiler and the GPUs.
    pub fn new(rubric: &Rubric, options: &Options) -> Result<Self, Error> {
        let grader = grading::Grader::new(&rubric.0, &options.0, &|_| ());
        grader
            .map(Self)
            .map_err(|error| Error::Machine(error.into()))
    }

    /// Grades every part of one submission.
    pub fn grade(&self, submission: &Submission) -> Report {
        let parts: Vec<_> = self.0.rubric().parts.iter().collect();
        Report(self.0.grade(submission.0.clone(), &parts, &|_| ()))
    }
}

/// One graded submission. [`Report::to_json`] gives all of it.
#[derive(Clone, Debug)]
pub struct Report(model::report::Report);

impl Report {
    /// The points won.
    pub fn score(&self) -> f64 {
        self.0.score.value()
    }

    /// The points on offer.
    pub fn max_score(&self) -> f64 {
        self.0.max_score.value()
    }

    /// The points that are neither won nor lost.
    pub fn undecided(&self) -> f64 {
        self.0.undecided.value()
    }

    /// True unless the rubric's own GPU decided everything.
    pub fn is_provisional(&self) -> bool {
        self.0.provisional
    }

    /// Every check of every part, in the rubric's order.
    pub fn checks(&self) -> impl Iterator<Item = Check<'_>> {
        self.0.parts.iter().flat_map(|part| {
            part.checks.iter().map(|check| Check {
                part: &part.id,
                id: &check.id,
                outcome: match check.status {
                    Status::Pass => Outcome::Passed,
                    Status::Fail => Outcome::Failed,
                    Status::Skipped if check.undecided => Outcome::Undecided,
                    Status::Skipped => Outcome::Skipped,
                    Status::Error => Outcome::GraderFault,
                },
                points: check.points.value(),
                max_points: check.max_points.value(),
                message: &check.message,
            })
        })
    }

    /// What the team may be shown: the same, less what would give a puzzle's answer away.
    pub fn for_team(&self) -> Self {
        Self(self.0.for_team())
    }

    /// The text of `report.json`.
    pub fn to_json(&self) -> Result<String, Error> {
        self.0
            .to_json()
            .map_err(|error| Error::Format(error.into()))
    }

    /// The bytes of `junit.xml`.
    pub fn to_junit(&self) -> Result<Vec<u8>, Error> {
        junit::render(&self.0).map_err(|error| Error::Format(error.into()))
    }
}

/// One check of a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Check<'a> {
    /// The id of its part.
    pub part: &'a str,
    /// Its own id.
    pub id: &'a str,
    /// How it came out.
    pub outcome: Outcome,
    /// The points won.
    pub points: f64,
    /// The points on offer; none for a gate.
    pub max_points: f64,
    /// What happened, and what to try. It can quote the submission, so escape it where it is shown.
    pub message: &'a str,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It holds.
    Passed,
    /// It does not hold, through the team's fault.
    Failed,
    /// Its points were lost with another check that failed.
    Skipped,
    /// This machine cannot tell. Its points are neither won nor lost.
    Undecided,
    /// The grader or the machine failed. Its points are neither won nor lost.
    GraderFault,
}

/// Runs the `warpgrade` command with this process's arguments.
pub fn run_command_line() -> ExitCode {
    cli::main()
}

//! The one result type. `report.json` is its serialisation, and every other output renders it.

pub mod classroom50;
mod facts;
pub mod github;
pub mod gradescope;
pub mod html;
pub mod junit;
pub mod markdown;
mod points;
pub mod prose;
mod rate;
pub mod terminal;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::facts::{Facts, LaunchFacts, Permutation, Tile};
pub use self::points::{NotPoints, Points};
pub use self::rate::{Bandwidth, Rate, Unit};
use crate::sandbox::Layers;

/// The version of the `report.json` format.
pub const SCHEMA: u32 = 1;

/// One graded submission.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// [`SCHEMA`].
    pub schema: u32,
    /// The rubric's name.
    pub assignment: String,
    /// Points won.
    pub score: Points,
    /// Points on offer in the parts that were graded.
    pub max_score: Points,
    /// Points neither won nor lost.
    pub undecided: Points,
    /// True unless the rubric's device decided everything.
    pub provisional: bool,
    /// What is needed to repeat the run.
    #[serde(flatten)]
    pub run: Provenance,
    /// What holds for the whole run, such as a missing sandbox or GPU.
    pub notes: Vec<String>,
    /// The parts, in the rubric's order.
    pub parts: Vec<Part>,
}

/// What is needed to repeat a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    /// warpgrade's version.
    pub version: String,
    /// The seed of every input.
    pub seed: u64,
    /// A BLAKE3 hash of the submission's source files and their names.
    pub source_hash: String,
    /// A BLAKE3 hash of the rubric and its headers.
    pub rubric_hash: String,
    /// nvcc's version, if there was one.
    pub nvcc: Option<String>,
    /// What ran the kernels.
    pub backend: Backend,
    /// The GPU's name, if one did.
    pub device: Option<String>,
    /// The confinement that was in force.
    pub sandbox: Layers,
}

/// What ran the kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    /// A Hopper GPU.
    Gpu,
    /// The simulator.
    Sim,
    /// Nothing.
    #[default]
    None,
}

/// One graded part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// Its id in the rubric.
    pub id: String,
    /// Its title in the rubric.
    pub title: String,
    /// The file that was graded, relative to the submission.
    pub file: Option<String>,
    /// Its checks, in the rubric's order.
    pub checks: Vec<Check>,
    /// What is worth knowing beside the checks.
    pub findings: Vec<Finding>,
    /// What was measured.
    pub facts: Facts,
    /// The start of what the launcher and its kernels printed.
    pub output: String,
    /// The start of what the compiler printed, if it failed.
    pub compiler_output: String,
}

/// One decided, or undecided, check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// Its id in the rubric.
    pub id: String,
    /// How it came out.
    pub status: Status,
    /// Points won.
    pub points: Points,
    /// Points on offer; none for a gate.
    pub max_points: Points,
    /// Whether its points are neither won nor lost.
    pub undecided: bool,
    /// What happened.
    pub message: String,
    /// The rubric's advice, after a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Where, if a line is to blame.
    #[serde(flatten)]
    pub place: Option<Place>,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It holds.
    Pass,
    /// It does not, through the team's fault. A speed may still earn part of its points.
    Fail,
    /// A prerequisite failed, or this machine cannot tell.
    Skipped,
    /// The grader or the machine failed.
    Error,
}

/// Something worth knowing that moves no points by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What sort of thing it is; `docs/reports.md` lists the kinds.
    pub kind: String,
    /// What was found.
    pub message: String,
    /// Whether staff should look before the grade is final.
    #[serde(default)]
    pub for_staff: bool,
    /// Where.
    #[serde(flatten)]
    pub place: Option<Place>,
    /// For a hazard, the line that it conflicts with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other: Option<Place>,
}

/// A line of one of the team's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The path, relative to the submission.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The line's text, so that a report can be read without the file.
    #[serde(default)]
    pub source: String,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Finding {
    /// A finding with no place.
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            message: message.into(),
            for_staff: false,
            place: None,
            other: None,
        }
    }

    /// The same, at `place`.
    pub fn at(self, place: Option<Place>) -> Self {
        Self { place, ..self }
    }

    /// The same, flagged for staff.
    pub fn for_staff(self) -> Self {
        Self {
            for_staff: true,
            ..self
        }
    }
}

impl Part {
    /// Points won.
    pub fn score(&self) -> Points {
        self.checks.iter().map(|check| check.points).sum()
    }

    /// Points on offer.
    pub fn max_score(&self) -> Points {
        self.checks.iter().map(|check| check.max_points).sum()
    }

    /// Points neither won nor lost.
    pub fn undecided(&self) -> Points {
        self.checks
            .iter()
            .filter(|check| check.undecided)
            .map(|check| check.max_points)
            .sum()
    }
}

impl Report {
    /// Totals `parts`. `on_rubric_device` says that the kernels ran on the card that the rubric names.
    pub fn new(
        assignment: String,
        run: Provenance,
        on_rubric_device: bool,
        notes: Vec<String>,
        parts: Vec<Part>,
    ) -> Self {
        let any_undecided = parts
            .iter()
            .flat_map(|part| &part.checks)
            .any(|check| check.undecided);
        Self {
            schema: SCHEMA,
            assignment,
            score: parts.iter().map(Part::score).sum(),
            max_score: parts.iter().map(Part::max_score).sum(),
            undecided: parts.iter().map(Part::undecided).sum(),
            provisional: any_undecided || !on_rubric_device,
            run,
            notes,
            parts,
        }
    }

    /// Whether any check has this status.
    pub fn has(&self, status: Status) -> bool {
        self.parts
            .iter()
            .flat_map(|part| &part.checks)
            .any(|check| check.status == status)
    }

    /// The text of `report.json`.
    pub fn to_json(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }
}

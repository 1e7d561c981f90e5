//! The one result type. `report.json` is its serialisation, and every other output renders it.

mod estimate;
mod facts;
mod finding;
mod picture;
mod rate;
mod scale;
mod secrets;
mod tensor_map;
pub mod timeline;

use serde::{Deserialize, Serialize};

pub use self::estimate::Estimate;
pub use self::facts::{Facts, LaunchFacts, Permutation, Tile, Work};
pub use self::finding::{Finding, FindingKind, Mistake, Place};
pub use self::picture::Picture;
pub use self::rate::{Bandwidth, Rate, Unit};
pub use self::scale::{Reading, Scale, Time};
pub use self::secrets::Secrets;
pub use self::tensor_map::{EncodedMap, Target, extent, type_name};
use super::points::Points;
use crate::os::sandbox::Layers;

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
    /// True unless everything was decided on a card that the rubric accepts.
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
    /// What [`Report::for_team`] takes out, if the part could give a puzzle away. No output holds it.
    #[serde(skip)]
    pub secrets: Option<Secrets>,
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
    /// Whether it was skipped only because of another check, whose message tells the cause.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocked: bool,
    /// What happened.
    pub message: String,
    /// What to try, after a failure: what follows from its cause, else the rubric's hint.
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

impl Part {
    /// The finding that a check's message has told already, if there is one.
    pub fn finding_behind(&self, check: &Check) -> Option<&Finding> {
        self.findings.iter().find(|finding| check.tells(finding))
    }

    /// That the team has yet to write this part, if so. It is shown in place of the failed checks.
    pub fn not_started(&self) -> Option<&Finding> {
        let has = |status| self.checks.iter().any(|check| check.status == status);
        let mut findings = self.findings.iter();
        (findings.find(|finding| finding.kind == FindingKind::NotStarted))
            .filter(|_| has(Status::Fail) && !has(Status::Error))
    }

    /// Whether a check ended in an error that grading again may mend. Other errors come from what was
    /// handed in, so the team must hear of them.
    pub fn has_passing_error(&self) -> bool {
        let is_lasting = |check| {
            self.finding_behind(check).is_some_and(|finding| {
                matches!(
                    finding.kind,
                    FindingKind::AmbiguousFile | FindingKind::UnsupportedCall
                )
            })
        };
        self.checks
            .iter()
            .any(|check| check.status == Status::Error && !is_lasting(check))
    }

    /// The findings that no check's message has told.
    pub fn untold_findings(&self) -> impl Iterator<Item = &Finding> {
        let is_told = |finding| self.checks.iter().any(|check| check.tells(finding));
        self.findings
            .iter()
            .filter(move |finding| !is_told(finding))
    }

    /// The findings that account for a failed check, beyond what its message says.
    pub fn causes<'p>(&'p self, check: &'p Check) -> impl Iterator<Item = &'p Finding> {
        let findings = self.findings.iter();
        findings.filter(|finding| finding.explains.contains(&check.id) && !check.tells(finding))
    }

    /// The findings that cost nothing, and that no check's message has told.
    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        self.untold_findings()
            .filter(|finding| finding.is_warning())
    }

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

impl Check {
    /// Whether its message repeats that of `finding`.
    pub fn tells(&self, finding: &Finding) -> bool {
        self.message.contains(&finding.message)
    }
}

impl Provenance {
    /// What ran the kernels, in a word or two.
    pub(crate) fn ran_on(&self) -> &str {
        match (self.backend, &self.device) {
            (Backend::Gpu, Some(device)) => device,
            (Backend::Sim, _) => "simulator",
            _ => "no kernels were run",
        }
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

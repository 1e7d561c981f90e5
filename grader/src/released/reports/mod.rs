//! Reports and evidence, from when a finding's kind was a string.

mod facts;
pub mod formats;

use serde::{Deserialize, Serialize};

pub use self::facts::Facts;
use super::each;
use crate::model::evidence::{self, CaseEvidence, Problem as Setback};
use crate::model::points::Points;
use crate::model::report::{self, FindingKind, Place, Provenance, Status};
use crate::os::process::Output;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub assignment: String,
    pub score: Points,
    pub max_score: Points,
    pub undecided: Points,
    pub provisional: bool,
    #[serde(flatten)]
    pub run: Provenance,
    pub notes: Vec<String>,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub id: String,
    pub title: String,
    pub file: Option<String>,
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
    pub facts: Facts,
    pub output: String,
    pub compiler_output: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub id: String,
    pub status: Status,
    pub points: Points,
    pub max_points: Points,
    pub undecided: bool,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(flatten)]
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub message: String,
    #[serde(default)]
    pub for_staff: bool,
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other: Option<Place>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub file: Option<String>,
    pub build_setback: Option<Setback>,
    pub launch_setback: Option<Setback>,
    pub cases: Vec<CaseEvidence>,
    pub findings: Vec<Finding>,
    pub output: Output,
    pub compiler_output: String,
}

impl Report {
    pub fn new(
        assignment: String,
        run: Provenance,
        on_rubric_device: bool,
        notes: Vec<String>,
        parts: Vec<Part>,
    ) -> Self {
        (&report::Report::new(assignment, run, on_rubric_device, notes, each(&parts))).into()
    }

    pub fn has(&self, status: Status) -> bool {
        report::Report::from(self).has(status)
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        report::Report::from(self).to_json()
    }
}

impl Part {
    pub fn score(&self) -> Points {
        report::Part::from(self).score()
    }

    pub fn max_score(&self) -> Points {
        report::Part::from(self).max_score()
    }

    pub fn undecided(&self) -> Points {
        report::Part::from(self).undecided()
    }
}

impl Finding {
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        (&report::Finding::new(FindingKind::Other(kind.into()), message)).into()
    }

    pub fn at(self, place: Option<Place>) -> Self {
        Self { place, ..self }
    }

    pub fn for_staff(self) -> Self {
        Self {
            for_staff: true,
            ..self
        }
    }
}

impl From<&Report> for report::Report {
    fn from(from: &Report) -> Self {
        Self {
            schema: from.schema,
            assignment: from.assignment.clone(),
            score: from.score,
            max_score: from.max_score,
            undecided: from.undecided,
            provisional: from.provisional,
            run: from.run.clone(),
            notes: from.notes.clone(),
            parts: each(&from.parts),
        }
    }
}

impl From<&report::Report> for Report {
    fn from(from: &report::Report) -> Self {
        Self {
            schema: from.schema,
            assignment: from.assignment.clone(),
            score: from.score,
            max_score: from.max_score,
            undecided: from.undecided,
            provisional: from.provisional,
            run: from.run.clone(),
            notes: from.notes.clone(),
            parts: each(&from.parts),
        }
    }
}

impl From<&Part> for report::Part {
    fn from(from: &Part) -> Self {
        Self {
            id: from.id.clone(),
            title: from.title.clone(),
            file: from.file.clone(),
            facts: (&from.facts).into(),
            output: from.output.clone(),
            compiler_output: from.compiler_output.clone(),
            checks: each(&from.checks),
            findings: each(&from.findings),
            ..Self::default()
        }
    }
}

impl From<&report::Part> for Part {
    fn from(from: &report::Part) -> Self {
        Self {
            id: from.id.clone(),
            title: from.title.clone(),
            file: from.file.clone(),
            facts: (&from.facts).into(),
            output: from.output.clone(),
            compiler_output: from.compiler_output.clone(),
            checks: each(&from.checks),
            findings: each(&from.findings),
        }
    }
}

impl From<&Check> for report::Check {
    fn from(from: &Check) -> Self {
        Self {
            id: from.id.clone(),
            status: from.status,
            points: from.points,
            max_points: from.max_points,
            undecided: from.undecided,
            message: from.message.clone(),
            hint: from.hint.clone(),
            place: from.place.clone(),
            blocked: from.status == Status::Skipped && from.message.starts_with("Needs "),
        }
    }
}

impl From<&report::Check> for Check {
    fn from(from: &report::Check) -> Self {
        Self {
            id: from.id.clone(),
            status: from.status,
            points: from.points,
            max_points: from.max_points,
            undecided: from.undecided,
            message: from.message.clone(),
            hint: from.hint.clone(),
            place: from.place.clone(),
        }
    }
}

impl From<&Finding> for report::Finding {
    fn from(from: &Finding) -> Self {
        Self {
            message: from.message.clone(),
            for_staff: from.for_staff,
            place: from.place.clone(),
            other: from.other.clone(),
            kind: serde_json::from_value(from.kind.as_str().into())
                .unwrap_or_else(|_| FindingKind::Other(from.kind.clone())),
            mistake: None,
            hint: None,
            cases: Vec::new(),
            explains: Vec::new(),
        }
    }
}

impl From<&report::Finding> for Finding {
    fn from(from: &report::Finding) -> Self {
        Self {
            message: from.message.clone(),
            for_staff: from.for_staff,
            place: from.place.clone(),
            other: from.other.clone(),
            kind: from.kind.to_string(),
        }
    }
}

impl From<&Evidence> for evidence::Evidence {
    fn from(from: &Evidence) -> Self {
        Self {
            file: from.file.clone(),
            cases: from.cases.clone(),
            output: from.output.clone(),
            compiler_output: from.compiler_output.clone(),
            findings: each(&from.findings),
            compile_problem: from.build_setback.clone(),
            launch_problem: from.launch_setback.clone(),
            ..Self::default()
        }
    }
}

impl From<&evidence::Evidence> for Evidence {
    fn from(from: &evidence::Evidence) -> Self {
        Self {
            file: from.file.clone(),
            cases: from.cases.clone(),
            output: from.output.clone(),
            compiler_output: from.compiler_output.clone(),
            findings: each(&from.findings),
            build_setback: from.compile_problem.clone(),
            launch_setback: from.launch_problem.clone(),
        }
    }
}

//! Findings: what is worth knowing about a part beside its checks, and the lines that they point at.

use std::fmt;

use serde::{Deserialize, Serialize};
use warpgrade_simulator::FlawKind;

/// Something worth knowing that moves no points by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What sort of thing it is.
    pub kind: FindingKind,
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
    /// For a hazard, the mistake behind it, where its kind does not say enough.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mistake: Option<Mistake>,
    /// What to try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The ids of the cases in which the simulator found it, if the part has several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<String>,
    /// The ids of the failed checks that it accounts for. With none it is a warning.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub explains: Vec<String>,
}

/// A mistake that bears on the output more than others of its hazard's kind do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mistake {
    /// Atomics hand out numbers from a counter that nothing has set.
    UnsetCounter,
    /// Two warps update one value without an atomic.
    LostUpdate,
    /// A barrier's phase can end before its copies do, since it expects too few bytes.
    EarlyPhase,
    /// A thread arrives at a barrier whose phase still waits for a copy.
    EarlyArrival,
    /// The TMA or a `wgmma` reads what another thread writes, and lacks a barrier as well as a fence.
    MissingBarrier,
    /// Two blocks race, and the output may depend on their order.
    BlockOrder,
    /// Two threads race, or one goes on before its data has come, and the output depends on their order.
    ThreadOrder,
    /// Work on two streams races, and the output depends on its order.
    StreamOrder,
    /// A read races with a `cp.async`.
    UnawaitedCopy,
    /// Unwritten bytes are only copied to a workspace, as a struct's padding is.
    UnsetCopy,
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
    pub fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            for_staff: false,
            place: None,
            other: None,
            mistake: None,
            hint: None,
            cases: Vec::new(),
            explains: Vec::new(),
        }
    }

    /// Whether it may have been found in the case with this id.
    pub fn is_of_case(&self, id: Option<&String>) -> bool {
        self.cases.is_empty() || id.is_some_and(|id| self.cases.contains(id))
    }

    /// The same, at `place`.
    pub fn at(self, place: Option<Place>) -> Self {
        Self { place, ..self }
    }

    /// The same, with advice of its own in place of its kind's.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        let hint = Some(hint.into());
        Self { hint, ..self }
    }

    /// Whether it costs nothing, and accounts for nothing that does.
    pub fn is_warning(&self) -> bool {
        self.explains.is_empty()
    }

    /// Its kind, after a word that says whether it is behind a failure.
    pub fn label(&self) -> String {
        let word = if self.is_warning() {
            "warning"
        } else {
            "cause"
        };
        format!("{word} {}", self.kind)
    }

    /// Its line and the other, unless a reader has just been shown those.
    pub fn places_after(&self, shown: [Option<&Place>; 2]) -> [Option<&Place>; 2] {
        let own = [self.place.as_ref(), self.other.as_ref()];
        if own == shown { [None; 2] } else { own }
    }

    /// The same, flagged for staff.
    pub fn for_staff(self) -> Self {
        Self {
            for_staff: true,
            ..self
        }
    }
}

/// What sort of thing a finding is. `docs/reports.md` says what each means.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    FileMatch,
    AmbiguousFile,
    UnsupportedCall,
    OtherLayout,
    MinorLaunch,
    DroppedFlag,
    CompilerError,
    RefusedCall,
    BlockedCall,
    ReadBack,
    UnawaitedResult,
    ManyThreads,
    ManyLaunches,
    UnderFullSharedMemory,
    Intermittent,
    NearThreshold,
    RegisterSpills,
    PartialWarp,
    IdleSms,
    OneWorkingWarp,
    UnusedSharedMemory,
    UnprovedTechnique,
    WrongProduct,
    TensorMap,
    Coordinates,
    NotStarted,
    /// A misuse that the simulator found.
    #[serde(untagged, with = "hazard")]
    Hazard(FlawKind),
    /// A kind that a course's own tool, or a later warpgrade, has written.
    #[serde(untagged)]
    Other(String),
}

impl fmt::Display for FindingKind {
    /// Its name in `report.json`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A hazard is written under the simulator's name for it.
mod hazard {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};
    use warpgrade_simulator::FlawKind;

    pub fn serialize<S: Serializer>(kind: &FlawKind, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(kind.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<FlawKind, D::Error> {
        let name = String::deserialize(from)?;
        FlawKind::named(&name).ok_or_else(|| Error::custom("no such hazard"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_shown_and_read_back_under_one_name() {
        for (kind, name) in [
            (FindingKind::IdleSms, "idle-sms"),
            (FindingKind::Hazard(FlawKind::OutOfBounds), "out-of-bounds"),
            (FindingKind::Other("ours".into()), "ours"),
        ] {
            let json = format!("\"{name}\"");
            assert_eq!(kind.to_string(), name);
            assert_eq!(serde_json::to_string(&kind).unwrap(), json);
            assert_eq!(serde_json::from_str::<FindingKind>(&json).unwrap(), kind);
        }
    }
}

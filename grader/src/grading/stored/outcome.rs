//! One part's result, its stored form, and how far it can be relied on.

use serde::{Deserialize, Serialize};

use crate::checks;
use crate::model::evidence::Evidence;
use crate::model::marks::DeviceCode;
use crate::model::report::{Backend, Provenance, Status};
use crate::model::rubric::{Part, Rubric};
use crate::os::checksum;

/// The version of the stored form. Format 1 is JSON, as serde derives it from the model's types;
/// a test holds those to a file that release 0.1.0 wrote.
const FORMAT: u32 = 1;

/// One part's evidence, and how it was got.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub run: Provenance,
    pub notes: Vec<String>,
    pub evidence: Evidence,
    /// For comparing teams. Only a batch keeps it, and release 0.1.0 did not.
    pub device_code: Option<DeviceCode>,
}

/// Why bytes are not a stored result.
#[derive(Debug, thiserror::Error)]
pub enum OutcomeError {
    #[error(
        "it is in format {0}, and this warpgrade reads format {FORMAT}. Use the warpgrade that wrote it"
    )]
    OtherFormat(u32),
    #[error("it is damaged ({0})")]
    Damaged(#[from] serde_json::Error),
}

/// Read first and alone, because the rest of a later format may look quite different.
#[derive(Deserialize)]
struct Version {
    /// Release 0.1.0 wrote none.
    format: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct Format1 {
    format: Option<u32>,
    run: Provenance,
    notes: Vec<String>,
    evidence: Evidence,
    #[serde(skip_serializing_if = "Option::is_none")]
    device_code: Option<DeviceCode>,
}

impl Outcome {
    /// The stored form, with a checksum.
    pub fn to_bytes(&self) -> Result<Vec<u8>, serde_json::Error> {
        let Self {
            run,
            notes,
            evidence,
            device_code,
        } = self.clone();
        checksum::to_json(&Format1 {
            format: Some(FORMAT),
            run,
            notes,
            evidence,
            device_code,
        })
    }

    /// Reads what this or any earlier warpgrade stored.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, OutcomeError> {
        match checksum::from_json::<Version>(bytes)?.format {
            None | Some(1) => {
                let stored: Format1 = serde_json::from_slice(bytes)?;
                Ok(Self {
                    run: stored.run,
                    notes: stored.notes,
                    evidence: stored.evidence,
                    device_code: stored.device_code,
                })
            }
            Some(other) => Err(OutcomeError::OtherFormat(other)),
        }
    }

    /// Whether no check of `part` ends in `error`, so that nothing calls for grading it again.
    pub fn is_sound(&self, rubric: &Rubric, part: &Part) -> bool {
        let judged = checks::judge(&rubric.device, rubric.gpu, part, &self.evidence);
        judged
            .checks
            .iter()
            .all(|check| check.status != Status::Error)
    }
}

/// How much a machine can decide, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    Nothing,
    Simulator,
    OtherCard,
    RubricCard,
}

impl Authority {
    pub fn of(run: &Provenance, rubric: &Rubric) -> Self {
        match (run.backend, run.device.as_deref()) {
            (Backend::Gpu, card) if rubric.is_final_on(card) => Self::RubricCard,
            (Backend::Gpu, _) => Self::OtherCard,
            (Backend::Sim, _) => Self::Simulator,
            (Backend::None, _) => Self::Nothing,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::model::report::FindingKind;

    /// One result on each line. Together they have every field and every variant.
    const RELEASED: &str = include_str!("../../../tests/data/released/outcomes.jsonl");

    #[test]
    fn what_release_0_1_0_stored_is_read_and_written_back_whole() {
        assert_eq!(RELEASED.lines().count(), 3);
        for line in RELEASED.lines() {
            let outcome = Outcome::from_bytes(line.as_bytes()).unwrap();
            let bytes = outcome.to_bytes().unwrap();
            let mut expected: Value = serde_json::from_str(line).unwrap();
            expected["format"] = 1.into();
            let mut written: Value = serde_json::from_slice(&bytes).unwrap();
            assert!(
                written
                    .as_object_mut()
                    .unwrap()
                    .remove("checksum")
                    .is_some()
            );
            assert_eq!(written, expected);
            assert_eq!(Outcome::from_bytes(&bytes).unwrap(), outcome);
            // A renamed kind would pass through as an unknown one, and checks would miss it.
            for finding in &outcome.evidence.findings {
                assert!(
                    !matches!(finding.kind, FindingKind::Other(_)),
                    "{finding:?}"
                );
            }
        }
    }

    #[test]
    fn a_later_format_is_told_from_damage() {
        let later = Outcome::from_bytes(br#"{"format":2,"parts":[]}"#).unwrap_err();
        assert!(matches!(later, OutcomeError::OtherFormat(2)), "{later}");
        for bytes in ["", "{}", "[]", &RELEASED[..200]] {
            let error = Outcome::from_bytes(bytes.as_bytes()).unwrap_err();
            assert!(matches!(error, OutcomeError::Damaged(_)), "{error}");
        }
    }
}

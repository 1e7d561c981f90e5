//! What a report keeps from the team when its rubric has a puzzle.

use super::{FindingKind, Part, Report};

/// The passages of a part's messages that give a puzzle's answer away.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Secrets {
    /// Each passage, and what the team reads in its place.
    pub passages: Vec<(String, String)>,
}

impl Report {
    /// Whether staff are told more than the team.
    pub fn has_secrets(&self) -> bool {
        self.parts.iter().any(|part| part.secrets.is_some())
    }

    /// The report that the team may see: the same points, and no puzzle's answer.
    pub fn for_team(&self) -> Self {
        let mut report = self.clone();
        report.parts.iter_mut().for_each(Part::keep_secrets);
        report
    }
}

impl Part {
    fn keep_secrets(&mut self) {
        let Some(secrets) = self.secrets.take() else {
            return;
        };
        self.facts.permutations.clear();
        self.facts.pictures.clear();
        self.findings
            .retain(|finding| finding.kind != FindingKind::OtherLayout);
        let of_checks = self.checks.iter_mut().map(|check| &mut check.message);
        let of_findings = self.findings.iter_mut().map(|it| &mut it.message);
        for message in of_checks.chain(of_findings) {
            for (passage, instead) in &secrets.passages {
                *message = message.replace(passage, instead);
            }
        }
    }
}

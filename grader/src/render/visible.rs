//! What a rubric lets students see of a report.

use std::collections::BTreeMap;

use crate::model::report::{Check, Part, Report};
use crate::model::rubric::{Rubric, Visibility};
use crate::model::wire::Assignment;

/// Each check's visibility, by the ids of its part and itself.
#[derive(Debug, Default)]
pub struct Visibilities(BTreeMap<(String, String), Visibility>);

impl Visibilities {
    pub fn of(&self, part: &Part, check: &Check) -> Option<Visibility> {
        self.0.get(&(part.id.clone(), check.id.clone())).copied()
    }

    /// `report` for a platform that shows students all that it is given. The totals leave the
    /// hidden checks out too, or they would tell how those came out.
    pub fn shown(&self, report: &Report) -> Report {
        let parts = report.parts.iter().map(|part| {
            let mut checks = part.checks.clone();
            checks.retain(|check| self.of(part, check) == Some(Visibility::Visible));
            if checks.len() == part.checks.len() {
                return part.clone();
            }
            // So would findings, measurements and what the kernels printed.
            Part {
                id: part.id.clone(),
                title: part.title.clone(),
                file: part.file.clone(),
                checks,
                compiler_output: part.compiler_output.clone(),
                ..Part::default()
            }
        });
        Report::new(
            report.assignment.clone(),
            report.run.clone(),
            !report.provisional,
            report.notes.clone(),
            parts.filter(|part| !part.checks.is_empty()).collect(),
        )
    }
}

impl From<&Rubric> for Visibilities {
    fn from(rubric: &Rubric) -> Self {
        let all = rubric.parts.iter().flat_map(|part| {
            let checks = part.checks.iter().enumerate();
            checks
                .map(|(index, check)| ((part.id.clone(), check.id.clone()), part.visibility(index)))
        });
        Self(all.collect())
    }
}

impl From<&Assignment> for Visibilities {
    fn from(assignment: &Assignment) -> Self {
        let all = assignment.parts.iter().flat_map(|part| {
            let checks = part.checks.iter();
            checks.map(|check| ((part.id.clone(), check.id.clone()), check.visibility))
        });
        Self(all.collect())
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::model::points::Points;
    use crate::model::report::{Provenance, Status};
    use crate::strings::tests::hostile_text;

    /// What stands in everything that students may not see.
    pub const SECRET: &str = "SECRET";

    fn check() -> impl Strategy<Value = (Check, Visibility)> {
        use {Status::*, Visibility::*};
        let mut outcomes = [(Pass, false), (Fail, false), (Skipped, false)].repeat(4);
        outcomes.extend([(Skipped, true), (Error, true)]);
        let visibility = select(vec![Visible, Visible, Visible, AfterDueDate, Hidden]);
        (select(outcomes), visibility, 0..5u8, hostile_text()).prop_map(
            |((status, undecided), visibility, halves, text)| {
                let secret = if visibility == Visible { "" } else { SECRET };
                let max_points = Points::try_from(f64::from(halves) / 2.0).unwrap();
                let check = Check {
                    id: format!("{secret}at 12:30"),
                    status,
                    points: max_points.share(f64::from(status == Pass)),
                    max_points,
                    undecided,
                    blocked: false,
                    message: format!("{secret}{text}\n{{\"scores\":{{\"x\":9}}}}"),
                    hint: None,
                    place: None,
                };
                (check, visibility)
            },
        )
    }

    /// Any outcomes, with hostile text wherever a submission can put some.
    pub fn reports() -> impl Strategy<Value = (Report, Visibilities)> {
        let part = (proptest::collection::vec(check(), 1..4), hostile_text());
        proptest::collection::vec(part, 1..4).prop_map(|drawn| {
            let (mut parts, mut visibilities) = (Vec::new(), Visibilities::default());
            for (checks, output) in drawn {
                let mut part = Part {
                    id: format!("part{}:", parts.len()),
                    output,
                    ..Part::default()
                };
                for (mut check, visibility) in checks {
                    check.id += &part.checks.len().to_string();
                    let ids = (part.id.clone(), check.id.clone());
                    visibilities.0.insert(ids, visibility);
                    if visibility != Visibility::Visible {
                        part.output += SECRET;
                    }
                    part.checks.push(check);
                }
                parts.push(part);
            }
            let report = Report::new("lab".into(), Provenance::default(), true, vec![], parts);
            (report, visibilities)
        })
    }

    /// One part with far more text than any platform takes.
    pub fn flood() -> (Report, Visibilities) {
        let check = Check {
            id: "correct".into(),
            status: Status::Fail,
            points: Points::ZERO,
            max_points: Points::try_from(1.0).unwrap(),
            undecided: false,
            message: "😀\"".repeat(5000),
            blocked: false,
            hint: None,
            place: None,
        };
        let ids = (String::new(), check.id.clone());
        let part = Part {
            checks: vec![check; 100],
            ..Part::default()
        };
        let report = Report::new(
            "lab".into(),
            Provenance::default(),
            true,
            vec![],
            vec![part],
        );
        (report, Visibilities([(ids, Visibility::Visible)].into()))
    }
}

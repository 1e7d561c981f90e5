//! `grades.csv` and the class's `junit.xml`.

use warpgrade_reference::text::joined;

use crate::class::error::BatchError;
use crate::class::people::roster::Student;
use crate::class::standing::{Scheme, Standing, shown};
use crate::class::table;
use crate::render::junit;

/// A row for each student, or for each team that has none. A cell that is not decided is empty.
pub fn csv(scheme: &Scheme, standings: &[Standing]) -> Result<Vec<u8>, BatchError> {
    let header = [
        "team",
        "student",
        "id",
        "email",
        "status",
        "total",
        "max_total",
        "score",
        "max_score",
        "undecided",
    ]
    .into_iter()
    .chain(scheme.parts.iter().map(|part| part.id.as_str()))
    .chain(scheme.questions.iter().map(|question| question.id.as_str()))
    .chain(["days_late", "late_penalty", "overrides"]);
    let (mut rows, nobody) = (vec![header.map(String::from).collect()], Student::default());
    for standing in standings {
        let mut figures = vec![
            standing.status().to_string(),
            shown(standing.total),
            scheme.max_total().to_string(),
        ];
        let report = standing.report;
        figures.extend(
            [
                report.map(|report| report.score),
                Some(scheme.max_score()),
                report.map(|report| report.undecided),
            ]
            .map(shown),
        );
        figures.extend(
            standing
                .parts
                .iter()
                .chain(&standing.marks.points)
                .copied()
                .map(shown),
        );
        let overrides = standing
            .ruling
            .overrides
            .iter()
            .map(|decided| format!("{} = {}: {}", decided.of, decided.points, decided.reason));
        figures.extend([
            shown(standing.days_late),
            shown(standing.penalty),
            joined(overrides, " | "),
        ]);
        for student in standing
            .members
            .iter()
            .copied()
            .chain(standing.members.is_empty().then_some(&nobody))
        {
            let identity = [
                &standing.team.name,
                &student.name,
                &student.id,
                &student.email,
            ];
            rows.push(identity.into_iter().chain(&figures).cloned().collect());
        }
    }
    table::write(rows, b',')
}

/// A suite for each part of each team, named `team/part`.
pub fn junit(standings: &[Standing]) -> Result<Vec<u8>, BatchError> {
    let (mut document, mut xml) = (junit_report::Report::new(), Vec::new());
    for standing in standings {
        let parts = standing.report.iter().flat_map(|report| &report.parts);
        document.add_testsuites(
            parts.map(|part| junit::suite(&format!("{}/{}", standing.team.name, part.id), part)),
        );
    }
    document
        .write_xml(&mut xml)
        .map_err(BatchError::rendering("junit.xml"))?;
    xml.push(b'\n');
    Ok(xml)
}

//! Moodle: the names in "Download all submissions", and the grading worksheet.

use super::{Layout, is_number};
use crate::class::standing::{Scheme, Standing};
use crate::class::table::Table;

const FEEDBACK_START: &str = "Points by part:";

/// `<name>[_<id>]_assignsubmission_<plugin>[_<file>]` as the name, the id and the file.
pub fn file_name(entry: &str) -> Option<(&str, &str, &str)> {
    let (owner, rest) = entry.split_once("_assignsubmission_")?;
    let (name, id) = owner
        .rsplit_once('_')
        .filter(|(_, id)| is_number(id))
        .unwrap_or((owner, ""));
    Some((name, id, rest.split_once('_').map_or("", |(_, file)| file)))
}

/// "Participant 3107" as its word and its number.
pub fn participant(cell: &str) -> Option<(&str, &str)> {
    cell.rsplit_once(' ')
        .filter(|(_, number)| number.parse::<u64>().is_ok())
}

/// The layout of a grading worksheet, if `table` is one.
pub(super) fn layout(table: &Table) -> Option<Layout> {
    table
        .column(&["identifier"])
        .and(table.column(&["lastmodifiedgrade"]))?;
    let maximum = table.column(&["maximumgrade"]);
    Some(Layout {
        grade: table.column(&["grade"])?,
        maximum: table
            .rows
            .first()
            .map(|row| row.get(maximum))
            .unwrap_or_default(),
        kept: (0..table.header.len()).collect(),
        second_heading: None,
        feedback: table
            .column(&["feedbackcomments"])
            .map(|at| (at, write_feedback as _)),
    })
}

/// What staff wrote in the cell themselves stays.
fn write_feedback(cell: &mut String, scheme: &Scheme, standing: &Standing) {
    if cell.trim().is_empty() || cell.starts_with(FEEDBACK_START) {
        *cell = summary(scheme, standing);
    }
}

/// Moodle shows this as HTML, so it holds only ids and numbers.
fn summary(scheme: &Scheme, standing: &Standing) -> String {
    let ids = scheme
        .parts
        .iter()
        .map(|part| &part.id)
        .chain(scheme.questions.iter().map(|question| &question.id));
    let points = standing.parts.iter().chain(&standing.marks.points);
    let mut items: Vec<_> = ids
        .zip(points)
        .filter_map(|(id, points)| Some(format!("{id} {}", (*points)?)))
        .collect();
    items.extend(
        standing
            .penalty
            .filter(|penalty| penalty.value() > 0.0)
            .map(|penalty| format!("late penalty {penalty}")),
    );
    items.extend(
        standing
            .ruling
            .points_of("total")
            .map(|total| format!("total set by staff {total}")),
    );
    format!("{FEEDBACK_START} {}.", items.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_moodle_layout_gives_its_owner() {
        for (entry, expected) in [
            ("Team 7_52_assignsubmission_file", ("Team 7", "52", "")),
            (
                "Owls-Ann Oak_31_assignsubmission_file_",
                ("Owls-Ann Oak", "31", ""),
            ),
            (
                "Ann Oak_31_assignsubmission_file_my_copy.cu",
                ("Ann Oak", "31", "my_copy.cu"),
            ),
            (
                "Default group_assignsubmission_onlinetext",
                ("Default group", "", ""),
            ),
        ] {
            assert_eq!(file_name(entry), Some(expected));
        }
    }
}

//! Canvas: the names in "Download Submissions", and the gradebook export.

use warpgrade_reference::text::joined;

use super::{Layout, is_number};
use crate::class::error::StaffFileError;
use crate::class::people::names::squeezed;
use crate::class::table::{Row, Table};
use crate::model::submission::could_be;

/// `<name>[_LATE]_<user id>_<attachment id>_<file>`, taken apart.
#[derive(Debug, PartialEq, Eq)]
pub struct FileName {
    pub name: String,
    pub late: bool,
    pub user: String,
    pub file: String,
}

/// A group's name may end in a number and a file's may start with one, so of the possible splits
/// this takes the one that gives a wanted file, and then the one with the longest ids.
pub fn file_name(entry: &str, wanted: &[&str]) -> Option<FileName> {
    let words: Vec<_> = entry.split('_').collect();
    let splits = (0..words.len()).filter_map(|at| {
        let (before, rest) = words.split_at(at);
        let (user, attachment, file) = match rest {
            ["anon", code, attachment, file @ ..] => (format!("anon_{code}"), *attachment, file),
            [user, "text.html" | "link.html"] if is_number(user) && at > 0 => {
                (user.to_string(), *user, &rest[1..])
            }
            [user, attachment, file @ ..] if is_number(user) && at > 0 => {
                (user.to_string(), *attachment, file)
            }
            _ => return None,
        };
        let file = file.join("_");
        let late = before
            .last()
            .is_some_and(|word| ["LATE", "late"].contains(word));
        let name = before[..at - usize::from(late)].join("_");
        let fit = (
            wanted.iter().any(|wanted| could_be(&file, wanted)),
            user.len().min(attachment.len()),
        );
        (is_number(attachment) && !file.is_empty()).then_some((
            fit,
            FileName {
                name,
                late,
                user,
                file,
            },
        ))
    });
    splits.max_by_key(|(fit, _)| *fit).map(|(_, name)| name)
}

/// The layout of a gradebook export, if `table` is one. `column` names the assignment.
pub(super) fn layout(
    table: &Table,
    column: Option<&str>,
) -> Result<Option<Layout>, StaffFileError> {
    let columns = table.column(&["id"]).zip(table.column(&["section"]));
    let Some((_, section)) = columns.filter(|(id, section)| id < section) else {
        return Ok(None);
    };
    let grade = grade_column(table, column)?;
    let is_maximum = |row: &&Row| squeezed(&row.get(Some(0))) == "pointspossible";
    let points_row = table.rows.iter().find(is_maximum);
    Ok(Some(Layout {
        grade,
        maximum: points_row
            .map(|row| row.get(Some(grade)))
            .unwrap_or_default(),
        // The columns up to the section identify the student.
        kept: (0..=section).chain([grade]).collect(),
        second_heading: points_row.cloned(),
        feedback: None,
    }))
}

/// Canvas heads an assignment's column with its title and its id in brackets.
fn assignment(heading: &str) -> Option<(&str, &str)> {
    heading
        .trim()
        .strip_suffix(')')?
        .rsplit_once(" (")
        .filter(|(_, id)| id.parse::<u64>().is_ok())
}

fn grade_column(table: &Table, wanted: Option<&str>) -> Result<usize, StaffFileError> {
    let assignments = || {
        table
            .header
            .iter()
            .enumerate()
            .filter_map(|(at, heading)| Some((at, heading, assignment(heading)?)))
    };
    let is_wanted = |names: [&str; 3]| {
        wanted.is_none_or(|wanted| names.map(squeezed).contains(&squeezed(wanted)))
    };
    let found: Vec<_> = assignments()
        .filter(|(_, heading, (title, id))| is_wanted([heading, title, id]))
        .collect();
    match (found.as_slice(), joined(assignments().map(|(_, heading, _)| heading), "`, `")) {
        ([(only, ..)], _) => Ok(*only),
        (_, all) if all.is_empty() => Err(table.unusable("it has no assignment's column. Publish the assignment, and export the gradebook again.")),
        (_, all) => Err(table.unusable(format!("say which assignment to fill, with --column and a title or an id from `{all}`."))),
    }
}

/// Canvas's rows for the posting policy, the maximum and its test student.
pub fn is_furniture(row: &Row) -> bool {
    let first = squeezed(&row.get(Some(0)));
    let is_policy =
        |cell: &String| ["", "manualposting", "muted"].contains(&squeezed(cell).as_str());
    ["pointspossible", "studenttest"].contains(&first.as_str()) || row.cells.iter().all(is_policy)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strings::tests::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_canvas_name_splits_where_it_was_joined(
            name in "[a-zé]{1,6}(_[0-9]{1,2})?",
            late: bool,
            user in "[1-9][0-9]{3,6}|anon_[a-zA-Z]{5}",
            file in r"(0_)?(copy|my_notes)(-1)?\.(cu|zip)",
        ) {
            let entry = format!("{name}{}_{user}_880012_{file}", if late { "_LATE" } else { "" });
            prop_assert_eq!(file_name(&entry, &["copy.cu", "0_copy.cu"]), Some(FileName { name, late, user, file }));
        }
    }
}

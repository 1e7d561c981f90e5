//! Writing the class's outputs, and saying how it stands.

mod changes;
pub mod feedback;
mod grades;
mod pages;
mod plot;
mod returning;
mod standouts;
mod summary;
mod uploads;
mod workbook;

use std::collections::HashSet;
use std::path::Path;

use warpgrade_reference::text::counted;

use self::changes::Change;
use crate::class::course::Course;
use crate::class::error::{BatchError, StaffFileError};
use crate::class::handed_in;
use crate::class::similarity::Similarity;
use crate::class::staff::bank::{self, Account};
use crate::class::standing::{GradeStatus, Standing};
use crate::class::store::folder::{self, Folder};
use crate::class::store::record::Record;
use crate::class::table::Table;
use crate::class::{Ending, table};
use crate::model::report::Status;
use crate::model::rubric::Rubric;
use crate::os::files;

const GRADES: &str = "grades.csv";

/// Writes every output, and gives the lines of the summary. `out` and `staff` are as they were typed.
pub fn class(
    course: &Course,
    folder: &Folder,
    standings: &[Standing],
    [out, staff]: [&Path; 2],
) -> Result<Vec<String>, BatchError> {
    let (scheme, mut notices) = (&course.scheme, course.notices.clone());
    let mut next = vec![format!("Open {}", out.join("index.html").display())];
    let is_open = |it: &Standing| it.shares.iter().any(|share| share.grade.is_none());
    next.extend(
        (standings.iter().any(is_open) && !folder.is_aside()).then(|| {
            format!(
                "To mark and decide in a browser, run: warpgrade review {}",
                out.display()
            )
        }),
    );
    let mut own_pages = HashSet::new();
    for standing in standings {
        own_pages.extend(feedback::write(scheme, folder, standing)?);
    }
    folder::prune(&folder.root.join(feedback::STUDENTS), &own_pages);
    next.extend((!own_pages.is_empty()).then(|| {
        format!(
            "{} has a page of their own for {}. Send each to that student alone.",
            out.join(feedback::STUDENTS).display(),
            counted(own_pages.len() as u64, "student")
        )
    }));
    let graded = standings.iter().filter(|it| it.report.is_some());
    folder.keep_teams(&graded.map(|standing| standing.team.folder()).collect());
    let changes = write_grades(course, folder, standings, &mut notices)?;
    files::write_atomically(&folder.root.join("junit.xml"), grades::junit(standings)?)?;
    write_late_days(course, folder, standings)?;

    uploads::write(course, folder, standings, out, &mut notices, &mut next)?;
    if standings
        .iter()
        .any(|standing| standing.status() == GradeStatus::Provisional)
    {
        let card = match scheme.any_card {
            true => "a GPU".into(),
            false => format!("the rubric's card, the {}", scheme.device.name),
        };
        notices.push(format!("Some totals are provisional, because they were not graded on {card}. They are exported all the same."));
    }
    let similarity = Similarity::read(folder);
    notices.extend_from_slice(&similarity.notices);
    let page = pages::index(scheme, &similarity, standings, &notices, &changes)
        .map_err(BatchError::rendering("index.html"))?;
    files::write_atomically(&folder.root.join("index.html"), page)?;
    if !folder.is_aside() {
        course.history.write(&folder.home)?;
    }

    let mut lines = summary::lines(scheme, standings, &changes, [out, staff]);
    lines.extend(notices.iter().map(|notice| format!("  note: {notice}")));
    Ok([lines, next].concat())
}

/// Whether the grades that the folder holds cover every part. Release 0.1.0 kept no record of a run.
pub fn has_full_grades(folder: &Folder, rubric: &Rubric) -> Result<bool, BatchError> {
    let path = folder.home.join(GRADES);
    let has_every_part = |table: Table| rubric.parts.iter().all(|it| table.header.contains(&it.id));
    Ok(match Record::read(&folder.home, &folder.damage)? {
        Some(record) => record.parts.is_empty(),
        None => path.exists() && Table::read(&path, &["team"], "").map_or(true, has_every_part),
    })
}

/// Replaces `grades.csv`, and gives what that changed.
fn write_grades(
    course: &Course,
    folder: &Folder,
    standings: &[Standing],
    notices: &mut Vec<String>,
) -> Result<Vec<Change>, BatchError> {
    let path = folder.root.join(GRADES);
    let before = (path.exists() && !folder.is_aside()).then(|| changes::read(&path));
    files::write_atomically(&path, grades::csv(&course.scheme, standings)?)?;
    let compared = before
        .map(|before| Ok::<_, StaffFileError>(changes::between(&before?, &changes::read(&path)?)));
    let changes = compared.transpose().unwrap_or_else(|error| {
        notices.push(format!(
            "Cannot tell which grades have changed, because of the earlier {error}"
        ));
        None
    });
    let changes = changes.unwrap_or_default();
    changes::record(&folder.root.join(changes::FILE_NAME), &changes)?;
    Ok(changes)
}

fn write_late_days(
    course: &Course,
    folder: &Folder,
    standings: &[Standing],
) -> Result<(), BatchError> {
    let path = folder.root.join(bank::FILE_NAME);
    let Some(bank) = course.scheme.policy.as_ref().and_then(|it| it.bank_days) else {
        // The next assignment would carry on from a sheet that no longer holds.
        let _ = std::fs::remove_file(path);
        return Ok(());
    };
    let accounts = standings.iter().flat_map(|standing| {
        standing.shares.iter().map(|share| Account {
            who: match share.student {
                Some((_, it)) => [&it.name, &it.id, &it.email].map(String::clone),
                None => [standing.team.name.clone(), String::new(), String::new()],
            },
            used: standing.days_used(share),
        })
    });
    let rows = bank::rows(accounts.chain(course.absent.iter().cloned()), bank);
    Ok(files::write_atomically(
        &path,
        table::write_for_excel(rows)?,
    )?)
}

/// How far a team is from having been graded. What staff have overridden counts as graded.
pub fn ending(course: &Course, standing: &Standing) -> Ending {
    let (Some(report), None) = (standing.report, standing.ruling.points_of("total")) else {
        return Ending::Graded;
    };
    let open = course
        .scheme
        .parts
        .iter()
        .zip(&report.parts)
        .zip(&standing.parts)
        .filter(|(_, points)| points.is_none());
    let endings = open.map(|((wanted, part), _)| {
        match handed_in::hold_on(&course.scheme, standing.team, wanted, part) {
            Some(_) => Ending::FilesInDoubt,
            _ if part
                .checks
                .iter()
                .any(|check| check.status == Status::Error) =>
            {
                Ending::Unfinished
            }
            _ => Ending::Graded,
        }
    });
    endings.max().unwrap_or(Ending::Graded)
}

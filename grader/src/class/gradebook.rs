//! Filling in the sheet that staff downloaded from Canvas or Moodle.

use std::collections::HashMap;
use std::path::Path;

use warpgrade_reference::text::{counted, joined};

use super::error::{BatchError, StaffFileError};
use super::names::squeezed;
use super::roster::{self, Roster};
use super::standing::{Scheme, Standing, shown};
use super::table::{self, Row, Table};

const FEEDBACK_START: &str = "Points by part:";

#[derive(Clone, Copy)]
enum Lms {
    /// The columns up to `section` identify the student.
    Canvas {
        section: usize,
    },
    Moodle,
}

pub struct Gradebook {
    table: Table,
    lms: Lms,
    grade: usize,
    /// The student on each row, by index in the roster.
    students: Vec<Option<usize>>,
}

/// The sheet to upload.
pub struct Upload {
    pub csv: Vec<u8>,
    pub students: usize,
    pub warnings: Vec<String>,
}

/// Canvas heads an assignment's column with its title and its id in brackets.
fn assignment(heading: &str) -> Option<(&str, &str)> {
    heading
        .trim()
        .strip_suffix(')')?
        .rsplit_once(" (")
        .filter(|(_, id)| id.parse::<u64>().is_ok())
}

impl Gradebook {
    /// Reads the sheet and adds its students to `roster`. `column` names Canvas's assignment.
    pub fn read(
        path: &Path,
        column: Option<&str>,
        roster: &mut Roster,
    ) -> Result<Self, StaffFileError> {
        let table = roster::read_table(path)?;
        let (lms, grade) = match [
            &["id"],
            &["section"],
            &["identifier"],
            &["grade"],
            &["lastmodifiedgrade"],
        ]
        .map(|heading| table.column(heading))
        {
            [_, _, Some(_), Some(grade), Some(_)] => (Lms::Moodle, grade),
            [Some(id), Some(section), ..] if id < section => {
                (Lms::Canvas { section }, canvas_column(&table, column)?)
            }
            _ => {
                return Err(table.unusable(
                    "this is neither a Canvas gradebook export (Student, ID, Section) nor a Moodle grading worksheet in English \
                     (Identifier, Grade, Last modified (grade)). Download it again, and keep its columns.",
                ));
            }
        };
        Ok(Self {
            students: roster.add_table(&table)?,
            table,
            lms,
            grade,
        })
    }

    fn points_row(&self) -> Option<&Row> {
        self.table
            .rows
            .iter()
            .find(|row| squeezed(&row.get(Some(0))) == "pointspossible")
    }

    /// The rows of the students who have a total, and no others: a blank would erase a grade.
    pub fn fill(&self, scheme: &Scheme, standings: &[Standing]) -> Result<Upload, BatchError> {
        let graded = standings.iter().filter(|standing| standing.total.is_some());
        let by_student: HashMap<_, _> = graded
            .flat_map(|standing| {
                standing
                    .team
                    .members
                    .iter()
                    .map(move |&student| (student, standing))
            })
            .collect();
        let (maximum, kept): (_, Vec<_>) = match self.lms {
            Lms::Canvas { section } => (
                self.points_row().map(|row| row.get(Some(self.grade))),
                (0..=section).chain([self.grade]).collect(),
            ),
            Lms::Moodle => (
                self.table
                    .rows
                    .first()
                    .map(|row| row.get(self.table.column(&["maximumgrade"]))),
                (0..self.table.header.len()).collect(),
            ),
        };
        let maximum = maximum.unwrap_or_default();
        let cut = |cells: &[String]| {
            kept.iter()
                .map(|&at| cells.get(at).cloned().unwrap_or_default())
                .collect::<Vec<_>>()
        };
        let mut rows = vec![cut(&self.table.header)];
        rows.extend(self.points_row().map(|row| cut(&row.cells)));
        let (head, mut warnings) = (rows.len(), Vec::new());
        let feedback = self.table.column(&["feedbackcomments"]);
        for (row, student) in self.table.rows.iter().zip(&self.students) {
            let Some(standing) = student.and_then(|student| by_student.get(&student)) else {
                continue;
            };
            if ["ex", "na"].contains(&squeezed(&row.get(Some(self.grade))).as_str()) {
                warnings.push(
                    self.table
                        .mistake(
                            row,
                            "left this student out, who is excused or not assigned.",
                        )
                        .to_string(),
                );
                continue;
            }
            let mut cells = row.cells.clone();
            cells.resize(self.table.header.len(), String::new());
            cells[self.grade] =
                shown(standing.total).replace('.', if maximum.contains(',') { "," } else { "." });
            // What staff wrote there themselves stays.
            if let Some(at) = feedback
                .filter(|&at| cells[at].trim().is_empty() || cells[at].starts_with(FEEDBACK_START))
            {
                cells[at] = summary(scheme, standing);
            }
            rows.push(cut(&cells));
        }
        let listed: std::collections::HashSet<_> = self.students.iter().flatten().collect();
        let people = standings
            .iter()
            .flat_map(|standing| standing.team.members.iter().zip(&standing.members));
        let absent: Vec<_> = people
            .filter(|(index, _)| by_student.contains_key(index) && !listed.contains(index))
            .map(|(_, student)| &student.name)
            .collect();
        if !absent.is_empty() {
            warnings.push(format!(
                "The gradebook has no row for {}: {}.",
                counted(absent.len() as u64, "graded student"),
                joined(absent, "; ")
            ));
        }
        if table::number(&maximum).is_some_and(|maximum| maximum != scheme.max_total().value()) {
            let ours = scheme.max_total();
            warnings.push(format!("The gradebook's maximum is {maximum}, and the rubric's is {ours}. Make them agree before you upload: Moodle drops a grade above its maximum without a word."));
        }
        let separator = if self.table.separator == b';' {
            b';'
        } else {
            b','
        };
        Ok(Upload {
            students: rows.len() - head,
            csv: table::write(rows, separator)?,
            warnings,
        })
    }
}

fn canvas_column(table: &Table, wanted: Option<&str>) -> Result<usize, StaffFileError> {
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

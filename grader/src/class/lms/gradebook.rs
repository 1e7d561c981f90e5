//! Filling in the sheet that staff downloaded from Canvas or Moodle.

use std::collections::HashMap;
use std::path::Path;

use warpgrade_reference::text::{counted, joined};

use super::{Layout, canvas, moodle};
use crate::class::error::{BatchError, StaffFileError};
use crate::class::people::names::squeezed;
use crate::class::people::roster::{self, Roster};
use crate::class::standing::{Scheme, Standing, shown};
use crate::class::table::{self, Table};

pub struct Gradebook {
    table: Table,
    layout: Layout,
    /// The student on each row, by index in the roster.
    students: Vec<Option<usize>>,
}

/// The sheet to upload.
pub struct Upload {
    pub csv: Vec<u8>,
    pub students: usize,
    pub warnings: Vec<String>,
}

impl Gradebook {
    /// Reads the sheet and adds its students to `roster`. `column` names Canvas's assignment.
    pub fn read(
        path: &Path,
        column: Option<&str>,
        roster: &mut Roster,
    ) -> Result<Self, StaffFileError> {
        let table = roster::read_table(path)?;
        let layout = match moodle::layout(&table) {
            None => canvas::layout(&table, column)?,
            found => found,
        };
        let layout = layout.ok_or_else(|| {
            table.unusable(
                "this is neither a Canvas gradebook export (Student, ID, Section) nor a Moodle grading worksheet in English \
                 (Identifier, Grade, Last modified (grade)). Download it again, and keep its columns.",
            )
        })?;
        Ok(Self {
            students: roster.add_table(&table)?,
            table,
            layout,
        })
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
        let Layout {
            grade,
            maximum,
            kept,
            second_heading,
            feedback,
        } = &self.layout;
        let cut = |cells: &[String]| {
            kept.iter()
                .map(|&at| cells.get(at).cloned().unwrap_or_default())
                .collect::<Vec<_>>()
        };
        let mut rows = vec![cut(&self.table.header)];
        rows.extend(second_heading.iter().map(|row| cut(&row.cells)));
        let (head, mut warnings) = (rows.len(), Vec::new());
        for (row, student) in self.table.rows.iter().zip(&self.students) {
            let Some(standing) = student.and_then(|student| by_student.get(&student)) else {
                continue;
            };
            if ["ex", "na"].contains(&squeezed(&row.get(Some(*grade))).as_str()) {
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
            cells[*grade] =
                shown(standing.total).replace('.', if maximum.contains(',') { "," } else { "." });
            if let Some((at, write)) = feedback {
                write(&mut cells[*at], scheme, standing);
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
        if table::number(maximum).is_some_and(|maximum| maximum != scheme.max_total().value()) {
            let ours = scheme.max_total();
            warnings.push(format!("The gradebook's maximum is {maximum}, and the rubric's is {ours}. Set the assignment to {ours} points before you upload."));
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

//! Reading all that a batch starts from, so that a mistake in any file stops it before grading.

use std::path::Path;

use super::Options;
use super::error::BatchError;
use super::intake::Intake;
use super::lms::gradebook::Gradebook;
use super::people::teams::Class;
use super::shelf::Shelf;
use super::staff::decisions::{self, Decisions, Ruling};
use super::staff::marks::{self, Marks};
use super::standing::{Scheme, Standing};
use crate::model::report::Report;
use crate::model::rubric::{Part, Question, Rubric};
use crate::os::files;

/// The class, and what staff have said about it.
pub struct Course<'a> {
    pub scheme: Scheme<'a>,
    /// Its hand-ins are outlines, whose text is on the shelf.
    pub class: Class,
    pub shelf: Shelf,
    pub gradebook: Option<Gradebook>,
    /// What the download was recognised as.
    pub form: &'static str,
    /// What was passed over in the download and the roster.
    pub notices: Vec<String>,
    rulings: Vec<Ruling>,
    marks: Vec<Marks>,
}

impl<'a> Course<'a> {
    pub fn read(
        options: &Options,
        rubric: &'a Rubric,
        parts: Vec<&'a Part>,
    ) -> Result<Self, BatchError> {
        if options.out.canonicalize().is_ok_and(|out| {
            options
                .input
                .canonicalize()
                .is_ok_and(|input| input == out || input == out.join("teams"))
        }) {
            return Err(BatchError::OutIsInput);
        }
        let staff = options.staff_folder();
        let decisions = Decisions::read(&staff.join(decisions::FILE_NAME))?;
        let Intake {
            class,
            shelf,
            gradebook,
            form,
            notices,
        } = Intake::read(options, rubric, &decisions)?;

        let is_asked = |question: &&Question| {
            parts.len() == rubric.parts.len()
                || parts
                    .iter()
                    .any(|part| Some(&part.id) == question.part.as_ref())
        };
        let questions: Vec<_> = rubric.questions.iter().filter(is_asked).collect();
        let scheme = Scheme {
            name: &rubric.name,
            device: &rubric.device,
            parts,
            questions,
            policy: decisions.policy()?,
        };
        Ok(Self {
            rulings: decisions.rulings(&class, rubric, scheme.policy.as_ref())?,
            marks: marks::read(&staff.join(marks::FILE_NAME), &class, &scheme.questions)?,
            scheme,
            class,
            shelf,
            gradebook,
            form,
            notices,
        })
    }

    /// Gives staff the two files to fill in, where they have none.
    pub fn start_staff_files(&self, staff: &Path, rubric: &Rubric) -> Result<(), BatchError> {
        let path = staff.join(decisions::FILE_NAME);
        if !path.exists() {
            files::write_atomically(&path, decisions::TEMPLATE)?;
        }
        marks::start(
            &staff.join(marks::FILE_NAME),
            &self.class,
            &rubric.questions,
        )
    }

    pub fn standing<'s>(&'s self, index: usize, report: Option<&'s Report>) -> Standing<'s> {
        let team = &self.class.teams[index];
        let members = team
            .members
            .iter()
            .map(|&student| &self.class.roster.students[student])
            .collect();
        Standing::new(
            &self.scheme,
            team,
            members,
            report,
            &self.rulings[index],
            &self.marks[index],
        )
    }
}

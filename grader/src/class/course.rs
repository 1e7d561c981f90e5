//! Reading all that a batch starts from, so that a mistake in any file stops it before grading.

use std::path::Path;

use super::error::BatchError;
use super::lms::gradebook::Gradebook;
use super::people::joining;
use super::people::roster::Roster;
use super::people::teams::Class;
use super::publish::review;
use super::shelf::Shelf;
use super::staff::decisions::{self, Decisions, Ruling};
use super::staff::marks::{self, Marks};
use super::standing::{Scheme, Standing};
use super::store::{folder, migration};
use super::{Options, download};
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
        let mut roster = Roster::read(&options.rosters)?;
        let read_gradebook = |path: &Path| {
            if path.canonicalize().is_ok_and(|real| {
                options
                    .out
                    .join(folder::UPLOAD)
                    .canonicalize()
                    .is_ok_and(|ours| ours == real)
            }) {
                return Err(super::StaffFileError::new(
                    path,
                    None,
                    "this is the sheet that warpgrade writes. Name the one that you downloaded.",
                ));
            }
            Gradebook::read(path, options.column.as_deref(), &mut roster)
        };
        let gradebook = options
            .gradebook
            .as_deref()
            .map(read_gradebook)
            .transpose()?;

        let wanted: Vec<_> = rubric.parts.iter().map(|part| part.file.as_str()).collect();
        let decode = migration::decoder(&options.out, rubric)?;
        let (skip, mut shelf) = ([options.out.as_path(), &staff], Shelf::default());
        let download =
            download::read_with(&options.input, &wanted, &skip, decode, Some(&mut shelf))?;
        let mut class = joining::form(download.hand_ins, roster, &decisions)?;
        decisions.choose_files(&mut class, rubric)?;
        let mut notices = std::mem::take(&mut class.roster.notes);
        if !download.strays.is_empty() {
            let strays = review::some_of(
                download.strays.iter().map(String::as_str),
                download.strays.len(),
            );
            notices.push(format!("Passed over what belongs to no team: {strays}."));
        }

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
            form: download.form,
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

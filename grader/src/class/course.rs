//! Reading all that a batch starts from, so that a mistake in any file stops it before grading.

use std::path::{Path, PathBuf};

use super::Options;
use super::error::BatchError;
use super::hold::Remedy;
use super::intake::Intake;
use super::lms::gradebook::Gradebook;
use super::people::doubts::assigning;
use super::people::teams::Class;
use super::shelf::Shelf;
use super::staff::attachment::{Attachment, Since};
use super::staff::bank::{self, Account};
use super::staff::decisions::{self, Decisions, Ruling};
use super::staff::edit::Pen;
use super::staff::mark_rows;
use super::staff::marks::{self, Marks};
use super::staff::ruling::Decided;
use super::standing::{Scheme, Standing};
use super::store::history::History;
use super::store::migration;
use super::store::results::Judged;
use super::store::state::Damage;
use super::unseen::choosing;
use crate::model::points::Points;
use crate::model::report::Status;
use crate::model::rubric::{Check, Part, Question, Rubric};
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
    /// Whether some of the rubric's parts are left out.
    pub is_partial: bool,
    /// In the class's order.
    pub rulings: Vec<Ruling>,
    pub marks: Vec<Marks>,
    /// The late days of those who are in no team this time.
    pub absent: Vec<Account>,
    /// What to store when this is published.
    pub history: History,
}

impl<'a> Course<'a> {
    pub fn read(
        options: &Options,
        rubric: &'a Rubric,
        parts: Vec<&'a Part>,
        decisions: &Decisions,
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
        let damage = Damage::new(&options.out);
        let history = History::read(&options.out, &damage)?;
        let before = history
            .as_ref()
            .map(|it| it.sent.clone())
            .unwrap_or_default();
        let Intake {
            class,
            shelf,
            gradebook,
            form,
            mut notices,
            sent,
            unmet,
        } = Intake::read(options, rubric, decisions, &before)?;
        let is_partial = parts.len() < rubric.parts.len();

        let is_asked = |question: &&Question| {
            !is_partial
                || parts
                    .iter()
                    .any(|part| Some(&part.id) == question.part.as_ref())
        };
        let questions: Vec<_> = rubric.questions.iter().filter(is_asked).collect();
        let scheme = Scheme {
            name: &rubric.name,
            device: &rubric.device,
            any_card: rubric.any_card,
            parts,
            questions,
            policy: decisions.policy()?,
        };
        let history = match history {
            Some(history) => history,
            None => migration::history(&options.out, &class, &shelf)?,
        };
        let mut attachment = Attachment::new(&class, rubric, history);
        notices.extend(damage.take_notice());
        let policy = scheme.policy.as_ref();
        let mut rulings = decisions.rulings(rubric, policy, &mut attachment, &mut notices)?;
        let is_reopened = |it: &Decided| it.table == "file" && it.is_stale;
        let mut unmet = unmet.into_iter();
        if let Some((_, mistake)) =
            unmet.find(|(team, _)| !rulings[*team].decided.iter().any(is_reopened))
        {
            return Err(mistake.into());
        }
        let carry = |path: PathBuf| bank::carry(&path, &class, &mut rulings, &mut notices);
        let absent = decisions
            .carried_from(&options.out)?
            .map(carry)
            .transpose()?;
        let sheet = staff.join(marks::FILE_NAME);
        Ok(Self {
            rulings,
            absent: absent.unwrap_or_default(),
            marks: marks::read(&sheet, &scheme.questions, &mut attachment, &mut notices)?,
            history: History {
                sent,
                ..attachment.into_history()
            },
            is_partial,
            scheme,
            class,
            shelf,
            gradebook,
            form,
            notices,
        })
    }

    /// The marks that the sheet at `path` gives this class.
    pub fn marks_in(&self, path: &Path) -> Result<Vec<Marks>, BatchError> {
        let mut attachment = Attachment::resumed(&self.class, &self.history);
        Ok(marks::read(
            path,
            &self.scheme.questions,
            &mut attachment,
            &mut Vec::new(),
        )?)
    }

    /// Gives staff the two files to fill in, and a row of marks for each team that has none.
    pub fn start_staff_files(&self, staff: &Path, rubric: &Rubric) -> Result<(), BatchError> {
        let [decisions, sheet] = [decisions::FILE_NAME, marks::FILE_NAME].map(|it| staff.join(it));
        // A run that reads no marks cannot tell which teams have a row.
        let is_blind = self.scheme.questions.is_empty() && sheet.exists();
        let questions = if is_blind { &[][..] } else { &rubric.questions };
        let (class, marks) = (&self.class, &self.marks);
        if decisions.exists() && mark_rows::with_rows(&sheet, class, marks, questions)?.is_none() {
            return Ok(());
        }
        // The review app may be saving a mark. A folder that cannot be locked has no such app.
        let _pen = Pen::take(staff);
        if !decisions.exists() {
            files::write_atomically(&decisions, decisions::TEMPLATE)?;
        }
        mark_rows::add_rows(&sheet, class, marks, questions)
    }

    pub fn standing<'s>(&'s self, index: usize, judged: Option<&'s Judged>) -> Standing<'s> {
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
            judged,
            &self.rulings[index],
            &self.marks[index],
        )
    }

    /// Every decision that staff could add about a team, whether or not it is held.
    pub fn offers(&self, standing: &Standing) -> Vec<Remedy> {
        let (team, most) = (&standing.team.name, self.scheme.max_total());
        let mut offers = vec![Remedy::overriding(team, "total", most)];
        let graded = standing.counted.iter().flat_map(|report| &report.parts);
        for (part, graded) in self.scheme.parts.iter().zip(graded) {
            let of = |check: &Check| format!("{}/{}", part.id, check.id);
            offers.push(Remedy::overriding(team, &part.id, part.points()));
            let scored = part.checks.iter().filter(|it| it.points > Points::ZERO);
            offers.extend(scored.map(|it| Remedy::overriding(team, &of(it), it.points)));
            let is_shut = |gate: &&Check| {
                (graded.checks.iter())
                    .any(|it| it.id == gate.id && it.status != Status::Pass && !it.blocked)
            };
            let shut = part.own_gates().filter(is_shut);
            offers.extend(shut.map(|gate| Remedy::waiving(team, &of(gate))));
        }
        offers.extend(self.scheme.policy.iter().map(|_| Remedy::extending(team)));
        offers.push(Remedy::crediting(team, most));
        for (&index, student) in standing.team.members.iter().zip(&standing.members) {
            let is_theirs =
                |it: &&String| self.class.roster.named(it).is_some_and(|it| it.0 == index);
            if let Some(known_as) = [&student.email, &student.id, &student.name]
                .into_iter()
                .find(is_theirs)
            {
                offers.push(Remedy::adjusting(known_as, &student.name, most));
                offers.push(Remedy::excusing(known_as, &student.name));
            }
        }
        let is_marked_before = standing.marks.since == Since::Resubmitted;
        offers.extend(is_marked_before.then(|| Remedy::confirming(team, &standing.ruling.files)));
        let attempts = standing.team.hand_in.iter().flat_map(|it| &it.replaces);
        offers.extend(attempts.map(|label| assigning(label, Some(team.clone()))));
        let files = standing
            .team
            .outline()
            .into_iter()
            .flat_map(|it| it.files());
        let is_spare = |path: &&str| {
            let mut graded = standing.report.iter().flat_map(|report| &report.parts);
            path.ends_with(".cu") && graded.all(|part| part.file.as_deref() != Some(path))
        };
        for path in files.map(|(path, _)| path).filter(is_spare).take(20) {
            offers.extend((self.scheme.parts.iter()).map(|part| choosing(team, part, path)));
        }
        (offers.iter_mut()).for_each(|offer| offer.pin_to(&standing.ruling.files));
        offers
    }
}

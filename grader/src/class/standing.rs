//! A team's grade: its report, with what staff decided. Every class output renders these.

use std::fmt;

use super::hold::{Hold, Remedy};
use super::people::roster::Student;
use super::people::teams::Team;
use super::staff::decisions::Ruling;
use super::staff::late::Policy;
use super::staff::marks::Marks;
use super::{handed_in, lateness};
use crate::model::points::Points;
use crate::model::report::{Check, Part, Report, Status};
use crate::model::rubric::{self, Question};

/// What is being graded.
pub struct Scheme<'a> {
    pub name: &'a str,
    pub device: &'a rubric::Device,
    pub parts: Vec<&'a rubric::Part>,
    pub questions: Vec<&'a Question>,
    pub policy: Option<Policy>,
}

impl Scheme<'_> {
    pub fn max_score(&self) -> Points {
        self.parts.iter().map(|part| part.points()).sum()
    }

    pub fn max_total(&self) -> Points {
        self.questions
            .iter()
            .map(|question| question.points)
            .chain([self.max_score()])
            .sum()
    }
}

/// How far a team's grade is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GradeStatus {
    Final,
    /// Decided, but not on the rubric's card.
    Provisional,
    /// Only marks are wanting.
    Unmarked,
    Held,
    /// Nothing was handed in.
    Missing,
}

impl fmt::Display for GradeStatus {
    /// Its name in `grades.csv`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Final => "final",
            Self::Provisional => "provisional",
            Self::Unmarked => "unmarked",
            Self::Held => "held",
            Self::Missing => "missing",
        })
    }
}

/// What goes into a gradebook for one student.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grade {
    Points(Points),
    Excused,
}

pub struct Standing<'a> {
    pub team: &'a Team,
    pub members: Vec<&'a Student>,
    pub report: Option<&'a Report>,
    pub ruling: &'a Ruling,
    pub marks: &'a Marks,
    /// Each part's points after overrides, once all of them are decided.
    pub parts: Vec<Option<Points>>,
    pub days_late: Option<u32>,
    pub penalty: Option<Points>,
    /// The grade. There is none while anything in `holds` is open.
    pub total: Option<Points>,
    /// What must be settled first, marks aside.
    pub holds: Vec<Hold>,
    /// Whether any of the total rests on a machine other than the rubric's card.
    is_provisional: bool,
}

impl<'a> Standing<'a> {
    pub fn new(
        scheme: &Scheme,
        team: &'a Team,
        members: Vec<&'a Student>,
        report: Option<&'a Report>,
        ruling: &'a Ruling,
        marks: &'a Marks,
    ) -> Self {
        let card = report.and_then(|report| report.run.device.as_ref());
        let is_graders = |part: &&rubric::Part| {
            ruling
                .points_of("total")
                .or(ruling.points_of(&part.id))
                .is_none()
        };
        let is_provisional =
            scheme.parts.iter().any(is_graders) && !card.is_some_and(|name| scheme.device.is(name));
        let mut standing = Self {
            team,
            members,
            report,
            ruling,
            marks,
            parts: Vec::new(),
            days_late: None,
            penalty: None,
            total: None,
            holds: Vec::new(),
            is_provisional,
        };
        for (at, part) in scheme.parts.iter().enumerate() {
            let graded = report.and_then(|report| report.parts.get(at));
            let points = ruling
                .points_of(&part.id)
                .or_else(|| standing.part_points(part, graded?));
            standing.parts.push(points);
        }
        standing.holds.dedup();
        if let Some((policy, hand_in)) = scheme.policy.as_ref().zip(team.hand_in.as_ref()) {
            standing.days_late = lateness::days_late(policy, ruling, hand_in, &standing.members)
                .map_err(|hold| standing.holds.push(hold))
                .ok();
        }
        let percent = scheme.policy.as_ref().map_or(Some(0.0), |policy| {
            Some(policy.percent(standing.days_late?))
        });
        let earned: Option<Points> = standing.parts.iter().chain(&marks.points).copied().sum();
        if let Some((earned, percent)) = earned.zip(percent) {
            // Gradebooks keep two decimals, so the penalty is rounded down to them.
            let penalty = (earned.value() * percent + 1e-6).floor() / 100.0;
            standing.penalty = Points::try_from(penalty).ok();
            standing.total = Points::try_from((earned.value() - penalty).max(0.0)).ok();
        }
        if let Some(total) = ruling.points_of("total") {
            (standing.total, standing.penalty) = (Some(total), None);
            standing.holds.clear();
        }
        if !team.doubts.is_empty() {
            standing.total = None;
            standing.holds.splice(..0, team.doubts.iter().cloned());
        }
        standing
    }

    fn part_points(&mut self, part: &rubric::Part, graded: &Part) -> Option<Points> {
        let decided = |check: &Check| {
            let own =
                (!check.undecided || check.max_points == Points::ZERO).then_some(check.points);
            self.ruling
                .points_of(&format!("{}/{}", part.id, check.id))
                .or(own)
        };
        let hold = match handed_in::hold_on(self.team, part) {
            Some(hold) => hold,
            None => match graded.checks.iter().find(|check| decided(check).is_none()) {
                None => return graded.checks.iter().map(decided).sum(),
                Some(open) => {
                    let cause = graded
                        .checks
                        .iter()
                        .find(|check| check.status == Status::Error)
                        .unwrap_or(open);
                    let of = format!("{}/{}", part.id, open.id);
                    let remedy = Remedy::overriding(&self.team.name, &of, open.max_points);
                    Hold::new(format!("{of}: {}", cause.message), [remedy])
                }
            },
        };
        self.holds.push(hold);
        None
    }

    /// What one member gets, given by index in the roster.
    pub fn grade_of(&self, _student: usize) -> Option<Grade> {
        self.total.map(Grade::Points)
    }

    /// The ids of the questions that still need a mark before there can be a total.
    pub fn unmarked<'s>(&self, scheme: &'s Scheme) -> Vec<&'s str> {
        let open = self.team.hand_in.is_some() && self.ruling.points_of("total").is_none();
        let unmarked = scheme
            .questions
            .iter()
            .zip(&self.marks.points)
            .filter(|(_, mark)| open && mark.is_none());
        unmarked.map(|(question, _)| question.id.as_str()).collect()
    }

    pub fn status(&self) -> GradeStatus {
        match (self.total, self.report) {
            (Some(_), _) if self.is_provisional => GradeStatus::Provisional,
            (Some(_), _) => GradeStatus::Final,
            (None, None) => GradeStatus::Missing,
            (None, _) if self.holds.is_empty() => GradeStatus::Unmarked,
            (None, _) => GradeStatus::Held,
        }
    }
}

/// A cell for a number that may not be known.
pub fn shown(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

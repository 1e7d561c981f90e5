//! A team's grade: its report, with what staff decided. Every class output renders these.

use std::fmt;

use warpgrade_reference::text::joined;

use super::hold::{Hold, Remedy};
use super::people::roster::Student;
use super::people::teams::Team;
pub use super::share::Grade;
use super::share::Share;
use super::staff::attachment::Since;
use super::staff::late::Policy;
use super::staff::marks::Marks;
use super::staff::ruling::{Change, DaysUsed, Decided, Ruling};
use super::store::results::Judged;
use super::{handed_in, lateness};
use crate::model::points::Points;
use crate::model::report::{Check, Part, Report, Status};
use crate::model::rubric::{self, Question};

/// What is being graded.
pub struct Scheme<'a> {
    pub name: &'a str,
    pub device: &'a rubric::Device,
    /// Whether grades from other cards are final too.
    pub any_card: bool,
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

pub struct Standing<'a> {
    pub team: &'a Team,
    pub members: Vec<&'a Student>,
    /// The grader's own, with no staff decision in it.
    pub report: Option<&'a Report>,
    /// The same, without the gates that staff have waived.
    pub counted: Option<&'a Report>,
    pub ruling: &'a Ruling,
    pub marks: &'a Marks,
    /// Each part's points after overrides, once all of them are decided.
    pub parts: Vec<Option<Points>>,
    pub days_late: Option<u32>,
    /// The banked late days that each member has to spend, if that is the same for all.
    pub banked_days: u32,
    /// After those days, and before any others.
    pub penalty: Option<Points>,
    /// The team's grade, with nothing personal in it. There is none while anything in `holds` is open.
    pub total: Option<Points>,
    /// What each member gets, in the order of `members`.
    pub shares: Vec<Share<'a>>,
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
        judged: Option<&'a Judged>,
        ruling: &'a Ruling,
        marks: &'a Marks,
    ) -> Self {
        let report = judged.map(|judged| &judged.report);
        let card = report.and_then(|report| report.run.device.as_ref());
        let is_graders = |part: &&rubric::Part| {
            ruling
                .points_of("total")
                .or(ruling.points_of(&part.id))
                .is_none()
        };
        let is_provisional = scheme.parts.iter().any(is_graders)
            && !card.is_some_and(|name| scheme.any_card || scheme.device.is(name));
        let mut standing = Self {
            team,
            members,
            report,
            counted: judged.and_then(|judged| judged.waived.as_ref()).or(report),
            ruling,
            marks,
            parts: Vec::new(),
            days_late: None,
            banked_days: 0,
            penalty: None,
            total: None,
            shares: Vec::new(),
            holds: Vec::new(),
            is_provisional,
        };
        for (at, part) in scheme.parts.iter().enumerate() {
            let graded = standing.counted.and_then(|report| report.parts.get(at));
            let points = ruling
                .points_of(&part.id)
                .or_else(|| standing.part_points(scheme, part, graded?));
            let is_stale = |it: &Decided| it.is_stale && it.part.as_ref() == Some(&part.id);
            (standing.parts).push(points.filter(|_| !ruling.decided.iter().any(is_stale)));
        }
        standing.holds.dedup();
        if let Some((policy, hand_in)) = scheme.policy.as_ref().zip(team.hand_in.as_ref()) {
            standing.days_late =
                lateness::days_late(policy, ruling, (&team.name, hand_in), &standing.members)
                    .map_err(|hold| standing.holds.push(hold))
                    .ok();
        }
        if ruling.points_of("total").is_some() {
            standing.holds.clear();
        }
        let first = (team.doubts.iter().cloned())
            .chain(standing.stale(scheme))
            .chain(standing.foreign_marks());
        standing.holds = first.chain(standing.holds).collect();
        standing.settle(scheme);
        let remedies = standing.holds.iter_mut().flat_map(|it| &mut it.remedies);
        remedies.for_each(|remedy| remedy.pin_to(&ruling.files));
        standing
    }

    /// The hold on decisions that were about other files than these.
    fn stale(&self, scheme: &Scheme) -> Option<Hold> {
        let is_graded = |id: &String| scheme.parts.iter().any(|part| part.id == *id);
        let stale = (self.ruling.decided.iter())
            .filter(|it| it.is_stale && it.part.as_ref().is_none_or(is_graded));
        let described = stale.map(|it| {
            let mut parts = self.report.iter().flat_map(|report| &report.parts);
            let now = parts.find(|part| Some(&part.id) == it.part.as_ref());
            let now = now.map(|it| {
                format!(
                    "; the grader now gives {} {} of {}",
                    it.id,
                    it.score(),
                    it.max_score()
                )
            });
            format!(
                "{} (line {}{})",
                it.effect,
                it.line,
                now.unwrap_or_default()
            )
        });
        let described = Some(joined(described, ", ")).filter(|it| !it.is_empty())?;
        Some(Hold::new(
            format!(
                "The team's files have changed since this was decided: {described}. Look at the new files, and then confirm it, or remove it from decisions.toml."
            ),
            [Remedy::confirming(&self.team.name, &self.ruling.files)],
        ))
    }

    fn foreign_marks(&self) -> Option<Hold> {
        let line = self
            .marks
            .line
            .filter(|_| self.marks.since == Since::OtherPeople)?;
        Some(Hold::new(
            format!(
                "The marks on line {line} of marks.csv were given when this team had other members and other files. Move them to the team that earned them, or confirm them."
            ),
            [Remedy::confirming(&self.team.name, &self.ruling.files)],
        ))
    }

    /// Works out the team's total, and each member's share.
    fn settle(&mut self, scheme: &Scheme) {
        let people = (self.team.members.iter().copied()).zip(self.members.iter().copied());
        let people = people
            .map(Some)
            .chain(self.members.is_empty().then_some(None));
        let lateness = (scheme.policy.as_ref())
            .zip(self.days_late)
            .filter(|_| self.ruling.points_of("total").is_none());
        let mut each = Vec::new();
        for student in people {
            let personal = self.ruling.personal.get(&student.map(|(index, _)| index));
            let personal = personal.cloned().unwrap_or_default();
            let spent = lateness.map_or(Some(0), |(policy, days)| {
                Share::days_to_spend(&personal, policy, days)
            });
            // The team's figures must not show who is excused.
            each.push(spent);
            let spent = if personal.excused.is_some() {
                Some(0)
            } else {
                spent
            };
            if spent.is_none() {
                let name = student.map_or(&self.team.name, |(_, student)| &student.name);
                let cause = format!(
                    "The hand-in was late, and the late days that {name} has left depend on a grade that is held in an earlier assignment. Settle that one first."
                );
                self.holds.push(Hold::new(cause, []));
            }
            self.shares.push(Share {
                student,
                personal,
                banked_days: spent.unwrap_or_default(),
                penalty: None,
                unadjusted: None,
                grade: None,
            });
        }
        each.dedup();
        if let [Some(days)] = each[..] {
            self.banked_days = days;
        }
        let earned: Option<Points> = self.parts.iter().chain(&self.marks.points).copied().sum();
        let [credit, _] = Change::sums(&self.ruling.extra_credit);
        // The penalty and the total, with this many days forgiven.
        let after = |forgiven: u32| {
            let (penalty, points) = match (self.ruling.points_of("total"), &scheme.policy) {
                (Some(total), _) => (None, total),
                (None, None) => (Some(Points::ZERO), earned?),
                (None, Some(policy)) => {
                    let penalty = policy.penalty(earned?, self.days_late? - forgiven);
                    (Some(penalty), earned?.less(penalty))
                }
            };
            (self.holds.is_empty()).then(|| (penalty, [points, credit].into_iter().sum()))
        };
        let (penalty, total) = after(self.banked_days).unzip();
        (self.penalty, self.total) = (penalty.flatten(), total);
        for share in &mut self.shares {
            let (penalty, points) = after(share.banked_days).unzip();
            (share.penalty, share.unadjusted) = (penalty.flatten(), points);
            share.grade = Share::grade(&share.personal, points);
        }
    }

    fn part_points(
        &mut self,
        scheme: &Scheme,
        part: &rubric::Part,
        graded: &Part,
    ) -> Option<Points> {
        let decided = |check: &Check| {
            let own =
                (!check.undecided || check.max_points == Points::ZERO).then_some(check.points);
            self.ruling
                .points_of(&format!("{}/{}", part.id, check.id))
                .or(own)
        };
        let hold = match handed_in::hold_on(scheme, self.team, part, graded) {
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
                    // Grading again is the cure for a fault of ours.
                    let remedy = (!graded.has_passing_error()).then_some(remedy);
                    Hold::new(format!("{of}: {}", cause.message), remedy)
                }
            },
        };
        self.holds.push(hold);
        None
    }

    /// The points that every member gets, if they all get the same.
    pub fn shared_points(&self) -> Option<Points> {
        self.shares.first()?.points().filter(|_| !self.is_split())
    }

    /// The members whose grades are not the team's total.
    pub fn exceptions(&self) -> impl Iterator<Item = (&Student, Grade)> {
        let graded = (self.shares.iter()).filter_map(|it| Some((it.student?.1, it.grade?)));
        graded.filter(|&(_, grade)| Some(grade) != self.total.map(Grade::Points))
    }

    /// Whether partners have different grades.
    pub fn is_split(&self) -> bool {
        self.shares
            .windows(2)
            .any(|two| two[0].grade != two[1].grade)
    }

    /// One member's share, given by index in the roster.
    pub fn share_of(&self, student: usize) -> Option<&Share<'a>> {
        let is_theirs = |share: &&Share| share.student.is_some_and(|(index, _)| index == student);
        self.shares.iter().find(is_theirs)
    }

    /// What one member gets. An excused student has a grade even if the team has no total.
    pub fn grade_of(&self, student: usize) -> Option<Grade> {
        self.share_of(student)?.grade
    }

    /// The banked late days that a member has spent, with this assignment's.
    pub fn days_used(&self, share: &Share) -> DaysUsed {
        let is_time_stale = |it: &Decided| it.is_stale && it.table == "handed_in";
        let is_open = self.team.hand_in.is_some()
            && share.grade.is_none()
            && (self.days_late.is_none() || self.ruling.decided.iter().any(is_time_stale));
        match share.personal.days_used {
            DaysUsed::Known(used) if !is_open => DaysUsed::Known(used + share.banked_days),
            _ => DaysUsed::Unsettled,
        }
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
            (None, _) if !self.holds.is_empty() => GradeStatus::Held,
            (None, None) => GradeStatus::Missing,
            (None, _) => GradeStatus::Unmarked,
        }
    }
}

/// A cell for a number that may not be known.
pub fn shown(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

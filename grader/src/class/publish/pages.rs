//! The class's page for staff.

use askama::Template;
use warpgrade_reference::text::joined;

use super::changes::Change;
use super::feedback;
use super::plot::{self, Plot};
use super::standouts::{self, Failure};
use crate::checks::speed::tidy;
use crate::class::download::Arrival;
use crate::class::hold::{Hold, Remedy};
use crate::class::share::Share;
use crate::class::similarity::Similarity;
use crate::class::staff::ruling::Decided;
use crate::class::standing::{GradeStatus, Scheme, Standing, shown};
use crate::model::points::Points;
use crate::model::report::FindingKind;
use crate::model::report::{Scale, Status};
use crate::model::rubric;
use crate::render::html;

#[derive(Template)]
#[template(path = "index.html")]
struct Index<'a> {
    scheme: &'a Scheme<'a>,
    tally: String,
    similarity: &'a Similarity,
    /// How many write-ups wait for marks, if any do.
    to_mark: Option<String>,
    notices: Vec<String>,
    changes: &'a [Change],
    plots: Vec<Plot>,
    headings: Vec<String>,
    rows: Vec<Row<'a>>,
    failures: Vec<Failure>,
}

struct Row<'a> {
    name: &'a str,
    folder: Option<String>,
    members: Vec<Member>,
    status: GradeStatus,
    figures: Vec<Figure>,
    holds: Vec<Hold>,
    concerns: Vec<String>,
    decided: &'a [Decided],
    /// For each question, the mark and what was measured.
    answers: Vec<(String, Vec<String>)>,
    intake: Vec<String>,
}

struct Member {
    name: String,
    /// Their grade and the path of their page, if those are not the team's.
    own: Option<(String, Option<String>)>,
}

struct Figure {
    text: String,
    falls_short: bool,
    /// What staff decided about it.
    decided: String,
}

impl Figure {
    fn new(value: Option<impl ToString>, falls_short: bool) -> Self {
        Self {
            text: shown(value),
            falls_short,
            decided: String::new(),
        }
    }

    fn marked(mut self, standing: &Standing, bears_on_it: impl Fn(&Decided) -> bool) -> Self {
        let decided = standing.ruling.decided.iter().filter(|it| bears_on_it(it));
        self.decided = joined(decided.map(|it| &it.effect), "; ");
        self
    }
}

impl Index<'_> {
    fn any(&self, has: fn(&Row) -> bool) -> bool {
        self.rows.iter().any(has)
    }

    fn has_holds(&self) -> bool {
        self.any(|row| !row.holds.is_empty())
    }

    fn has_concerns(&self) -> bool {
        self.any(|row| !row.concerns.is_empty())
    }

    fn has_decisions(&self) -> bool {
        self.any(|row| !row.decided.is_empty())
    }
}

/// A check on speed, which gets a column and a plot.
struct Timed<'a> {
    /// Its part's index.
    part: usize,
    check: &'a str,
    /// The part's id, and the check's too where the part has several.
    name: String,
    unit: Scale,
    threshold: f64,
}

impl Timed<'_> {
    fn speed(&self, standing: &Standing) -> Option<f64> {
        Some(
            standing
                .report?
                .parts
                .get(self.part)?
                .facts
                .reading(self.check)?
                .speed,
        )
    }
}

fn timed<'a>(scheme: &'a Scheme) -> Vec<Timed<'a>> {
    let in_part = |(index, part): (usize, &'a &rubric::Part)| {
        part.speeds().map(move |(check, rate)| Timed {
            part: index,
            check: &check.id,
            name: match part.speeds().count() {
                1 => part.id.clone(),
                _ => format!("{} {}", part.id, check.id),
            },
            unit: rate.scale,
            threshold: rate.threshold,
        })
    };
    scheme.parts.iter().enumerate().flat_map(in_part).collect()
}

fn score(standing: &Standing) -> Option<Points> {
    standing.parts.iter().copied().sum()
}

fn members(standing: &Standing) -> Vec<Member> {
    let member = |share: &Share| {
        let grade = share.grade.map_or("no grade".into(), |it| it.to_string());
        let page = standing.report.map(|_| feedback::page_of(standing, share));
        let name = share.student.map(|(_, student)| student.name.clone());
        Member {
            name: name.unwrap_or_default(),
            own: (share.is_personal()).then(|| (grade, page.map(|it| it.display().to_string()))),
        }
    };
    standing.shares.iter().map(member).collect()
}

/// A team that handed in nothing is not held, but it has no grade until staff give it one.
fn holds(scheme: &Scheme, standing: &Standing) -> Vec<Hold> {
    let mut holds = standing.holds.clone();
    if standing.status() == GradeStatus::Missing
        && standing.shares.iter().any(|it| it.grade.is_none())
    {
        let mut remedy = Remedy::overriding(&standing.team.name, "total", scheme.max_total());
        remedy.pin_to(&standing.ruling.files);
        holds.push(Hold::new("Handed in nothing.", [remedy]));
    }
    holds
}

/// The text of `index.html`.
pub fn index(
    scheme: &Scheme,
    similarity: &Similarity,
    standings: &[Standing],
    notices: &[String],
    changes: &[Change],
) -> askama::Result<String> {
    let timed = timed(scheme);
    let values = |value: &dyn Fn(&Standing) -> Option<f64>| -> Vec<_> {
        standings
            .iter()
            .filter_map(|standing| Some((standing.team.name.as_str(), value(standing)?)))
            .collect()
    };
    let scores = values(&|standing| score(standing).map(Points::value));
    let mut plots = vec![plot::histogram(
        format!("Points from the parts, of {}", scheme.max_score()),
        &scores,
        scheme.max_score().value(),
        None,
        false,
    )];
    let mut headings = vec![
        format!("Total / {}", scheme.max_total()),
        format!("Parts / {}", scheme.max_score()),
    ];
    headings.extend(scheme.parts.iter().map(|part| part.id.clone()));
    for timed in &timed {
        let Timed { name, unit, .. } = timed;
        let quantity = unit.quantity();
        plots.push(plot::histogram(
            format!(
                "{}{} of {name}, {unit}",
                quantity[..1].to_uppercase(),
                &quantity[1..]
            ),
            &values(&|standing| Some(unit.figure(timed.speed(standing)?))),
            scheme.device.peak_in(*unit).unwrap_or_default(),
            Some(tidy(unit.figure(timed.threshold))),
            *unit == Scale::Time,
        ));
        headings.push(format!("{name} {unit}"));
    }
    headings.extend(scheme.policy.iter().map(|_| "Days late".into()));
    let concerns = standouts::concerns(scheme, similarity, standings);
    let notices = notices.to_vec();
    let rows = standings.iter().zip(concerns).map(|(standing, concerns)| {
        let on_total =
            |it: &Decided| it.part.is_none() && ["override", "extra_credit"].contains(&it.table);
        let mut figures = vec![
            Figure::new(standing.total, false).marked(standing, on_total),
            Figure::new(score(standing), false),
        ];
        let parts = standing.parts.iter().zip(&scheme.parts);
        figures.extend(parts.map(|(&points, part)| {
            Figure::new(points, points.is_some_and(|points| points < part.points()))
                .marked(standing, |it| it.part.as_ref() == Some(&part.id))
        }));
        figures.extend(timed.iter().map(|timed| {
            let speed = timed.speed(standing);
            Figure::new(
                speed.map(|speed| timed.unit.number(speed)),
                speed.is_some_and(|speed| speed < timed.threshold),
            )
        }));
        figures.extend(scheme.policy.iter().map(|_| {
            Figure::new(standing.days_late, standing.days_late > Some(0)).marked(standing, |it| {
                ["extension", "handed_in"].contains(&it.table)
            })
        }));
        Row {
            name: &standing.team.name,
            folder: standing.report.map(|_| standing.team.folder()),
            members: members(standing),
            status: standing.status(),
            figures,
            holds: holds(scheme, standing),
            concerns,
            decided: &standing.ruling.decided,
            answers: answers(scheme, standing),
            intake: intake(standing),
        }
    });

    let index = Index {
        scheme,
        to_mark: standouts::to_mark(scheme, standings),
        changes,
        tally: standouts::tally(standings),
        similarity,
        notices,
        plots,
        headings,
        rows: rows.collect(),
        failures: standouts::failures(standings),
    };
    index.render().map(|page| html::cleaned(&page))
}

fn answers(scheme: &Scheme, standing: &Standing) -> Vec<(String, Vec<String>)> {
    let Some(report) = standing.report else {
        return Vec::new();
    };
    let answer = |(question, mark): (&&crate::model::rubric::Question, &Option<Points>)| {
        let mut lines = Vec::new();
        for part in report
            .parts
            .iter()
            .filter(|part| Some(&part.id) == question.part.as_ref())
        {
            lines.extend(part.facts.lines());
            lines.extend(
                part.checks
                    .iter()
                    .filter(|check| check.status == Status::Fail)
                    .map(|check| format!("failed {}", check.id)),
            );
            lines.extend(part.findings.iter().map(|finding| {
                format!(
                    "{}: {}",
                    finding.kind,
                    crate::strings::clipped(&finding.message, 240)
                )
            }));
        }
        (shown(*mark), lines)
    };
    scheme
        .questions
        .iter()
        .zip(&standing.marks.points)
        .map(answer)
        .collect()
}

fn intake(standing: &Standing) -> Vec<String> {
    let Some(hand_in) = &standing.team.hand_in else {
        return vec!["Nothing.".into()];
    };
    let mut lines = vec![match standing.team.matched.as_str() {
        "" => format!("{}.", hand_in.label),
        clue => format!("{}, by {clue}.", hand_in.label),
    }];
    match &hand_in.arrival {
        Arrival::At(time) => lines.push(format!("Handed in at {time}.")),
        Arrival::Late => lines.push("Marked late.".into()),
        Arrival::OnTime | Arrival::Unknown => {}
    }
    lines.extend(hand_in.notes.iter().cloned());
    let findings = standing
        .report
        .iter()
        .flat_map(|report| &report.parts)
        .flat_map(|part| &part.findings);
    lines.extend(
        findings
            .filter(|finding| finding.kind == FindingKind::FileMatch)
            .map(|finding| finding.message.clone()),
    );
    lines
}

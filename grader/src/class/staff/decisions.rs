//! `decisions.toml`: what staff have decided. Grading reads it and never changes it.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use toml::{Spanned, Value};

use super::late::Policy;
use super::placing::{Assignment, FileChoice, Placing};
use super::source::Source;
use crate::class::error::StaffFileError;
use crate::class::people::teams::Class;
use crate::class::table;
use crate::class::times::Deadline;
use crate::model::points::Points;
use crate::model::rubric::Rubric;
use crate::strings;

/// The version of this file and of the marks sheet beside it.
const FORMAT: i64 = 1;

pub const FILE_NAME: &str = "decisions.toml";

/// What staff start from: every kind of decision, commented out.
pub const TEMPLATE: &str = include_str!("../../../templates/decisions.toml");

type Text = Spanned<String>;

#[derive(Deserialize)]
struct Versioned {
    format: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    #[serde(rename = "format")]
    _format: i64,
    late: Option<Late>,
    #[serde(rename = "override")]
    overrides: Vec<WrittenOverride>,
    extension: Vec<Extension>,
    handed_in: Vec<HandedIn>,
    file: Vec<FileChoice>,
    submission: Vec<Assignment>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Late {
    due: Spanned<Value>,
    time_zone: Text,
    percent_per_day: Spanned<f64>,
    #[serde(default)]
    grace_minutes: u16,
    max_percent: Option<Spanned<f64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenOverride {
    team: Text,
    of: Text,
    points: Spanned<Points>,
    reason: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Extension {
    team: Text,
    due: Spanned<Value>,
    reason: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HandedIn {
    team: Text,
    at: Spanned<Value>,
}

/// The file, read but not yet joined to the class.
pub struct Decisions {
    source: Source,
    written: Written,
}

/// Points that staff set in place of the grader's.
#[derive(Clone)]
pub struct Override {
    /// `total`, a part's id, or `part/check`.
    pub of: String,
    pub points: Points,
    pub reason: String,
}

/// What was decided about one team.
#[derive(Clone, Default)]
pub struct Ruling {
    pub overrides: Vec<Override>,
    pub extension: Option<Deadline>,
    pub handed_in: Option<Timestamp>,
}

impl Ruling {
    pub fn points_of(&self, of: &str) -> Option<Points> {
        self.overrides
            .iter()
            .find(|decided| decided.of == of)
            .map(|decided| decided.points)
    }
}

impl Decisions {
    /// With no file, nothing has been decided.
    pub fn read(path: &Path) -> Result<Self, StaffFileError> {
        let source = if path.exists() {
            table::read_text(path)?
        } else {
            TEMPLATE.into()
        };
        let mut decisions = Self {
            source: Source {
                path: path.into(),
                text: source,
            },
            written: Written::default(),
        };
        let wrong = |error: toml::de::Error| {
            decisions.source.at(
                error.span().unwrap_or_default(),
                format!("{}.", error.message().trim()),
            )
        };
        if toml::from_str::<Versioned>(&decisions.source.text)
            .map_err(wrong)?
            .format
            != Some(FORMAT)
        {
            let message = format!(
                "this warpgrade reads files that start with `format = {FORMAT}`. A later format needs a later warpgrade."
            );
            return Err(StaffFileError::new(path, None, message));
        }
        decisions.written = toml::from_str(&decisions.source.text).map_err(wrong)?;
        Ok(decisions)
    }

    pub fn placing(&self) -> Placing<'_> {
        Placing {
            source: &self.source,
            file: &self.written.file,
            submission: &self.written.submission,
        }
    }

    pub fn policy(&self) -> Result<Option<Policy>, StaffFileError> {
        let Some(late) = &self.written.late else {
            return Ok(None);
        };
        let zone = TimeZone::get(late.time_zone.get_ref().trim()).map_err(|_| {
            self.source.mistake(
                &late.time_zone,
                "there is no such time zone. Give one such as \"America/New_York\" or \"UTC\".",
            )
        })?;
        let percent = |value: &Spanned<f64>| {
            Some(*value.get_ref())
                .filter(|percent| (0.0..=100.0).contains(percent))
                .ok_or_else(|| {
                    self.source
                        .mistake(value, "give a percentage from 0 to 100.")
                })
        };
        Ok(Some(Policy {
            due: self.source.time(&late.due, &zone)?,
            zone,
            grace_minutes: late.grace_minutes,
            percent_per_day: percent(&late.percent_per_day)?,
            max_percent: late.max_percent.as_ref().map_or(Ok(100.0), percent)?,
        }))
    }

    /// What was decided about each team, in the class's order.
    pub fn rulings(
        &self,
        class: &Class,
        rubric: &Rubric,
        policy: Option<&Policy>,
    ) -> Result<Vec<Ruling>, StaffFileError> {
        let mut rulings = vec![Ruling::default(); class.teams.len()];
        let total = rubric
            .parts
            .iter()
            .map(|part| part.points())
            .chain(rubric.questions.iter().map(|question| question.points));
        let mut targets = vec![("total".to_owned(), total.sum::<Points>())];
        for part in &rubric.parts {
            targets.push((part.id.clone(), part.points()));
            let scored = part
                .checks
                .iter()
                .filter(|check| check.points > Points::ZERO);
            targets.extend(scored.map(|check| (format!("{}/{}", part.id, check.id), check.points)));
        }
        for WrittenOverride {
            team,
            of,
            points,
            reason,
        } in &self.written.overrides
        {
            let Some((target, most)) = targets.iter().find(|(target, _)| target == of.get_ref())
            else {
                let known = targets.iter().map(|(target, _)| target.as_str());
                return Err(self.source.mistake(
                    of,
                    format!(
                        "nothing of this name earns points. {}",
                        strings::suggestion(of.get_ref(), known)
                    ),
                ));
            };
            if points.get_ref() > most {
                return Err(self.source.mistake(
                    points,
                    format!("`{target}` is worth {most} points at most."),
                ));
            }
            let overrides = &mut rulings[self.source.team(class, team)?].overrides;
            let covers = |wide: &str, narrow: &str| {
                wide == narrow || narrow.starts_with(&format!("{wide}/"))
            };
            if let Some(other) = overrides
                .iter()
                .find(|other| covers(&other.of, target) || covers(target, &other.of))
            {
                return Err(self.source.mistake(
                    of,
                    format!(
                        "this team already has an override of `{}`. Keep one.",
                        other.of
                    ),
                ));
            }
            overrides.push(Override {
                of: target.clone(),
                points: *points.get_ref(),
                reason: self.source.reason(reason)?,
            });
        }
        let zone = |team| {
            policy.map(|policy| &policy.zone).ok_or_else(|| {
                self.source
                    .mistake(team, "this needs a [late] table, for the time zone.")
            })
        };
        let twice = |team| {
            self.source
                .mistake(team, "this team already has one of these. Keep one.")
        };
        for Extension { team, due, reason } in &self.written.extension {
            self.source.reason(reason)?;
            if rulings[self.source.team(class, team)?]
                .extension
                .replace(self.source.time(due, zone(team)?)?)
                .is_some()
            {
                return Err(twice(team));
            }
        }
        for HandedIn { team, at } in &self.written.handed_in {
            if rulings[self.source.team(class, team)?]
                .handed_in
                .replace(self.source.time(at, zone(team)?)?.at.timestamp())
                .is_some()
            {
                return Err(twice(team));
            }
        }
        Ok(rulings)
    }
}

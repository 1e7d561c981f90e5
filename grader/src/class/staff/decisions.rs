//! `decisions.toml`: what staff have decided. Grading reads it and never changes it.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use toml::{Spanned, Value};

use super::late::{self, Deadline, Policy};
use crate::class::download::HandIn;
use crate::class::error::StaffFileError;
use crate::class::people::teams::Class;
use crate::class::table;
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileChoice {
    team: Text,
    part: Text,
    path: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Assignment {
    name: Text,
    team: Option<Text>,
    #[serde(default)]
    ignore: bool,
}

/// The file, read but not yet joined to the class.
pub struct Decisions {
    path: PathBuf,
    source: String,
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
            path: path.into(),
            source,
            written: Written::default(),
        };
        let wrong = |error: toml::de::Error| {
            decisions.at(
                error.span().unwrap_or_default(),
                format!("{}.", error.message().trim()),
            )
        };
        if toml::from_str::<Versioned>(&decisions.source)
            .map_err(wrong)?
            .format
            != Some(FORMAT)
        {
            let message = format!(
                "this warpgrade reads files that start with `format = {FORMAT}`. A later format needs a later warpgrade."
            );
            return Err(StaffFileError::new(path, None, message));
        }
        decisions.written = toml::from_str(&decisions.source).map_err(wrong)?;
        Ok(decisions)
    }

    fn at(&self, span: Range<usize>, message: impl Display) -> StaffFileError {
        let line = self
            .source
            .bytes()
            .take(span.start)
            .filter(|&byte| byte == b'\n')
            .count();
        let excerpt = strings::clipped(self.source.lines().nth(line).unwrap_or_default(), 160);
        let pasted = excerpt.contains(['“', '”', '‘', '’', '\u{a0}', '\u{200b}']);
        let advice = if pasted {
            " This line has a word processor's quotes or spaces: retype it."
        } else {
            ""
        };
        StaffFileError::new(
            &self.path,
            Some(line + 1),
            format!("{message}{advice}\n  {} | {excerpt}", line + 1),
        )
    }

    pub fn mistake<T>(&self, value: &Spanned<T>, message: impl Display) -> StaffFileError {
        self.at(value.span(), message)
    }

    /// For each hand-in that staff have placed, its team; none for one that they have set aside.
    pub fn assignments(
        &self,
        hand_ins: &[HandIn],
    ) -> Result<HashMap<String, Option<&Text>>, StaffFileError> {
        let mut assigned = HashMap::new();
        for Assignment { name, team, ignore } in &self.written.submission {
            let (label, labels) = (
                name.get_ref(),
                hand_ins.iter().map(|hand_in| hand_in.label.as_str()),
            );
            if !labels.clone().any(|known| known == label) {
                let near =
                    strings::closest(label, labels).map(|near| format!(" Did you mean `{near}`?"));
                return Err(self.mistake(
                    name,
                    format!(
                        "the download has no hand-in `{label}`.{}",
                        near.unwrap_or_default()
                    ),
                ));
            }
            if team.is_some() == *ignore || assigned.insert(label.clone(), team.as_ref()).is_some()
            {
                return Err(self.mistake(
                    name,
                    "give each hand-in one [[submission]], with either `team` or `ignore = true`.",
                ));
            }
        }
        Ok(assigned)
    }

    pub fn policy(&self) -> Result<Option<Policy>, StaffFileError> {
        let Some(late) = &self.written.late else {
            return Ok(None);
        };
        let zone = TimeZone::get(late.time_zone.get_ref().trim()).map_err(|_| {
            self.mistake(
                &late.time_zone,
                "there is no such time zone. Give one such as \"America/New_York\" or \"UTC\".",
            )
        })?;
        let percent = |value: &Spanned<f64>| {
            Some(*value.get_ref())
                .filter(|percent| (0.0..=100.0).contains(percent))
                .ok_or_else(|| self.mistake(value, "give a percentage from 0 to 100."))
        };
        Ok(Some(Policy {
            due: self.time(&late.due, &zone)?,
            zone,
            grace_minutes: late.grace_minutes,
            percent_per_day: percent(&late.percent_per_day)?,
            max_percent: late.max_percent.as_ref().map_or(Ok(100.0), percent)?,
        }))
    }

    fn time(&self, value: &Spanned<Value>, zone: &TimeZone) -> Result<Deadline, StaffFileError> {
        // A TOML date is read as it was typed, so that a time without seconds stays one.
        let typed = value
            .get_ref()
            .as_str()
            .or(self.source.get(value.span()))
            .unwrap_or_default();
        late::deadline(typed, zone).map_err(|reason| {
            self.mistake(
                value,
                format!("this time {reason}. Write it as \"2026-03-02 23:59\"."),
            )
        })
    }

    fn reason(&self, reason: &Text) -> Result<String, StaffFileError> {
        Some(reason.get_ref().trim().to_owned())
            .filter(|text| !text.is_empty())
            .ok_or_else(|| self.mistake(reason, "give the reason; it is part of the record."))
    }

    fn team(&self, class: &Class, name: &Text) -> Result<usize, StaffFileError> {
        class.find(name.get_ref()).map_err(|advice| {
            self.mistake(
                name,
                format!("`{}` is not one team. {advice}", name.get_ref()),
            )
        })
    }

    /// Leaves each team with the files that staff chose.
    pub fn choose_files(&self, class: &mut Class, rubric: &Rubric) -> Result<(), StaffFileError> {
        for FileChoice { team, part, path } in &self.written.file {
            let ids = rubric.parts.iter().map(|part| part.id.as_str());
            let wanted = rubric
                .parts
                .iter()
                .find(|known| known.id == *part.get_ref());
            let wanted = wanted.ok_or_else(|| {
                self.mistake(
                    part,
                    format!(
                        "there is no such part. {}",
                        strings::suggestion(part.get_ref(), ids)
                    ),
                )
            })?;
            let index = self.team(class, team)?;
            let Some(HandIn {
                submission: Ok(submission),
                notes,
                ..
            }) = &mut class.teams[index].hand_in
            else {
                return Err(self.mistake(team, "this team has no files to choose from."));
            };
            if !submission.choose(&wanted.file, path.get_ref()) {
                let paths = submission.files().take(30).map(|(path, _)| path);
                return Err(self.mistake(
                    path,
                    format!(
                        "this team has no such file. {}",
                        strings::suggestion(path.get_ref(), paths)
                    ),
                ));
            }
            notes.push(format!(
                "Staff chose {} as {}.",
                path.get_ref(),
                wanted.file
            ));
        }
        Ok(())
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
                return Err(self.mistake(
                    of,
                    format!(
                        "nothing of this name earns points. {}",
                        strings::suggestion(of.get_ref(), known)
                    ),
                ));
            };
            if points.get_ref() > most {
                return Err(self.mistake(
                    points,
                    format!("`{target}` is worth {most} points at most."),
                ));
            }
            let overrides = &mut rulings[self.team(class, team)?].overrides;
            let covers = |wide: &str, narrow: &str| {
                wide == narrow || narrow.starts_with(&format!("{wide}/"))
            };
            if let Some(other) = overrides
                .iter()
                .find(|other| covers(&other.of, target) || covers(target, &other.of))
            {
                return Err(self.mistake(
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
                reason: self.reason(reason)?,
            });
        }
        let zone = |team| {
            policy
                .map(|policy| &policy.zone)
                .ok_or_else(|| self.mistake(team, "this needs a [late] table, for the time zone."))
        };
        let twice = |team| self.mistake(team, "this team already has one of these. Keep one.");
        for Extension { team, due, reason } in &self.written.extension {
            self.reason(reason)?;
            if rulings[self.team(class, team)?]
                .extension
                .replace(self.time(due, zone(team)?)?)
                .is_some()
            {
                return Err(twice(team));
            }
        }
        for HandedIn { team, at } in &self.written.handed_in {
            if rulings[self.team(class, team)?]
                .handed_in
                .replace(self.time(at, zone(team)?)?.at.timestamp())
                .is_some()
            {
                return Err(twice(team));
            }
        }
        Ok(rulings)
    }
}

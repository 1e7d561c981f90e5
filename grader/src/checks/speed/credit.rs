//! What a speed earns, and the keys of a rubric that say so.

use std::ops::RangeInclusive;

use serde::Deserialize;
use toml::Spanned;

use crate::model::points::Points;
use crate::model::report::Scale;
use crate::model::rubric::{Keys, Mistake, optional_within, within};

/// The thresholds of one check.
#[derive(Clone, Debug, PartialEq)]
pub struct Credit {
    pub scale: Scale,
    /// Speeds and what they earn, slowest first. The last earns the check's points.
    steps: Vec<(f64, Points)>,
    /// The speed from which credit rises to the last step, evenly in the scale's figures.
    proportional_from: Option<f64>,
}

/// A threshold without the noise that its tolerance leaves in the last digits.
pub fn tidy(threshold: f64) -> f64 {
    (threshold * 1e6).round() / 1e6
}

/// One of the `steps` of partial credit, as a rubric writes it.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { min = 100, points = 5 }"
)]
struct Step {
    min: Spanned<f64>,
    points: Points,
}

/// The same for a time.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { max_ms = 8, points = 5 }"
)]
struct TimeStep {
    max_ms: Spanned<f64>,
    points: Points,
}

fn written_steps(keys: &Keys<'_>, scale: Scale) -> Result<Option<Vec<Step>>, Mistake> {
    if scale != Scale::Time {
        return Ok(keys.optional("steps")?.map(Spanned::into_inner));
    }
    let step = |TimeStep { max_ms, points }| Step {
        min: max_ms,
        points,
    };
    let steps = keys.optional::<Vec<TimeStep>>("steps")?;
    Ok(steps.map(|steps| steps.into_inner().into_iter().map(step).collect()))
}

impl Credit {
    /// One that every time meets.
    pub(super) fn unconditional() -> Self {
        Self {
            scale: Scale::Time,
            steps: vec![(0.0, Points::ZERO)],
            proportional_from: None,
        }
    }

    /// `full` is the figure that earns all the points, and lies in `range`.
    pub(super) fn read(
        keys: &Keys<'_>,
        scale: Scale,
        full: &Spanned<f64>,
        range: RangeInclusive<f64>,
    ) -> Result<Self, Mistake> {
        let figure = within(full, range)?;
        let full = (scale.figure(figure), keys.points);
        let tolerance = optional_within(keys.optional("tolerance")?.as_ref(), 0.0..=0.5)?;
        let written = written_steps(keys, scale)?;
        let from = keys.optional::<f64>("proportional_from")?;
        let mut steps = Vec::new();
        for step in written.iter().flatten() {
            let (last, this) = (
                steps.last().copied().unwrap_or_default(),
                (scale.figure(*step.min.get_ref()), step.points),
            );
            let is_under =
                |low: (f64, Points), high: (f64, Points)| low.0 < high.0 && low.1 < high.1;
            if !is_under(last, this) || !is_under(this, full) {
                return Err(Mistake::at(
                    &step.min,
                    "each step needs more speed and more points than the one before, and less of both than the check itself.",
                ));
            }
            steps.push(this);
        }
        steps.push(full);
        if let Some(from) = &from {
            if written.is_some() {
                return Err(Mistake::at(
                    from,
                    "credit comes in `steps` or is proportional. Remove one of the two keys.",
                ));
            }
            let start = *from.get_ref();
            if !start.is_finite()
                || !(0.0..full.0).contains(&scale.figure(start))
                || full.1 == Points::ZERO
            {
                let starts = match scale {
                    Scale::Time => format!("a time slower than {figure} ms"),
                    _ => format!("a speed from 0 to under {figure}"),
                };
                return Err(Mistake::at(
                    from,
                    format!(
                        "proportional credit needs a check with points, and starts at {starts}."
                    ),
                ));
            }
        }
        let eased = |speed: f64| match scale {
            Scale::Time => speed / (1.0 + tolerance.unwrap_or(0.0)),
            _ => speed * (1.0 - tolerance.unwrap_or(0.0)),
        };
        Ok(Self {
            scale,
            steps: (steps
                .into_iter()
                .map(|(speed, points)| (eased(speed), points)))
            .collect(),
            proportional_from: from.map(|from| eased(scale.figure(from.into_inner()))),
        })
    }

    /// The speeds at which the credit jumps, slowest first.
    pub fn thresholds(&self) -> impl Iterator<Item = f64> + '_ {
        self.steps.iter().map(|&(speed, _)| speed)
    }

    /// The speed that earns every point.
    pub fn full(&self) -> f64 {
        self.thresholds().last().unwrap_or_default()
    }

    /// What `speed` earns.
    pub fn earned(&self, speed: f64) -> Points {
        let reached = self.steps.iter().rfind(|(least, _)| speed >= *least);
        match (reached, self.proportional_from, self.steps.last()) {
            (Some(&(_, points)), ..) => points,
            (None, Some(from), Some(&(full, points))) => {
                let [now, from, full] = [speed, from, full].map(|it| self.scale.figure(it));
                points.share((now - from) / (full - from))
            }
            _ => Points::ZERO,
        }
    }

    /// The figure of one of its thresholds.
    pub fn figure(&self, threshold: f64) -> f64 {
        tidy(self.scale.figure(threshold))
    }

    /// What earns every point, in words.
    pub fn needed(&self) -> String {
        let figure = self.figure(self.full());
        match self.scale {
            Scale::Rate(unit) => format!("{figure} {unit}"),
            Scale::Time => format!("{figure} ms or less"),
            Scale::Relative => format!("{figure} times its speed"),
        }
    }
}

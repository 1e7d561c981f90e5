//! The three ways of stating a speed: as a rate, as a time, and relative to the staff's solution.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Rate, Unit};

/// What a check's speeds mean. A *speed* is always better when it is higher, and its *figure* is what
/// a reader is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Rate(Unit),
    /// Calls in a millisecond, whose figure is the milliseconds of one call.
    Time,
    /// The time of the staff's solution, divided by the team's.
    Relative,
}

impl fmt::Display for Scale {
    /// The unit of its figures.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rate(unit) => unit.fmt(f),
            Self::Time => f.write_str("ms"),
            Self::Relative => f.write_str("× staff"),
        }
    }
}

impl Scale {
    /// What its figures are called.
    pub fn quantity(self) -> &'static str {
        match self {
            Self::Rate(unit) => unit.quantity(),
            Self::Time => "time",
            Self::Relative => "relative speed",
        }
    }

    /// The figure of a speed, and equally the speed of a figure.
    pub fn figure(self, speed: f64) -> f64 {
        match self {
            Self::Time => speed.recip(),
            _ => speed,
        }
    }

    fn decimals(self, figure: f64) -> usize {
        match figure {
            ..0.1 if self == Self::Time => 4,
            ..10.0 => 3,
            _ => 1,
        }
    }

    /// The figure of a speed, with no unit.
    pub fn number(self, speed: f64) -> String {
        let figure = self.figure(speed);
        format!("{figure:.*}", self.decimals(figure))
    }

    /// The same, rounded towards the slower so that a miss never reads as its threshold.
    pub fn cautious_number(self, speed: f64) -> String {
        let figure = self.figure(speed);
        let shift = 10_f64.powi(self.decimals(figure) as i32);
        let rounded = match self {
            // Taking a reciprocal twice may leave a last bit over.
            Self::Time => (figure * shift - 1e-9).ceil(),
            _ => (figure * shift).floor(),
        };
        self.number(self.figure(rounded / shift))
    }

    /// The same, with its unit.
    pub fn shown(self, speed: f64) -> String {
        format!("{} {self}", self.cautious_number(speed))
    }
}

/// The time of a correct output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Time {
    /// The id of the check that asked for it.
    pub check: String,
    /// The median of the timed replays.
    pub median_ms: f64,
    /// The slowest of them.
    pub slowest_ms: f64,
    /// The fastest.
    pub fastest_ms: f64,
    /// How many there were.
    pub replays: u32,
    /// The median of the control copies that ran between them.
    pub control_tb_per_s: f64,
    /// The median of the staff's solution in the same run, if the check is relative to that.
    pub solution_ms: Option<f64>,
}

impl Time {
    /// All of it, in a line.
    pub fn line(&self) -> String {
        let ms = |ms: f64| Scale::Time.number(ms.recip());
        let solution = (self.solution_ms).map(|it| format!("; staff's solution {} ms", ms(it)));
        format!(
            "{} {} ms (median of {}, {} to {}{})",
            self.check,
            ms(self.median_ms),
            self.replays,
            ms(self.fastest_ms),
            ms(self.slowest_ms),
            solution.unwrap_or_default()
        )
    }
}

/// The median behind one check on speed.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub check: String,
    pub scale: Scale,
    pub speed: f64,
    pub control_tb_per_s: f64,
}

impl From<Rate> for Reading {
    fn from(rate: Rate) -> Self {
        Self {
            check: rate.check,
            scale: Scale::Rate(rate.unit),
            speed: rate.median,
            control_tb_per_s: rate.control_tb_per_s,
        }
    }
}

impl From<&Time> for Reading {
    fn from(time: &Time) -> Self {
        Self {
            check: time.check.clone(),
            scale: time.solution_ms.map_or(Scale::Time, |_| Scale::Relative),
            speed: time.solution_ms.unwrap_or(1.0) / time.median_ms,
            control_tb_per_s: time.control_tb_per_s,
        }
    }
}

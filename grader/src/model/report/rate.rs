//! Measured speeds, and their units.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Scale;

/// What a speed counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    /// 10^12 bytes read or written.
    #[serde(rename = "TB/s")]
    TbPerS,
    /// 10^12 floating-point operations.
    #[serde(rename = "TFLOP/s")]
    TflopPerS,
    /// 10^9 elements of the first input.
    #[serde(rename = "Gitems/s")]
    GitemsPerS,
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TbPerS => "TB/s",
            Self::TflopPerS => "TFLOP/s",
            Self::GitemsPerS => "Gitems/s",
        })
    }
}

impl Unit {
    /// What a speed in this unit is called.
    pub fn quantity(self) -> &'static str {
        match self {
            Self::TbPerS => "bandwidth",
            Self::TflopPerS | Self::GitemsPerS => "throughput",
        }
    }

    /// A speed and the unit, rounded down so that a miss never reads as its threshold.
    pub fn rounded_down(self, speed: f64) -> String {
        Scale::Rate(self).shown(speed)
    }
}

/// The speed of a correct output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    /// The id of the check that asked for it.
    pub check: String,
    /// The unit of the next three.
    pub unit: Unit,
    /// The median of the timed replays.
    pub median: f64,
    /// The slowest of them.
    pub slowest: f64,
    /// The fastest.
    pub fastest: f64,
    /// How many there were.
    pub replays: u32,
    /// The median of the control copies that ran between them.
    pub control_tb_per_s: f64,
}

impl Rate {
    /// The median, with no unit.
    pub fn figure(&self) -> String {
        Scale::Rate(self.unit).number(self.median)
    }

    /// All of it, in a line.
    pub fn line(&self) -> String {
        let [median, slowest, fastest] = [self.median, self.slowest, self.fastest]
            .map(|speed| Scale::Rate(self.unit).number(speed));
        format!(
            "{} {median} {} (median of {}, {slowest} to {fastest}; control copy {:.3}{})",
            self.check,
            self.unit,
            self.replays,
            self.control_tb_per_s,
            if self.unit == Unit::TbPerS {
                ""
            } else {
                " TB/s"
            }
        )
    }
}

/// A [`Rate`] in TB/s, under the names that a report gives its `bandwidth`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bandwidth {
    /// The median of the timed replays.
    pub tb_per_s: f64,
    /// The slowest of them.
    pub slowest_tb_per_s: f64,
    /// The fastest.
    pub fastest_tb_per_s: f64,
    /// How many there were.
    pub replays: u32,
    /// The median of the control copies that ran between them.
    pub control_tb_per_s: f64,
}

impl From<&Rate> for Bandwidth {
    fn from(rate: &Rate) -> Self {
        Self {
            tb_per_s: rate.median,
            slowest_tb_per_s: rate.slowest,
            fastest_tb_per_s: rate.fastest,
            replays: rate.replays,
            control_tb_per_s: rate.control_tb_per_s,
        }
    }
}

impl From<Bandwidth> for Rate {
    fn from(bandwidth: Bandwidth) -> Self {
        Self {
            check: Unit::TbPerS.quantity().into(),
            unit: Unit::TbPerS,
            median: bandwidth.tb_per_s,
            slowest: bandwidth.slowest_tb_per_s,
            fastest: bandwidth.fastest_tb_per_s,
            replays: bandwidth.replays,
            control_tb_per_s: bandwidth.control_tb_per_s,
        }
    }
}

//! Points, kept in thousandths so that sums are exact.

use std::fmt;
use std::iter::Sum;

use serde::{Deserialize, Serialize, Serializer};

/// A number of points, from 0 to a million.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "f64")]
pub struct Points(u64);

/// A number that cannot be points.
#[derive(Debug, thiserror::Error)]
#[error("points must be from 0 to 1,000,000, with at most three decimals")]
pub struct NotPoints;

impl Points {
    /// No points.
    pub const ZERO: Self = Self(0);

    /// As a plain number.
    pub fn value(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    /// A share of them from 0 to 1, rounded down to a tenth of a point.
    pub fn share(self, share: f64) -> Self {
        Self((self.0 as f64 * share.clamp(0.0, 1.0) + 1e-9) as u64 / 100 * 100)
    }

    /// What is left of them without `other`.
    pub fn less(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl TryFrom<f64> for Points {
    type Error = NotPoints;

    fn try_from(value: f64) -> Result<Self, NotPoints> {
        let thousandths = (value * 1000.0).round();
        let exact = (value * 1000.0 - thousandths).abs() < 1e-6;
        (exact && (0.0..=1e6).contains(&value))
            .then_some(Self(thousandths as u64))
            .ok_or(NotPoints)
    }
}

impl Sum for Points {
    fn sum<I: Iterator<Item = Self>>(points: I) -> Self {
        Self(points.map(|points| points.0).sum())
    }
}

impl fmt::Display for Points {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(f)
    }
}

impl Serialize for Points {
    /// Whole points are written as integers, which a script can read as either.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 % 1000 {
            0 => serializer.serialize_u64(self.0 / 1000),
            _ => serializer.serialize_f64(self.value()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tenths_add_up_exactly_and_nonsense_is_refused() {
        let total: Points = [0.1; 10]
            .into_iter()
            .map(|tenth| Points::try_from(tenth).unwrap())
            .sum();
        assert_eq!(
            serde_json::to_string(&[total, Points(7500)]).unwrap(),
            "[1,7.5]"
        );
        for value in [-1.0, f64::NAN, f64::INFINITY, 0.0001, 1e7] {
            assert!(Points::try_from(value).is_err(), "{value}");
        }
    }
}

//! A check on speed, from when every speed was a rate.

use crate::checks::speed::{Credit, Measured, Speed};
use crate::model::evidence::Timing;
use crate::model::points::Points;
use crate::model::report::{Scale, Unit};
use crate::model::rubric::Device;

#[derive(Clone, Debug, PartialEq)]
pub struct Rate {
    pub case: usize,
    pub unit: Unit,
    pub work: f64,
    credit: Credit,
}

impl Rate {
    pub(super) fn of(speed: &Speed) -> Option<Self> {
        let Scale::Rate(unit) = speed.credit.scale else {
            return None;
        };
        Some(Self {
            case: speed.case,
            unit,
            work: speed.work,
            credit: speed.credit.clone(),
        })
    }

    pub fn thresholds(&self) -> impl Iterator<Item = f64> + '_ {
        self.credit.thresholds()
    }

    pub fn full(&self) -> f64 {
        self.credit.full()
    }

    pub fn earned(&self, speed: f64) -> Points {
        self.credit.earned(speed)
    }
}

impl From<Rate> for Speed {
    fn from(mut rate: Rate) -> Self {
        rate.credit.scale = Scale::Rate(rate.unit);
        Self {
            case: rate.case,
            work: rate.work,
            credit: rate.credit,
        }
    }
}

impl<'a> Measured<'a> {
    pub fn of(timing: &Timing, asked: &'a Rate, device: &'a Device) -> Option<Self> {
        Self::new(timing, asked.work, &asked.credit, device)
    }
}

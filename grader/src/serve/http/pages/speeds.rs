//! The checks on speed that teams may see.

use std::any::Any;

use crate::checks::speed::{Speed, tidy};
use crate::model::report::Unit;
use crate::model::rubric::{Check, Part, Rubric, Visibility};

pub struct SpeedCheck<'a> {
    pub part: &'a Part,
    pub check: &'a Check,
    pub unit: Unit,
    /// The speed that earns all its points.
    pub full: f64,
    /// The lower speeds that earn some, slowest first.
    pub steps: Vec<f64>,
}

impl<'a> SpeedCheck<'a> {
    /// This goes by the rubric as it is now, so hiding a check hides its earlier speeds too.
    pub fn visible(rubric: &'a Rubric) -> Vec<Self> {
        let checks = rubric
            .parts
            .iter()
            .flat_map(|part| part.checks.iter().map(move |check| (part, check)));
        checks
            .filter(|(_, check)| check.visibility == Visibility::Visible)
            .filter_map(|(part, check)| {
                let speed: &Speed = (&*check.kind as &dyn Any).downcast_ref()?;
                let mut steps: Vec<_> = speed.thresholds().map(tidy).collect();
                Some(Self {
                    part,
                    check,
                    unit: speed.unit,
                    full: steps.pop()?,
                    steps,
                })
            })
            .collect()
    }

    pub fn shown(&self, speed: &f64) -> String {
        self.unit.rounded_down(*speed)
    }
}

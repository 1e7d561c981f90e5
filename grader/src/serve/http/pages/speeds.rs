//! The checks on speed that teams may see.

use std::any::Any;

use crate::checks::speed::Speed;
use crate::model::report::Scale;
use crate::model::rubric::{Check, Part, Rubric, Visibility};

pub struct SpeedCheck<'a> {
    pub part: &'a Part,
    pub check: &'a Check,
    pub unit: Scale,
    /// The figure that earns all its points.
    pub full: f64,
    /// The figures of lower speeds that earn some, slowest first.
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
                let Speed { credit, .. } = (&*check.kind as &dyn Any).downcast_ref()?;
                let mut steps: Vec<_> = credit.thresholds().map(|it| credit.figure(it)).collect();
                Some(Self {
                    part,
                    check,
                    unit: credit.scale,
                    full: steps.pop()?,
                    steps,
                })
            })
            .collect()
    }

    pub fn shown(&self, speed: &f64) -> String {
        self.unit.shown(*speed)
    }

    pub fn figure(&self, speed: &f64) -> f64 {
        self.unit.figure(*speed)
    }

    pub fn is_missed_by(&self, speed: &f64) -> bool {
        *speed < self.unit.figure(self.full)
    }
}

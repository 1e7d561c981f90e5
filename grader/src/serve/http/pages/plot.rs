//! Where a team's speeds and their thresholds go in `serve/plot.html`.

use super::speeds::SpeedCheck;
use crate::checks::speed::tidy;

// The plotted area, in an image of 340 by 190. That is about a phone's width, so text keeps its size.
pub const LEFT: f64 = 40.0;
pub const RIGHT: f64 = 334.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 166.0;

/// Keeps the first and last dots clear of the edges.
const INSET: f64 = 10.0;

pub struct Plot<'a> {
    pub speed: &'a SpeedCheck<'a>,
    pub dots: Vec<Dot>,
    pub latest: f64,
    pub best: f64,
    /// The figures that are marked on the axis, from 0.
    pub ticks: Vec<f64>,
    top: f64,
}

pub struct Dot {
    pub x: f64,
    pub speed: f64,
    pub figure: f64,
}

/// A round step that reaches `most` in five at most.
fn step(most: f64) -> f64 {
    let power = 10_f64.powf((most / 5.0).log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
    steps
        .find(|step| most <= 5.0 * step)
        .unwrap_or(10.0 * power)
}

impl<'a> Plot<'a> {
    /// `speeds` are oldest first. With none there is no plot.
    pub fn new(speed: &'a SpeedCheck<'a>, speeds: &[f64]) -> Option<Self> {
        let (&latest, best) = (speeds.last()?, speeds.iter().copied().fold(0.0, f64::max));
        let figures = speeds.iter().map(|it| speed.figure(it));
        let most = figures
            .chain(speed.steps.iter().copied())
            .fold(speed.full.max(0.001), f64::max);
        let (step, width) = (step(most), RIGHT - LEFT - 2.0 * INSET);
        let top = tidy((most / step).ceil() * step);
        let x = |index: usize| match speeds.len() {
            1 => LEFT + INSET + width / 2.0,
            count => LEFT + INSET + width * index as f64 / (count - 1) as f64,
        };
        Some(Self {
            dots: (speeds.iter().enumerate())
                .map(|(index, it)| Dot {
                    x: x(index).round(),
                    speed: *it,
                    figure: speed.figure(it),
                })
                .collect(),
            ticks: (0..=5)
                .map(|n| tidy(f64::from(n) * step))
                .filter(|&tick| tick <= top)
                .collect(),
            speed,
            latest,
            best,
            top,
        })
    }

    pub fn y(&self, figure: &f64) -> f64 {
        (BOTTOM - (BOTTOM - TOP) * figure / self.top).round()
    }

    pub fn radius(&self) -> u32 {
        if self.dots.len() > 40 { 2 } else { 4 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_has_a_few_round_steps_at_any_scale() {
        assert_eq!(
            [0.004, 2.31, 3.3, 50.0, 660.0].map(|most| tidy(step(most))),
            [0.001, 0.5, 1.0, 10.0, 200.0]
        );
    }
}

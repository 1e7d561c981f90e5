//! `rate` and `bandwidth`: the median speed against thresholds, when the card can be trusted to show it.

use super::{Judge, Verdict};
use crate::evidence::{Setback, Timing};
use crate::report::{self, Finding, Points, Unit};
use crate::rubric::{Check, Device, Rate};

/// A control copy under this share of its usual speed means a busy or throttled card.
const IDLE_SHARE: f64 = 0.95;

/// A result within this share of a threshold is timed further, and flagged.
const NEAR_SHARE: f64 = 0.02;

/// A measured speed, beside what the rubric asks and says of the card.
#[derive(Clone, Copy, Debug)]
pub struct Speed<'a> {
    rate: &'a Rate,
    device: &'a Device,
    /// The slowest replay, the median and the fastest.
    spread: [f64; 3],
    replays: u32,
    control_tb_per_s: f64,
}

/// The least, the median and the most of `work` a second.
fn spread(seconds: &[f64], work: f64) -> Option<[f64; 3]> {
    let mut speeds: Vec<_> = seconds
        .iter()
        .map(|seconds| work / seconds.max(1e-9))
        .collect();
    speeds.sort_by(f64::total_cmp);
    let median = (speeds.get(speeds.len() / 2)? + speeds[(speeds.len() - 1) / 2]) / 2.0;
    Some([speeds[0], median, speeds[speeds.len() - 1]])
}

/// A threshold without the noise that its tolerance leaves in the last digits.
pub fn tidy(threshold: f64) -> f64 {
    (threshold * 1e6).round() / 1e6
}

impl<'a> Speed<'a> {
    /// `None` if nothing was timed.
    pub fn of(timing: &Timing, rate: &'a Rate, device: &'a Device) -> Option<Self> {
        Some(Self {
            rate,
            device,
            spread: spread(&timing.plan, rate.work)?,
            replays: timing.plan.len() as u32,
            control_tb_per_s: spread(&timing.control, 2.0 * device.control_bytes as f64 / 1e12)?[1],
        })
    }

    fn median(self) -> f64 {
        self.spread[1]
    }

    /// Whether it is under this share of every threshold.
    pub fn is_under(self, share: f64) -> bool {
        self.rate
            .thresholds()
            .all(|threshold| self.median() < share * threshold)
    }

    /// Whether it misses, with a control copy too slow for that to mean anything.
    pub fn is_unfair(self) -> bool {
        self.median() < self.rate.full()
            && self.control_tb_per_s < IDLE_SHARE * self.device.control_tb_per_s
    }

    /// A threshold that noise could have put it on the other side of.
    pub fn near_threshold(self) -> Option<f64> {
        let is_near = |threshold: &f64| (self.median() - threshold).abs() <= NEAR_SHARE * threshold;
        self.rate.thresholds().find(is_near)
    }

    fn verdict(self, card: &str, on_offer: Points) -> Verdict {
        let (device, unit, median) = (self.device, self.rate.unit, self.median());
        let (reached, needed) = (unit.rounded_down(median), needed(self.rate));
        let earned = self.rate.earned(median);
        if !device.is(card) {
            Verdict::Missed(Setback::limit(format!(
                "It reached {reached} on this {card}, but the threshold of {needed} holds only on an {}.",
                device.name
            )))
        } else if let Some(peak) = device.peak(unit).filter(|&peak| median > peak) {
            Verdict::Missed(Setback::grader(format!(
                "{reached} is above the card's peak of {peak}, so the measurement is at fault. Grade again."
            )))
        } else if median >= self.rate.full() {
            Verdict::Holds(format!("It reached {reached}, and {needed} is needed."))
        } else if self.is_unfair() {
            Verdict::Missed(Setback::grader(format!(
                "It reached {reached}, but the card is busy or throttled: a plain copy got {:.3} TB/s instead of {}. Grade again when it is idle.",
                self.control_tb_per_s, device.control_tb_per_s
            )))
        } else if earned > Points::ZERO {
            let message = format!(
                "It reached {reached}, which earns {earned} of {on_offer} points. All of them need {needed}."
            );
            Verdict::Partly(earned, message)
        } else {
            Verdict::fails(format!("It reached {reached}, and {needed} is needed."))
        }
    }
}

fn needed(rate: &Rate) -> String {
    format!("{} {}", tidy(rate.full()), rate.unit)
}

impl Judge<'_> {
    pub(super) fn rate(&mut self, check: &Check, rate: &Rate) -> Verdict {
        let (device, mut timed) = (self.device, None);
        let verdict = self.given_right(rate.case, |run| {
            let speed = run
                .timing
                .as_ref()
                .and_then(|timing| Speed::of(timing, rate, device));
            let Some((speed, card)) = speed.zip(run.device.as_ref()) else {
                return Verdict::Missed(Setback::limit(format!(
                    "The simulator gives no {}. Only an {} can show whether this reaches {}.",
                    rate.unit.quantity(),
                    device.name,
                    needed(rate)
                )));
            };
            timed = Some((speed, device.is(card)));
            speed.verdict(card, check.points)
        });
        let Some((speed, counts)) = timed else {
            return verdict;
        };
        let [slowest, median, fastest] = speed.spread;
        let measured = report::Rate {
            check: check.id.clone(),
            unit: rate.unit,
            median,
            slowest,
            fastest,
            replays: speed.replays,
            control_tb_per_s: speed.control_tb_per_s,
        };
        if rate.unit == Unit::TbPerS {
            self.facts.bandwidth = Some((&measured).into());
        }
        self.facts.rates.push(measured);
        if let Some(threshold) = speed.near_threshold().filter(|_| counts) {
            let message = format!(
                "{median:.4} {0}, the median of {1} replays, is within 2% of {2} {0}.",
                rate.unit,
                speed.replays,
                tidy(threshold)
            );
            self.findings
                .push(Finding::new("near-threshold", message).for_staff());
        }
        verdict
    }
}

//! From timed samples to a median, and from that to a verdict if the card can be trusted.

use super::Credit;
use crate::model::check::Verdict;
use crate::model::evidence::{Problem, Timing};
use crate::model::points::Points;
use crate::model::report::{self, Facts, Scale, Unit};
use crate::model::rubric::Device;
use crate::strings::with_article;

/// The samples that are taken.
pub(super) const SAMPLES: u32 = 20;

/// A plan under [`FAR_BELOW`] of every threshold gets only this many: each may take seconds.
pub(super) const FEW_SAMPLES: u32 = 3;
pub(super) const FAR_BELOW: f64 = 0.25;

/// A result within this share of a threshold is flagged, and gets [`MANY_SAMPLES`].
pub(super) const NEAR_SHARE: f64 = 0.02;
pub(super) const MANY_SAMPLES: usize = 100;

/// A control copy under this share of its usual speed means a busy or throttled card.
pub const IDLE_SHARE: f64 = 0.95;

/// The same between the team's control copies and the staff's, each of which has its own noise.
const ALIKE_SHARE: f64 = 0.9;

/// A measured speed, beside what the rubric asks and says of the card.
#[derive(Clone, Copy, Debug)]
pub struct Measured<'a> {
    asked: &'a Credit,
    device: &'a Device,
    /// A speed is this, divided by a replay's seconds.
    pub(super) work: f64,
    /// The slowest replay, the median and the fastest.
    spread: [f64; 3],
    pub(super) replays: u32,
    control_tb_per_s: f64,
    /// That of the staff's solution, if the speed is relative to it.
    solution_control: Option<f64>,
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

fn control(timing: &Timing, device: &Device) -> Option<f64> {
    Some(spread(&timing.control, 2.0 * device.control_bytes as f64 / 1e12)?[1])
}

impl<'a> Measured<'a> {
    /// `None` if nothing was timed.
    pub(crate) fn new(
        timing: &Timing,
        work: f64,
        asked: &'a Credit,
        device: &'a Device,
    ) -> Option<Self> {
        Some(Self {
            asked,
            device,
            work,
            spread: spread(&timing.plan, work)?,
            replays: timing.plan.len() as u32,
            control_tb_per_s: control(timing, device)?,
            solution_control: None,
        })
    }

    /// The same, relative to the times of the staff's `solution`.
    pub(super) fn beside(
        timing: &Timing,
        solution: &Timing,
        asked: &'a Credit,
        device: &'a Device,
    ) -> Option<Self> {
        let seconds = spread(&solution.plan, 1.0)?[1].recip();
        Some(Self {
            solution_control: Some(control(solution, device)?),
            ..Self::new(timing, seconds, asked, device)?
        })
    }

    pub(super) fn median(self) -> f64 {
        self.spread[1]
    }

    /// Whether the thresholds hold on the card of this name.
    pub(super) fn counts_on(self, card: &str) -> bool {
        self.asked.scale == Scale::Relative || self.device.is(card)
    }

    /// Whether it is under this share of every threshold.
    pub fn is_under(self, share: f64) -> bool {
        self.asked
            .thresholds()
            .all(|threshold| self.median() < share * threshold)
    }

    /// Whether it misses, with a control copy too slow for that to mean anything.
    pub fn is_unfair(self) -> bool {
        let idle = IDLE_SHARE * self.device.control_tb_per_s;
        let least = self.solution_control.map_or(idle, |it| ALIKE_SHARE * it);
        self.median() < self.asked.full() && self.control_tb_per_s < least
    }

    /// Whether it does not miss outright, beside a solution that had the busier card.
    fn is_flattered(self) -> bool {
        let counts =
            self.median() >= self.asked.full() || self.asked.earned(self.median()) > Points::ZERO;
        counts && (self.solution_control).is_some_and(|it| it < ALIKE_SHARE * self.control_tb_per_s)
    }

    /// A threshold that noise could have put it on the other side of.
    pub fn near_threshold(self) -> Option<f64> {
        let is_near = |threshold: &f64| (self.median() - threshold).abs() <= NEAR_SHARE * threshold;
        self.asked.thresholds().find(is_near)
    }

    /// How many samples it takes to hold this speed against the thresholds. A stored result has fewer
    /// if staff have since moved a threshold towards it.
    pub(super) fn samples_needed(self) -> u32 {
        if self.near_threshold().is_some() {
            MANY_SAMPLES as u32
        } else if self.is_under(FAR_BELOW) {
            FEW_SAMPLES
        } else {
            SAMPLES
        }
    }

    fn ms(self, speed: f64) -> f64 {
        1e3 * self.work / speed
    }

    /// Adds its figures to a report's.
    pub(super) fn add_to(self, facts: &mut Facts, check: &str) {
        let [slowest, median, fastest] = self.spread;
        let (check, replays, control_tb_per_s) =
            (check.into(), self.replays, self.control_tb_per_s);
        let Scale::Rate(unit) = self.asked.scale else {
            return facts.times.push(report::Time {
                check,
                median_ms: self.ms(median),
                slowest_ms: self.ms(slowest),
                fastest_ms: self.ms(fastest),
                replays,
                control_tb_per_s,
                solution_ms: self.solution_control.map(|_| self.ms(1.0)),
            });
        };
        let rate = report::Rate {
            check,
            unit,
            median,
            slowest,
            fastest,
            replays,
            control_tb_per_s,
        };
        if unit == Unit::TbPerS {
            facts.bandwidth = Some((&rate).into());
        }
        facts.rates.push(rate);
    }

    /// What it did, in words that follow "It".
    fn reached(self) -> String {
        let (scale, median) = (self.asked.scale, self.median());
        let ms = |speed| Scale::Time.number(self.ms(speed).recip());
        match scale {
            Scale::Rate(_) => format!("reached {}", scale.shown(median)),
            Scale::Time => format!("took {}", scale.shown(median)),
            Scale::Relative => format!(
                "reached {} times the speed of the staff's solution ({} ms against {} ms)",
                scale.cautious_number(median),
                ms(median),
                ms(1.0)
            ),
        }
    }

    /// `cause` follows the words for a miss.
    pub(super) fn verdict(self, card: &str, on_offer: Points, cause: &str) -> Verdict {
        let (device, scale, median) = (self.device, self.asked.scale, self.median());
        let (reached, needed) = (self.reached(), self.asked.needed());
        let earned = self.asked.earned(median);
        let its_card = match scale {
            Scale::Relative => "a GPU".into(),
            _ => with_article(&device.name),
        };
        let usual = self.solution_control.map(|it| (it * 1e3).round() / 1e3);
        let usual = usual.unwrap_or(device.control_tb_per_s);
        if !self.counts_on(card) {
            Verdict::Missed(Problem::limit(format!(
                "It {reached} on this {card}, but the threshold of {needed} holds only on {its_card}."
            )))
        } else if let Some(peak) = device.peak_in(scale).filter(|&peak| median > peak) {
            Verdict::Missed(Problem::grader(format!(
                "{} is above the card's peak of {peak}, so the measurement is at fault. Grade again.",
                scale.shown(median)
            )))
        } else if self.replays < self.samples_needed() {
            Verdict::Missed(Problem::limit(format!(
                "It {reached}, but was timed for other thresholds: these need {} timed replays, and it has {}. Grade it again on {its_card}.",
                self.samples_needed(),
                self.replays
            )))
        } else if self.is_flattered() {
            Verdict::Missed(Problem::grader(format!(
                "It {reached}, but the card was busy or throttled while the staff's solution was timed: a plain copy got {usual} TB/s instead of {:.3}. Grade again when it is idle.",
                self.control_tb_per_s
            )))
        } else if median >= self.asked.full() {
            Verdict::Holds(format!("It {reached}, and {needed} is needed."))
        } else if self.is_unfair() {
            Verdict::Missed(Problem::grader(format!(
                "It {reached}, but the card is busy or throttled: a plain copy got {:.3} TB/s instead of {usual}. Grade again when it is idle.",
                self.control_tb_per_s
            )))
        } else if earned > Points::ZERO {
            let message = format!(
                "It {reached}, which earns {earned} of {on_offer} points. All of them need {needed}.{cause}"
            );
            Verdict::Partly(earned, message)
        } else {
            Verdict::fails(format!("It {reached}, and {needed} is needed.{cause}"))
        }
    }
}

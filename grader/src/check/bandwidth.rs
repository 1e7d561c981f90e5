//! `bandwidth`: the median speed against a threshold, when the card can be trusted to show it.

use warpgrade_reference::workload::Workload;

use super::{Judge, Verdict};
use crate::evidence::{Setback, Timing};
use crate::report::{Bandwidth, Finding};
use crate::rubric::Device;

/// A control copy under this share of its usual speed means a busy or throttled card.
const IDLE_SHARE: f64 = 0.95;

/// A result within this share of a threshold is timed further, and flagged.
const NEAR_SHARE: f64 = 0.02;

/// The speed that passes.
pub fn threshold(min_tb_per_s: f64, tolerance: f64) -> f64 {
    min_tb_per_s * (1.0 - tolerance)
}

/// A measured speed, and the card's usual one.
#[derive(Clone, Copy, Debug)]
pub struct Speed {
    measured: Bandwidth,
    idle_control: f64,
}

impl Speed {
    /// `None` if nothing was timed.
    pub fn of(timing: &Timing, workload: &Workload, device: &Device) -> Option<Self> {
        let speeds = |seconds: &[f64], bytes: u64| {
            let mut speeds: Vec<_> = seconds
                .iter()
                .map(|seconds| bytes as f64 / seconds.max(1e-9) / 1e12)
                .collect();
            speeds.sort_by(f64::total_cmp);
            let median = (speeds.get(speeds.len() / 2)? + speeds[(speeds.len() - 1) / 2]) / 2.0;
            Some((speeds[0], median, speeds[speeds.len() - 1]))
        };
        let (slowest_tb_per_s, tb_per_s, fastest_tb_per_s) =
            speeds(&timing.plan, workload.bytes_moved())?;
        let (_, control_tb_per_s, _) = speeds(&timing.control, 2 * device.control_bytes)?;
        let measured = Bandwidth {
            tb_per_s,
            slowest_tb_per_s,
            fastest_tb_per_s,
            replays: timing.plan.len() as u32,
            control_tb_per_s,
        };
        Some(Self {
            measured,
            idle_control: device.control_tb_per_s,
        })
    }

    /// The median.
    pub fn tb_per_s(self) -> f64 {
        self.measured.tb_per_s
    }

    /// Whether the control copy was too slow for a miss to mean anything.
    pub fn card_was_busy(self) -> bool {
        self.measured.control_tb_per_s < IDLE_SHARE * self.idle_control
    }

    /// Whether noise could have put it on the other side of `threshold`.
    pub fn is_near(self, threshold: f64) -> bool {
        (self.tb_per_s() - threshold).abs() <= NEAR_SHARE * threshold
    }
}

impl Judge<'_> {
    pub(super) fn bandwidth(&mut self, case: usize, threshold: f64) -> Verdict {
        let (device, mut timed) = (self.device, None);
        let needed = format!("{} TB/s", (threshold * 1e6).round() / 1e6);
        let verdict = self.given_right(case, |run| {
            let speed = run.timing.as_ref().and_then(|timing| Speed::of(timing, &self.part.workload, device));
            let Some((speed, card)) = speed.zip(run.device.as_ref()) else {
                return Verdict::Missed(Setback::limit(format!("The simulator gives no bandwidth. Only an {} can show whether this reaches {needed}.", device.name)));
            };
            timed = Some((speed, device.is(card)));
            // Rounded down, so that a miss never reads as the threshold itself.
            let reached = format!("{:.3} TB/s", (speed.tb_per_s() * 1000.0).floor() / 1000.0);
            if !device.is(card) {
                Verdict::Missed(Setback::limit(format!("It reached {reached} on this {card}, but the threshold of {needed} holds only on an {}.", device.name)))
            } else if speed.tb_per_s() > device.peak_tb_per_s {
                Verdict::Missed(Setback::grader(format!("{reached} is above the card's peak of {}, so the measurement is at fault. Grade again.", device.peak_tb_per_s)))
            } else if speed.tb_per_s() >= threshold {
                Verdict::Holds(format!("It reached {reached}, and {needed} is needed."))
            } else if speed.card_was_busy() {
                let control = speed.measured.control_tb_per_s;
                Verdict::Missed(Setback::grader(format!(
                    "It reached {reached}, but the card is busy or throttled: a plain copy got {control:.3} TB/s instead of {}. Grade again when it is idle.",
                    device.control_tb_per_s
                )))
            } else {
                Verdict::fails(format!("It reached {reached}, and {needed} is needed."))
            }
        });
        if let Some((speed, counts)) = timed {
            self.facts.bandwidth = Some(speed.measured);
            if counts && speed.is_near(threshold) {
                let message = format!(
                    "{:.4} TB/s, the median of {} replays, is within 2% of {needed}.",
                    speed.tb_per_s(),
                    speed.measured.replays
                );
                self.findings
                    .push(Finding::new("near-threshold", message).for_staff());
            }
        }
        verdict
    }
}

//! Reading a grading that ran on a GPU.

use super::Graded;
use super::situation::{RELATIVE_SPEED, Situation, is_speed};

/// On another Hopper card the thresholds stay undecided, and everything else must hold.
fn is_h100(graded: &Graded) -> bool {
    graded.report.run.device.as_deref() == Some("NVIDIA H100 80GB HBM3")
}

pub fn card_differences(situation: &Situation, graded: &Graded) -> Vec<String> {
    situation.differences(graded, |check| {
        is_speed(check) && check.id != RELATIVE_SPEED && !is_h100(graded)
    })
}

pub fn print_rates(graded: &Graded, name: &str) {
    for facts in graded.report.parts.iter().map(|part| &part.facts) {
        for rate in &facts.rates {
            println!("{:.3} {} {name}", rate.median, rate.unit);
        }
        for time in &facts.times {
            println!("{:.4} ms {name} {}", time.median_ms, time.check);
        }
    }
}

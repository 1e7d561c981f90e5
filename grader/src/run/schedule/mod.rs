//! How many replays a plan gets, and when timing is done again.

use std::thread;
use std::time::Duration;

use warpgrade_reference::data::derive_seed;
use warpgrade_reference::mismatch::{self, Mismatch};

use super::{Job, Order, Replay, Replayer};
use crate::cache;
use crate::check::bandwidth::{self, Speed};
use crate::evidence::{Probe, Probed, Run, Setback, Timing};
use crate::rubric::Rule;

/// The checked replays on a GPU.
const REPLAYS: u32 = 20;

/// A plan under [`FAR_BELOW`] of its threshold gets only this many: each may take seconds.
const FEW_REPLAYS: u32 = 3;
const FAR_BELOW: f64 = 0.25;

/// The timed replays in all, when the result is near a threshold.
const CLOSE_REPLAYS: usize = 100;

/// The pauses before timing again on a busy card.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(500),
    Duration::from_secs(2),
    Duration::from_secs(5),
];

impl Job<'_> {
    /// The `index`-th replay, untimed and unchanged.
    pub(super) fn order(&self, index: u64) -> Order {
        Order {
            seed: derive_seed(self.seed, index),
            probe: None,
            control_bytes: None,
        }
    }

    /// Adds one checked replay to `run`.
    fn count(&self, run: &mut Run, order: Order, replay: &Replay) -> Result<(), Setback> {
        run.replays += 1;
        let mismatch = Mismatch::describe(
            &self.part.workload,
            order.seed,
            &replay.tally,
            &replay.window,
        );
        if mismatch.is_some() != (replay.tally.wrong > 0) {
            return Err(Setback::grader(
                "The comparison on the device and the reference on the host disagree. Grade again, on another card if it recurs.",
            ));
        }
        let flaws: Vec<_> = mismatch
            .map(|mismatch| mismatch.to_string())
            .into_iter()
            .chain(replay.damage.clone())
            .collect();
        if !flaws.is_empty() {
            run.wrong += 1;
            run.flaw.get_or_insert(flaws.join(" "));
        }
        Ok(())
    }
}

pub(super) fn check_once(replayer: &mut dyn Replayer, job: &Job<'_>) -> Result<Run, Setback> {
    let mut run = Run::default();
    job.count(&mut run, job.order(0), &replayer.replay(job.order(0))?)?;
    Ok(run)
}

pub(super) fn check_and_time(
    replayer: &mut dyn Replayer,
    job: &Job<'_>,
    case: usize,
    device: &str,
) -> Result<Run, Setback> {
    let thresholds = job.part.checks.iter().filter_map(|check| match check.rule {
        Rule::Bandwidth {
            case: timed,
            min_tb_per_s,
            tolerance,
        } if timed == case => Some(bandwidth::threshold(min_tb_per_s, tolerance)),
        _ => None,
    });
    let thresholds: Vec<_> = thresholds.collect();
    let card = &job.rubric.device;
    let control_bytes = (!thresholds.is_empty()).then_some(card.control_bytes);
    let speed = |timing: &Timing| Speed::of(timing, &job.part.workload, card);
    let mut count = 0;
    let mut next = |timing: &mut Timing| {
        count += 1;
        let order = Order {
            control_bytes,
            ..job.order(count)
        };
        let replay = replayer.replay(order)?;
        if let Some((plan, control)) = replay.seconds {
            timing.plan.push(plan);
            timing.control.push(control);
        }
        Ok::<_, Setback>((order, replay))
    };

    let (mut run, mut timing) = (Run::default(), Timing::default());
    if control_bytes.is_some() {
        let _warm_up = next(&mut Timing::default())?;
    }
    let is_hopeless = |speed: Speed| {
        thresholds
            .iter()
            .all(|threshold| speed.tb_per_s() < FAR_BELOW * threshold)
    };
    while run.replays < REPLAYS
        && !(run.replays == FEW_REPLAYS && speed(&timing).is_some_and(is_hopeless))
    {
        let (order, replay) = next(&mut timing)?;
        job.count(&mut run, order, &replay)?;
    }
    if run.wrong == 0 && card.is(device) {
        let is_unfair = |speed: Speed| {
            speed.card_was_busy()
                && thresholds
                    .iter()
                    .any(|&threshold| speed.tb_per_s() < threshold)
        };
        for pause in PAUSES {
            if speed(&timing).is_some_and(is_unfair) {
                thread::sleep(pause);
                timing = Timing::default();
                (0..run.replays).try_for_each(|_| next(&mut timing).map(drop))?;
            }
        }
        if speed(&timing)
            .is_some_and(|speed| thresholds.iter().any(|&threshold| speed.is_near(threshold)))
        {
            (timing.plan.len()..CLOSE_REPLAYS).try_for_each(|_| next(&mut timing).map(drop))?;
        }
    }
    run.timing = control_bytes.map(|_| timing);
    Ok(run)
}

pub(super) fn probe(
    replayer: &mut dyn Replayer,
    job: &Job<'_>,
    probe: Probe,
) -> Result<Probed, Setback> {
    let (workload, order) = (
        &job.part.workload,
        Order {
            probe: Some(probe),
            ..job.order(0)
        },
    );
    let Replay { tally, window, .. } = replayer.replay(order)?;
    let output = workload.output_buffer();
    // Only an output that can be read at a glance has its permutation shown.
    let chunks = (output.bytes() <= 256).then(|| {
        mismatch::chunk_order(
            &window,
            &workload.expected(order.seed).window(0, window.len()),
        )
    });
    Ok(Probed {
        right: 1.0 - tally.wrong as f64 / output.elements() as f64,
        chunks: chunks.flatten(),
        fingerprint: cache::digest([window]),
    })
}

#[cfg(test)]
mod tests;

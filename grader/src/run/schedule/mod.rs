//! How many replays a plan gets, and when timing is done again.

use std::thread;
use std::time::Duration;

use warpgrade_reference::data::derive_seed;
use warpgrade_reference::mismatch::{self, Mismatch};

use super::{Job, Order, Replay, Replayer};
use crate::cache;
use crate::check::rate::Speed;
use crate::evidence::{Probe, Probed, Run, Setback, Timing};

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

    /// What the window of `replay` should hold.
    fn expected(&self, order: Order, replay: &Replay) -> Vec<u8> {
        replay.twin.clone().unwrap_or_else(|| {
            let start = replay.tally.window(self.workload()).start;
            self.workload()
                .expected(order.seed)
                .window(start, replay.window.len())
        })
    }

    /// Adds one checked replay to `run`.
    fn count(&self, run: &mut Run, order: Order, replay: &Replay) -> Result<(), Setback> {
        run.replays += 1;
        let mismatch = Mismatch::describe(
            self.workload(),
            order.seed,
            &replay.tally,
            &replay.window,
            &self.expected(order, replay),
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
    device: &str,
) -> Result<Run, Setback> {
    let card = &job.rubric.device;
    let rates: Vec<_> = job
        .part
        .rates()
        .map(|(_, rate)| rate)
        .filter(|rate| rate.case == job.case)
        .collect();
    let control_bytes = (!rates.is_empty()).then_some(card.control_bytes);
    let speeds = |timing: &Timing| -> Vec<_> {
        rates
            .iter()
            .filter_map(|rate| Speed::of(timing, rate, card))
            .collect()
    };
    let mut count = 0;
    let mut next = |timing: &mut Timing| {
        count += 1;
        let order = Order {
            control_bytes,
            ..job.order(count)
        };
        let replay = replayer.replay(order)?;
        // The time of a wrong output never counts, in the later replays either.
        let is_right = replay.tally.wrong == 0 && replay.damage.is_none();
        if let Some((plan, control)) = replay
            .seconds
            .filter(|_| is_right || count <= 1 + u64::from(REPLAYS))
        {
            timing.plan.push(plan);
            timing.control.push(control);
        }
        Ok::<_, Setback>((order, replay))
    };

    let (mut run, mut timing) = (Run::default(), Timing::default());
    if control_bytes.is_some() {
        let _warm_up = next(&mut Timing::default())?;
    }
    let is_hopeless = |timing: &Timing| {
        control_bytes.is_some() && speeds(timing).iter().all(|speed| speed.is_under(FAR_BELOW))
    };
    while run.replays < REPLAYS && !(run.replays == FEW_REPLAYS && is_hopeless(&timing)) {
        let (order, replay) = next(&mut timing)?;
        job.count(&mut run, order, &replay)?;
    }
    if run.wrong == 0 && card.is(device) {
        for pause in PAUSES {
            if speeds(&timing).into_iter().any(Speed::is_unfair) {
                thread::sleep(pause);
                timing = Timing::default();
                (0..run.replays).try_for_each(|_| next(&mut timing).map(drop))?;
            }
        }
        if speeds(&timing)
            .iter()
            .any(|speed| speed.near_threshold().is_some())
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
    let order = Order {
        probe: Some(probe),
        ..job.order(0)
    };
    let (replay, output) = (replayer.replay(order)?, job.workload().output_buffer());
    // Only an output that can be read at a glance has its permutation shown.
    let chunks = (output.bytes() <= 256)
        .then(|| mismatch::chunk_order(&replay.window, &job.expected(order, &replay)));
    let elements_right = 1.0 - replay.tally.wrong as f64 / output.elements() as f64;
    Ok(Probed {
        right: replay.magnitude_right.unwrap_or(elements_right),
        crossing: replay.crossing,
        chunks: chunks.flatten(),
        fingerprint: cache::digest([replay.window]),
    })
}

#[cfg(test)]
mod tests;

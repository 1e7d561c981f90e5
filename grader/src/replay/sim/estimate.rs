//! The time of a plan, by the simulator's model of time for copies.

use std::collections::{HashMap, HashSet};

use warpgrade_reference::gpu::CopyTiming;
use warpgrade_reference::kernel::Kernel;
use warpgrade_simulator::timing::{self, Estimate};
use warpgrade_simulator::{self as simulator, Device};

use super::{Simulator, Stopped};
use crate::model::plan::{Action, Launch, volume};
use crate::model::prediction::{Bottleneck, Prediction};

/// A smaller copy is partly served by the cache, which the model leaves out.
const LEAST_BYTES: u64 = 128 << 20;

/// The launches of one shape that are surveyed, and of all shapes.
const SURVEYS_OF_A_SHAPE: usize = 3;
const MAX_SURVEYS: usize = 8;

/// A fill, a copy or a launch of up to this many bytes is carried out, since it may set up a later
/// launch. Such a launch gets so many steps.
const SETUP_BYTES: u64 = 1 << 20;
const SETUP_STEPS: u64 = 4_000_000;

/// There is no estimate if what the model cannot time takes more than this share of the whole.
const MAX_DOUBTFUL_SHARE: f64 = 0.05;

/// Nor if the sampled blocks account for less than this share of the data.
const LEAST_TRAFFIC: f64 = 0.95;

/// The timed steps of a plan.
#[derive(Default)]
struct Tally {
    launches: Vec<Estimate>,
    /// What the runtime's fills and copies read and write.
    runtime_bytes: f64,
    /// The steps that reach the card or wait for it.
    steps: f64,
    has_open_end: bool,
    streams: HashSet<usize>,
}

impl Simulator<'_> {
    /// `None` for a GPU that was never measured, and for work that is outside the model.
    pub fn predict(&self) -> Option<Prediction> {
        let (rubric, workload) = (self.job.rubric, self.job.workload());
        let timing = rubric.gpu.copy_timing()?;
        let is_modelled = rubric.device.is(rubric.gpu.name)
            && workload.kernel() == Kernel::Copy
            && workload.bytes_moved() >= LEAST_BYTES;
        let tally = is_modelled.then(|| self.tally(timing))??;
        let launches = || tally.launches.iter();
        let seconds =
            launches().map(|it| it.seconds).sum::<f64>() + 1e-9 * timing.byte * tally.runtime_bytes;
        let bytes = launches().map(|it| it.bytes).sum::<f64>() + tally.runtime_bytes;
        let traffic = bytes / workload.bytes_moved() as f64;
        let main = launches().max_by(|a, b| a.seconds.total_cmp(&b.seconds))?;

        let major = || launches().filter(|it| it.bytes > SETUP_BYTES as f64);
        // Launches that run side by side take the sum of their times only if each fills the card.
        let is_unsure = |it: &&Estimate| {
            !it.is_modelled
                || (tally.streams.len() > 1 && it.bottleneck != timing::Bottleneck::Memory)
        };
        let doubtful = launches()
            .filter(is_unsure)
            .map(|it| it.seconds)
            .sum::<f64>()
            + 1e-9 * timing.launch * (tally.steps - 1.0);
        let is_sound = doubtful <= MAX_DOUBTFUL_SHARE * seconds
            && traffic >= LEAST_TRAFFIC
            && !(tally.has_open_end && major().count() > 1);
        is_sound.then_some(Prediction {
            seconds,
            uncertainty: major()
                .map(|it| it.uncertainty)
                .fold(main.uncertainty, f64::max),
            traffic,
            bottleneck: stored(main.bottleneck)?,
            busy_sms: main.busy_sms,
            sms: rubric.gpu.sms,
            bytes_in_flight: main.bytes_in_flight,
            access_bytes: main.access_bytes,
        })
    }

    fn tally(&self, timing: &CopyTiming) -> Option<Tally> {
        let (Stopped { mut device, .. }, steps) = self
            .set_up(self.program(&self.program), self.job.request(0))
            .ok()?;
        let (mut tally, mut surveys) = (Tally::default(), 0);
        let mut shapes = HashMap::<_, Vec<Estimate>>::new();
        for (index, step) in steps.iter().enumerate() {
            let is_timed = index >= self.job.second_call.unwrap_or(0);
            let memory = device.memory_mut();
            let bytes = match &step.action {
                Action::Launch(launch) if is_timed => {
                    let shape = (
                        &launch.kernel,
                        launch.grid,
                        launch.block,
                        launch.dynamic_shared,
                    );
                    let known = shapes.entry(shape).or_default();
                    let estimate = if known.len() < SURVEYS_OF_A_SHAPE {
                        surveys += 1;
                        (surveys <= MAX_SURVEYS).then_some(())?;
                        let (estimate, is_open_ended) =
                            self.estimate(&mut device, launch, timing)?;
                        tally.has_open_end |= is_open_ended;
                        known.push(estimate);
                        estimate
                    } else {
                        known[index % SURVEYS_OF_A_SHAPE]
                    };
                    tally.launches.push(estimate);
                    tally.streams.insert(step.stream);
                    0
                }
                &Action::Fill { to, byte, bytes } => (bytes > SETUP_BYTES
                    || memory.fill(to, bytes, byte).is_ok())
                .then_some(bytes)?,
                &Action::Copy { to, from, bytes } => (bytes > SETUP_BYTES
                    || memory.copy(to, from, bytes).is_ok())
                .then_some(bytes.saturating_mul(2))?,
                Action::Upload { data, .. } if is_timed && data.len() as u64 > SETUP_BYTES => {
                    return None;
                }
                Action::Upload { to, data } => memory.write(*to, data).ok().map(|()| 0)?,
                Action::Record(_) | Action::Wait(_) => continue,
                _ => 0,
            };
            if is_timed {
                tally.runtime_bytes += bytes as f64;
                tally.steps += 1.0;
            }
        }
        Some(tally)
    }

    /// Also says whether the launch's size had to be taken on trust.
    fn estimate(
        &self,
        device: &mut Device<'_>,
        launch: &Launch,
        timing: &CopyTiming,
    ) -> Option<(Estimate, bool)> {
        let kernel = self.job.image.kernels.get(&launch.kernel)?;
        let blocks_per_sm = self.job.rubric.gpu.active_blocks_per_sm(
            kernel.registers,
            kernel.static_shared,
            volume(launch.block),
            launch.dynamic_shared.into(),
            launch.carveout,
        );
        let (launch, bytes) = (
            self.translate(launch, self.job.request(0)),
            self.job.workload().bytes_moved(),
        );
        let survey = device.survey(&launch, blocks_per_sm, bytes).ok()??;
        let estimate = survey.estimate(timing);
        if estimate.bytes <= SETUP_BYTES as f64 {
            // One that outruns its budget is undone.
            let _ = device.launch(&simulator::Launch {
                threads: 1,
                step_budget: SETUP_STEPS,
                ..launch
            });
        }
        Some((estimate, survey.is_open_ended()))
    }
}

fn stored(bottleneck: timing::Bottleneck) -> Option<Bottleneck> {
    Some(match bottleneck {
        timing::Bottleneck::Memory => Bottleneck::Memory,
        timing::Bottleneck::ShortRows(bytes) => Bottleneck::ShortRows(bytes),
        timing::Bottleneck::BlockStride(bytes) => Bottleneck::BlockStride(bytes),
        timing::Bottleneck::FewSms => Bottleneck::FewSms,
        timing::Bottleneck::UnevenSms(blocks) => Bottleneck::UnevenSms(blocks),
        timing::Bottleneck::Latency => Bottleneck::Latency,
        timing::Bottleneck::Issue => Bottleneck::Issue,
        timing::Bottleneck::BlockStarts => Bottleneck::BlockStarts,
        _ => return None,
    })
}

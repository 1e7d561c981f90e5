//! Finds out what a grid's blocks do, by running a few of them alone.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::census::Census;
use super::occupancy;
use super::pattern::Pattern;
use super::wave::{MANY_WAVES, Workload};
use crate::engine::Grid;
use crate::memory::GlobalMemory;
use crate::observers::tracing::trace::Trace;
use crate::observers::tracing::{Bounds, Tracer};
use crate::report::{Limit, Outcome};

/// The steps of a trace: enough for ten laps of a ring of 500 buffers.
pub(super) const MOST_TRACED_STEPS: usize = 40_000;

/// What one sampled block may take, and what all of them may before no more are started.
const BLOCK_BYTES: u64 = 128 << 20;
const BLOCK_STEPS: u64 = 40_000_000;
const SURVEY_BYTES: u64 = 32 << 20;
const MOST_BLOCKS: usize = 48;

/// Besides the first and the last, this many blocks are looked at if they are short.
const SPREAD: u64 = 7;

/// What a launch does, as far as its time goes. See [`Device::survey`](crate::Device::survey).
#[derive(Clone, Debug)]
pub struct Survey {
    pub(super) workload: Workload,
    /// The blocks that move much less than those, if they take time of their own.
    pub(super) light: Option<Workload>,
    pub(super) is_open_ended: bool,
    pub(super) is_more_than_a_copy: bool,
    pub(super) cluster_blocks: u64,
}

/// One cluster's run.
pub(super) struct Sample {
    pub tracer: Tracer,
    /// `None` if a bound stopped it.
    pub outcome: Option<Outcome>,
}

/// The clusters of a grid of this size, column by column.
#[derive(Clone, Copy)]
struct Order {
    across: u64,
    down: u64,
}

impl Order {
    fn number(self, place: u64) -> u64 {
        place % self.down * self.across + place / self.down
    }
}

pub(crate) struct Sampler<'a> {
    pub grid: Grid<'a>,
    pub memory: &'a mut GlobalMemory,
}

impl Sampler<'_> {
    pub fn cluster_blocks(&self) -> u64 {
        self.grid.cluster.map(u64::from).iter().product()
    }

    pub fn clusters(&self) -> u64 {
        let blocks: u64 = self.grid.launch.grid.map(u64::from).iter().product();
        blocks / self.cluster_blocks()
    }

    pub(super) fn run(&mut self, number: u64, bounds: Bounds) -> Sample {
        let prepare = |tracer: &mut Tracer| {
            tracer.bounds = bounds;
            Rc::clone(&tracer.should_pause)
        };
        let steps = BLOCK_STEPS.min(self.grid.launch.step_budget);
        let ran = (self.grid).run_with_pauses((number, steps), self.memory, prepare, Tracer::cut);
        let (outcome, mut tracer) = ran;
        let outcome = outcome.filter(|it| !matches!(it, Outcome::Limit(Limit::StepBudget { .. })));
        tracer.trace.is_cut |= outcome.is_none();
        Sample { tracer, outcome }
    }

    /// Where a block's bytes cannot be counted, the launch is taken to move `expected_bytes`.
    pub fn survey(&mut self, blocks_per_sm: u64, expected_bytes: u64) -> Option<Survey> {
        let (count, size) = (self.clusters(), self.cluster_blocks());
        let bounds = Bounds {
            steps: [0, MOST_TRACED_STEPS],
            bytes: [BLOCK_BYTES, BLOCK_BYTES.min(expected_bytes / count * 4)],
        };
        let order = self.order(bounds);
        let mut samples = self.sample_grid(order, bounds)?;
        let heaviest = samples.iter().rev().max_by_key(|(_, it)| it.tracer.bytes);
        let (&number, most) = heaviest.map(|(number, it)| (number, it.tracer.bytes))?;
        // The blocks that are like the heaviest and the others: how many, and their bytes.
        let (mut heavy, mut light) = ((0, 0.0), (0, 0.0));
        let mut commonest_light = (0, None);
        // Over many waves the blocks' times add up. In few, the longest block sets each wave's.
        let has_many_waves = count >= MANY_WAVES * self.grid.gpu.sms * blocks_per_sm;
        let least = most - most / if has_many_waves { 20 } else { 2 };
        // Each sample stands for the blocks up to the next.
        let ends = samples.keys().copied().skip(1).chain([count]);
        for ((&start, sample), end) in samples.iter().zip(ends) {
            let (blocks, bytes) = (end - start, sample.tracer.bytes);
            let kind = if bytes >= least {
                &mut heavy
            } else {
                commonest_light = commonest_light.max((blocks, Some(start)));
                &mut light
            };
            *kind = (kind.0 + blocks, kind.1 + blocks as f64 * bytes as f64);
        }
        let Sample { tracer, outcome } = samples.remove(&number)?;
        let number = order.number(number);
        let neighbour = Some(number + 1)
            .filter(|&next| next < count)
            .or(number.checked_sub(1));
        let only_traced = Bounds {
            bytes: [0; 2],
            ..bounds
        };
        let next = neighbour.map(|number| self.run(number, only_traced).tracer.trace);
        let (is_more_than_a_copy, claims) = (tracer.is_more_than_a_copy, tracer.has_atomics);
        let mut workload = self.workload(tracer, next.as_ref(), heavy, blocks_per_sm);
        if outcome.is_none() {
            if claims {
                workload.blocks = count.min(workload.sms * workload.blocks_per_sm);
            }
            workload.bytes = expected_bytes as f64;
            let scale = workload.bytes / workload.blocks as f64 / workload.block_bytes.max(1.0);
            workload.block_bytes *= scale;
            workload.block_written *= scale;
        }
        // In a single wave the light blocks run beside the others, and take no time of their own.
        let light_sample = commonest_light.1.and_then(|number| samples.remove(&number));
        let is_one_wave = count <= workload.sms * workload.blocks_per_sm;
        if is_one_wave && outcome.is_some() {
            workload.bytes += light.1;
        }
        let light_sample = light_sample.filter(|_| !is_one_wave);
        Some(Survey {
            is_open_ended: outcome.is_none(),
            is_more_than_a_copy,
            cluster_blocks: size,
            workload,
            light: light_sample.map(|it| self.workload(it.tracer, None, light, blocks_per_sm)),
        })
    }

    /// So many blocks that are like this one, and that together move so many bytes.
    pub(super) fn workload(
        &self,
        tracer: Tracer,
        next: Option<&Trace>,
        (blocks, bytes): (u64, f64),
        blocks_per_sm: u64,
    ) -> Workload {
        let gpu = self.grid.gpu;
        let (sms, most) = match self.cluster_blocks() {
            1 => (gpu.sms, gpu.blocks_per_sm),
            size => (gpu.active_clusters(size, 1), gpu.cluster_blocks_per_sm),
        };
        // An SM has two named barriers for each block that it can hold, as in `cuda_occupancy.h`.
        let most = most.min(2 * gpu.blocks_per_sm / tracer.named_barriers().max(1));
        let mut workload = Workload {
            pattern: Pattern::of(&tracer.trace, next),
            census: Census::of(&tracer.trace),
            trace: tracer.trace,
            block_bytes: tracer.bytes as f64,
            block_written: tracer.written as f64,
            blocks,
            bytes,
            sms: sms.max(1),
            blocks_per_sm: blocks_per_sm.min(most).max(1),
        };
        let shared =
            self.grid.code.shared.static_bytes + u64::from(self.grid.launch.dynamic_shared_bytes);
        workload.blocks_per_sm = occupancy::blocks_per_sm(&workload, gpu, shared)
            .min(most)
            .max(1);
        workload
    }

    /// Blocks at an array's ragged edge move less than the others, and can be counted only if they come
    /// together. So the grid is taken by columns if its last column lacks more than its last row does.
    fn order(&mut self, bounds: Bounds) -> Order {
        let count = self.clusters();
        let across = u64::from(self.grid.launch.grid[0] / self.grid.cluster[0]).max(1);
        let (by_rows, down) = (
            Order {
                across: 1,
                down: count,
            },
            count / across,
        );
        if across == 1 || down == 1 {
            return by_rows;
        }
        let corners = [0, across - 1, count - across];
        let [first, right, bottom] = corners.map(|it| self.run(it, bounds).tracer.bytes);
        match first.abs_diff(right) * down > first.abs_diff(bottom) * across {
            true => Order { across, down },
            false => by_rows,
        }
    }

    /// Runs blocks from all over the grid, and closes in on each place in the `order` where their work
    /// changes. `None` if one of them fails.
    fn sample_grid(&mut self, order: Order, bounds: Bounds) -> Option<BTreeMap<u64, Sample>> {
        let last = self.clusters() - 1;
        let mut samples = BTreeMap::<u64, Sample>::new();
        let spread = |nth: u64| ((last + 1) / (SPREAD + 1) * nth + nth / 2).min(last);
        let mut spread = (1..=SPREAD).map(spread);
        let mut next = Some(0);
        while let Some(number) = next.filter(|_| samples.len() < MOST_BLOCKS) {
            let sample = self.run(order.number(number), bounds);
            let is_open_ended = match sample.outcome {
                None => true,
                Some(Outcome::Finished) => false,
                Some(_) => return None,
            };
            samples.insert(number, sample);
            if is_open_ended {
                break;
            }
            let spent: u64 = samples.values().map(|it| it.tracer.bytes).sum();
            let change = samples
                .iter()
                .zip(samples.iter().skip(1))
                .find_map(|(a, b)| {
                    let bytes = [a.1.tracer.bytes, b.1.tracer.bytes];
                    // Finding the place is worth it while over 1% of the launch's bytes are in doubt.
                    let doubt = (b.0 - a.0 - 1) as f64 * bytes[0].abs_diff(bytes[1]) as f64;
                    let all = (last + 1) as f64 * (spent as f64 / samples.len() as f64);
                    (doubt > 0.01 * all && spent < 4 * BLOCK_BYTES).then(|| a.0.midpoint(*b.0))
                });
            let is_new = |number: &u64| !samples.contains_key(number);
            next = (Some(last).filter(is_new)).or(change).or_else(|| {
                spread
                    .find(is_new)
                    .filter(|_| spent < SURVEY_BYTES / SPREAD)
            });
        }
        Some(samples)
    }
}

//! The card's memory, which all SMs share: its ceiling for a pattern of accesses, and its queues.

use std::collections::HashSet;

use warpgrade_reference::gpu::CopyTiming;

use crate::observers::tracing::trace::{LINE_BYTES, SECTOR_BYTES, Step, Trace, Traffic};

/// Memory is read in bursts of this many bytes.
const BURST_BYTES: f64 = 64.0;

/// Blocks that start at least this far apart each work in a region of their own.
const REGION_BYTES: u64 = 256 << 10;

/// Addresses seem to keep to one stack for at most this many bytes.
const STACK_BYTES: u64 = 32 << 10;

/// A block has drifted half as far as it ever will after this many laps of its buffers.
const DRIFT_LAPS: f64 = 6.0;

/// Who moves the bytes beside those of a box whose rows are separate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Beside {
    SameWarp,
    OtherWarp,
    NextBlock,
    /// Some block, after about this share of the launch.
    Later(f64),
}

/// How a launch's accesses lie in memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern {
    /// The mean length of an unbroken run, if accesses have several.
    pub run_bytes: Option<f64>,
    pub beside: Beside,
    /// The mean size of a request, and the share of written sectors that are filled only in part.
    pub request_bytes: f64,
    pub partial_share: f64,
    /// From one block's first access to the next block's.
    pub block_stride: u64,
    /// What a block's warps write with one access each, and the size of the cache's lines that those touch.
    pub round_bytes: f64,
    pub round_lines: f64,
    /// The buffers of each warp that writes.
    pub depth: f64,
}

/// What a pattern adds to memory's time, as shares of an orderly copy's.
#[derive(Clone, Copy)]
pub(super) struct Penalties {
    pub rows: f64,
    pub same_stack: f64,
    pub others: f64,
    /// Not a share of memory's time: how much later than the rest the least favoured SM can finish.
    pub unfair: f64,
    /// What it adds to the time on the way to the cache.
    pub same_slices: f64,
}

impl Penalties {
    pub fn factor(self) -> f64 {
        1.0 + self.rows + self.same_stack + self.others
    }
}

fn writes(steps: &[Step]) -> impl Iterator<Item = &Traffic> {
    let traffic = steps.iter().filter_map(Step::traffic);
    traffic.filter(|it| it.route.is_write())
}

fn first_write(trace: &Trace) -> Option<&Traffic> {
    trace.warps.iter().find_map(|steps| writes(steps).next())
}

impl Pattern {
    /// From the traces of a block and of the next one.
    pub fn of(trace: &Trace, next: Option<&Trace>) -> Self {
        let sum = |figure: fn(&Traffic) -> u32, only: fn(&Traffic) -> bool| {
            let chosen = trace.traffic().filter(|it| only(it));
            chosen.map(|it| f64::from(figure(it))).sum::<f64>()
        };
        let bytes = sum(|it| it.bytes, |_| true);
        let broken_bytes = sum(|it| it.bytes, |it| it.runs > 1);
        let first = first_write(trace);
        let beside = first.filter(|it| it.runs > 1).map(|first| {
            let run = u64::from(first.bytes / first.runs);
            let has_it = |trace: &Trace, within: usize| {
                let is_beside = |it: &Traffic| it.starts[0].abs_diff(first.starts[0]) == run;
                trace
                    .warps
                    .iter()
                    .any(|steps| writes(steps).take(within).any(is_beside))
            };
            match next {
                _ if has_it(trace, 1) => Beside::OtherWarp,
                _ if has_it(trace, 2) => Beside::SameWarp,
                Some(next) if has_it(next, 2) => Beside::NextBlock,
                _ => Beside::Later(
                    run as f64 / first.starts[1].abs_diff(first.starts[0]).max(run) as f64,
                ),
            }
        });
        let round = || trace.warps.iter().filter_map(|steps| writes(steps).next());
        let lines: HashSet<_> = round()
            .map(|it| (it.starts[0] / LINE_BYTES, it.requests))
            .collect();
        let strides = first.zip(next.and_then(first_write));
        Self {
            run_bytes: (2.0 * broken_bytes > bytes)
                .then(|| broken_bytes / sum(|it| it.runs, |it| it.runs > 1)),
            beside: beside.unwrap_or(Beside::SameWarp),
            request_bytes: bytes / sum(|it| it.requests, |_| true).max(1.0),
            partial_share: sum(|it| it.partial_sectors, |it| it.route.is_write())
                / sum(|it| it.sectors, |it| it.route.is_write()).max(1.0),
            round_bytes: round().map(|it| f64::from(it.bytes)).sum(),
            depth: trace.depth(),
            round_lines: lines
                .iter()
                .map(|it| f64::from(it.1) * LINE_BYTES as f64)
                .sum(),
            block_stride: strides.map_or(0, |(own, next)| own.starts[0].abs_diff(next.starts[0])),
        }
    }

    /// What separate rows of `run` bytes add to memory's time. `age` is how far the blocks have drifted.
    fn gaps(&self, timing: &CopyTiming, run: f64, [bytes, age, blocks]: [f64; 3]) -> f64 {
        let gaps = match self.beside {
            Beside::SameWarp => timing.gaps_own * age,
            Beside::OtherWarp => timing.gaps_shared * age,
            Beside::NextBlock => timing.gaps_next * age,
            Beside::Later(_) => timing.gaps_far,
        };
        let (round, mut partial) = (blocks * self.round_bytes, timing.part_sector);
        if self.beside == Beside::NextBlock {
            partial += timing.part_sector_shared * round / (round + timing.part_sector_bytes);
        }
        // The cache must hold a line from its first part's turn to its last's. Those lie further
        // apart as warps drift, and the deeper their rings let them.
        let drift = age * self.depth.sqrt();
        let held = match self.beside {
            Beside::Later(share) => {
                let column = share * bytes / 2.0 * (LINE_BYTES as f64 / run).max(1.0);
                column + blocks * self.round_lines * drift * timing.drift_far
            }
            Beside::NextBlock => round * drift,
            _ => blocks * self.round_lines * drift,
        };
        let lost = 1.0 / (1.0 + (timing.cache_bytes / held).powf(timing.cache_power));
        gaps * (BURST_BYTES / run).min(1.0).powf(timing.gaps_power)
            + partial * self.partial_share
            + lost * timing.evicted * (BURST_BYTES / run).powf(timing.evicted_power)
    }

    /// For a launch of so many `bytes`, whose blocks each go round their buffers `laps` times.
    /// `blocks` of them run at once, on this `share` of the SMs.
    pub fn penalties(
        &self,
        timing: &CopyTiming,
        [bytes, laps, blocks, share]: [f64; 4],
    ) -> Penalties {
        let mut rows = 0.0;
        if self.request_bytes < 1.5 * SECTOR_BYTES as f64 {
            rows += timing.one_sector;
        }
        let age = laps / (laps + DRIFT_LAPS);
        if let Some(run) = self.run_bytes {
            rows += self.gaps(timing, run, [bytes, age, blocks]);
        }
        let has_regions = self.run_bytes.is_none() && self.block_stride >= REGION_BYTES;
        let is_same_stack = has_regions
            && self
                .block_stride
                .is_multiple_of(timing.stacks * STACK_BYTES);
        let crowd = blocks.powi(2) / (blocks.powi(2) + timing.same_stack_blocks.powi(2));
        // On a quarter of the SMs or fewer, no group of them is crowded.
        let unevenness = (1.0 - share) * ((share - 0.25) * 12.0).clamp(0.0, 1.0);
        Penalties {
            rows,
            same_stack: f64::from(is_same_stack) * timing.same_stack * crowd,
            same_slices: f64::from(is_same_stack) * timing.same_slices,
            unfair: age * (timing.unfair + timing.unfair_few_sms * unevenness),
            others: timing.drift * age + f64::from(has_regions) * timing.streams,
        }
    }
}

/// A usual load's wait in memory's queues, when memory works at this share of its ceiling.
pub(super) fn queueing(timing: &CopyTiming, share: f64) -> f64 {
    match share < 1.0 {
        true => timing.queue_linear * share + timing.queue_steep * share * share / (1.0 - share),
        false => f64::INFINITY,
    }
}

//! How a launch's accesses lie in memory, as far as two neighbouring blocks show that.

use std::collections::HashSet;

use crate::observers::tracing::trace::{Deed, LINE_BYTES, Step, Trace, Traffic};

/// Blocks or warps that start at least this far apart each work in a region of their own.
pub(super) const REGION_BYTES: u64 = 256 << 10;

/// Who moves the bytes beside those of a box whose rows are separate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Beside {
    /// The same warp, with no wait in between.
    SameBatch,
    SameWarp,
    OtherWarp,
    NextBlock,
    /// Some block, after about this share of the launch.
    Later(f64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern {
    /// The mean length of an unbroken run, if accesses have several.
    pub run_bytes: Option<f64>,
    pub beside: Beside,
    /// The mean size of a request, and the share of written sectors that are filled only in part.
    pub request_bytes: f64,
    pub partial_share: f64,
    /// From one block's first access to the next block's. Where its warps each have a region of their
    /// own, this is from one of those to the next, and `streams` counts them.
    pub stride: u64,
    pub streams: f64,
    /// What a block's warps write with one access each, and the size of the cache's lines that those touch.
    pub round_bytes: f64,
    pub round_lines: f64,
    /// The warps that write, and the buffers of each.
    pub writers: f64,
    pub depth: f64,
    /// The loads' L2 promotion, in bytes.
    pub promotion: f64,
}

fn writes(steps: &[Step]) -> impl Iterator<Item = &Traffic> {
    let traffic = steps.iter().filter_map(Step::traffic);
    traffic.filter(|it| it.route.is_write())
}

fn first_write(trace: &Trace) -> Option<&Traffic> {
    trace.warps.iter().find_map(|steps| writes(steps).next())
}

/// Whether a warp's first two writes have no wait between them.
fn has_batches(trace: &Trace) -> bool {
    let is_write = |step: &Step| step.traffic().is_some_and(|it| it.route.is_write());
    trace.warps.iter().any(|steps| {
        let mut later = steps.iter().skip_while(|it| !is_write(it)).skip(1);
        (later.find(|it| is_write(it) || matches!(it.deed, Deed::Wait(_)))).is_some_and(is_write)
    })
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
                _ if has_it(trace, 2) && has_batches(trace) => Beside::SameBatch,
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
        let mut starts: Vec<_> = round().map(|it| it.starts[0]).collect();
        starts.sort_unstable();
        let gaps = starts.windows(2).map(|it| it[1] - it[0]);
        let regions: Vec<_> = gaps.filter(|&it| it >= REGION_BYTES).collect();
        let block_stride = strides.map_or(0, |(own, next)| own.starts[0].abs_diff(next.starts[0]));
        // Warps also lie far apart if the next block fills the gaps, or if a tile's rows do.
        let are_regions = block_stride >= REGION_BYTES && beside.is_none();
        let regions = if are_regions { &regions[..] } else { &[] };
        Self {
            run_bytes: (2.0 * broken_bytes > bytes)
                .then(|| broken_bytes / sum(|it| it.runs, |it| it.runs > 1)),
            beside: beside.unwrap_or(Beside::SameWarp),
            request_bytes: bytes / sum(|it| it.requests, |_| true).max(1.0),
            partial_share: sum(|it| it.partial_sectors, |it| it.route.is_write())
                / sum(|it| it.sectors, |it| it.route.is_write()).max(1.0),
            round_bytes: round().map(|it| f64::from(it.bytes)).sum(),
            writers: round().count() as f64,
            depth: trace.depth(),
            promotion: (trace.traffic().map(|it| it.promotion).max()).map_or(0.0, f64::from),
            round_lines: lines
                .iter()
                .map(|it| f64::from(it.1) * LINE_BYTES as f64)
                .sum(),
            stride: regions.first().copied().unwrap_or(block_stride),
            streams: regions.len() as f64 + 1.0,
        }
    }
}

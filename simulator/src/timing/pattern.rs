//! How a launch's accesses lie in memory, as far as two neighbouring blocks show that.

use std::iter::successors;

use super::flight;
use crate::observers::tracing::trace::{Deed, Step, Trace, Traffic};

/// Blocks or warps that start at least this far apart each work in a region of their own.
pub(super) const REGION_BYTES: u64 = 256 << 10;

/// Memory gains nothing from accesses that come together but lie this far apart.
const PAGE_BYTES: u64 = 512;

/// Who moves some bytes that lie beside a row of a box. In a round, each warp writes one batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Beside {
    /// The same access, as another of its rows.
    SameBox,
    /// The same warp, with no wait in between.
    SameBatch,
    /// The same block, so many rounds later.
    InTurn(f64),
    OtherWarp,
    NextBlock,
    /// Some block, after about this share of the launch.
    Later(f64),
}

/// The separate rows of a box, or of what a warp's lanes access.
#[derive(Clone, Debug)]
pub(super) struct Rows {
    /// Their mean length, how many one access has, and how far apart they start.
    pub bytes: f64,
    pub count: f64,
    pub pitch: f64,
    /// From the first's start to the last's end. A 3-D box's planes can lie megabytes apart.
    pub span: f64,
    /// The largest power of two at whose multiples they start and end.
    alignment: f64,
    /// Who moves the bytes that are one row's length further on, then two, four and so on.
    pub beside: Vec<Beside>,
}

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// `None` if most accesses are unbroken.
    pub rows: Option<Rows>,
    /// The mean size of a request, and the share of written sectors that are filled only in part.
    pub request_bytes: f64,
    pub partial_share: f64,
    /// From one block's first access to the next block's. Where its warps each have a region of their
    /// own, this is from one of those to the next, and `streams` counts them.
    pub stride: u64,
    pub streams: f64,
    /// What a block writes in a round, and the rounds whose loads it can have in flight. Those make a lap.
    pub round_bytes: f64,
    pub depth: f64,
    /// The share of its buffers that such loads fill.
    pub loading: f64,
    /// The loads' L2 promotion, in bytes.
    pub promotion: f64,
    /// A block's warps that write, and all its warps.
    pub writers: Vec<usize>,
    pub width: usize,
}

fn write(step: &Step) -> Option<&Traffic> {
    step.traffic().filter(|it| it.route.is_write())
}

fn first_write(trace: &Trace) -> Option<&Traffic> {
    trace.steps().find_map(write)
}

/// The writes that the first writing warp issues before it waits again.
fn batch(trace: &Trace) -> usize {
    let steps = trace.steps().skip_while(|it| write(it).is_none());
    let batch = steps.take_while(|it| !matches!(it.deed, Deed::Wait(_) | Deed::Exit));
    batch.filter_map(write).count().max(1)
}

impl Rows {
    fn of(trace: &Trace, next: Option<&Trace>) -> Option<Self> {
        let broken = || trace.traffic().filter(|it| it.runs > 1);
        let bytes: f64 = broken().map(|it| f64::from(it.bytes)).sum();
        let runs: f64 = broken().map(|it| f64::from(it.runs)).sum();
        let first = first_write(trace).filter(|it| it.runs > 1);
        let first = first.or(broken().next())?;
        let edges =
            first.starts[0] | first.starts[1] | first.end | u64::from(first.bytes / first.runs);
        (2.0 * bytes > trace.bytes() as f64).then(|| Self {
            bytes: bytes / runs,
            count: runs / broken().count() as f64,
            pitch: first.starts[1].abs_diff(first.starts[0]) as f64,
            span: first.end.abs_diff(first.starts[0]) as f64,
            alignment: f64::from(edges.trailing_zeros()).exp2(),
            beside: Self::beside(first, trace, next),
        })
    }

    /// The bytes of the units of this size that a row touches, over its own.
    pub fn excess(&self, unit: f64) -> f64 {
        1.0 + (unit - self.alignment).max(0.0) / self.bytes
    }

    fn beside(first: &Traffic, trace: &Trace, next: Option<&Trace>) -> Vec<Beside> {
        let is_alike = |it: &&Traffic| it.route == first.route;
        let apart = |it: &Traffic| it.starts[0].abs_diff(first.starts[0]);
        let run = u64::from(first.bytes / first.runs).max(1);
        let (pitch, batch) = (first.starts[1].abs_diff(first.starts[0]), batch(trace));
        let next = next.and_then(|it| it.traffic().find(is_alike));
        let mut last = None;
        let mover = |offset: u64| {
            let place = |steps: &Vec<Step>| {
                let mut moves = steps.iter().filter_map(Step::traffic).filter(is_alike);
                moves.position(|it| apart(it) == offset)
            };
            *last.insert(match (trace.warps.iter().find_map(place), last) {
                _ if offset >= pitch && pitch > 0 => Beside::SameBox,
                (Some(0), _) => Beside::OtherWarp,
                (Some(nth), _) if nth < batch => Beside::SameBatch,
                // Each row on the way there keeps the line in the cache.
                (Some(_), Some(last @ Beside::InTurn(_))) => last,
                (Some(nth), _) => Beside::InTurn((nth / batch) as f64),
                _ if next.is_some_and(|it| apart(it) < pitch) => Beside::NextBlock,
                (_, Some(last @ Beside::InTurn(_))) => last,
                _ => Beside::Later(run as f64 / pitch.max(run) as f64),
            })
        };
        let offsets = successors(Some(run), |it| Some(2 * it));
        let near = offsets.take_while(|&it| it < PAGE_BYTES);
        near.map(mover).collect()
    }
}

impl Pattern {
    /// From the traces of a block and of the next one.
    pub fn of(trace: &Trace, next: Option<&Trace>) -> Self {
        let sum = |figure: fn(&Traffic) -> u32, only: fn(&Traffic) -> bool| {
            let chosen = trace.traffic().filter(|it| only(it));
            chosen.map(|it| f64::from(figure(it))).sum::<f64>()
        };
        let (rows, batch) = (Rows::of(trace, next), batch(trace) as f64);
        let firsts = || (trace.warps.iter()).filter_map(|steps| steps.iter().find_map(write));
        let strides = first_write(trace).zip(next.and_then(first_write));
        let mut starts: Vec<_> = firsts().map(|it| it.starts[0]).collect();
        starts.sort_unstable();
        let gaps = starts.windows(2).map(|it| it[1] - it[0]);
        let regions: Vec<_> = gaps.filter(|&it| it >= REGION_BYTES).collect();
        let block_stride = strides.map_or(0, |(own, next)| own.starts[0].abs_diff(next.starts[0]));
        // Warps also lie far apart if the next block fills the gaps, or if a tile's rows do.
        let are_regions = block_stride >= REGION_BYTES && rows.is_none();
        let regions = if are_regions { &regions[..] } else { &[] };
        let writes = |&warp: &usize| trace.warps[warp].iter().any(|it| write(it).is_some());
        let loading = flight::writes_per_load(trace) / trace.writes_per_lap.max(1) as f64;
        Self {
            writers: (0..trace.warps.len()).filter(writes).collect(),
            width: trace.warps_per_block,
            rows,
            request_bytes: trace.bytes() as f64 / sum(|it| it.requests, |_| true).max(1.0),
            partial_share: sum(|it| it.partial_sectors, |it| it.route.is_write())
                / sum(|it| it.sectors, |it| it.route.is_write()).max(1.0),
            round_bytes: batch * firsts().map(|it| f64::from(it.bytes)).sum::<f64>(),
            depth: (loading * trace.depth() / batch).max(1.0),
            loading,
            promotion: (trace.traffic().map(|it| it.promotion).max()).map_or(0.0, f64::from),
            stride: regions.first().copied().unwrap_or(block_stride),
            streams: regions.len() as f64 + 1.0,
        }
    }

    /// The length of its separate rows, if it has such.
    pub fn row_bytes(&self) -> Option<f64> {
        self.rows.as_ref().map(|it| it.bytes)
    }
}

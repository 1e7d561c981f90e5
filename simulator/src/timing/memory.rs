//! The card's memory, which all SMs share: its ceiling for a pattern of accesses, and its queues.

use warpgrade_reference::gpu::CopyTiming;

use super::cache;
use super::pattern::{Beside, Pattern, REGION_BYTES};
use crate::observers::tracing::trace::SECTOR_BYTES;

/// Memory is read in bursts of this many bytes.
pub(super) const BURST_BYTES: f64 = 64.0;

/// Addresses seem to keep to one stack for at most this many bytes.
const STACK_BYTES: u64 = 32 << 10;

/// A block has drifted half as far as it ever will after this many laps.
const DRIFT_LAPS: f64 = 6.0;

/// How full a wave of blocks keeps the card.
#[derive(Clone, Copy)]
pub(super) struct Occupation {
    /// The whole launch's bytes and blocks, and whether those are more than run at once.
    pub bytes: f64,
    pub grid: f64,
    pub has_waves: bool,
    /// Each block's laps: its loads, over those that it can have in flight.
    pub laps: f64,
    /// The blocks that run at once, and the share of the SMs that they are on.
    pub blocks: f64,
    pub share: f64,
    /// The busiest SM's blocks, and their warps that move data.
    pub resident: f64,
    pub movers: f64,
}

/// What a pattern adds to memory's time, as shares of an orderly copy's.
#[derive(Clone, Copy)]
pub(super) struct Penalties {
    pub rows: f64,
    pub same_stack: f64,
    pub others: f64,
    /// Not a share of memory's time: how much later than the rest the least favoured SM can finish,
    /// and the share that it bears of what an equal share for each SM would cost.
    pub unfair: f64,
    pub rivalry: f64,
    /// What it adds to the time on the way to the cache.
    pub same_slices: f64,
    /// The share of loads that find their rows in the cache, because an earlier load's burst brought them.
    pub hits: f64,
    /// The factor on the others' wait in memory's queues.
    pub queueing: f64,
}

impl Penalties {
    pub fn factor(self) -> f64 {
        (1.0 + self.rows) * (1.0 + self.same_stack) + self.others
    }
}

/// Rises from 0 to 1, and is a half at `half`.
pub(super) fn onset(value: f64, half: f64, power: f64) -> f64 {
    1.0 / (1.0 + (half / value).powf(power))
}

impl Pattern {
    pub fn penalties(&self, timing: &CopyTiming, card: Occupation) -> Penalties {
        let is_dense = self.rows.is_none();
        let beside = self.rows.as_ref().and_then(|it| it.beside.first());
        let has_regions = self.stride >= REGION_BYTES
            && !matches!(beside, Some(Beside::NextBlock | Beside::Later(_)));
        let stacks = timing.stacks * STACK_BYTES;
        let same_stack = f64::from(has_regions && self.stride.is_multiple_of(stacks));
        let (mut rows, hits) = self.rows.as_ref().map_or((0.0, 0.0), |rows| {
            let crowding = 1.0 + same_stack * timing.same_sets;
            let cached = cache::of((self, rows), timing, card, crowding);
            (cached.factor - 1.0, cached.hits)
        });
        let shortness = (self.row_bytes()).map_or(0.0, |it| (BURST_BYTES / it).min(1.0).powi(2));
        if self.request_bytes < 1.5 * SECTOR_BYTES as f64 {
            rows += timing.one_sector;
        }
        let age = onset(card.laps, DRIFT_LAPS, 1.0);
        let idle = (1.0 - card.share).powf(timing.unfair_power);
        Penalties {
            rows,
            same_stack: same_stack
                * timing.same_stack
                * onset(card.blocks * self.streams, timing.same_stack_blocks, 2.0),
            same_slices: f64::from(is_dense) * same_stack * timing.same_slices,
            unfair: age * (timing.unfair + timing.unfair_few_sms * idle),
            rivalry: age * timing.rivalry,
            others: timing.drift * age + f64::from(is_dense && has_regions) * timing.streams,
            hits,
            queueing: 1.0
                + timing.queue_rows * shortness * card.movers.powf(timing.queue_rows_power),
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

//! The card's memory, which all SMs share: its ceiling for a pattern of accesses, and its queues.

use warpgrade_reference::gpu::CopyTiming;

use super::pattern::{Beside, Pattern, REGION_BYTES};
use crate::observers::tracing::trace::{LINE_BYTES, SECTOR_BYTES};

/// Memory is read in bursts of this many bytes.
pub(super) const BURST_BYTES: f64 = 64.0;

/// Addresses seem to keep to one stack for at most this many bytes.
const STACK_BYTES: u64 = 32 << 10;

/// A block has drifted half as far as it ever will after this many laps of its buffers.
const DRIFT_LAPS: f64 = 6.0;

/// How full a wave of blocks keeps the card.
#[derive(Clone, Copy)]
pub(super) struct Occupation {
    /// The whole launch's bytes, and whether it has more blocks than run at once.
    pub bytes: f64,
    pub has_waves: bool,
    /// How often each block goes round its buffers.
    pub laps: f64,
    /// The blocks that run at once, and the share of the SMs that they are on.
    pub blocks: f64,
    pub share: f64,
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
    /// The share of loads that find their rows in the cache, because an earlier load's burst brought them.
    pub hits: f64,
}

impl Penalties {
    pub fn factor(self) -> f64 {
        1.0 + self.rows + self.same_stack + self.others
    }
}

/// Rises from 0 to 1, and is a half at `half`.
pub(super) fn onset(value: f64, half: f64, power: f64) -> f64 {
    1.0 / (1.0 + (half / value).powf(power))
}

impl Pattern {
    /// The bytes of the lines that the card touches between a row's turn and its neighbour's.
    fn distance(&self, timing: &CopyTiming, run: f64, card: Occupation) -> f64 {
        let round = card.blocks * self.round_lines;
        // Warps drift apart as they age, and the further the deeper their rings let them.
        let drift = onset(card.laps, timing.drift_laps, 1.0)
            * self.depth.powf(timing.drift_depth_power)
            * (1.0 + f64::from(card.has_waves) * timing.drift_late);
        match self.beside {
            Beside::SameBatch => round * timing.drift_batch,
            Beside::SameWarp => round,
            Beside::OtherWarp => {
                round
                    * drift
                    * timing.drift_shared
                    * (self.writers / 4.0).powf(timing.drift_warps_power)
            }
            Beside::NextBlock => card.blocks * self.round_bytes * drift * timing.drift_next,
            Beside::Later(share) => {
                let column = share * card.bytes / 2.0 * (LINE_BYTES as f64 / run).max(1.0);
                // A neighbour in another wave is a block's whole life away.
                let rounds = card.laps * self.depth;
                let waves = f64::from(card.has_waves) * timing.drift_waves * rounds;
                column + round * (timing.drift_far * rounds.sqrt() + waves)
            }
        }
    }

    /// What separate rows of `run` bytes add to memory's time, and the share of loads that hit.
    fn gaps(&self, timing: &CopyTiming, run: f64, distance: f64) -> (f64, f64) {
        let is_later = matches!(self.beside, Beside::Later(_));
        let burst = run.max(BURST_BYTES);
        let fetched = burst.max(self.promotion);
        let mut gaps = match self.beside {
            Beside::SameBatch => timing.gaps_batch,
            Beside::SameWarp => timing.gaps_own,
            Beside::OtherWarp | Beside::NextBlock => timing.gaps_shared,
            Beside::Later(_) => timing.gaps_far,
        } * (BURST_BYTES / burst).powf(timing.gaps_power);
        if fetched > burst && run < LINE_BYTES as f64 && !is_later {
            gaps *= timing.gaps_promoted;
        }
        // Unless the rest of a sector is written soon, the cache reads it from memory first.
        let fill = match self.beside {
            Beside::NextBlock => timing.part_sector_shared,
            _ => timing.part_sector,
        } * onset(distance, timing.part_sector_bytes, 4.0);
        let lost = onset(distance, timing.cache_bytes, timing.cache_power);
        let rows_in_line = (LINE_BYTES as f64 / run).max(1.0);
        let waste = timing.evicted * (rows_in_line.powf(timing.evicted_power) - 1.0)
            + timing.evicted_promoted * (fetched / burst).log2() * BURST_BYTES / run;
        // Neighbours that load at the same time both wait for the one burst.
        let is_in_turn = is_later || self.beside == Beside::SameWarp;
        (
            gaps + self.partial_share * fill + lost * waste,
            f64::from(is_in_turn) * (1.0 - lost) * (1.0 - run / fetched),
        )
    }

    pub fn penalties(&self, timing: &CopyTiming, card: Occupation) -> Penalties {
        let is_dense = self.run_bytes.is_none();
        let has_regions = self.stride >= REGION_BYTES
            && !matches!(self.beside, Beside::NextBlock | Beside::Later(_));
        let stacks = timing.stacks * STACK_BYTES;
        let same_stack = f64::from(has_regions && self.stride.is_multiple_of(stacks));
        let (mut rows, hits) = self.run_bytes.map_or((0.0, 0.0), |run| {
            let crowding = 1.0 + same_stack * timing.same_sets;
            self.gaps(timing, run, self.distance(timing, run, card) * crowding)
        });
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
            others: timing.drift * age + f64::from(is_dense && has_regions) * timing.streams,
            hits,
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

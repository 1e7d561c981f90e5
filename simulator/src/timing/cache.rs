//! What the L2 cache makes of separate rows: how much memory must move for them, and in how many visits.
//!
//! A row shares a sector with the bytes beside it, those two share a burst with the next two, and so
//! on up to a page. Each such pair costs one access if the cache still has the first half when the
//! second is wanted, and two if not. That depends on how many other lines the card touches in between.

use warpgrade_reference::gpu::CopyTiming;

use super::memory::{BURST_BYTES, Occupation, onset};
use super::pattern::{Beside, Pattern, Rows};
use crate::observers::tracing::trace::LINE_BYTES;

const LINE: f64 = LINE_BYTES as f64;

/// The constants of starving are stated for an SM with so many warps, and for boxes of so many rows.
const USUAL_WARPS: f64 = 32.0;
const USUAL_ROWS: f64 = 64.0;

pub(super) struct Cached {
    /// Memory's time, over that of an orderly copy.
    pub factor: f64,
    /// The share of loads that find their rows in the cache, because an earlier load brought them.
    pub hits: f64,
}

/// The rounds between a row's turn and that of the bytes beside it.
fn rounds_apart(
    beside: Beside,
    (pattern, rows): (&Pattern, &Rows),
    timing: &CopyTiming,
    card: Occupation,
) -> f64 {
    let life = card.laps * pattern.depth;
    // Warps drift apart as they age, and the further the deeper their rings let them.
    let drift = onset(card.laps, timing.drift_laps, 1.0) * pattern.depth.powf(timing.drift_power);
    // Once copies queue for the TMA, some warps seem to get fewer turns, and fall ever further behind.
    let requests = card.resident * pattern.depth * pattern.round_bytes / rows.bytes;
    let starved = life
        * timing.starving
        * onset(requests, timing.starving_requests, 3.0)
        * (card.movers / USUAL_WARPS).powf(timing.starving_warps_power)
        * (rows.count / USUAL_ROWS).powf(timing.starving_rows_power);
    match beside {
        Beside::SameBatch => timing.drift_batch,
        // In a block's first lap its loads land together.
        Beside::InTurn(rounds) => rounds * (card.laps / 2.0).min(1.0),
        Beside::OtherWarp => timing.drift_shared * drift + starved,
        Beside::NextBlock => timing.drift_next * drift + starved,
        Beside::Later(share) => {
            let blocks = share * card.bytes / 2.0 / pattern.round_bytes.max(1.0);
            let rounds = blocks / card.grid;
            if rounds > 0.5 && (rounds - rounds.round()).abs() < 0.002 {
                // The block itself comes back to them.
                return rounds;
            }
            // A block that starts a wave later is a whole life away.
            let waves = f64::from(card.has_waves) * blocks.min(card.grid / 2.0) / card.blocks;
            blocks / card.blocks
                + waves * (life - 1.0).max(0.0)
                + timing.drift_far * pattern.depth * card.laps.powf(timing.drift_far_power)
        }
    }
}

/// `crowding` is the factor by which the pattern's lines crowd the cache more than others.
pub(super) fn of(
    (pattern, rows): (&Pattern, &Rows),
    timing: &CopyTiming,
    card: Occupation,
    crowding: f64,
) -> Cached {
    let apart = |&beside: &Beside| rounds_apart(beside, (pattern, rows), timing, card);
    let apart: Vec<_> = rows.beside.iter().map(apart).collect();
    // How much of the pair at this level lies within a unit of so many bytes: all, nothing or a part.
    let within =
        |level: usize, unit: f64| (rows.excess(unit).log2() - level as f64).clamp(0.0, 1.0);
    let fetched = pattern.promotion.clamp(BURST_BYTES, LINE);
    // The times that each byte is read and each line written, the fetches for each visit to a page,
    // and the share of loads that miss.
    let (mut reads, mut writes, mut together, mut misses) = (1.0, 1.0, 1.0, 1.0);
    let (mut promoted, mut fills) = (1.0, 0.0);
    for (level, (&beside, &rounds)) in rows.beside.iter().zip(&apart).enumerate() {
        // In that time the card touches more lines than its bytes would fill, if their other parts come later.
        let spread = |(level, other): (usize, &f64)| {
            (1.0 + (other / rounds.max(1.0)).min(1.0)).powf(within(level, LINE))
        };
        let spread: f64 = apart.iter().enumerate().map(spread).product();
        let between = rounds * card.blocks * pattern.round_bytes * spread * crowding;
        let lost = onset(between, timing.cache_bytes, timing.cache_power);
        reads *= (1.0 + lost).powf(within(level, fetched));
        writes *= (1.0 + lost).powf(within(level, LINE));
        let in_next_line = within(level, pattern.promotion.max(LINE)) - within(level, LINE);
        promoted += timing.promoted_line * lost * in_next_line;
        if level == 0 {
            // Unless the rest of a sector is written soon, the cache reads it from memory first.
            fills = onset(between, timing.part_sector_bytes, timing.cache_power);
        }
        // A page stays open only for a moment. Young warps are still in step for that.
        let (lateness, is_in_turn) = match beside {
            Beside::SameBatch => (0.0, false),
            Beside::OtherWarp | Beside::NextBlock => {
                (onset(card.laps, timing.page_laps, 1.0), false)
            }
            Beside::InTurn(_) | Beside::Later(_) => (1.0, true),
        };
        let closed = onset(between * lateness, timing.page_bytes, timing.page_power);
        together *= (2.0 / (1.0 + closed)).powf(1.0 - within(level, fetched));
        // Neighbours that load at the same time both wait for the one burst.
        let hit = f64::from(is_in_turn) * (1.0 - lost) / 2.0;
        misses *= (1.0 - hit).powf(within(level, pattern.promotion.max(BURST_BYTES)));
    }
    let moving = f64::midpoint(reads * promoted, 1.0);
    let visiting = timing.read_visit * reads * BURST_BYTES / fetched.max(rows.bytes) / together
        + timing.write_visit * writes;
    // Some banks open pages while others move data, so the longer of the two counts most.
    let power = timing.visit_power;
    Cached {
        factor: (moving.powf(power) + visiting.powf(power)).powf(1.0 / power)
            + pattern.partial_share * (timing.part_sector + timing.part_sector_late * fills),
        hits: 1.0 - misses,
    }
}

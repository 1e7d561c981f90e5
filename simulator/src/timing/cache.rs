//! What the L2 cache makes of separate rows: how much memory must move for them, and in how many visits.
//!
//! A row shares a sector with the bytes beside it, those two share a burst with the next two, and so
//! on up to a page. Each such pair costs one access if the cache still has the first half when the
//! second is wanted, and two if not. That depends on how many other lines the card touches in between.

use warpgrade_reference::gpu::CopyTiming;

use super::drift::{self, Drift};
use super::memory::{BURST_BYTES, Occupation, onset};
use super::pattern::{Beside, Pattern, Rows};
use crate::observers::tracing::trace::LINE_BYTES;

const LINE: f64 = LINE_BYTES as f64;

pub(super) struct Cached {
    /// Memory's time, over that of an orderly copy.
    pub factor: f64,
    /// The share of loads that find their rows in the cache, because an earlier load brought them.
    pub hits: f64,
}

/// `crowding` is the factor by which the pattern's lines crowd the cache more than others.
pub(super) fn of(
    (pattern, rows): (&Pattern, &Rows),
    timing: &CopyTiming,
    card: Occupation,
    crowding: f64,
) -> Cached {
    let drifts = drift::of((pattern, rows), timing, card);
    let round = card.blocks * pattern.round_bytes * crowding;
    // How much of the pair at this level lies within a unit of so many bytes: all, nothing or a part.
    let within =
        |level: usize, unit: f64| (rows.excess(unit).log2() - level as f64).clamp(0.0, 1.0);
    let fetched = pattern.promotion.clamp(BURST_BYTES, LINE);
    // The times that each byte is read and each line written, the fetches for each visit to a page,
    // and the share of loads that miss.
    let (mut reads, mut writes, mut together, mut misses) = (1.0, 1.0, 1.0, 1.0);
    let (mut promoted, mut fills) = (1.0, 0.0);
    for (level, drift) in drifts.iter().enumerate() {
        // In that time the card touches more lines than its bytes would fill, if their other parts come later.
        let spread = |(level, other): (usize, &Drift)| {
            (1.0 + (other.rounds / drift.rounds.max(1.0)).min(1.0)).powf(within(level, LINE))
        };
        let spread: f64 = drifts.iter().enumerate().map(spread).product();
        // The share of pairs with more than about so many bytes of lines between their halves.
        let beyond = |lateness: f64, bytes: f64, power: f64| {
            let near = |&(share, rounds): &(f64, f64)| {
                1.0 - share * onset(rounds * round, bytes, power * timing.stray_power)
            };
            let between = drift.rounds * round * spread * lateness;
            let usual = 1.0 - onset(between, bytes, power);
            1.0 - usual * drift.strays.iter().map(near).product::<f64>()
        };
        let lost = beyond(1.0, timing.cache_bytes, timing.cache_power);
        reads *= (1.0 + lost).powf(within(level, fetched));
        writes *= (1.0 + lost).powf(within(level, LINE));
        let in_next_line = within(level, pattern.promotion.max(LINE)) - within(level, LINE);
        promoted += timing.promoted_line * lost * in_next_line;
        if level == 0 {
            // Unless the rest of a sector is written soon, the cache reads it from memory first.
            fills = beyond(1.0, timing.part_sector_bytes, timing.cache_power);
        }
        // A page stays open only for a moment. Young warps are still in step for that.
        let (lateness, is_in_turn) = match drift.beside {
            Beside::SameBox | Beside::SameBatch => (0.0, false),
            Beside::OtherWarp | Beside::NextBlock => {
                (onset(card.laps, timing.page_laps, 1.0), false)
            }
            Beside::InTurn(_) | Beside::Later(_) => (1.0, true),
        };
        let closed = beyond(lateness, timing.page_bytes, timing.page_power);
        together *= (2.0 / (1.0 + closed)).powf(1.0 - within(level, fetched));
        // Neighbours that load at the same time both wait for the one burst.
        let hit = f64::from(is_in_turn) * (1.0 - lost) / 2.0;
        misses *= (1.0 - hit).powf(within(level, pattern.promotion.max(BURST_BYTES)));
    }
    let moving = f64::midpoint(reads * promoted, 1.0 + timing.rewriting * (writes - 1.0));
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

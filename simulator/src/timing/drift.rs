//! How far apart in time a row and the bytes beside it are moved. In a round, each warp writes one batch.

use warpgrade_reference::gpu::CopyTiming;

use super::memory::{Occupation, onset};
use super::pattern::{Beside, Pattern, Rows};
use super::placement::{self, Gap, Rivals};
use crate::observers::tracing::trace::LINE_BYTES;

/// The constant of starving is stated for an SM with so many warps, and that of queues for boxes of so many bytes.
const USUAL_WARPS: f64 = 32.0;
const USUAL_BOX_BYTES: f64 = 2048.0;

/// In the first wave, copies go from hardly queueing to always doing so within about a fifth of a threshold.
const QUEUE_SHARPNESS: f64 = 12.0;

/// What depends on later waves or on single warps sets in more slowly.
const LATER_SHARPNESS: f64 = 4.0;
const WARP_SHARPNESS: f64 = 2.0;

/// For the bytes at one distance beside a row.
pub(super) struct Drift {
    pub beside: Beside,
    /// The rounds between the two, while their warps are equally fast.
    pub rounds: f64,
    /// For each reason why they may not be: the share of such pairs, and the rounds between those.
    pub strays: [(f64, f64); 5],
    /// See [`Rivals::gaps`].
    pub gaps: [Gap; 3],
}

/// One for each of `rows.beside`.
pub(super) fn of(
    (pattern, rows): (&Pattern, &Rows),
    timing: &CopyTiming,
    card: Occupation,
) -> Vec<Drift> {
    let sms = placement::deal(timing, card.blocks as usize);
    let rivals = Rivals::of(&sms, &pattern.writers, pattern.width);
    let takes_turns = pattern.stride as f64 <= rows.pitch.max(pattern.round_bytes * pattern.depth);
    let turn = pattern.writers.len() * if takes_turns { card.grid as usize } else { 1 };
    // Until copies queue for the TMA, a warp that gets ahead waits for memory, and its neighbour catches up.
    let requests = card.resident * pattern.round_bytes * pattern.depth / rows.bytes;
    let size = rows.count * rows.bytes / USUAL_BOX_BYTES;
    let waiting = requests / size.powf(timing.queued_size_power);
    let queued = onset(waiting, timing.queued_rows, QUEUE_SHARPNESS);
    let queued_later = onset(waiting, timing.queued_later_rows, LATER_SHARPNESS);
    let overflows = queued * onset(requests / rows.count, timing.queued_boxes, WARP_SHARPNESS);
    let starved = onset(requests, timing.starving_requests, WARP_SHARPNESS);
    let starving = timing.starving * (card.movers / USUAL_WARPS).powf(timing.starving_warps_power);
    // After the first wave, a block starts wherever another has ended.
    let first = (card.blocks / card.grid).min(1.0);
    let life = card.laps * pattern.depth * rows.excess(LINE_BYTES as f64).powf(timing.gap_power);
    // The card loses more pairs than have unequal rivals themselves.
    let upset = |gap: Gap| 1.0 - (1.0 - gap.share).powf(timing.upset_pairs);
    let mut distance = 1;
    let drift = |&beside: &Beside| {
        let (mut gaps, mut strays) = Default::default();
        if let Beside::OtherWarp | Beside::NextBlock = beside {
            gaps = rivals.gaps(distance, turn);
            distance *= 2;
            let [cpc, sm, scheduler] = gaps;
            let later = f64::from(beside == Beside::NextBlock) * timing.later_share.min(1.0);
            strays = [
                (first * queued * upset(cpc), timing.gap_cpc),
                (first * queued * upset(sm), sm.size * timing.gap_sm),
                ((1.0 - first) * later * queued_later, timing.gap_later),
                (
                    scheduler.share * overflows,
                    scheduler.size * timing.gap_scheduler,
                ),
                (starved, starving),
            ];
        }
        Drift {
            beside,
            rounds: rounds_apart(beside, pattern, timing, card),
            strays: strays.map(|(share, gap)| (share, gap * life)),
            gaps,
        }
    };
    rows.beside.iter().map(drift).collect()
}

fn rounds_apart(beside: Beside, pattern: &Pattern, timing: &CopyTiming, card: Occupation) -> f64 {
    let life = card.laps * pattern.depth;
    // Warps drift apart as they age, and the further the deeper their rings let them.
    let drift = onset(card.laps, timing.drift_laps, 1.0) * pattern.depth.powf(timing.drift_power);
    match beside {
        Beside::SameBox => 0.0,
        Beside::SameBatch => timing.drift_batch,
        // In a block's first lap its loads land together.
        Beside::InTurn(rounds) => rounds * (card.laps / 2.0).min(1.0),
        Beside::OtherWarp => timing.drift_shared * drift,
        Beside::NextBlock => timing.drift_next * drift,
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

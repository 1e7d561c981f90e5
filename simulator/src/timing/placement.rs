//! Where the card puts a wave's blocks, and so which of their warps cannot stay in step.
//!
//! Two SMs make a TPC, two or three TPCs a CPC, and three CPCs a GPC. Once copies queue, each of those
//! serves its parts in turn, as an SM does its schedulers and a scheduler its warps. So a warp with fewer
//! rivals at any level gets more turns than its neighbour.

use warpgrade_reference::gpu::CopyTiming;

use super::replay::{SCHEDULERS_PER_SM, scheduler};

pub(super) const CPCS_PER_GPC: usize = 3;

/// The SMs of the first GPC's TPCs from this one on take the first blocks of each round.
const FIRST_TPC: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Sm {
    /// Its CPC, counted over the whole card, and the blocks that it holds.
    pub cpc: usize,
    pub blocks: usize,
}

/// The SMs, in the order in which they take blocks, once so many have been dealt to them in rounds.
pub(super) fn deal(timing: &CopyTiming, blocks: usize) -> Vec<Sm> {
    let mut sms = Vec::new();
    for (gpc, &tpcs) in timing.gpcs.iter().enumerate() {
        for (tpc, side) in (0..2 * tpcs).map(|sm| (sm / 2, sm % 2)) {
            // Of the others, a round that is not full reaches one SM of each TPC before the second.
            let turn = (gpc > 0 || tpc < FIRST_TPC).then_some((side, tpc, gpc));
            sms.push((turn, gpc * CPCS_PER_GPC + tpc % CPCS_PER_GPC));
        }
    }
    sms.sort_by_key(|(turn, _)| turn.is_some());
    let mut turns = Vec::from_iter(0..sms.len());
    turns.sort_by_key(|&sm| sms[sm].0);
    let (blocks, extra) = (blocks / sms.len().max(1), blocks % sms.len().max(1));
    let mut dealt = Vec::from_iter(sms.iter().map(|&(_, cpc)| Sm { cpc, blocks }));
    turns[..extra].iter().for_each(|&sm| dealt[sm].blocks += 1);
    dealt
}

/// The share of neighbours that have unequal numbers of rivals, and the logarithm of their mean ratio.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Gap {
    pub share: f64,
    pub size: f64,
}

/// For each writing warp, in the order of their numbers: the busy SMs in its CPC, the blocks on its SM,
/// and its scheduler's writing warps over the SM's mean.
pub(super) struct Rivals(Vec<[f32; 3]>);

impl Rivals {
    /// For blocks of `width` warps, of which these write.
    pub fn of(sms: &[Sm], writers: &[usize], width: usize) -> Self {
        let mut cpcs = vec![0.0; sms.len()];
        let mut schedulers = vec![[0.0; SCHEDULERS_PER_SM]; sms.len()];
        let mut places = Vec::new();
        for nth in 0..sms.iter().map(|it| it.blocks).max().unwrap_or(0) {
            for (index, sm) in sms.iter().enumerate().filter(|(_, it)| it.blocks > nth) {
                cpcs[sm.cpc] += f32::from(nth == 0);
                for &warp in writers {
                    let scheduler = scheduler(nth, width, warp);
                    schedulers[index][scheduler] += 1.0;
                    places.push((index, scheduler));
                }
            }
        }
        let rivals = |(index, scheduler): (usize, usize)| {
            let (Sm { cpc, blocks }, warps): (_, [f32; _]) = (sms[index], schedulers[index]);
            let busy = warps.iter().filter(|&&it| it > 0.0).count() as f32;
            let all = (blocks * writers.len()) as f32;
            [cpcs[cpc], blocks as f32, warps[scheduler] * busy / all]
        };
        Self(places.into_iter().map(rivals).collect())
    }

    /// Between warps whose numbers are so far apart, where `turn` warps take tiles in turn.
    pub fn gaps(&self, distance: usize, turn: usize) -> [Gap; 3] {
        let mut sums = [(0.0, 0.0); 3];
        for warps in self.0.chunks(turn.max(1)) {
            for (nth, own) in warps.iter().enumerate() {
                // Unless a turn is a whole number of pairs, a warp has another neighbour in each.
                let other = match turn.is_multiple_of(2 * distance) {
                    true => nth ^ distance,
                    false => nth + distance,
                };
                let levels = own.iter().zip(warps[other % warps.len()]).zip(&mut sums);
                for ((own, other), (count, sum)) in levels.filter(|((a, b), _)| *a != b) {
                    *count += 1.0;
                    *sum += f64::from(own.max(other) / own.min(other));
                }
            }
        }
        sums.map(|(count, sum)| Gap {
            share: count / self.0.len().max(1) as f64,
            size: (sum / f64::max(count, 1.0)).max(1.0).ln(),
        })
    }
}

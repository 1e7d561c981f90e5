//! What a block keeps busy on its SM besides the port: warps that spin, and mbarriers.

use std::collections::HashSet;

use warpgrade_reference::gpu::CopyTiming;

use crate::observers::tracing::trace::{Awaited, Deed, Step, Trace};

/// An SM keeps this many mbarriers at hand. A loop over more of them takes a few cycles longer.
const CACHED_MBARRIERS: f64 = 32.0;

/// Within about a tenth of `jam_barriers`, some SMs jam and others do not.
const JAM_SHARPNESS: i32 = 16;

/// The counts are for one block, or for all the blocks of an SM.
#[derive(Clone, Copy, Debug)]
pub(super) struct Census {
    /// The warps that move data, those that wait by asking again and again, and those that must
    /// do that at an mbarrier because some of their lanes are elsewhere.
    pub movers: f64,
    pub spinning: f64,
    pub divergent: f64,
    pub mbarriers: f64,
    pub access_bytes: f64,
}

fn mbarrier(step: &Step) -> Option<u32> {
    match step.deed {
        Deed::Wait(Awaited::Mbarrier(address)) => Some(address),
        _ => None,
    }
}

impl Census {
    pub fn of(trace: &Trace) -> Self {
        let blocks = (trace.warps.len() / trace.warps_per_block.max(1)).max(1);
        let warps = |test: &dyn Fn(&Step) -> bool| {
            trace.warps.iter().filter(|it| it.iter().any(test)).count() as f64 / blocks as f64
        };
        let mbarriers: HashSet<_> = trace.steps().filter_map(mbarrier).collect();
        Self {
            movers: warps(&|it| it.traffic().is_some()),
            spinning: warps(&|it| {
                matches!(it.deed, Deed::Wait(Awaited::Flag(_))) || trace.polls(it)
            }),
            divergent: warps(&|it| it.work.has_idle_lanes && mbarrier(it).is_some()),
            mbarriers: mbarriers.len() as f64,
            access_bytes: trace.bytes() as f64 / trace.traffic().count().max(1) as f64,
        }
    }

    pub fn times(self, blocks: f64) -> Self {
        Self {
            movers: self.movers * blocks,
            spinning: self.spinning * blocks,
            divergent: self.divergent * blocks,
            mbarriers: self.mbarriers * blocks,
            ..self
        }
    }

    /// The factor on all the SM's work.
    pub fn crowding(self, timing: &CopyTiming) -> f64 {
        1.0 + timing.spinning * self.spinning + timing.spinning_divergent * self.divergent
    }

    /// The factor on the time in its pipe to the barriers.
    pub fn misses(self, timing: &CopyTiming) -> f64 {
        1.0 + timing.pipe_miss * (1.0 - CACHED_MBARRIERS / self.mbarriers).max(0.0)
    }

    /// The chance that the TMA jams, and its time for a byte if it does. Loads that pile up on many
    /// mbarriers land slowly, and so go on piling up.
    pub fn jam(self, timing: &CopyTiming) -> (f64, f64) {
        let load = self.mbarriers * (self.access_bytes / 1024.0).powf(timing.jam_size_power);
        (
            1.0 / (1.0 + (timing.jam_barriers / load).powi(JAM_SHARPNESS)),
            timing.jam_byte
                * (self.movers / 32.0).min(1.0).powf(timing.jam_power)
                * (load / timing.jam_barriers)
                    .min(2.0)
                    .powf(timing.jam_growth),
        )
    }
}

//! How many blocks an SM really holds. CUDA's figure takes every warp to last as long as its block,
//! but a warp that exits gives up its place and its registers at once.

use warpgrade_reference::gpu::GpuModel;

use super::replay::{Load, replay};
use super::wave::Workload;

/// A new block needs room on all four schedulers, so the freed places hold at most this many times the blocks.
const MOST_GAIN: f64 = 5.0;

/// For three blocks or more, the driver sets aside twice their shared memory, up to this much.
const SPARE_SHARED_BYTES: u64 = 132 << 10;

/// The share of a block's life for which its warps last, on average.
fn lasting_share(workload: &Workload, gpu: &GpuModel) -> Option<f64> {
    let timing = gpu.copy_timing()?;
    let costs = workload.costs(timing);
    let mut ends = vec![0.0; costs.len()];
    let load = Load {
        queueing: timing.queue_linear,
        ..workload.wave(timing, &costs, 1).load
    };
    let end = replay(load, |timed| ends[timed.warp] = timed.end).end;
    let has_exited = |warp: usize| workload.trace.has_exited(warp);
    let life = |(warp, &own): (usize, &f64)| if has_exited(warp) { own / end } else { 1.0 };
    Some(ends.iter().enumerate().map(life).sum::<f64>() / ends.len() as f64)
}

/// For blocks that each declare so much `shared` memory. The workload has CUDA's figure.
pub(super) fn blocks_per_sm(workload: &Workload, gpu: &GpuModel, shared: u64) -> u64 {
    let stated = workload.blocks_per_sm;
    let each = (shared + gpu.shared_reserved).next_multiple_of(gpu.shared_granularity);
    let needed = each * stated;
    let wanted = match stated {
        ..3 => needed,
        _ => needed.max(SPARE_SHARED_BYTES.min(2 * needed)),
    };
    let mut carveouts = gpu.carveouts_kb.iter().map(|kb| kb << 10);
    let by_shared = carveouts.find(|&it| it >= wanted).unwrap_or(0) / each;
    if by_shared <= stated || workload.blocks <= stated * workload.sms {
        return stated;
    }
    let gain = lasting_share(workload, gpu).map_or(1.0, |it| it.recip().min(MOST_GAIN));
    // The last block to start needs room for all its warps.
    (((stated - 1) as f64 * gain) as u64 + 1).clamp(stated, by_shared)
}

//! What each step of a trace costs on one model of GPU.

use warpgrade_reference::gpu::CopyTiming;

use super::issuing::{Clock, Spent};
use crate::observers::tracing::trace::{Awaited, Deed, Route, Signal, Step, Trace, Traffic};

/// The size of load for which the constants of memory's queues are stated.
const USUAL_LOAD_BYTES: f64 = 4096.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Arrive,
    Wait,
    Read,
    Write,
    Exit,
}

/// A step, with times in nanoseconds.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cost {
    pub kind: Kind,
    pub signal: Signal,
    /// The warp's own time, before the deed.
    pub work: f64,
    /// The part of that for which it has its scheduler to itself.
    pub issue: f64,
    /// And that for which it has the SM's pipe to the barriers and the TMA.
    pub pipe: f64,
    /// The time at the SM's port, and from there to the end on an idle card. A wait ends
    /// that long after its signal.
    pub port: f64,
    pub latency: f64,
    /// The factor on the wait in memory's queues.
    pub queueing: f64,
    /// The share by which that wait may be shorter or longer.
    pub spread: f64,
    /// A load's place among its block's loads of one lap, and whether that lap is an odd one.
    pub place: u32,
    pub is_odd: bool,
}

/// The steps of each warp.
pub(super) fn of(trace: &Trace, timing: &CopyTiming) -> Vec<Vec<Cost>> {
    // Most of a trace's loads are alike, and their logarithms would take longer than a replay.
    let mut last = None;
    let depth = trace.depth();
    let mut cost = |step: &Step, Spent { work, issue, pipe }| {
        let (kind, [port, latency, queueing]) = match &step.deed {
            Deed::Arrive => (Kind::Arrive, [0.0; 3]),
            Deed::Wait(awaited) => (
                Kind::Wait,
                [0.0, waking(*awaited, step, trace, timing), 0.0],
            ),
            Deed::Exit => (Kind::Exit, [0.0; 3]),
            Deed::Move(traffic) if traffic.route.is_write() => {
                (Kind::Write, write(traffic, timing))
            }
            Deed::Move(it) => {
                let shape = (it.route, it.bytes, it.requests, it.runs);
                last.take_if(|(known, _)| *known != shape);
                let (_, times) = last.get_or_insert_with(|| (shape, read(it, depth, timing)));
                (Kind::Read, *times)
            }
        };
        Cost {
            kind,
            signal: step.signal,
            work,
            issue,
            pipe,
            port,
            latency,
            queueing,
            spread: step.traffic().map_or(0.0, |it| {
                timing.queue_spread / (1.0 + f64::from(it.bytes) / timing.queue_spread_bytes)
            }),
            place: 0,
            is_odd: false,
        }
    };
    let warp = |(index, steps): (usize, &Vec<Step>)| {
        let mut clock = Clock::new(timing, &trace.paths);
        let mut costs: Vec<_> = steps.iter().map(|it| cost(it, clock.run(it))).collect();
        let (loads, lap) = (
            costs.iter_mut().filter(|it| it.kind == Kind::Read),
            depth as usize,
        );
        for (nth, load) in loads.enumerate() {
            (load.place, load.is_odd) = ((index * lap + nth % lap) as u32, nth / lap % 2 == 1);
        }
        costs
    };
    trace.warps.iter().enumerate().map(warp).collect()
}

fn waking(awaited: Awaited, step: &Step, trace: &Trace, timing: &CopyTiming) -> f64 {
    match awaited {
        Awaited::Mbarrier(_) if step.work.has_idle_lanes => timing.divergent_waking,
        Awaited::Mbarrier(_) if trace.polls(step) => timing.polling_waking,
        Awaited::Mbarrier(_) => timing.mbarrier_waking,
        Awaited::Flag(_) => timing.flag_waking,
        Awaited::NamedBarrier(_) | Awaited::ClusterBarrier => timing.barrier_waking,
        Awaited::Stores | Awaited::Read => 0.0,
    }
}

fn write(traffic: &Traffic, timing: &CopyTiming) -> [f64; 3] {
    let port = (f64::from(traffic.sectors) * timing.port_sector)
        .max(f64::from(traffic.requests) * timing.port_write_request)
        + f64::from(traffic.partial_sectors) * timing.port_partial;
    match traffic.route {
        // On an H100, `wait_group` ends as soon as `wait_group.read` does.
        Route::TmaStore => [
            (port + timing.port_copy).max(timing.port_least_store),
            timing.store_latency,
            0.0,
        ],
        _ => [port, timing.write_latency, 0.0],
    }
}

/// A warp takes `depth` loads in order, so a slow one holds up the others.
fn read(traffic: &Traffic, depth: f64, timing: &CopyTiming) -> [f64; 3] {
    let bytes = f64::from(traffic.bytes);
    let port = f64::from(traffic.requests) * timing.port_request;
    let (port, latency, queueing) = match traffic.route {
        Route::TmaLoad => (
            (port + timing.port_copy).max(timing.port_least_load),
            timing.load_latency,
            1.0,
        ),
        Route::Atomic => (port, timing.atomic_latency, timing.queue_read),
        _ => (port, timing.read_latency, timing.queue_read),
    };
    let other_rows = f64::from(traffic.runs.saturating_sub(1));
    [
        port,
        latency
            + timing.size_latency * (bytes / 1024.0).ln_1p()
            + timing.scatter_latency * other_rows / (other_rows + timing.scatter_rows),
        queueing
            * (bytes / USUAL_LOAD_BYTES).powf(timing.queue_size_power)
            * depth.powf(timing.queue_depth_power),
    ]
}

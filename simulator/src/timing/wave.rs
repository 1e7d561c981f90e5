//! The time of blocks that keep the card equally full from start to end.
//!
//! The busier memory is, the longer loads take, and so the less busy the SMs keep it. This file finds
//! the point at which the two agree.

use warpgrade_reference::gpu::CopyTiming;

use super::census::Census;
use super::costs::{self, Cost};
use super::memory::{self, Occupation, Penalties};
use super::pattern::Pattern;
use super::placement::{self, Sm};
use super::replay::{Load, Replayed, SCHEDULERS_PER_SM, replay};
use super::sharing::{self, Limits};
use crate::observers::tracing::trace::Trace;

/// A trace that holds a whole block is replayed this many times in each place on the SM.
const GENERATIONS: u64 = 5;

/// Bounds the work of one replay, as far as fewer generations can.
const MOST_STEPS: u64 = 200_000;

/// From this many waves on, blocks start and end at all times.
pub(super) const MANY_WAVES: u64 = 8;

const MOST_REPLAYS: usize = 10;

/// Blocks of one launch that are alike. Where the launch has clusters, a "block" is a cluster, and an "SM" is
/// as many as one needs.
#[derive(Clone, Debug)]
pub(super) struct Workload {
    /// A typical block, all the bytes that it moves, and those of them that it writes.
    pub trace: Trace,
    pub block_bytes: f64,
    pub block_written: f64,
    pub pattern: Pattern,
    pub census: Census,
    /// The blocks that are like it, and their bytes.
    pub blocks: u64,
    pub bytes: f64,
    /// The SMs, and the blocks that fit on each.
    pub sms: u64,
    pub blocks_per_sm: u64,
}

pub(super) struct Wave<'a> {
    workload: &'a Workload,
    timing: &'a CopyTiming,
    pub load: Load<'a>,
    /// The blocks of the busiest SM.
    pub blocks: u64,
    pub card: Occupation,
    pub penalties: Penalties,
    /// The time that memory needs, and that an SM's schedulers do.
    pub memory_time: f64,
    pub issue_time: f64,
    /// The time that requests need on their way from the SMs to the cache.
    pub crossbar_time: f64,
    /// The blocks of each SM, and the least time for one on that way. In many waves they even out, and none is listed.
    sms: Vec<Sm>,
    limits: Limits,
    /// The chance that an SM's TMA jams, and the SM's time if it does.
    pub jam_chance: f64,
    pub jam_time: f64,
    /// A block's bytes, over those in its trace.
    stretch: f64,
    /// From what the trace has to what the busiest SM does.
    pub scale: f64,
}

/// A wave's time, and the wait in memory's queues at which the SMs and memory agree on it.
#[derive(Clone, Copy)]
pub(super) struct Balance {
    pub time: f64,
    pub queueing: f64,
    /// The factor by which the least favoured SM lengthens that time.
    pub unfairness: f64,
}

/// An SM's time is nearly a straight line of the wait in memory's queues. This is a point, and the slope.
#[derive(Clone, Copy)]
struct Line {
    queueing: f64,
    time: f64,
    slope: f64,
}

impl Workload {
    /// The time of all its blocks, in nanoseconds.
    pub fn time(&self, timing: &CopyTiming) -> f64 {
        let costs = self.costs(timing);
        let time = |blocks| self.wave(timing, &costs, blocks).settle().time;
        self.waves().map(time).sum()
    }

    /// The same for constants close to `known`, with at most one more replay for each.
    pub fn time_near(&self, known: CopyTiming) -> impl Fn(&CopyTiming) -> f64 {
        let known_costs = self.costs(&known);
        let line = |blocks| self.wave(&known, &known_costs, blocks).line();
        let lines: Vec<_> = self.waves().map(line).collect();
        move |timing| {
            let costs = self.costs(timing);
            let is_same = costs == known_costs && replayed(timing) == replayed(&known);
            let time = |(blocks, &line): (u64, &Line)| {
                let wave = self.wave(timing, &costs, blocks);
                let time = if is_same {
                    line.time
                } else {
                    wave.time_at(line.queueing)
                };
                wave.meet(Line { time, ..line }).time
            };
            self.waves().zip(&lines).map(time).sum()
        }
    }

    pub fn costs(&self, timing: &CopyTiming) -> Vec<Vec<Cost>> {
        costs::of(&self.trace, timing)
    }

    /// The blocks in the full waves and in the last one. After many waves the last is no different.
    pub fn waves(&self) -> impl Iterator<Item = u64> {
        let room = self.sms * self.blocks_per_sm;
        let last = match self.blocks / room {
            0..MANY_WAVES => self.blocks % room,
            _ => 0,
        };
        [self.blocks - last, last].into_iter().filter(|&it| it > 0)
    }

    pub fn wave<'a>(
        &'a self,
        timing: &'a CopyTiming,
        costs: &'a [Vec<Cost>],
        all_blocks: u64,
    ) -> Wave<'a> {
        let trace = &self.trace;
        let blocks = all_blocks.div_ceil(self.sms);
        let resident = blocks.min(self.blocks_per_sm);
        let steps = resident * trace.steps().count().max(1) as u64;
        let generations = match trace.is_cut {
            true => 1,
            false => (MOST_STEPS / steps).clamp(1, GENERATIONS),
        };
        let stretch = match trace.is_cut {
            true => (self.block_bytes / trace.bytes().max(1) as f64).max(1.0),
            false => 1.0,
        };
        let written = || trace.traffic().filter(|it| it.route.is_write());
        let lap = trace.writes_per_lap.max(1) as f64 * self.pattern.loading;
        let laps = stretch * written().count() as f64 / lap;
        let running = all_blocks.min(self.sms * resident) as f64;
        let share = (running / self.sms as f64).min(1.0);
        let census = self.census.times(resident as f64);
        let card = Occupation {
            bytes: self.bytes,
            grid: self.blocks as f64,
            has_waves: self.blocks > self.sms * self.blocks_per_sm,
            laps,
            blocks: running,
            share,
            resident: resident as f64,
            movers: census.movers,
        };
        let penalties = self.pattern.penalties(timing, card);
        let bytes = self.bytes * all_blocks as f64 / self.blocks as f64;
        let sectors: f64 = written().map(|it| f64::from(it.sectors)).sum();
        let partial_sectors: f64 = written().map(|it| f64::from(it.partial_sectors)).sum();
        let requests: f64 = trace.traffic().map(|it| f64::from(it.requests)).sum();
        let issue: f64 = costs.iter().flatten().map(|it| it.issue).sum();
        let blocks_in_cluster = (costs.len() / trace.warps_per_block.max(1)).max(1) as f64;
        let scale = stretch * blocks as f64 / blocks_in_cluster;
        let shared_way =
            requests * timing.crossbar_request * (1.0 + penalties.same_slices) * all_blocks as f64
                / (blocks * self.sms) as f64;
        let own_way = requests * timing.sm_request
            + sectors * timing.sm_sector
            + partial_sectors * timing.sm_partial;
        let sms = match all_blocks <= self.sms * self.blocks_per_sm && blocks_in_cluster == 1.0 {
            true => placement::deal(timing, all_blocks as usize),
            false => Vec::new(),
        };
        let limits = Limits {
            sm: own_way * stretch,
            gpc: requests * timing.gpc_request * stretch,
            card: shared_way * scale / all_blocks as f64,
        };
        let (jam_chance, jammed_byte) = census.jam(timing);
        Wave {
            workload: self,
            timing,
            load: Load {
                timing,
                trace,
                costs,
                resident: resident as usize,
                blocks: blocks.min(generations * resident) as usize,
                block_interval: timing.block_interval,
                block_start: timing.block_start + timing.warp_start * trace.warps_per_block as f64,
                queueing: 0.0,
                crowding: census.crowding(timing),
                misses: census.misses(timing),
            },
            blocks,
            card,
            penalties,
            memory_time: bytes * timing.byte * penalties.factor(),
            issue_time: issue * scale / SCHEDULERS_PER_SM as f64,
            crossbar_time: (shared_way.max(own_way) * scale).max(sharing::time(&sms, limits)),
            sms,
            limits,
            jam_chance,
            jam_time: jammed_byte * trace.bytes() as f64 * scale,
            stretch,
            scale,
        }
    }
}

/// The constants that reach a replay other than through the costs of its steps.
fn replayed(it: &CopyTiming) -> [f64; 10] {
    [
        it.block_interval,
        it.block_start,
        it.warp_start,
        it.spinning,
        it.latency_spread,
        it.spinning_divergent,
        it.pipe_miss,
        it.hit_saving,
        it.queue_rows,
        it.queue_rows_power,
    ]
}

/// The mean time from one write to the next, over whole laps of this many writes. The first laps and
/// the last are left out, in which the pipeline fills and empties.
fn time_per_write(Replayed { writes, .. }: &Replayed, lap: usize) -> Option<f64> {
    let laps = writes.len().checked_div(lap)?;
    let skipped = laps / 4 * lap;
    let apart = (laps - laps / 4 - laps.div_ceil(8)).checked_sub(1)? * lap;
    let gap = |at: usize| writes[at + apart] - writes[at];
    (apart > 0).then(|| (skipped..skipped + lap).map(gap).sum::<f64>() / (lap * apart) as f64)
}

impl<'a> Wave<'a> {
    /// One part of each step's cost, over all that the busiest SM does.
    pub fn total(&self, part: fn(&Cost) -> f64) -> f64 {
        self.load.costs.iter().flatten().map(part).sum::<f64>() * self.scale
    }

    /// The time of the busiest SM, from a replay of the start of its work.
    pub fn sm_time(&self, load: Load<'_>) -> f64 {
        let (replayed, trace) = (replay(load, |_| {}), load.trace);
        let writes = replayed.writes.len() as f64;
        // Each replayed block stands for this many, which are this much longer.
        let repeats = self.blocks as f64 / load.blocks as f64;
        if trace.is_cut {
            let each = time_per_write(&replayed, trace.writes_per_lap * load.resident);
            // A ring's trace has a lap more of loads than of writes, so the writes are the measure.
            let written = trace.traffic().filter(|it| it.route.is_write());
            let written: f64 = written.map(|it| f64::from(it.bytes)).sum();
            let stretch = self.workload.block_written / written;
            let last = replayed.writes.last();
            let block = each
                .zip(last)
                .map_or(replayed.end * self.stretch, |(each, last)| {
                    last + each * writes * (stretch - 1.0)
                });
            (block + load.block_start) * repeats
        } else {
            let lap = replayed.writes.len() / load.blocks * load.resident;
            time_per_write(&replayed, lap).map_or(replayed.end * repeats, |each| {
                replayed.end + each * writes * (repeats - 1.0)
            })
        }
    }

    pub fn settle(&self) -> Balance {
        self.meet(self.line())
    }

    /// What to replay when a usual load that misses the cache waits so long in memory's queues.
    pub fn load_at(&self, queueing: f64) -> Load<'a> {
        let (hits, factor) = (self.penalties.hits, self.penalties.queueing);
        Load {
            queueing: queueing * factor * (1.0 - hits) - hits * self.timing.hit_saving,
            ..self.load
        }
    }

    fn time_at(&self, queueing: f64) -> f64 {
        self.sm_time(self.load_at(queueing))
    }

    fn wait_at(&self, time: f64) -> f64 {
        memory::queueing(self.timing, self.memory_time / time)
    }

    /// The SM's line, close to where it meets memory's curve.
    fn line(&self) -> Line {
        let queueing = self.timing.queue_linear;
        let mut line = Line {
            queueing,
            time: self.time_at(queueing),
            slope: 0.0,
        };
        let mut queueing = self.wait_at(line.time).min(4.0 * queueing);
        for _ in 0..MOST_REPLAYS {
            let time = self.time_at(queueing);
            let slope = ((time - line.time) / (queueing - line.queueing)).max(0.0);
            line = Line {
                queueing,
                time,
                slope,
            };
            queueing = self.meet(line).queueing;
            if (queueing - line.queueing).abs() <= 0.15 * line.queueing {
                break;
            }
        }
        line
    }

    /// Once memory's queues back up, the SMs get equal shares of it, whatever work each has. The last
    /// then finishes after `time` by this factor. `alone` is the busiest SM's time with no queues.
    fn unfairness(&self, [time, alone]: [f64; 2], queueing: f64) -> f64 {
        let (timing, Limits { sm, gpc, card }) = (self.timing, self.limits);
        let limits = Limits {
            sm: sm.max(alone / self.blocks as f64),
            gpc,
            card: card.max(self.memory_time / self.card.blocks),
        };
        let lateness = (sharing::time(&self.sms, limits) / time - 1.0).max(0.0);
        1.0 + (self.penalties.unfair + self.penalties.rivalry * lateness)
            * memory::onset(queueing, timing.rivalry_wait, timing.rivalry_power)
    }

    fn meet(&self, line: Line) -> Balance {
        let time = |queueing: f64| line.time + line.slope * (queueing - line.queueing);
        let (mut low, mut high) = (0.0, 8.0 * line.queueing.max(self.timing.queue_linear));
        for _ in 0..30 {
            let middle = f64::midpoint(low, high);
            match time(middle) > 0.0 && self.wait_at(time(middle)) < middle {
                true => high = middle,
                false => low = middle,
            }
        }
        let even = time(high).max(self.memory_time);
        let unfairness = self.unfairness([even, time(0.0)], high);
        let time = (even * unfairness).max(self.crossbar_time);
        Balance {
            time: time + self.jam_chance * (self.jam_time - time).max(0.0),
            queueing: high,
            unfairness,
        }
    }
}

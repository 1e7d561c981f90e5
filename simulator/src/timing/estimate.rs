//! A launch's time, and what holds it back.

use warpgrade_reference::gpu::CopyTiming;

use super::correction;
use super::costs::{Cost, Kind};
use super::memory::BURST_BYTES;
use super::replay::{Load, replay};
use super::survey::Survey;
use super::wave::{Balance, MANY_WAVES, Wave};
use crate::observers::tracing::trace::{Deed, LINE_BYTES, Step};

/// Memory or a port counts as the limit from this share of the time on.
const BUSY: f64 = 0.9;
const PORT_BUSY: f64 = 0.75;

/// A pattern of accesses is named as the limit once it adds this much to memory's time.
const TELLING_PENALTY: f64 = 0.08;

/// From this chance of a jam on, the range has room for both outcomes.
const POSSIBLE_JAM: f64 = 0.002;

/// A kernel computes if it averages more instructions than this between waits, signals and accesses.
const MOST_INSTRUCTIONS_PER_STEP: f64 = 60.0;

/// What the model of time makes of one launch.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// Its time.
    pub seconds: f64,
    /// The factor by which the card may be faster or slower.
    pub uncertainty: f64,
    /// The bytes that it reads from and writes to global memory.
    pub bytes: f64,
    /// What holds it back.
    pub bottleneck: Bottleneck,
    /// The SMs that have work.
    pub busy_sms: u64,
    /// The bytes that such an SM has on their way in or out, on average.
    pub bytes_in_flight: u64,
    /// The mean size of a copy, or of what one instruction of a warp accesses.
    pub access_bytes: u64,
    /// Whether the model holds for it. If not, the time can be wrong several times over.
    pub is_modelled: bool,
}

/// What holds a copy back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bottleneck {
    /// Memory is as busy as it can be.
    Memory,
    /// Memory is busy with rows of this many bytes, which waste part of each access.
    ShortRows(u64),
    /// Memory is busy with blocks that start this many bytes apart, and so crowd into one part of it.
    BlockStride(u64),
    /// Too few SMs have work, and each sends data as fast as it can.
    FewSms,
    /// So many blocks do not divide evenly among the SMs, and those with more finish late.
    UnevenSms(u64),
    /// Too few bytes are in flight to cover the time that a load takes.
    Latency,
    /// The warps cannot issue copies any faster.
    Issue,
    /// Blocks cannot be started any faster.
    BlockStarts,
}

/// A launch's full waves, once the SMs and memory agree on their time.
pub(super) struct Settled<'a> {
    pub wave: Wave<'a>,
    /// Their blocks, and their [`Balance`].
    pub blocks: u64,
    pub time: f64,
    pub queueing: f64,
    pub unfairness: f64,
    /// The busiest SM's own time, and the share of it that depends on how quick its warps are.
    pub sm_time: f64,
    pub share_of_work: f64,
    /// See [`flights`].
    pub flights: [f64; 3],
    /// The time of the blocks that move little, and that of the whole launch.
    pub light_time: f64,
    pub launch_time: f64,
}

impl Survey {
    /// Whether the launch's size was taken on trust, because a sampled block did not end in time or
    /// claims its work from a counter.
    pub fn is_open_ended(&self) -> bool {
        self.is_open_ended
    }

    /// The launch's uncorrected time as a function of constants that are close to `known`. It is for
    /// fitting them, and takes far less work than [`Survey::estimate`].
    pub fn seconds_near(&self, known: &CopyTiming) -> impl Fn(&CopyTiming) -> f64 + use<'_> {
        let workloads = self.light.iter().chain([&self.workload]);
        let times: Vec<_> = workloads.map(|it| it.time_near(*known)).collect();
        move |timing| 1e-9 * (timing.launch + times.iter().map(|it| it(timing)).sum::<f64>())
    }

    /// Times the launch with these constants, which [`GpuModel::copy_timing`] gives.
    ///
    /// [`GpuModel::copy_timing`]: warpgrade_reference::gpu::GpuModel::copy_timing
    pub fn estimate(&self, timing: &CopyTiming) -> Estimate {
        let workload = &self.workload;
        let (trace, costs) = (&workload.trace, workload.costs(timing));
        let settled = self.settle(timing, &costs);
        let (wave, time) = (&settled.wave, settled.time);
        let bytes = workload.bytes + self.light.as_ref().map_or(0.0, |it| it.bytes);
        // No correction takes a launch past memory's ceiling.
        let ceiling = (timing.launch + bytes * timing.byte) / settled.launch_time;
        let correction = correction::factor(timing.correction, &self.figures_of(&settled, timing));
        let correction = correction.max(ceiling.min(1.0));
        let bottleneck = match settled.light_time > time {
            true => Bottleneck::BlockStarts,
            false if self.is_uneven(timing, &settled) => Bottleneck::UnevenSms(workload.blocks),
            false => self.corrected(self.bottleneck(&settled), correction, ceiling),
        };
        // By Little's law: the SM's speed, times how long a byte is in flight.
        let in_flight = workload.block_bytes * wave.blocks as f64 / time * settled.flights[2];
        Estimate {
            seconds: 1e-9 * settled.launch_time * correction,
            uncertainty: self.uncertainty(bottleneck, &settled),
            bytes,
            bottleneck,
            busy_sms: workload.blocks.min(workload.sms) * self.cluster_blocks,
            bytes_in_flight: in_flight as u64 / self.cluster_blocks,
            access_bytes: trace.bytes() / trace.traffic().count().max(1) as u64,
            is_modelled: self.is_modelled(),
        }
    }

    pub(super) fn settle<'a>(
        &'a self,
        timing: &'a CopyTiming,
        costs: &'a [Vec<Cost>],
    ) -> Settled<'a> {
        let workload = &self.workload;
        let blocks = workload.waves().next().unwrap_or(1);
        let mut wave = workload.wave(timing, costs, blocks);
        let Balance {
            time,
            queueing,
            unfairness,
        } = wave.settle();
        wave.load = wave.load_at(queueing);
        let last = |blocks| workload.wave(timing, costs, blocks).settle().time;
        let last_time: f64 = workload.waves().skip(1).map(last).sum();
        let light_time = self.light.as_ref().map_or(0.0, |it| it.time(timing));
        let sm_time = wave.sm_time(wave.load);
        Settled {
            blocks,
            time,
            queueing,
            unfairness,
            sm_time,
            share_of_work: 2.0 * (1.0 - time_with(&wave, quicker_warps) / sm_time),
            flights: flights(wave.load),
            light_time,
            launch_time: timing.launch + time + last_time + light_time,
            wave,
        }
    }

    /// The factors were chosen to cover about 95 in 100 of the measured kernels of each kind.
    fn uncertainty(&self, bottleneck: Bottleneck, settled: &Settled<'_>) -> f64 {
        let (wave, time) = (&settled.wave, settled.time);
        let (trace, workload) = (wave.load.trace, &self.workload);
        // The more rows share a line, the more depends on whether their warps stay in step.
        let rows = workload.pattern.rows.as_ref();
        let factor: f64 = match (rows.map(|it| it.excess(LINE_BYTES as f64)), bottleneck) {
            (Some(8.0..), _) => 1.5,
            (Some(3.0..), _) => 1.3,
            (Some(1.25..), _) => 1.2,
            (_, Bottleneck::Issue | Bottleneck::BlockStarts) => 1.15,
            _ if workload.blocks < workload.sms => 1.13,
            (None, Bottleneck::Memory) => 1.07,
            _ => 1.1,
        };
        // The same launch can jam on some SMs and not on others.
        let unjammed = settled
            .sm_time
            .max(wave.memory_time)
            .max(wave.crossbar_time);
        let factor = match wave.jam_chance >= POSSIBLE_JAM && wave.jam_time > unjammed {
            true => factor * (time / unjammed).max(wave.jam_time / time),
            false => factor,
        };
        // Where the machine code could not be followed, the PTX tells only roughly how long it takes.
        let steps = || trace.steps();
        let guessed =
            steps().filter(|it| it.work.is_guess).count() as f64 / steps().count().max(1) as f64;
        factor.max(1.05 + (0.1 + guessed.sqrt()) * settled.share_of_work)
    }

    fn is_modelled(&self) -> bool {
        let (workload, trace) = (&self.workload, &self.workload.trace);
        let instructions = |it: &Step| {
            trace.paths[it.work.path as usize].len() as f64 + f64::from(it.work.repeats)
        };
        (0.4..0.6).contains(&(workload.block_written / workload.block_bytes))
            && trace.traffic().any(|it| it.route.is_write())
            && !self.is_more_than_a_copy
            && !trace.steps().any(|it| it.work.is_unmeasured)
            && trace.steps().map(instructions).sum::<f64>()
                <= MOST_INSTRUCTIONS_PER_STEP * trace.steps().count() as f64
    }

    /// Whether the launch would be clearly faster without the blocks that only some SMs get, and would
    /// so make up half of what it lacks of memory's ceiling.
    fn is_uneven(&self, timing: &CopyTiming, settled: &Settled<'_>) -> bool {
        let workload = &self.workload;
        let blocks = workload.blocks - workload.blocks % workload.sms;
        let has_many_waves = blocks >= MANY_WAVES * workload.sms * workload.blocks_per_sm;
        if blocks == 0 || blocks == workload.blocks || has_many_waves || self.cluster_blocks > 1 {
            return false;
        }
        let mut even = workload.clone();
        (even.blocks, even.bytes) = (blocks, even.bytes * blocks as f64 / even.blocks as f64);
        let byte_time = (settled.launch_time - settled.light_time - timing.launch) / workload.bytes;
        let gain = byte_time / (even.time(timing) / even.bytes);
        gain >= 1.0 + TELLING_PENALTY && gain * gain >= byte_time / timing.byte
    }

    fn bottleneck(&self, settled: &Settled<'_>) -> Bottleneck {
        let (wave, time, unfairness) = (&settled.wave, settled.time, settled.unfairness);
        let (pattern, penalties, load) = (&self.workload.pattern, wave.penalties, wave.load);
        let port_time = wave.total(|it| it.port);
        let is_memory_busy = wave.memory_time * unfairness >= BUSY * time;
        let row = self.workload.trace.row_bytes();
        let has_short_rows = penalties.rows >= TELLING_PENALTY;
        let has_idle_sms = self.workload.blocks < self.workload.sms;
        let few_sms = f64::from(has_idle_sms) * (unfairness - 1.0);
        if wave.crossbar_time >= BUSY * time {
            return match has_idle_sms && pattern.request_bytes > BURST_BYTES {
                true => Bottleneck::FewSms,
                false => Bottleneck::ShortRows(row),
            };
        }
        if has_idle_sms && wave.jam_chance * wave.jam_time >= PORT_BUSY * time {
            return Bottleneck::FewSms;
        }
        if is_memory_busy || port_time >= PORT_BUSY * time {
            return match is_memory_busy {
                true if has_short_rows && penalties.rows >= few_sms => Bottleneck::ShortRows(row),
                true if penalties.same_stack >= TELLING_PENALTY => {
                    Bottleneck::BlockStride(pattern.stride)
                }
                true if few_sms < TELLING_PENALTY => Bottleneck::Memory,
                _ if has_idle_sms => Bottleneck::FewSms,
                _ => Bottleneck::ShortRows(row),
            };
        }
        if wave.blocks as f64 * load.block_interval >= BUSY * time {
            return Bottleneck::BlockStarts;
        }
        // Which would help more: warps that are twice as quick, or loads?
        let is_issue = time_with(wave, quicker_warps) < time_with(wave, quicker_loads);
        match is_issue || wave.issue_time >= PORT_BUSY * time {
            true => Bottleneck::Issue,
            false => Bottleneck::Latency,
        }
    }

    /// Memory is the limit if the corrected time is near its `ceiling`, and is not if the correction
    /// takes it far from there. Both are factors on the model's time.
    fn corrected(&self, found: Bottleneck, correction: f64, ceiling: f64) -> Bottleneck {
        let workload = &self.workload;
        if correction < 1.0 && correction <= ceiling * (1.0 + TELLING_PENALTY) {
            return Bottleneck::Memory;
        }
        if found != Bottleneck::Memory || correction < 1.0 + TELLING_PENALTY {
            return found;
        }
        // These are where the model misses that much.
        match workload.pattern.row_bytes() {
            Some(row) if row < 2.0 * LINE_BYTES as f64 => Bottleneck::ShortRows(row.round() as u64),
            _ if workload.blocks < workload.sms => Bottleneck::FewSms,
            _ => Bottleneck::Issue,
        }
    }
}

/// How long a byte is in flight, on its way in, on its way out, and on either.
fn flights(load: Load<'_>) -> [f64; 3] {
    let mut next = vec![0; load.costs.len()];
    let mut ways = [(0.0, 0.0); 2];
    replay(load, |timed| {
        if timed.block + 1 < load.blocks {
            return;
        }
        let (warp, step) = (timed.warp, next[timed.warp]);
        next[warp] += 1;
        if let Deed::Move(traffic) = load.trace.warps[warp][step].deed {
            let (bytes, byte_time) = &mut ways[usize::from(traffic.route.is_write())];
            *bytes += f64::from(traffic.bytes);
            *byte_time += f64::from(traffic.bytes) * (timed.end - timed.start);
        }
    });
    let [loads, stores] = ways;
    let both = (loads.0 + stores.0, loads.1 + stores.1);
    [loads, stores, both].map(|(bytes, byte_time)| byte_time / f64::max(bytes, 1.0))
}

/// The busiest SM's time, with this change to each step.
fn time_with(wave: &Wave<'_>, change: fn(&mut Cost)) -> f64 {
    let mut costs = wave.load.costs.to_vec();
    costs.iter_mut().flatten().for_each(change);
    wave.sm_time(Load {
        costs: &costs,
        ..wave.load
    })
}

fn quicker_warps(cost: &mut Cost) {
    [cost.work, cost.issue, cost.pipe] = [cost.work, cost.issue, cost.pipe].map(|it| it / 2.0);
}

fn quicker_loads(cost: &mut Cost) {
    if cost.kind != Kind::Wait {
        (cost.latency, cost.queueing) = (cost.latency / 2.0, cost.queueing / 2.0);
    }
}

//! Times copies of one trace as they share an SM: a discrete-event simulation.
//!
//! Warps affect each other through signals, and through the SM's schedulers and its port, which serve
//! them in turn. Only those care in which order things happen, so only they need the queue of events.
//! The blocks of a cluster each have an SM of their own.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use warpgrade_reference::gpu::CopyTiming;

use super::costs::{Cost, Kind};
use crate::observers::tracing::trace::{FIRED, Signal, Trace};

pub(super) const SCHEDULERS_PER_SM: usize = 4;

/// What to replay.
#[derive(Clone, Copy)]
pub(super) struct Load<'a> {
    pub timing: &'a CopyTiming,
    pub trace: &'a Trace,
    pub costs: &'a [Vec<Cost>],
    /// How many blocks run at once, and how many in all.
    pub resident: usize,
    pub blocks: usize,
    /// The least time between two starts, and the time from an exit to the next start.
    pub block_interval: f64,
    pub block_start: f64,
    /// A usual load's wait in memory's queues.
    pub queueing: f64,
    /// The factor on all work, from warps that spin beside it.
    pub crowding: f64,
    /// The factor on the time in the pipe, from mbarriers that are not at hand.
    pub misses: f64,
}

/// The times of one step.
#[derive(Clone, Copy)]
pub(super) struct Timed {
    /// The block, in order of starting, and the warp.
    pub block: usize,
    pub warp: usize,
    /// When the work is over and the deed begins, and when that is over.
    pub start: f64,
    pub end: f64,
}

#[derive(Default)]
pub(super) struct Replayed {
    /// When each block started, and when all was over.
    pub starts: Vec<f64>,
    pub end: f64,
    /// When each write left the port, in order.
    pub writes: Vec<f64>,
}

#[derive(Clone, Copy, Default)]
struct Thread {
    /// The place on the SM, and the warp in the cluster.
    slot: usize,
    warp: usize,
    step: usize,
    /// When its present step's work may start, and once it `has_worked`, when that is over.
    time: f64,
    has_worked: bool,
    /// Its scheduler, unless it has one to itself.
    scheduler: Option<usize>,
    /// The next that waits for the same signal.
    next_waiter: Option<u32>,
}

#[derive(Clone, Copy)]
struct Pending {
    needed: u32,
    time: f64,
    first_waiter: Option<u32>,
}

#[derive(Default)]
struct Slot {
    block: usize,
    signals: Vec<Pending>,
    live_warps: usize,
    end: f64,
}

struct Sm<'a, Log> {
    load: Load<'a>,
    threads: Vec<Thread>,
    slots: Vec<Slot>,
    /// When each port, each pipe and each scheduler is next free.
    ports: Vec<f64>,
    pipes: Vec<f64>,
    schedulers: Vec<f64>,
    /// Threads that need one of those, by the bits of their time, which sort as times do.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
    ready: Vec<usize>,
    replayed: Replayed,
    log: Log,
}

/// `log` gets the steps of each warp in order. A wait that never ends is the first step left out.
pub(super) fn replay(load: Load<'_>, log: impl FnMut(Timed)) -> Replayed {
    let (warps, resident) = (load.costs.len(), load.resident.min(load.blocks));
    let sms = warps.div_ceil(load.trace.warps_per_block.max(1));
    let mut sm = Sm {
        load,
        threads: vec![Thread::default(); resident * warps],
        slots: (0..resident).map(|_| Slot::default()).collect(),
        ports: vec![0.0; sms],
        pipes: vec![0.0; sms],
        schedulers: vec![0.0; sms * SCHEDULERS_PER_SM],
        queue: BinaryHeap::new(),
        ready: Vec::new(),
        replayed: Replayed::default(),
        log,
    };
    (0..resident).for_each(|slot| sm.start_block(slot, 0.0));
    loop {
        while let Some(thread) = sm.ready.pop() {
            sm.run(thread);
        }
        match sm.queue.pop() {
            Some(Reverse((_, thread))) if sm.threads[thread].has_worked => sm.use_port(thread),
            Some(Reverse((_, thread))) => sm.use_scheduler(thread),
            None => break,
        }
    }
    sm.replayed.writes.sort_by(f64::total_cmp);
    sm.replayed
}

/// The scheduler of a warp, in an SM's `nth` block of `width` warps.
pub(super) fn scheduler(nth: usize, width: usize, warp: usize) -> usize {
    // The blocks' first warps, which often do all the work, are spread over the schedulers too.
    let turn = nth * (1 << width.trailing_zeros().min(2)) / SCHEDULERS_PER_SM;
    (nth * width + turn + warp % width) % SCHEDULERS_PER_SM
}

/// A number from -1 to 1. Were all loads to take the same time, warps would march in step as they
/// never do on the card. Multiples of irrational numbers spread evenly, and each lap undoes the
/// luck of the last, so that even a short replay has the right mean.
fn luck(place: u32, slot: usize, is_odd: bool) -> f64 {
    let turns = 0.5 + 0.618_034 * f64::from(place) + 0.414_214 * slot as f64;
    let luck = 2.0 * (turns - f64::from(turns as u32)) - 1.0;
    if is_odd { -luck } else { luck }
}

impl<Log: FnMut(Timed)> Sm<'_, Log> {
    fn start_block(&mut self, index: usize, earliest: f64) {
        let Load { trace, costs, .. } = self.load;
        let starts = &mut self.replayed.starts;
        let after_last = starts.last().map(|last| last + self.load.block_interval);
        let time = earliest.max(after_last.unwrap_or(0.0));
        let slot = &mut self.slots[index];
        (slot.block, slot.live_warps, slot.end) = (starts.len(), costs.len(), time);
        starts.push(time);
        slot.signals.clear();
        slot.signals
            .extend(trace.signals.iter().map(|&needed| Pending {
                needed,
                time,
                first_waiter: None,
            }));
        let width = trace.warps_per_block;
        let is_crowded = self.slots.len() * width > SCHEDULERS_PER_SM;
        for warp in 0..costs.len() {
            let thread = index * costs.len() + warp;
            let scheduler = scheduler(index, width, warp);
            self.threads[thread] = Thread {
                slot: index,
                warp,
                time,
                scheduler: is_crowded.then_some(warp / width * SCHEDULERS_PER_SM + scheduler),
                ..Thread::default()
            };
            self.ready.push(thread);
        }
    }

    /// The thread's deed is over at `end`, and the thread goes on from `resumed`.
    #[inline(always)]
    fn advance(&mut self, index: usize, end: f64, resumed: f64) {
        let thread = &mut self.threads[index];
        (self.log)(Timed {
            block: self.slots[thread.slot].block,
            warp: thread.warp,
            start: thread.time,
            end,
        });
        self.replayed.end = self.replayed.end.max(end);
        (thread.step, thread.time, thread.has_worked) = (thread.step + 1, resumed, false);
    }

    /// Runs a thread until it needs its scheduler, the port or a signal.
    fn run(&mut self, index: usize) {
        loop {
            let thread = &mut self.threads[index];
            let Some(cost) = self.load.costs[thread.warp].get(thread.step) else {
                return;
            };
            if !thread.has_worked {
                if thread.scheduler.is_some() && cost.issue > 0.0 {
                    return self.queue.push(Reverse((thread.time.to_bits(), index)));
                }
                (thread.time, thread.has_worked) =
                    (thread.time + cost.work * self.load.crowding, true);
            }
            let thread = *thread;
            let (slot, mut time) = (&mut self.slots[thread.slot], thread.time);
            match cost.kind {
                Kind::Read | Kind::Write => {
                    return self.queue.push(Reverse((time.to_bits(), index)));
                }
                Kind::Arrive => self.count(thread.slot, cost.signal, time),
                Kind::Wait => {
                    let signal = &mut slot.signals[cost.signal as usize];
                    if signal.needed > 0 {
                        self.threads[index].next_waiter = signal.first_waiter.replace(index as u32);
                        return;
                    }
                    time = time.max(signal.time + cost.latency);
                }
                Kind::Exit => {
                    (slot.live_warps, slot.end) = (slot.live_warps - 1, slot.end.max(time));
                    let (is_last, end) = (slot.live_warps == 0, slot.end);
                    self.advance(index, time, time);
                    if is_last && self.replayed.starts.len() < self.load.blocks {
                        self.start_block(thread.slot, end + self.load.block_start);
                    }
                    return;
                }
            }
            self.advance(index, time, time);
        }
    }

    fn use_scheduler(&mut self, index: usize) {
        let thread = &mut self.threads[index];
        let cost = &self.load.costs[thread.warp][thread.step];
        let free = &mut self.schedulers[thread.scheduler.unwrap_or(0)];
        *free = free.max(thread.time) + cost.issue;
        let mut end = free.max(thread.time + cost.work * self.load.crowding);
        if cost.pipe > 0.0 {
            let pipe = &mut self.pipes[thread.warp / self.load.trace.warps_per_block];
            *pipe = pipe.max(thread.time) + cost.pipe * self.load.misses;
            end = end.max(*pipe);
        }
        (thread.time, thread.has_worked) = (end, true);
        self.run(index);
    }

    fn use_port(&mut self, index: usize) {
        let thread = self.threads[index];
        let cost = self.load.costs[thread.warp][thread.step];
        let (timing, wait) = (self.load.timing, cost.queueing * self.load.queueing);
        let mut flight = cost.latency + wait;
        if cost.kind == Kind::Read {
            let generation = self.slots[thread.slot].block / self.slots.len();
            let luck = luck(
                cost.place,
                thread.slot,
                cost.is_odd != (generation % 2 == 1),
            );
            flight += luck * (timing.latency_spread + cost.spread * wait);
        }
        let port = &mut self.ports[thread.warp / self.load.trace.warps_per_block];
        *port = port.max(thread.time) + cost.port;
        let left = *port;
        let end = left + flight.max(0.0);
        if cost.kind != Kind::Read {
            self.replayed.writes.push(left);
        }
        let slot = &mut self.slots[thread.slot];
        slot.end = slot.end.max(end);
        self.count(thread.slot, cost.signal, end);
        self.advance(index, end, thread.time);
        self.run(index);
    }

    /// One of the steps that a signal needs is over at `time`.
    #[inline(always)]
    fn count(&mut self, slot: usize, signal: Signal, time: f64) {
        if signal == FIRED {
            return;
        }
        let signal = &mut self.slots[slot].signals[signal as usize];
        (signal.needed, signal.time) = (signal.needed.saturating_sub(1), signal.time.max(time));
        while signal.needed == 0
            && let Some(waiter) = signal.first_waiter
        {
            signal.first_waiter = self.threads[waiter as usize].next_waiter;
            self.ready.push(waiter as usize);
        }
    }
}

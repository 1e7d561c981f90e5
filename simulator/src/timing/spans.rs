//! Turns the replay of a trace into a block's [`History`].

use std::collections::BTreeMap;

use warpgrade_reference::gpu::CopyTiming;

use super::history::{BufferHistory, BufferState, History, Span, WarpHistory, WarpState};
use super::replay::{Timed, replay};
use super::survey::{MOST_TRACED_STEPS, Sample, Sampler};
use crate::context::coordinates;
use crate::observers::tracing::Bounds;
use crate::observers::tracing::trace::{Awaited, Deed, Route, Step, Trace};
use crate::origin::Origin;
use crate::report::Outcome;

/// A history has at least this many steps, if its block does. A hang is followed for the second.
const LEAST_STEPS: usize = 1000;
const HANG_STEPS: usize = 200_000;

/// A block runs for this many bytes, to see whether it hangs and how long it lives.
const COUNTED_BYTES: u64 = 48 << 20;

/// A row keeps this many spans from its start, and for a hang as many from its end.
const KEPT_SPANS: usize = 400;

/// A span whose site is still to be looked up.
#[derive(Clone, Copy)]
struct Stretch<State> {
    start: f64,
    end: f64,
    state: State,
    warp: usize,
    origin: Origin,
}

impl Sampler<'_> {
    pub fn history(&mut self, timing: &CopyTiming, blocks_per_sm: u64, choice: u64) -> History {
        let (shape, size) = (self.grid.cluster, self.cluster_blocks());
        let grid = self.grid.launch.grid;
        let block = coordinates(choice % (self.clusters() * size), grid);
        let number = |place: &dyn Fn(usize) -> (u32, u32)| {
            let digits = (0..3).rev().map(place);
            digits.fold(0, |sum, (at, of)| sum * u64::from(of) + u64::from(at))
        };
        let cluster = number(&|axis| (block[axis] / shape[axis], grid[axis] / shape[axis]));
        let rank = number(&|axis| (block[axis] % shape[axis], shape[axis])) as usize;

        let mut bounds = Bounds {
            steps: [LEAST_STEPS, MOST_TRACED_STEPS],
            bytes: [COUNTED_BYTES; 2],
        };
        let hangs = |it: &Sample| matches!(it.outcome, Some(Outcome::Deadlock(_)));
        let mut sample = self.run(cluster, bounds);
        if hangs(&sample) && sample.tracer.trace.is_cut {
            bounds.steps = [HANG_STEPS; 2];
            sample = self.run(cluster, bounds);
        }
        let is_hung = hangs(&sample) && !sample.tracer.trace.is_cut;
        if is_hung {
            sample.tracer.hang();
        }
        let Sample { tracer, outcome } = sample;
        let outcome = outcome.filter(|_| !tracer.trace.is_cut);
        // Every block is taken to be like this one.
        let all = (
            self.clusters(),
            tracer.bytes as f64 * self.clusters() as f64,
        );
        let workload = self.workload(tracer, None, all, if is_hung { 1 } else { blocks_per_sm });
        let (trace, costs) = (&workload.trace, workload.costs(timing));
        let wave = workload.wave(timing, &costs, workload.waves().next().unwrap_or(1));
        let load = wave.load_at(wave.settle().queueing);
        // The first blocks start on an empty SM, so a later one is more typical.
        let shown = if outcome == Some(Outcome::Finished) {
            load.blocks / 2
        } else {
            0
        };
        let mut times = vec![Vec::new(); costs.len()];
        let replayed = replay(load, |timed| {
            if timed.block == shown {
                times[timed.warp].push(timed);
            }
        });
        let start = replayed.starts.get(shown).copied().unwrap_or(0.0);
        let rows = Rows::of(trace, &times, rank, start, is_hung);
        self.finish(rows, block, outcome, is_hung)
    }

    fn finish(
        &self,
        rows: Rows,
        block: [u32; 3],
        outcome: Option<Outcome>,
        is_hung: bool,
    ) -> History {
        let ends = |start: f64, end: f64| if end.is_finite() { end } else { start };
        let warps = rows.warps.iter().flatten().map(|it| ends(it.start, it.end));
        let buffers = rows
            .buffers
            .values()
            .flatten()
            .map(|it| ends(it.start, it.end));
        // An endless wait needs some length to be seen.
        let end = warps.chain(buffers).fold(0.0, f64::max) + if is_hung { 500.0 } else { 0.0 };
        let warp = |(warp, row)| WarpHistory {
            warp,
            spans: self.spans(row, end, is_hung),
        };
        let buffer = |((start, stop), row)| BufferHistory {
            addresses: start as usize..stop as usize,
            spans: self.spans(row, end, is_hung),
        };
        History {
            block,
            outcome,
            end,
            warps: rows.warps.into_iter().enumerate().map(warp).collect(),
            buffers: rows.buffers.into_iter().map(buffer).collect(),
        }
    }

    fn spans<State>(
        &self,
        mut row: Vec<Stretch<State>>,
        end: f64,
        is_hung: bool,
    ) -> Vec<Span<State>> {
        let tail = if is_hung { KEPT_SPANS } else { 0 };
        if row.len() > KEPT_SPANS + tail {
            row.drain(KEPT_SPANS..row.len() - tail);
        }
        let span = |it: Stretch<State>| Span {
            start: it.start,
            end: it.end.min(end),
            is_endless: is_hung && it.end.is_infinite(),
            state: it.state,
            warp: it.warp,
            site: self.grid.program.site(it.origin),
        };
        row.into_iter().map(span).collect()
    }
}

struct Rows {
    warps: Vec<Vec<Stretch<WarpState>>>,
    buffers: BTreeMap<(u32, u32), Vec<Stretch<BufferState>>>,
}

impl Rows {
    /// Of the block with this rank, which starts at `zero`.
    fn of(trace: &Trace, times: &[Vec<Timed>], rank: usize, zero: f64, is_hung: bool) -> Self {
        let (mut warps, mut copies) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let mut exit: f64 = 0.0;
        for (index, (steps, times)) in trace.warps.iter().zip(times).enumerate() {
            let warp = index % trace.warps_per_block;
            for (step, timed) in steps.iter().zip(times) {
                if let Deed::Move(traffic) = step.deed
                    && let Some((block, start, end)) = traffic.buffer
                    && usize::from(block) == rank
                {
                    copies.entry((start, end)).or_default().push(Stretch {
                        start: timed.start - zero,
                        end: timed.end - zero,
                        state: match traffic.route {
                            Route::TmaLoad => BufferState::Loading,
                            _ => BufferState::Storing,
                        },
                        warp,
                        origin: step.origin,
                    });
                }
            }
            if index / trace.warps_per_block == rank {
                let row = warp_row(trace, (warp, steps), times, zero, is_hung);
                exit = row.last().map_or(exit, |last| exit.max(last.end));
                warps.push(row);
            }
        }
        let held_until = if trace.is_cut { 0.0 } else { exit };
        let row = |(buffer, copies)| (buffer, buffer_row(copies, held_until));
        Self {
            warps,
            buffers: copies.into_iter().map(row).collect(),
        }
    }
}

fn waiting(trace: &Trace, step: &Step) -> Option<WarpState> {
    let Deed::Wait(awaited) = step.deed else {
        return None;
    };
    Some(match awaited {
        Awaited::Mbarrier(address) => WarpState::AtMbarrier {
            address: address as usize,
            is_for_load: trace.load_signals.contains(&step.signal),
        },
        Awaited::Flag(address) => WarpState::AtFlag(address as usize),
        Awaited::NamedBarrier(id) => WarpState::AtBarrier(id),
        Awaited::ClusterBarrier => WarpState::AtClusterBarrier,
        Awaited::Stores => WarpState::ForStores,
        Awaited::Read => WarpState::ForGlobalMemory,
    })
}

fn warp_row(
    trace: &Trace,
    (warp, steps): (usize, &[Step]),
    times: &[Timed],
    zero: f64,
    is_hung: bool,
) -> Vec<Stretch<WarpState>> {
    let mut row: Vec<Stretch<WarpState>> = Vec::new();
    let mut extend = |end: f64, state, origin| match row.last_mut() {
        Some(last) if end <= last.end => {}
        Some(last) if (last.state, state) == (WarpState::Working, WarpState::Working) => {
            (last.end, last.origin) = (end, origin)
        }
        last => {
            let start = last.map_or(0.0, |last| last.end);
            row.push(Stretch {
                start,
                end,
                state,
                warp,
                origin,
            });
        }
    };
    for (step, timed) in steps.iter().zip(times) {
        extend(timed.start - zero, WarpState::Working, step.origin);
        if let Some(state) = waiting(trace, step) {
            extend(timed.end - zero, state, step.origin);
        }
    }
    if let Some(step) = steps.get(times.len()).filter(|_| is_hung)
        && let Some(state) = waiting(trace, step)
    {
        extend(f64::INFINITY, state, step.origin);
    }
    row
}

/// A buffer holds its data from a load's landing to the next copy, or else to `held_until`.
fn buffer_row(mut copies: Vec<Stretch<BufferState>>, held_until: f64) -> Vec<Stretch<BufferState>> {
    copies.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut row = Vec::new();
    for (index, &copy) in copies.iter().enumerate() {
        let next = copies.get(index + 1).map(|next| next.start);
        // A kernel with a hazard starts a copy before the last is over.
        let end = copy.end.min(next.unwrap_or(f64::INFINITY));
        row.push(Stretch { end, ..copy });
        let until = next.unwrap_or(held_until);
        if copy.state == BufferState::Loading && end < until {
            row.push(Stretch {
                start: end,
                end: until,
                state: BufferState::Holding,
                ..copy
            });
        }
    }
    row
}

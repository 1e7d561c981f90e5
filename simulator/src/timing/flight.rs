//! How many loads a block can have in flight. That is fewer than its buffers if some wait for their stores.

use crate::observers::tracing::trace::{Deed, FIRED, Trace};

/// The writes that a block makes in the time of one load, if nothing else takes any time.
pub(super) fn writes_per_load(trace: &Trace) -> f64 {
    let times = write_times(trace);
    let last = times.iter().copied().max().unwrap_or(0);
    // The trace may stop before all the writes of its last moment.
    let writes = match last {
        0 | 1 => times.len() as f64,
        _ => times.iter().filter(|&&it| it < last).count() as f64 / f64::from(last - 1),
    };
    writes.min(trace.writes_per_lap as f64).max(1.0)
}

/// For each write, the most loads that must land one after another before it.
fn write_times(trace: &Trace) -> Vec<u32> {
    // For each signal: the steps that it still needs, its time, and the warps that wait for it.
    let mut signals = Vec::from_iter(trace.signals.iter().map(|&it| (it, 0, Vec::new())));
    // A warp, its next step and its time.
    let mut ready = Vec::from_iter((0..trace.warps.len()).map(|warp| (warp, 0, 0)));
    let mut times = Vec::new();
    while let Some((warp, first, mut now)) = ready.pop() {
        for (index, step) in trace.warps[warp].iter().enumerate().skip(first) {
            let (needed, time, waiters) = &mut signals[step.signal as usize];
            let end = match step.deed {
                Deed::Wait(_) if *needed > 0 => {
                    waiters.push((warp, index, now));
                    break;
                }
                Deed::Wait(_) => {
                    now = now.max(*time);
                    continue;
                }
                Deed::Move(traffic) if traffic.route.is_write() => {
                    times.push(now);
                    now
                }
                Deed::Move(_) => now + 1,
                Deed::Arrive => now,
                Deed::Exit => break,
            };
            if step.signal != FIRED {
                (*needed, *time) = (needed.saturating_sub(1), end.max(*time));
                if *needed == 0 {
                    ready.append(waiters);
                }
            }
        }
    }
    times
}

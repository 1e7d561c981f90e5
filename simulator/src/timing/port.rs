//! An SM's port, through which its requests to memory leave in turn.

use std::collections::VecDeque;

use warpgrade_reference::gpu::CopyTiming;

use super::costs::Cost;

#[derive(Clone, Default)]
pub(super) struct Port {
    /// When it is next free.
    free: f64,
    /// When each of the TMA's latest loads lands, its bytes, and their sum.
    loads: VecDeque<(f64, f64)>,
    bytes: f64,
}

impl Port {
    /// Takes what a warp issues at `time`, which is over `flight` after it has left. Returns when it has left.
    pub fn take(&mut self, time: f64, cost: &Cost, flight: f64, timing: &CopyTiming) -> f64 {
        self.free = self.free.max(time) + cost.port;
        if cost.window == 0.0 {
            return self.free;
        }
        // The TMA has only so many bytes on their way in. A load that must wait holds up the stores too.
        let mut excess = self.bytes + cost.window - timing.tma_window.max(cost.window);
        while excess > 0.0
            && let Some((landing, held)) = self.loads.front_mut()
        {
            let freed = held.min(excess);
            self.free += (*landing - self.free).max(0.0) * freed / *held;
            (*held, self.bytes, excess) = (*held - freed, self.bytes - freed, excess - freed);
            if *held <= 0.0 {
                self.loads.pop_front();
            }
        }
        self.loads.push_back((self.free + flight, cost.window));
        self.bytes += cost.window;
        self.free
    }
}

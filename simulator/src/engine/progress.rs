//! Tells a cluster that is working through its data from one that goes round for ever.

use std::collections::HashSet;

/// How many steps pass between two looks at a cluster.
const INTERVAL: u64 = 1 << 18;

/// Addresses that differ only below this bit count as one place.
const PLACE_BITS: u32 = 18;

/// Several places are remembered between looks, so that a counter or a flag cannot hide the data.
const RECENT_PLACES: usize = 13;

/// A cluster makes progress while it is found at places in global memory that are new to it.
#[derive(Default)]
pub(super) struct Progress {
    pub has_touched_memory: bool,
    recent: [u64; RECENT_PLACES],
    seen: HashSet<u64>,
    /// The steps since the last look, and those before that which brought nothing new.
    unseen_steps: u64,
    futile_steps: u64,
}

impl Progress {
    #[inline]
    pub fn touch(&mut self, address: u64) {
        let place = address >> PLACE_BITS;
        self.recent[place as usize % RECENT_PLACES] = place;
        self.has_touched_memory = true;
    }

    /// Counts some steps. Returns how many have been taken since there was last any progress.
    #[inline]
    pub fn after(&mut self, steps: u64) -> u64 {
        self.unseen_steps += steps;
        if self.unseen_steps >= INTERVAL {
            self.futile_steps += std::mem::take(&mut self.unseen_steps);
            let known = self.seen.len();
            self.seen.extend(self.recent);
            if self.seen.len() > known {
                self.futile_steps = 0;
            }
        }
        self.futile_steps
    }
}

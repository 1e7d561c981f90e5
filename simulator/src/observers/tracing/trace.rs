//! What one cluster did, as steps that depend on each other. A trace holds no times.

use std::collections::HashSet;
use std::ops::Range;

use crate::machine::Issue;
use crate::origin::Origin;

/// The unit in which memory is asked for, and the smaller one in which it is written.
pub(crate) const LINE_BYTES: u64 = 128;
pub(crate) const SECTOR_BYTES: u64 = 32;

/// Something that steps wait for: a barrier's phase, the end of a copy, a flag's new value.
/// It fires once all the steps that name it as theirs are over.
pub(crate) type Signal = u32;

/// The signal that has fired from the start, and that a step names if nobody waits for it.
pub(crate) const FIRED: Signal = 0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Trace {
    /// The steps of each warp of the cluster. Lanes that take different paths share their warp's.
    pub warps: Vec<Vec<Step>>,
    pub warps_per_block: usize,
    /// Machine instructions, each list from one deed to the next. The first is empty.
    pub paths: Vec<Vec<Issue>>,
    /// How many steps each signal needs. One that never fired needs more than there are.
    pub signals: Vec<u32>,
    /// The signals that a load counts on.
    pub load_signals: HashSet<Signal>,
    /// Whether it stops before the cluster does.
    pub is_cut: bool,
    /// The writes to global memory in one lap: one for each buffer or store instruction in use.
    pub writes_per_lap: usize,
}

/// Some work, and then a deed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub work: Work,
    pub deed: Deed,
    /// The one that it waits for, or else the one that it counts on.
    pub signal: Signal,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Deed {
    Arrive,
    Wait(Awaited),
    Move(Traffic),
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Awaited {
    Mbarrier(u32),
    Flag(u32),
    NamedBarrier(u8),
    ClusterBarrier,
    Stores,
    Read,
}

/// What a warp does between two deeds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    /// An index into [`Trace::paths`], and whether that path is a guess from the PTX alone.
    pub path: u32,
    pub is_guess: bool,
    /// A path goes round no loop. These are the operations that ran again.
    pub repeats: u32,
    /// Whether lanes ran that had been left waiting.
    pub has_met: bool,
    /// Whether some are still left waiting at its end.
    pub has_idle_lanes: bool,
    /// Whether it has a sleep, a `printf` or anything else whose time was never measured.
    pub is_unmeasured: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    TmaLoad,
    TmaStore,
    Read,
    Write,
    Atomic,
}

impl Route {
    pub fn is_write(self) -> bool {
        matches!(self, Self::TmaStore | Self::Write)
    }
}

/// What one copy, or one instruction of a warp, asks of global memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traffic {
    pub route: Route,
    pub bytes: u32,
    /// A box's rows, or the stretches that a warp's lanes access.
    pub rows: u32,
    /// The lines and the sectors that its rows touch, and how many of the sectors only in part.
    pub requests: u32,
    pub sectors: u32,
    pub partial_sectors: u32,
    /// Its unbroken runs of addresses, where the first two start, and where the last ends.
    pub runs: u32,
    pub starts: [u64; 2],
    pub end: u64,
    /// The L2 promotion of a load's map, in bytes.
    pub promotion: u32,
    /// A copy's block, and the start and the end of its buffer there.
    pub buffer: Option<(u16, u32, u32)>,
}

impl Traffic {
    pub fn new(route: Route, buffer: Option<(u16, u32, u32)>) -> Self {
        Self {
            route,
            bytes: 0,
            rows: 0,
            requests: 0,
            sectors: 0,
            partial_sectors: 0,
            runs: 0,
            starts: [0; 2],
            end: 0,
            promotion: 0,
            buffer,
        }
    }

    /// Adds a row of a box, or what some lanes access. Lanes share a request; rows never do.
    pub fn add(&mut self, Range { start, end }: Range<u64>) {
        if start >= end {
            return;
        }
        let units = |size: u64| {
            let is_shared =
                self.buffer.is_none() && self.end.wrapping_sub(1) / size == start / size;
            ((end - 1) / size - start / size + 1 - u64::from(is_shared)) as u32
        };
        let (requests, sectors) = (units(LINE_BYTES), units(SECTOR_BYTES));
        let whole = (end / SECTOR_BYTES).saturating_sub(start.div_ceil(SECTOR_BYTES));
        self.rows += 1;
        self.requests += requests;
        self.sectors += sectors;
        self.partial_sectors += sectors.saturating_sub(whole as u32);
        if start != self.end {
            if let Some(place) = self.starts.get_mut(self.runs as usize) {
                *place = start;
            }
            self.runs += 1;
        }
        self.bytes += (end - start) as u32;
        self.end = end;
    }
}

impl Step {
    pub fn traffic(&self) -> Option<&Traffic> {
        match &self.deed {
            Deed::Move(traffic) if traffic.bytes > 0 => Some(traffic),
            _ => None,
        }
    }
}

impl Trace {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.warps.iter().flatten()
    }

    /// What it asks of global memory, warp by warp.
    pub fn traffic(&self) -> impl Iterator<Item = &Traffic> {
        self.steps().filter_map(Step::traffic)
    }

    /// The writes in one lap, for each warp that writes.
    pub fn depth(&self) -> f64 {
        let is_write = |step: &Step| step.traffic().is_some_and(|it| it.route.is_write());
        let writers = self.warps.iter().filter(|it| it.iter().any(is_write));
        (self.writes_per_lap as f64 / writers.count().max(1) as f64).max(1.0)
    }

    pub fn has_exited(&self, warp: usize) -> bool {
        (self.warps[warp].last()).is_some_and(|it| matches!(it.deed, Deed::Exit))
    }

    /// Whether the step is a `test_wait`.
    pub fn polls(&self, step: &Step) -> bool {
        (self.paths[step.work.path as usize].last()).is_some_and(|it| it.polls)
    }

    /// The mean length of a row.
    pub fn row_bytes(&self) -> u64 {
        self.bytes()
            / self
                .traffic()
                .map(|it| u64::from(it.rows))
                .sum::<u64>()
                .max(1)
    }

    pub fn bytes(&self) -> u64 {
        self.traffic().map(|it| u64::from(it.bytes)).sum()
    }
}

//! Vector clocks with one entry for each warp of a cluster.

use crate::lanes::Lanes;
use crate::vector;

/// Something that some lanes of a warp did at one of its times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Epoch {
    pub warp: u32,
    pub lanes: Lanes,
    /// From 1.
    pub time: u32,
}

/// How much of one warp's past is known: every lane up to one time, and some lanes up to a later.
#[derive(Clone, Copy, Default)]
struct Past {
    all_until: u32,
    some_until: u32,
    some: Lanes,
}

impl Past {
    /// Free of branches, so that a loop of these uses vectors.
    #[inline(always)]
    fn joined(self, other: Self) -> Self {
        let all_if = |is_so: bool| u32::from(is_so).wrapping_neg();
        let all_until = self.all_until.max(other.all_until);
        let is_news = all_if(other.some_until > all_until);
        let is_stale = is_news & all_if(self.some_until <= all_until);
        Self {
            all_until,
            some_until: self.some_until.max(other.some_until & is_news),
            some: self.some & !is_stale | other.some & is_news,
        }
    }

    fn lanes_at(self, time: u32) -> Lanes {
        if time <= self.all_until {
            Lanes::MAX
        } else if time <= self.some_until {
            self.some
        } else {
            0
        }
    }
}

const WARPS_PER_CHUNK: usize = 4;

/// Each warp has two pasts in a clock: what is known of it, and the part of that which came before
/// some proxy fence that is itself known.
const KNOWN: usize = 0;
const FENCED: usize = WARPS_PER_CHUNK;

/// The pasts of a few warps, field by field, so that they are joined all at once.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Chunk {
    all_until: [u32; 2 * WARPS_PER_CHUNK],
    some_until: [u32; 2 * WARPS_PER_CHUNK],
    some: [Lanes; 2 * WARPS_PER_CHUNK],
}

impl Chunk {
    #[inline(always)]
    fn get(&self, slot: usize) -> Past {
        Past {
            all_until: self.all_until[slot],
            some_until: self.some_until[slot],
            some: self.some[slot],
        }
    }

    #[inline(always)]
    fn set(&mut self, slot: usize, past: Past) {
        self.all_until[slot] = past.all_until;
        self.some_until[slot] = past.some_until;
        self.some[slot] = past.some;
    }

    #[inline(always)]
    fn add(&mut self, slot: usize, past: Past) {
        self.set(slot, self.get(slot).joined(past));
    }

    #[inline(always)]
    fn join(&mut self, other: &Self) {
        for slot in 0..2 * WARPS_PER_CHUNK {
            self.add(slot, other.get(slot));
        }
    }
}

/// Missing chunks know nothing, so a new clock allocates nothing.
#[derive(Clone, Default)]
pub(super) struct Clock(Vec<Chunk>);

impl Clock {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline(always)]
    pub fn join(&mut self, other: &Self) {
        self.extend_to(other.0.len());
        let (chunks, others) = (&mut self.0[..], &other.0[..]);
        vector::wide(
            #[inline(always)]
            move || {
                for (chunk, other) in chunks.iter_mut().zip(others) {
                    // Without this the compiler vectorises across chunks, of which there are few.
                    std::hint::black_box(());
                    chunk.join(other);
                }
            },
        );
    }

    #[inline(always)]
    pub fn copy_from(&mut self, other: &Self) {
        self.extend_to(other.0.len());
        self.0.truncate(other.0.len());
        self.0.copy_from_slice(&other.0);
    }

    #[inline(always)]
    fn extend_to(&mut self, chunks: usize) {
        if self.0.len() < chunks {
            self.grow(chunks);
        }
    }

    #[inline(never)]
    fn grow(&mut self, chunks: usize) {
        self.0.reserve_exact(chunks - self.0.len());
        self.0.resize(chunks, Chunk::default());
    }

    #[inline(always)]
    pub fn learn(&mut self, epoch: Epoch) {
        let warp = epoch.warp as usize;
        self.extend_to(warp / WARPS_PER_CHUNK + 1);
        let (chunk, slot) = (
            &mut self.0[warp / WARPS_PER_CHUNK],
            KNOWN + warp % WARPS_PER_CHUNK,
        );
        match epoch.lanes {
            Lanes::MAX => chunk.all_until[slot] = chunk.all_until[slot].max(epoch.time),
            some => chunk.add(
                slot,
                Past {
                    all_until: 0,
                    some_until: epoch.time,
                    some,
                },
            ),
        }
    }

    #[inline(always)]
    fn past(&self, side: usize, warp: u32) -> Past {
        let chunk = self.0.get(warp as usize / WARPS_PER_CHUNK);
        chunk.map_or_else(Past::default, |chunk| {
            chunk.get(side + warp as usize % WARPS_PER_CHUNK)
        })
    }

    /// The lanes of an event's warp whose doings at its time are in one of the two pasts.
    #[inline(always)]
    fn lanes_at(&self, side: usize, event: Epoch) -> Lanes {
        self.past(side, event.warp).lanes_at(event.time)
    }

    /// Whether it knows of all that an event's warp had done by then.
    #[inline(always)]
    pub fn covers(&self, event: Epoch) -> bool {
        event.time <= self.past(KNOWN, event.warp).all_until
    }

    /// The lanes of an event of which it does not know.
    #[inline(always)]
    pub fn unknown_lanes(&self, event: Epoch) -> Lanes {
        event.lanes & !self.lanes_at(KNOWN, event)
    }

    fn fence(&mut self, now: Epoch) {
        let known_before = self.past(KNOWN, now.warp);
        self.learn(now);
        for chunk in &mut self.0 {
            (0..WARPS_PER_CHUNK).for_each(|warp| chunk.add(FENCED + warp, chunk.get(KNOWN + warp)));
        }
        // Fencing side by side tells the lanes nothing about each other.
        let warp = now.warp as usize;
        self.0[warp / WARPS_PER_CHUNK].set(KNOWN + warp % WARPS_PER_CHUNK, known_before);
    }
}

/// What each lane of one warp knows. Lanes that know the same share a clock.
pub(super) struct WarpClocks {
    warp: u32,
    time: u32,
    /// The sets are disjoint and cover the warp. An empty one is a spare allocation.
    views: Vec<(Lanes, Clock)>,
}

#[inline(never)]
fn join_views(views: &[(Lanes, Clock)], lanes: Lanes, into: &mut Clock) {
    for (_, clock) in views.iter().filter(|view| view.0 & lanes != 0) {
        into.join(clock);
    }
}

impl WarpClocks {
    pub fn new(warp: u32) -> Self {
        Self {
            warp,
            time: 1,
            views: vec![(Lanes::MAX, Clock::default())],
        }
    }

    pub fn reset(&mut self) {
        self.time = 1;
        self.adopt(Lanes::MAX, &Clock::default());
    }

    #[inline(always)]
    pub fn now(&self, lanes: Lanes) -> Epoch {
        let Self { warp, time, .. } = *self;
        Epoch { warp, lanes, time }
    }

    /// Adds what these lanes know and have done to a clock that others will acquire.
    #[inline(always)]
    pub fn release(&mut self, lanes: Lanes, into: &mut Clock) {
        match &self.views[..] {
            [(_, only)] => into.join(only),
            views => join_views(views, lanes, into),
        }
        into.learn(self.now(lanes));
        self.time = self.time.saturating_add(1);
    }

    #[inline(always)]
    pub fn acquire(&mut self, lanes: Lanes, from: &Clock) {
        match self.views.iter_mut().find(|view| view.0 == lanes) {
            Some((_, clock)) => clock.join(from),
            None => self.for_each_view(lanes, |_, clock| clock.join(from)),
        }
    }

    /// These lanes come after one event.
    pub fn learn(&mut self, lanes: Lanes, event: Epoch) {
        self.for_each_view(lanes, |_, clock| clock.learn(event));
    }

    /// Acquires a clock into which these same lanes have just released.
    #[inline(always)]
    pub fn adopt(&mut self, lanes: Lanes, from: &Clock) {
        match self.views.iter_mut().find(|view| view.0 == lanes) {
            Some((_, clock)) => clock.copy_from(from),
            None => self.adopt_in_new_view(lanes, from),
        }
    }

    #[inline(never)]
    fn adopt_in_new_view(&mut self, lanes: Lanes, from: &Clock) {
        self.views.iter_mut().for_each(|view| view.0 &= !lanes);
        let spare = self.spare();
        self.views[spare].0 = lanes;
        self.views[spare].1.copy_from(from);
    }

    /// A proxy fence covers what its lanes have done, and all that they know of.
    pub fn fence(&mut self, lanes: Lanes) {
        let now = self.now(lanes);
        self.for_each_view(lanes, |lanes, clock| clock.fence(Epoch { lanes, ..now }));
        self.time = self.time.saturating_add(1);
    }

    /// What these lanes know, if they all know the same, and all the lanes that do.
    #[inline(always)]
    pub fn common(&self, lanes: Lanes) -> Option<(Lanes, &Clock)> {
        let view = self.views.iter().find(|view| lanes & !view.0 == 0);
        view.map(|view| (view.0, &view.1))
    }

    /// Those of `lanes` that are ordered after none of the lanes of `event`.
    #[inline]
    pub fn unaware(&self, lanes: Lanes, event: Epoch) -> Lanes {
        let mut unaware = lanes;
        if event.warp == self.warp {
            unaware &= !event.lanes;
        }
        for (view, clock) in &self.views {
            if view & unaware != 0 && clock.lanes_at(KNOWN, event) & event.lanes != 0 {
                unaware &= !view;
            }
        }
        unaware
    }

    /// Whether one lane is ordered after every lane of `event`, and whether through a proxy fence.
    pub fn order_after(&self, lane: Lanes, event: Epoch) -> (bool, bool) {
        let view = self.views.iter().find(|view| view.0 & lane != 0);
        let lanes_in = |side| view.map_or(0, |view| view.1.lanes_at(side, event));
        let own = if event.warp == self.warp { lane } else { 0 };
        let is_ordered = event.lanes & !(own | lanes_in(KNOWN)) == 0;
        let is_fenced = event.lanes & !lanes_in(FENCED) == 0;
        (is_ordered, is_ordered && is_fenced)
    }

    fn spare(&mut self) -> usize {
        self.views
            .iter()
            .position(|view| view.0 == 0)
            .unwrap_or_else(|| {
                self.views.push((0, Clock::default()));
                self.views.len() - 1
            })
    }

    /// Changes the clocks of these lanes, first parting them from any others that share one.
    #[inline(never)]
    fn for_each_view(&mut self, lanes: Lanes, mut change: impl FnMut(Lanes, &mut Clock)) {
        let mut left = lanes;
        while left != 0
            && let Some(mut index) = self.views.iter().position(|view| view.0 & left != 0)
        {
            let part = self.views[index].0 & left;
            if part != self.views[index].0 {
                let spare = self.spare();
                let mut clock = std::mem::take(&mut self.views[spare].1);
                clock.copy_from(&self.views[index].1);
                self.views[index].0 &= !part;
                self.views[spare] = (part, clock);
                index = spare;
            }
            change(part, &mut self.views[index].1);
            left &= !part;
        }
    }
}

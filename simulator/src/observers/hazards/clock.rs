//! Vector clocks with one entry for each warp of a cluster.

use crate::lanes::Lanes;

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
    fn join(&mut self, other: Self) {
        self.all_until = self.all_until.max(other.all_until);
        if other.some_until > self.all_until {
            if self.some_until <= self.all_until {
                self.some = 0;
            }
            self.some |= other.some;
            self.some_until = self.some_until.max(other.some_until);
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

#[derive(Clone, Copy, Default)]
struct Entry {
    known: Past,
    /// The part of `known` that came before some proxy fence which is itself known.
    fenced: Past,
}

/// Missing entries know nothing, so a new clock allocates nothing.
#[derive(Clone, Default)]
pub(super) struct Clock(Vec<Entry>);

impl Clock {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn join(&mut self, other: &Self) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), Entry::default());
        }
        for (entry, other) in self.0.iter_mut().zip(&other.0) {
            entry.known.join(other.known);
            entry.fenced.join(other.fenced);
        }
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }

    fn learn(&mut self, epoch: Epoch) {
        let warp = epoch.warp as usize;
        if self.0.len() <= warp {
            self.0.resize(warp + 1, Entry::default());
        }
        self.0[warp].known.join(Past {
            all_until: if epoch.lanes == Lanes::MAX {
                epoch.time
            } else {
                0
            },
            some_until: epoch.time,
            some: epoch.lanes,
        });
    }

    fn entry(&self, warp: u32) -> Entry {
        self.0.get(warp as usize).copied().unwrap_or_default()
    }
}

/// What each lane of one warp knows. Lanes that know the same share a clock.
pub(super) struct WarpClocks {
    warp: u32,
    time: u32,
    /// The sets are disjoint and cover the warp. An empty one is a spare allocation.
    views: Vec<(Lanes, Clock)>,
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

    pub fn now(&self, lanes: Lanes) -> Epoch {
        let Self { warp, time, .. } = *self;
        Epoch { warp, lanes, time }
    }

    /// Adds what these lanes know and have done to a clock that others will acquire.
    pub fn release(&mut self, lanes: Lanes, into: &mut Clock) {
        for (_, clock) in self.views.iter().filter(|view| view.0 & lanes != 0) {
            into.join(clock);
        }
        into.learn(self.now(lanes));
        self.time = self.time.saturating_add(1);
    }

    pub fn acquire(&mut self, lanes: Lanes, from: &Clock) {
        self.for_each_view(lanes, |_, clock| clock.join(from));
    }

    /// Acquires a clock into which these same lanes have just released.
    pub fn adopt(&mut self, lanes: Lanes, from: &Clock) {
        self.views.iter_mut().for_each(|view| view.0 &= !lanes);
        let spare = self.spare();
        self.views[spare].0 = lanes;
        self.views[spare].1.copy_from(from);
    }

    /// A proxy fence covers what its lanes have done, and all that they know of.
    pub fn fence(&mut self, lanes: Lanes) {
        let now = self.now(lanes);
        self.for_each_view(lanes, |lanes, clock| {
            let known_before = clock.entry(now.warp).known;
            clock.learn(Epoch { lanes, ..now });
            clock
                .0
                .iter_mut()
                .for_each(|entry| entry.fenced.join(entry.known));
            // Fencing side by side tells the lanes nothing about each other.
            clock.0[now.warp as usize].known = known_before;
        });
        self.time = self.time.saturating_add(1);
    }

    /// Those of `lanes` that are ordered after none of the lanes of `event`.
    pub fn unaware(&self, lanes: Lanes, event: Epoch) -> Lanes {
        let mut unaware = lanes;
        if event.warp == self.warp {
            unaware &= !event.lanes;
        }
        for (view, clock) in &self.views {
            if view & unaware != 0
                && clock.entry(event.warp).known.lanes_at(event.time) & event.lanes != 0
            {
                unaware &= !view;
            }
        }
        unaware
    }

    /// Whether one lane is ordered after every lane of `event`, and whether through a proxy fence.
    pub fn order_after(&self, lane: Lanes, event: Epoch) -> (bool, bool) {
        let view = self.views.iter().find(|view| view.0 & lane != 0);
        let entry = view
            .map(|view| view.1.entry(event.warp))
            .unwrap_or_default();
        let own = if event.warp == self.warp { lane } else { 0 };
        let is_ordered = event.lanes & !(own | entry.known.lanes_at(event.time)) == 0;
        let is_fenced = event.lanes & !entry.fenced.lanes_at(event.time) == 0;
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
    fn for_each_view(&mut self, lanes: Lanes, mut change: impl FnMut(Lanes, &mut Clock)) {
        let mut left = lanes;
        while let Some(mut index) = self.views.iter().position(|view| view.0 & left != 0) {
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

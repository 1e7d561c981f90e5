//! Records bulk and tensor copies as they are issued, and keeps each thread's bulk groups.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::HazardSearch;
use super::accesses::Use;
use super::shadow::{Group, GroupState, IssuedLoad, IssuedStore};
use crate::event::{At, BarrierId, FarEnd, Reporter, Transfer};
use crate::flaw::FlawKind;
use crate::lanes::{self, Lanes, WARP_SIZE};

/// Bounds what a kernel that never waits can pile up.
const MOST_GROUPS: usize = 256;

/// One thread's bulk groups that it has not waited for. An empty group is `None`.
#[derive(Default)]
struct Groups {
    open: Option<Rc<Group>>,
    committed: VecDeque<Option<Rc<Group>>>,
}

#[derive(Default)]
pub(super) struct WarpGroups {
    by_lane: [Groups; WARP_SIZE],
    /// The lanes whose groups may hold something.
    has_groups: Lanes,
}

/// The records that the latest copies have displaced, kept so that the next need not allocate.
#[derive(Default)]
pub(super) struct SpareRecords {
    load: Option<Rc<IssuedLoad>>,
    group: Option<Rc<Group>>,
}

/// Uses the spare allocation, unless something still refers to it.
#[inline]
fn recycle<T>(spare: &mut Option<Rc<T>>, value: T) -> Rc<T> {
    if let Some(mut spare) = spare.take()
        && let Some(old) = Rc::get_mut(&mut spare)
    {
        *old = value;
        return spare;
    }
    Rc::new(value)
}

impl HazardSearch {
    /// A load from another shared buffer reads that buffer as a store would.
    #[inline]
    pub(super) fn issue_load(
        &mut self,
        at: At,
        lane: usize,
        transfer: &Transfer,
        reporter: &mut Reporter<'_>,
    ) {
        if let FarEnd::Shared { block, offset } = transfer.far {
            let source = offset..offset + transfer.range.len();
            self.check_copy(at, lane, block, &source, Use::CopyOut, reporter);
        }
    }

    pub(super) fn send_load(
        &mut self,
        at: At,
        lane: usize,
        transfer: &Transfer,
        id: BarrierId,
        reporter: &mut Reporter<'_>,
    ) {
        let (block, range) = (transfer.block, &transfer.range);
        self.check_copy(at, lane, block, range, Use::CopyIn, reporter);
        let load = recycle(
            &mut self.spare_records.load,
            IssuedLoad {
                origin: at.origin,
                warp: at.warp,
                barrier: id.1.into(),
                landed: Cell::new(None),
            },
        );
        self.mbarrier(id).in_flight.push_back(Rc::clone(&load));
        let target = &mut self.blocks[block];
        target.shadow.unmark(range);
        self.spare_records.load = target.shadow.loads.insert(range.clone(), load);
        if self.barriers.end_of(block).is_some() {
            reporter.report(FlawKind::ExitWithCopiesInFlight, at, None, |who, _| {
                format!("{who} starts a copy here into rank {block} of its cluster, which has already exited")
            });
        }
    }

    pub(super) fn issue_store(
        &mut self,
        at: At,
        lane: usize,
        transfer: &Transfer,
        reporter: &mut Reporter<'_>,
    ) {
        let (block, range) = (transfer.block, &transfer.range);
        self.check_copy(at, lane, block, range, Use::CopyOut, reporter);
        let (warp, origin) = (&mut self.groups[at.warp], at.origin);
        warp.has_groups |= 1 << lane;
        let group = warp.by_lane[lane].open.get_or_insert_with(|| {
            let state = Cell::new(GroupState::Open);
            recycle(&mut self.spare_records.group, Group { origin, state })
        });
        let group = Rc::clone(group);
        let stores = &mut self.blocks[block].shadow.stores;
        let displaced = stores.insert(range.clone(), IssuedStore { origin, group });
        self.spare_records.group = displaced.map(|store| store.group);
    }

    pub(super) fn commit_groups(&mut self, at: At, lanes: Lanes) {
        let warp = &mut self.groups[at.warp];
        // An empty group matters only by making earlier groups older.
        for lane in lanes::each(lanes & warp.has_groups) {
            let groups = &mut warp.by_lane[lane];
            let group = groups.open.take();
            group
                .iter()
                .for_each(|group| group.state.set(GroupState::Committed));
            groups.committed.push_back(group);
            if groups.committed.len() > MOST_GROUPS
                && let Some(Some(oldest)) = groups.committed.pop_front()
            {
                oldest.state.set(GroupState::Forgotten);
            }
        }
    }

    pub(super) fn await_groups(&mut self, at: At, lanes: Lanes, pending: usize) {
        let warp = &mut self.groups[at.warp];
        for lane in lanes::each(lanes & warp.has_groups) {
            let committed = &mut warp.by_lane[lane].committed;
            let awaited = GroupState::Awaited(self.warps[at.warp].clocks.now(1 << lane));
            let count = committed.len().saturating_sub(pending);
            committed
                .drain(..count)
                .flatten()
                .for_each(|group| group.state.set(awaited));
        }
    }

    /// These lanes are exiting, and can no longer wait for their stores.
    pub(super) fn abandon_groups(&mut self, exit: At, lanes: Lanes, reporter: &mut Reporter<'_>) {
        for lane in lanes::each(lanes & self.groups[exit.warp].has_groups) {
            let groups = &mut self.groups[exit.warp].by_lane[lane];
            let committed = groups.committed.drain(..).flatten().next();
            let (group, neglect) = match (groups.open.take(), committed) {
                (Some(open), _) => (
                    open,
                    "committing it; each thread commits and waits for its own stores",
                ),
                (None, Some(committed)) => (committed, "a wait_group that covers it"),
                (None, None) => continue,
            };
            let store = At {
                origin: group.origin,
                ..exit
            };
            reporter.report(FlawKind::ExitWithCopiesInFlight, store, exit.origin, |who, there| {
                format!("lane {lane} of {who} starts a TMA store here, and exits {there} without {neglect}")
            });
        }
        self.groups[exit.warp].has_groups &= !lanes;
    }
}

//! A trial that makes updates get lost, where the race search cannot tell whether they can be.
//!
//! To that search a volatile `x += y` looks like a flag, and one after an atomic looks like part of a
//! lock. So a few clusters run side by side, and each thread stops between the load and the store of an
//! update until no other can go on. A real lock keeps the others out. If the value has changed by then,
//! the store would lose that change, in an order that a card may choose too.

use std::collections::BTreeSet;

use super::Step;
use super::cluster::{Cluster, Stop};
use super::warp::{LaneGroup, State};
use crate::context::Context;
use crate::decode::op::{Access, Source, Update};
use crate::event::{At, Coalesced, Observer, Place};
use crate::flaw::{Flaw, FlawKind, Mistake};
use crate::lanes::Lanes;
use crate::memory::Reader;
use crate::report::Outcome;

/// The steps that each cluster may take.
const ALLOWANCE: u64 = 4_000_000;

/// One cluster's part in the trial.
pub(super) struct Trial {
    /// For each warp, the accesses that it has stopped before, and what their bytes held then.
    stopped: Vec<Vec<(Coalesced, Vec<u8>)>>,
    lost: Option<Flaw>,
}

/// Tries the first three clusters, the second along y and along z, and the last, if there is `room`.
pub(super) fn find<O: Observer>(context: &Context<'_>, room: u64) -> Option<Flaw> {
    let ([x, y, _], count) = (context.clusters.map(u64::from), context.cluster_count());
    let numbers = BTreeSet::from([0, 1, 2, x, x * y, count - 1]);
    let start = |number| {
        let mut cluster = Cluster::<O>::new(context);
        let (stopped, lost) = (vec![Vec::new(); cluster.warps.len()], None);
        cluster.trial = Some(Box::new(Trial { stopped, lost }));
        cluster.start(number);
        cluster
    };
    let numbers = numbers.into_iter().filter(|&number| number < count);
    let mut clusters: Vec<_> = numbers.take(room as usize).map(start).collect();
    let allowance = ALLOWANCE.min(context.launch.step_budget);
    let (mut lost, mut goes_on) = (None, true);
    while std::mem::take(&mut goes_on) && lost.is_none() {
        clusters.retain_mut(|cluster| {
            let changes = cluster.changes;
            let stop = cluster.run(allowance, &|| context.is_cancelled());
            lost = lost
                .take()
                .or(cluster.trial.as_mut().and_then(|it| it.lost.take()));
            goes_on |= cluster.changes != changes;
            matches!(stop, Ok(Stop::Waiting { .. }))
        });
        let warps = clusters.iter_mut().flat_map(|cluster| &mut cluster.warps);
        for group in warps.flat_map(|warp| &mut warp.groups) {
            if group.state == State::InUpdate {
                (group.state, goes_on) = (State::Ready, true);
            }
        }
    }
    lost
}

/// Puts a lost update first among a launch's flaws, unless the race search has found one too.
pub(super) fn add(lost: Flaw, flaws: &mut Vec<Flaw>) {
    if flaws.iter().all(|flaw| flaw.mistake != lost.mistake) {
        flaws.retain(|flaw| (flaw.kind, &flaw.site.line) != (lost.kind, &lost.site.line));
        flaws.insert(0, lost);
    }
}

impl<O: Observer> Cluster<'_, O> {
    /// Whether a thread of the trial has stopped before a store.
    pub fn is_in_update(&self) -> bool {
        self.trial
            .as_ref()
            .is_some_and(|it| it.stopped.iter().any(|it| !it.is_empty()))
    }

    /// Stops a lane group the first time that it comes to an update or a volatile store, and stores the second time.
    #[cold]
    pub fn store_on_trial(
        &mut self,
        at: At,
        group: &mut LaneGroup,
        lanes: Lanes,
        store: &Access<Source>,
    ) -> Step {
        let Some(mut trial) = self.trial.take() else {
            return Ok(());
        };
        let result = self.try_store(&mut trial, at, group, lanes, store);
        self.trial = Some(trial);
        result
    }

    fn try_store(
        &mut self,
        trial: &mut Trial,
        at: At,
        group: &mut LaneGroup,
        lanes: Lanes,
        store: &Access<Source>,
    ) -> Step {
        let update = self.context.code.trusted_updates().get(&group.pc).copied();
        let size = store.element_bytes * store.elements.len();
        let stopped = &mut trial.stopped[at.warp];
        let resumed: Vec<_> = stopped
            .extract_if(.., |it| it.0.lanes & lanes != 0)
            .collect();
        // A stop before a volatile store lets several threads into a lock that is made of one.
        if resumed.is_empty() && (update.is_some() || store.signals) {
            let mut left = lanes;
            while left != 0 {
                let access = self.next_coalesced(at, store.address, left, size)?;
                left &= !access.lanes;
                stopped.push((access, self.bytes_at(at, access)?));
            }
            self.warps[at.warp].hold(group, group.lanes, State::InUpdate);
            return Ok(());
        }
        for (access, then) in resumed.into_iter().filter(|_| update.is_some()) {
            let now = self.bytes_at(at, access)?;
            let loses = |&(lane, within): &(usize, usize)| {
                let value = self.warps[at.warp].registers.get(store.elements[0], lane);
                let now = &now[within..][..size];
                *now != then[within..][..size]
                    && !(update == Some(Update::Repeatable) && value.to_le_bytes().starts_with(now))
            };
            if let Some((lane, _)) = access.offsets().find(loses) {
                let place = self
                    .next_coalesced(at, store.address, 1 << lane, size)?
                    .place;
                trial.lost = Some(self.lost_update(at, lane, place, store.signals));
                return Err(Box::new(Outcome::Cancelled));
            }
        }
        self.store(at, lanes, store)
    }

    fn bytes_at(&mut self, at: At, access: Coalesced) -> Step<Vec<u8>> {
        let mut bytes = vec![0; access.length()];
        self.read(at, access, &mut bytes, Reader::Ordinary)?;
        Ok(bytes)
    }

    fn lost_update(&self, at: At, lane: usize, place: Place, is_volatile: bool) -> Flaw {
        let who = self.who(at.warp);
        let what = place.name(self.context, self.warps[at.warp].block);
        let even = if is_volatile {
            ", even a volatile one"
        } else {
            ""
        };
        Flaw {
            kind: FlawKind::DataRace,
            message: format!(
                "lane {lane} of {who} writes {what} here, and another thread can have changed it since this one read it; an update can be lost{even}, so use an atomic such as atomicAdd"
            ),
            site: self.context.program.site(at.origin),
            other: None,
            advice: None,
            mistake: Some(Mistake::LostUpdate),
        }
    }
}

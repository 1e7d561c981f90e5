//! Finds who waits for whom in a deadlock.
//!
//! The cluster runs again, with a record of who signals each barrier and flag. A warp that never got
//! as far as its signal is not in that record, so the stuck waits are then let go, and the cluster
//! runs on a little to show where it would have gone.

use std::collections::HashMap;

use super::cluster::{Cluster, Stop};
use super::warp::{LaneGroup, State};
use crate::context::Context;
use crate::event::{At, BarrierId, Observer, Signal, Signals, Target};
use crate::hang::{Awaited, EndlessWait, Hang, Signalled, Suppliers};
use crate::lanes::WARP_SIZE;
use crate::report::Outcome;

/// A cluster that takes longer to hang, about half a second, goes unexplained.
const MOST_STEPS: u64 = 50_000_000;

/// How often the stuck waits are let go, and how far the cluster may run each time.
const RELEASES: usize = 16;
const STEPS_PER_RELEASE: u64 = 200_000;

type Seen = HashMap<Target, Vec<Signal>>;

/// Runs one cluster alone, and explains its deadlock if it has one. The caller undoes its writes.
pub(super) fn explain<O: Observer>(context: &Context<'_>, number: u64) -> Option<Hang> {
    let mut cluster = Cluster::<O>::new(context);
    cluster.observer.signals()?.is_on = true;
    cluster.start(number);
    if !cluster.runs_into_hang(context.launch.step_budget.min(MOST_STEPS)) {
        return None;
    }
    let past = Signals {
        is_on: true,
        ..Signals::default()
    };
    let past = std::mem::replace(cluster.observer.signals()?, past);
    let waits = cluster.endless_waits(&past);
    for _ in 0..RELEASES {
        if !cluster.release() || !cluster.runs_into_hang(cluster.output.steps + STEPS_PER_RELEASE) {
            break;
        }
    }
    let future = &cluster.observer.signals()?.seen;
    let with_suppliers = |(mut wait, target): (EndlessWait, Option<Target>)| {
        let found = target.and_then(|target| signallers(wait.warp, target, &past.seen, future));
        if let Some((mut signals, signalled)) = found {
            signals.sort_by_key(|at| at.warp);
            wait.suppliers = Some(Suppliers {
                warps: signals.iter().map(|at| at.warp).collect(),
                site: signals.first().map(|at| context.program.site(at.origin)),
                signalled,
            });
        }
        wait
    };
    Some(Hang {
        blocks: cluster.blocks.iter().map(|block| block.index).collect(),
        warps_per_block: context.warps_per_block,
        waits: waits.into_iter().map(with_suppliers).collect(),
    })
}

/// Those who owe `target` a signal, or else those whose signal was not enough.
fn signallers(
    waiter: usize,
    target: Target,
    past: &Seen,
    future: &Seen,
) -> Option<(Vec<At>, Signalled)> {
    let [past, future] = [past, future].map(|seen| seen.get(&target).map_or(&[][..], |it| it));
    let pick = |signals: &[Signal], test: &dyn Fn(&Signal) -> bool| -> Vec<At> {
        let picked = signals.iter().filter(|signal| test(signal));
        picked.map(|signal| signal.at).collect()
    };
    let choices = match target {
        Target::Arrivals(_) | Target::Bytes(_) => {
            let already = pick(past, &|signal| signal.is_in_phase);
            let owes = |signal: &Signal| already.iter().all(|at| at.warp != signal.at.warp);
            vec![
                (pick(future, &owes), Signalled::Later),
                (pick(past, &owes), Signalled::Earlier),
                (already, Signalled::Already),
            ]
        }
        // Whoever set a flag up has written it too, so only the latest writer tells anything.
        Target::SharedFlag { .. } | Target::GlobalFlag(_) => {
            let is_other = |signal: &Signal| signal.at.warp != waiter;
            let latest = pick(past, &is_other).pop();
            vec![
                (pick(future, &is_other), Signalled::Later),
                (latest.into_iter().collect(), Signalled::Earlier),
            ]
        }
    };
    choices.into_iter().find(|(found, _)| !found.is_empty())
}

fn awaited_mbarrier(group: &LaneGroup) -> Option<BarrierId> {
    let polls = matches!(group.state, State::InPhase { .. } | State::Spinning);
    group.poll.filter(|_| polls)?.barrier
}

impl<O: Observer> Cluster<'_, O> {
    fn runs_into_hang(&mut self, allowance: u64) -> bool {
        let context = self.context;
        match self.run(allowance, &|| context.is_cancelled()) {
            Ok(Stop::Waiting { is_stuck }) => is_stuck && context.cluster_count() == 1,
            Ok(Stop::Finished | Stop::Paused { .. }) => false,
            Err(outcome) => matches!(*outcome, Outcome::Deadlock(_)),
        }
    }

    /// Ends each phase that a warp waits for. Returns whether there was one.
    fn release(&mut self) -> bool {
        let groups = self.warps.iter().flat_map(|warp| &warp.groups);
        let mut awaited: Vec<_> = groups.filter_map(awaited_mbarrier).collect();
        awaited.sort_unstable();
        awaited.dedup();
        for &id in &awaited {
            let barrier = self.barrier_mut(id);
            (barrier.pending, barrier.bytes_sent) = (0, barrier.bytes_expected);
            self.complete_bytes(id, 0);
        }
        !awaited.is_empty()
    }

    /// Each warp's most telling wait, with the target whose signallers are its suppliers.
    fn endless_waits(&self, signals: &Signals) -> Vec<(EndlessWait, Option<Target>)> {
        let most_telling = |warp: usize| {
            let groups = self.warps[warp].groups.iter();
            let suspects = groups.filter_map(|group| Some((self.suspect(warp, group)?, group)));
            suspects.min_by_key(|(suspect, _)| suspect.cause)
        };
        let mut found: Vec<_> = (0..self.warps.len()).filter_map(most_telling).collect();
        found.sort_by_key(|(suspect, _)| suspect.cause);
        let waits = found.into_iter();
        waits
            .map(|(suspect, group)| self.endless_wait(suspect.at, group, signals))
            .collect()
    }

    fn endless_wait(
        &self,
        at: At,
        group: &LaneGroup,
        signals: &Signals,
    ) -> (EndlessWait, Option<Target>) {
        let mut wait = EndlessWait {
            warp: at.warp,
            site: self.context.program.site(at.origin),
            awaited: Awaited::Nothing,
            name: None,
            arrivals: None,
            bytes: None,
            has_unexpected_bytes: false,
            suppliers: None,
        };
        let short = |came: u64, needed: u64| (came < needed).then_some([came, needed]);
        let (rank, mut target) = (self.warps[at.warp].block, None);
        match (group.state, group.poll) {
            (State::AtCollective(_) | State::AwaitingOwnWarp(_), _) => {
                wait.awaited = Awaited::OwnLanes;
            }
            (State::AtBarrier(id), _) => {
                let block = &self.blocks[rank];
                let round = &block.named.0[usize::from(id)];
                let [came, needed] = [round.arrived, round.needed.unwrap_or(block.live_warps)]
                    .map(|warps| (warps * WARP_SIZE) as u64);
                (wait.awaited, wait.arrivals) = (Awaited::BlockBarrier, short(came, needed));
                wait.suppliers = self.absentees(|index| {
                    let warp = &self.warps[index];
                    warp.block == rank && warp.groups.iter().any(|it| it.state != group.state)
                });
            }
            (State::AtClusterBarrier, _) => {
                wait.awaited = Awaited::ClusterBarrier;
                wait.arrivals = short(self.barrier.arrived as u64, self.barrier.living as u64);
                wait.suppliers = self.absentees(|index| {
                    self.warps[index].alive & !self.warps[index].in_cluster_round != 0
                });
            }
            (_, Some(poll)) => match poll.barrier {
                Some(id) => {
                    let barrier = &self.blocks[usize::from(id.0)].barriers[usize::from(id.1)];
                    let came = barrier.expected.saturating_sub(barrier.pending);
                    wait.awaited = Awaited::Mbarrier;
                    wait.name = Some(self.context.shared_at(barrier.offset).to_string());
                    wait.arrivals = short(came.into(), barrier.expected.into());
                    wait.bytes = short(barrier.bytes_sent, barrier.bytes_expected);
                    wait.has_unexpected_bytes = barrier.has_unexpected_bytes();
                    target = Some(match wait.bytes {
                        Some(_) => Target::Bytes(id),
                        None => Target::Arrivals(id),
                    });
                }
                None => {
                    wait.awaited = Awaited::Flag;
                    target = signals.polled.get(&at.warp).copied();
                    if let Some(Target::SharedFlag { offset, .. }) = target {
                        wait.name = Some(self.context.shared_at(offset).to_string());
                    }
                }
            },
            (_, None) => {}
        }
        (wait, target)
    }

    /// The warps that a barrier of a block or a cluster still lacks.
    fn absentees(&self, is_absent: impl Fn(usize) -> bool) -> Option<Suppliers> {
        let warps: Vec<_> = (0..self.warps.len()).filter(|&it| is_absent(it)).collect();
        (!warps.is_empty()).then_some(Suppliers {
            warps,
            site: None,
            signalled: Signalled::Later,
        })
    }
}

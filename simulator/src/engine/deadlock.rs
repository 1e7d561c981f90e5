//! Explains a deadlock by the wait that is most likely its cause.

use std::cmp::Ordering;

use warpgrade_reference::text::{counted, grouped};

use super::advice;
use super::cluster::Cluster;
use super::mbarrier::Barrier;
use super::warp::{LaneGroup, Poll, State};
use crate::context::Context;
use crate::event::{At, Observer};
use crate::flaw::FlawKind;
use crate::lanes::{Lanes, WARP_SIZE};
use crate::origin::Origin;
use crate::report::{Deadlock, FaultKind, Outcome};

/// Kinds of wait, the likeliest cause first. The later ones usually just wait for the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    NeverInitialised,
    MissingBytes,
    /// The count passes through zero while the copy lands, so the phase may end early instead.
    SurplusBytes,
    /// A copy has signalled a phase that no thread has arrived in.
    UnexpectedBytes,
    MissingArrivals,
    Spinning,
    /// Part of a warp waits for the rest at a barrier or a shuffle.
    SplitWarp,
    Barrier,
}

pub(super) struct Suspect {
    pub cause: Cause,
    pub at: At,
    other: Origin,
    /// Continues a sentence that starts with the warp's name.
    what: String,
}

fn describe_phase(context: &Context<'_>, barrier: &Barrier) -> (Cause, Origin, String) {
    let mut reasons = Vec::new();
    if barrier.bytes_expected != barrier.bytes_sent {
        let (expected, sent) = (grouped(barrier.bytes_expected), grouped(barrier.bytes_sent));
        reasons.push(format!("it expects {expected} bytes and {sent} were sent"));
    }
    if barrier.pending > 0 {
        let needed = counted(barrier.expected.into(), "arrival");
        let came = grouped(barrier.expected.saturating_sub(barrier.pending).into());
        reasons.push(format!("it needs {needed} and {came} came"));
    }
    if barrier.pending == barrier.expected && barrier.bytes_expected > 0 {
        reasons.push("expecting bytes is not in itself an arrival".to_owned());
    }
    let (phase, shown, reasons) = (
        barrier.phase(),
        context.shared_at(barrier.offset),
        reasons.join("; "),
    );
    let what = format!("waits here for phase {phase} of the barrier at {shown}; {reasons}");
    let expect = barrier.expect_origin.or(barrier.init_origin);
    match barrier.bytes_sent.cmp(&barrier.bytes_expected) {
        Ordering::Less => (Cause::MissingBytes, expect, what),
        Ordering::Greater if barrier.pending == 0 => (Cause::SurplusBytes, expect, what),
        _ if barrier.has_unexpected_bytes() && barrier.pending == barrier.expected => {
            (Cause::UnexpectedBytes, barrier.init_origin, what)
        }
        _ => (Cause::MissingArrivals, barrier.init_origin, what),
    }
}

impl<O: Observer> Cluster<'_, O> {
    pub fn suspect(&self, warp: usize, group: &LaneGroup) -> Option<Suspect> {
        let mut origin = self.origin_at(group);
        let block = &self.blocks[self.warps[warp].block];
        let plain = |cause, what: String| (cause, None, what);
        let (cause, other, what) = match (group.state, group.poll) {
            (State::Reconverging | State::AwaitingLanes | State::AwaitingWarpgroup, _) => {
                return None;
            }
            (State::Uninitialised(offset), _) => {
                let shown = self.context.shared_at(offset as usize);
                plain(
                    Cause::NeverInitialised,
                    format!("uses the barrier at {shown} here, which is never initialised"),
                )
            }
            (State::AtCollective(members), _) => {
                let absent = members & self.warps[warp].alive & !group.lanes;
                plain(
                    Cause::SplitWarp,
                    format!("waits here for its lanes {absent:#010x}, which never come"),
                )
            }
            (State::AwaitingOwnWarp(id), _) => plain(
                Cause::SplitWarp,
                format!("waits here at block barrier {id} with only some of its lanes"),
            ),
            (State::AtBarrier(id), _) => {
                let round = &block.named.0[usize::from(id)];
                let [needed, came] = [round.needed.unwrap_or(block.live_warps), round.arrived]
                    .map(|warps| warps * WARP_SIZE);
                plain(
                    Cause::Barrier,
                    format!(
                        "waits here at block barrier {id}; it needs {needed} threads and {came} came"
                    ),
                )
            }
            (State::AtClusterBarrier, _) => {
                let (needed, came) = (self.barrier.living, self.barrier.arrived);
                plain(
                    Cause::Barrier,
                    format!(
                        "waits here at the cluster's barrier; it needs {needed} threads and {came} came"
                    ),
                )
            }
            (
                _,
                Some(Poll {
                    origin: poll,
                    barrier,
                }),
            ) => {
                origin = poll;
                match barrier {
                    Some((rank, index)) => describe_phase(
                        self.context,
                        &self.blocks[usize::from(rank)].barriers[usize::from(index)],
                    ),
                    None => plain(
                        Cause::Spinning,
                        "spins here on a value that no thread will change".to_owned(),
                    ),
                }
            }
            (_, None) => plain(
                Cause::Spinning,
                "loops here for ever without changing anything".to_owned(),
            ),
        };
        Some(Suspect {
            cause,
            at: At { warp, origin },
            other,
            what,
        })
    }

    /// What a lane group does, if the card might not hang on it.
    fn doubt(&self, warp: usize, group: &LaneGroup) -> Option<String> {
        let needs_own_lanes = |state| {
            matches!(
                state,
                State::AtCollective(_) | State::AwaitingOwnWarp(_) | State::AtClusterBarrier
            )
        };
        let warp = &self.warps[warp];
        let block = &self.blocks[warp.block];
        if let State::AtBarrier(id) = group.state {
            let needed = block.named.0[usize::from(id)].needed?;
            let exited = block.live_warps + 1..=self.context.warps_per_block;
            return exited
                .contains(&needed)
                .then(|| "waits at a barrier that counts warps which have exited".into());
        }
        // PTX calls this undefined, and the compiler may well have dropped one of the waits.
        let crosses =
            |other: &LaneGroup| needs_own_lanes(other.state) && other.state != group.state;
        if !needs_own_lanes(group.state) {
            return None;
        }
        let elsewhere = self.origin_at(warp.groups.iter().find(|other| crosses(other))?);
        let elsewhere = (self.context.program).mention(elsewhere, self.origin_at(group));
        Some(match group.state {
            State::AtCollective(mask) => {
                let present = warp.lanes_where(|other| other.state == group.state);
                let [present, named] = [present, mask & warp.alive].map(Lanes::count_ones);
                format!(
                    "reaches a shuffle, a vote or a __syncwarp here with {present} of the {named} lanes that its mask names, while others wait {elsewhere}; every lane of the mask must run it, so move it out of the branch or the loop that only some take"
                )
            }
            _ => format!(
                "has lanes that wait for each other at different barriers, here and {elsewhere}"
            ),
        })
    }

    /// A clause on part of a warp that waits at a block barrier for the warp of `at`. That barrier may
    /// be in a branch, and so be what keeps an arrival from coming.
    fn held_by(&self, at: At) -> Option<String> {
        let (context, block) = (self.context, self.warps[at.warp].block);
        let mut others = self.warps.iter().enumerate();
        others.find_map(|(index, warp)| {
            let is_held = |group: &&LaneGroup| matches!(group.state, State::AtBarrier(_));
            let held = warp.groups.iter().find(is_held)?;
            let is_part = warp.lanes_where(|_| true) != context.lanes_of(warp.number);
            (index != at.warp && warp.block == block && is_part).then(|| {
                let line = context.program.mention(self.origin_at(held), at.origin);
                format!(
                    "; meanwhile part of warp {} waits for this warp at the block barrier {line}",
                    warp.number
                )
            })
        })
    }

    #[cold]
    pub fn explain_deadlock(&mut self) -> Box<Outcome> {
        self.check_all_expected_bytes();
        if let Some(outcome) = self.explain_absentees() {
            return outcome;
        }
        let groups = self
            .warps
            .iter()
            .enumerate()
            .flat_map(|(index, warp)| warp.groups.iter().map(move |s| (index, s)));
        // A mask says who should come, and so tells more than a barrier does.
        let mut by_mask: Vec<_> = groups.clone().collect();
        by_mask.sort_by_key(|(_, group)| !matches!(group.state, State::AtCollective(_)));
        for (warp, group) in by_mask {
            if let Some(what) = self.doubt(warp, group) {
                let origin = self.origin_at(group);
                return self.undefined(At { warp, origin }, &what);
            }
        }
        let suspects = groups.filter_map(|(warp, group)| self.suspect(warp, group));
        let Some(Suspect {
            cause,
            at,
            other,
            what,
        }) = suspects.min_by_key(|suspect| suspect.cause)
        else {
            return self.undefined(
                At {
                    warp: 0,
                    origin: None,
                },
                "stops with nothing to wait for",
            );
        };
        let held = self.held_by(at).filter(|_| cause == Cause::MissingArrivals);
        let message = format!("{} {what}{}", self.who(at.warp), held.unwrap_or_default());
        let kind = match cause {
            Cause::NeverInitialised => FlawKind::UninitialisedBarrier,
            _ => FlawKind::Deadlock,
        };
        self.report(kind, at, other, |_, _| message.clone());
        if cause == Cause::NeverInitialised {
            let advice = Some(advice::NEVER_INITIALISED);
            return self.advised_fault(at, (FaultKind::Trap, None), &what, advice);
        }
        if cause == Cause::SurplusBytes && !self.context.wgmma.allows_no_luck {
            return self.undefined(
                at,
                "waits on a barrier that is sent more bytes than it expects",
            );
        }
        self.output.hung = Some(self.number);
        let site = self.context.program.site(at.origin);
        Box::new(Outcome::Deadlock(Deadlock { message, site }))
    }
}

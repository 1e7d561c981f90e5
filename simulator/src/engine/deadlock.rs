//! Explains a deadlock by the wait that is most likely its cause.

use std::cmp::Ordering;

use warpgrade_reference::text::{counted, grouped};

use super::cluster::Cluster;
use super::mbarrier::Barrier;
use super::warp::{Poll, State, Strand};
use crate::address::SharedAt;
use crate::event::{At, Observer};
use crate::lanes::WARP_SIZE;
use crate::ptx::Origin;
use crate::report::{Deadlock, FaultKind, HazardKind, Outcome};

/// Kinds of wait, the likeliest cause first. The later ones usually just wait for the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Suspicion {
    NeverInitialised,
    MissingBytes,
    /// The count passes through zero while the copy lands, so the phase may end early instead.
    SurplusBytes,
    MissingArrivals,
    Spinning,
    /// Part of a warp waits for the rest at a barrier or a shuffle.
    SplitWarp,
    Barrier,
}

struct Suspect {
    suspicion: Suspicion,
    at: At,
    other: Origin,
    /// Continues a sentence that starts with the warp's name.
    deed: String,
}

fn describe_phase(barrier: &Barrier) -> (Suspicion, Origin, String) {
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
    let (phase, shown, reasons) = (
        barrier.phase(),
        SharedAt(barrier.offset),
        reasons.join("; "),
    );
    let deed = format!("waits here for phase {phase} of the barrier at {shown}; {reasons}");
    let expect = barrier.expect_origin.or(barrier.init_origin);
    match barrier.bytes_sent.cmp(&barrier.bytes_expected) {
        Ordering::Less => (Suspicion::MissingBytes, expect, deed),
        Ordering::Greater if barrier.pending == 0 => (Suspicion::SurplusBytes, expect, deed),
        _ => (Suspicion::MissingArrivals, barrier.init_origin, deed),
    }
}

impl<O: Observer> Cluster<'_, O> {
    fn suspect(&self, warp: usize, strand: &Strand) -> Option<Suspect> {
        let mut origin = self.origin_at(strand);
        let block = &self.blocks[self.warps[warp].block];
        let plain = |suspicion, deed: String| (suspicion, None, deed);
        let (suspicion, other, deed) = match (strand.state, strand.poll) {
            (State::Joining, _) => return None,
            (State::Uninitialised(offset), _) => {
                let shown = SharedAt(offset as usize);
                plain(
                    Suspicion::NeverInitialised,
                    format!("uses the barrier at {shown} here, which is never initialised"),
                )
            }
            (State::Gathering(members), _) => {
                let absent = members & self.warps[warp].alive & !strand.lanes;
                plain(
                    Suspicion::SplitWarp,
                    format!("waits here for its lanes {absent:#010x}, which never come"),
                )
            }
            (State::Assembling(id), _) => plain(
                Suspicion::SplitWarp,
                format!("waits here at block barrier {id} with only some of its lanes"),
            ),
            (State::AtBarrier(id), _) => {
                let round = &block.named.0[usize::from(id)];
                let [needed, came] = [round.needed.unwrap_or(block.live_warps), round.arrived]
                    .map(|warps| warps * WARP_SIZE);
                plain(
                    Suspicion::Barrier,
                    format!(
                        "waits here at block barrier {id}; it needs {needed} threads and {came} came"
                    ),
                )
            }
            (State::AtClusterBarrier, _) => {
                let (needed, came) = (self.barrier.living, self.barrier.arrived);
                plain(
                    Suspicion::Barrier,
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
                    Some((rank, index)) => {
                        describe_phase(&self.blocks[usize::from(rank)].barriers[usize::from(index)])
                    }
                    None => plain(
                        Suspicion::Spinning,
                        "spins here on a value that no thread will change".to_owned(),
                    ),
                }
            }
            (_, None) => plain(
                Suspicion::Spinning,
                "loops here for ever without changing anything".to_owned(),
            ),
        };
        Some(Suspect {
            suspicion,
            at: At { warp, origin },
            other,
            deed,
        })
    }

    /// What a strand does, if the card might not hang on it.
    fn doubt(&self, warp: usize, strand: &Strand) -> Option<&'static str> {
        let needs_own_lanes = |state| {
            matches!(
                state,
                State::Gathering(_) | State::Assembling(_) | State::AtClusterBarrier
            )
        };
        let warp = &self.warps[warp];
        let block = &self.blocks[warp.block];
        if let State::AtBarrier(id) = strand.state {
            let needed = block.named.0[usize::from(id)].needed?;
            let exited = block.live_warps + 1..=self.context.warps_per_block;
            return exited
                .contains(&needed)
                .then_some("waits at a barrier that counts warps which have exited");
        }
        // PTX calls this undefined, and the compiler may well have dropped one of the waits.
        let crosses = |other: &Strand| needs_own_lanes(other.state) && other.state != strand.state;
        (needs_own_lanes(strand.state) && warp.strands.iter().any(crosses))
            .then_some("has lanes that wait for each other at different barriers")
    }

    #[cold]
    pub fn explain_deadlock(&mut self) -> Box<Outcome> {
        let strands = self
            .warps
            .iter()
            .enumerate()
            .flat_map(|(index, warp)| warp.strands.iter().map(move |s| (index, s)));
        for (warp, strand) in strands.clone() {
            if let Some(deed) = self.doubt(warp, strand) {
                let origin = self.origin_at(strand);
                return self.undefined(At { warp, origin }, deed);
            }
        }
        let suspects = strands.filter_map(|(warp, strand)| self.suspect(warp, strand));
        let Some(Suspect {
            suspicion,
            at,
            other,
            deed,
        }) = suspects.min_by_key(|suspect| suspect.suspicion)
        else {
            return self.undefined(
                At {
                    warp: 0,
                    origin: None,
                },
                "stops with nothing to wait for",
            );
        };
        let message = format!("{} {deed}", self.who(at.warp));
        let kind = match suspicion {
            Suspicion::NeverInitialised => HazardKind::UninitialisedBarrier,
            _ => HazardKind::Deadlock,
        };
        self.report(kind, at, other, |_, _| message.clone());
        if suspicion == Suspicion::NeverInitialised {
            return self.fault(at, FaultKind::Trap, None, &deed);
        }
        if suspicion == Suspicion::SurplusBytes {
            return self.undefined(
                at,
                "waits on a barrier that is sent more bytes than it expects",
            );
        }
        let site = self.context.program.site(at.origin);
        Box::new(Outcome::Deadlock(Deadlock { message, site }))
    }
}

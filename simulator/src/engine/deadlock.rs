//! Explains a deadlock by the wait that is most likely its cause.

use warpgrade_reference::text::{counted, grouped};

use super::At;
use super::cluster::{Cluster, SharedAt};
use super::mbarrier::Barrier;
use super::warp::{Poll, State, Strand};
use crate::lanes::WARP_SIZE;
use crate::program::Origin;
use crate::report::{Deadlock, HazardKind, Outcome};

/// Kinds of wait, the likeliest cause first. The later ones usually just wait for the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Suspicion {
    NeverInitialised,
    WrongByteCount,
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
    let has_wrong_bytes = barrier.bytes_expected != barrier.bytes_sent;
    if has_wrong_bytes {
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
    match has_wrong_bytes {
        true => (
            Suspicion::WrongByteCount,
            barrier.expect_origin.or(barrier.init_origin),
            deed,
        ),
        false => (Suspicion::MissingArrivals, barrier.init_origin, deed),
    }
}

impl Cluster<'_> {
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

    /// Whether parts of a warp wait for each other at different barriers or shuffles. PTX calls that
    /// undefined, and the compiler may well have dropped one of the waits.
    fn has_crossed_waits(&self, warp: usize) -> bool {
        let strands = self.warps[warp].strands.iter();
        strands
            .filter(|s| {
                matches!(
                    s.state,
                    State::Gathering(_) | State::Assembling(_) | State::AtClusterBarrier
                )
            })
            .count()
            > 1
            && self.warps[warp]
                .strands
                .iter()
                .any(|s| s.state != State::AtClusterBarrier)
            && self.warps[warp]
                .strands
                .windows(2)
                .any(|pair| pair[0].state != pair[1].state)
    }

    #[cold]
    pub fn explain_deadlock(&mut self) -> Box<Outcome> {
        let strands = self
            .warps
            .iter()
            .enumerate()
            .flat_map(|(index, warp)| warp.strands.iter().map(move |s| (index, s)));
        let mut suspects: Vec<_> = strands
            .filter_map(|(warp, strand)| self.suspect(warp, strand))
            .collect();
        suspects.sort_by_key(|suspect| suspect.suspicion);
        let crossed = suspects
            .iter()
            .find(|s| s.suspicion == Suspicion::SplitWarp && self.has_crossed_waits(s.at.warp));
        if let Some(crossed) = crossed {
            return self.undefined(
                crossed.at,
                "has lanes that wait for each other at different barriers",
            );
        }
        let Some(Suspect {
            suspicion,
            at,
            other,
            deed,
        }) = suspects.into_iter().next()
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
        let site = self.context.program.site(at.origin);
        Box::new(Outcome::Deadlock(Deadlock { message, site }))
    }
}

//! Barriers, mbarriers, fences and the instructions that a warp's lanes run together.

use super::op::{
    Action, Collective, CollectiveKind, Mbarrier, NamedBarrier, Patience, SINK, Shuffle, Source,
    Space, Special, Vote, Wait, ZERO,
};
use super::statement::{LONG, Statement, WORD};
use crate::numeric::{Operation, Reduction, Type};

const ONE: Source = Source::Constant(1);

pub(super) fn barrier(s: &mut Statement<'_, '_>) -> Option<()> {
    s.ignore(&["aligned", "cta"]);
    if s.take("warp") {
        return s
            .take("sync")
            .then(|| emit_collective(s, CollectiveKind::Sync, [SINK; 2], 0))?;
    }
    let is_cluster = s.take("cluster");
    s.take_ordering();
    let action = match s.take_one_of(&["sync", "arrive", "wait", "red"])? {
        "arrive" if is_cluster => Action::ClusterArrive,
        "wait" if is_cluster => Action::ClusterWait,
        "red" => {
            let vote = match s.take_one_of(&["popc", "and", "or"])? {
                "popc" => Vote::Count,
                "and" => Vote::All,
                _ => Vote::Any,
            };
            let last = s.operands.len().checked_sub(1)?;
            Action::NamedBarrier(Box::new(NamedBarrier {
                id: s.input(1, WORD)?,
                threads: if last > 2 {
                    Some(s.input(2, WORD)?)
                } else {
                    None
                },
                waits: true,
                vote: Some((vote, s.input(last, Type::Predicate)?, s.output(0)?)),
            }))
        }
        verb => Action::NamedBarrier(Box::new(NamedBarrier {
            id: s.input(0, WORD)?,
            threads: match s.operands.len() {
                1 => None,
                _ => Some(s.input(1, WORD)?),
            },
            waits: verb == "sync",
            vote: None,
        })),
    };
    s.emit(action);
    Some(())
}

/// The inputs start at operand `first`, and the last operand is the member mask.
fn emit_collective(
    s: &mut Statement<'_, '_>,
    kind: CollectiveKind,
    to: [u32; 2],
    first: usize,
) -> Option<()> {
    let last = s.operands.len().checked_sub(1)?;
    let mut from = [ZERO; 3];
    for (input, index) in from.iter_mut().zip(first..last) {
        *input = s.input(index, LONG)?;
    }
    let members = s.input(last, WORD)?;
    s.emit(Action::Collective(Box::new(Collective {
        kind,
        members,
        from,
        to,
    })));
    Some(())
}

pub(super) fn collective(s: &mut Statement<'_, '_>) -> Option<()> {
    let to = s.outputs()?;
    if s.opcode == "activemask" {
        let (to, which) = (to[0], Special::ActiveLanes);
        s.emit(Action::Special { to, which });
        return Some(());
    }
    s.take("sync").then_some(())?;
    let (opcode, element) = (s.opcode, s.only_type());
    if opcode == "elect" {
        return emit_collective(s, CollectiveKind::Elect, to, 1);
    }
    let element = element?;
    let bits = element.bits();
    let kind = s.take_with(|mode| {
        Some(match (opcode, mode) {
            ("shfl", "up") => CollectiveKind::Shuffle(Shuffle::Up),
            ("shfl", "down") => CollectiveKind::Shuffle(Shuffle::Down),
            ("shfl", "bfly") => CollectiveKind::Shuffle(Shuffle::Butterfly),
            ("shfl", "idx") => CollectiveKind::Shuffle(Shuffle::Index),
            ("vote", "ballot") => CollectiveKind::Ballot,
            ("vote", "all") => CollectiveKind::Vote(Vote::All),
            ("vote", "any") => CollectiveKind::Vote(Vote::Any),
            ("vote", "uni") => CollectiveKind::Vote(Vote::Uniform),
            ("match", "any") => CollectiveKind::MatchAny { bits },
            ("match", "all") => CollectiveKind::MatchAll { bits },
            ("redux", _) => CollectiveKind::Reduce(Reduction {
                operation: Operation::named(mode)?,
                element,
                flushes: false,
            }),
            _ => return None,
        })
    })?;
    emit_collective(s, kind, to, 1)
}

pub(super) fn mbarrier(s: &mut Statement<'_, '_>) -> Option<()> {
    s.take_ordering();
    s.ignore(&["parity", "noComplete"]);
    let space = s.take_space();
    let expects = s.take("expect_tx");
    let arrive = |token, bytes, count, drops| Mbarrier::Arrive {
        token,
        bytes,
        count,
        drops,
    };
    let (at, operation) = match s.take_with(Some) {
        None if expects => (0, arrive(SINK, s.input(1, WORD)?, ZERO, false)),
        Some("init") => {
            let count = s.input(1, WORD)?;
            (0, Mbarrier::Init { count })
        }
        Some("inval") => (0, Mbarrier::Invalidate),
        Some("complete_tx") => (0, Mbarrier::CompleteBytes(s.input(1, WORD)?)),
        Some("pending_count") => return s.apply(LONG, |token, _, _| token >> 32),
        Some(verb @ ("arrive" | "arrive_drop")) => {
            let (bytes, count) = match s.operands.len() {
                2 => (ZERO, ONE),
                _ if expects => (s.input(2, WORD)?, ONE),
                _ => (ZERO, s.input(2, WORD)?),
            };
            (1, arrive(s.output(0)?, bytes, count, verb == "arrive_drop"))
        }
        Some(verb @ ("test_wait" | "try_wait")) => {
            let wait = Wait {
                to: s.output(0)?,
                phase: s.input(2, LONG)?,
                patience: match verb {
                    "try_wait" => Patience::Limited,
                    _ => Patience::None,
                },
            };
            (1, Mbarrier::Wait(wait))
        }
        _ => return None,
    };
    let address = s.address(at, space)?;
    s.emit(Action::Mbarrier(address, Box::new(operation)));
    Some(())
}

/// The second half of `st.async` and `red.async`, whose first half is done at once.
pub(super) fn complete_bytes(
    s: &mut Statement<'_, '_>,
    at: usize,
    space: Space,
    bytes: usize,
) -> Option<()> {
    let address = s.address(at, space)?;
    let operation = Mbarrier::CompleteBytes(Source::Constant(bytes as u64));
    s.emit(Action::Mbarrier(address, Box::new(operation)));
    Some(())
}

/// Memory is sequentially consistent here, so only the proxy fence on shared memory does anything.
pub(super) fn fence(s: &mut Statement<'_, '_>) -> Option<()> {
    let is_async = s.take("async") || s.take("async::generic");
    if is_async && s.take_space() != Space::Global {
        s.emit(Action::ProxyFence);
    }
    while s.take_with(Some).is_some() {}
    Some(())
}

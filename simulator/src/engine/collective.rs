//! Shuffles, votes and the other operations for which a warp's lanes wait for each other.

use super::cluster::Cluster;
use super::warp::{LaneGroup, State};
use crate::decode::op::{Action, Collective, CollectiveKind, Pc, SINK, Shuffle, ZERO};
use crate::event::{At, Event, Observer};
use crate::lanes::{self, Lanes, WARP_SIZE};

/// Some lanes, and the operation at which they are. Those of one collective may be at several.
type Participants<'a> = (Lanes, &'a Collective);

/// The lane to read from, and whether it lies within the caller's segment.
fn shuffle_source(mode: Shuffle, lane: usize, operand: u64, control: u64) -> (usize, bool) {
    let (lane, operand) = (lane as i32, operand as i32 & 31);
    let (clamp, segment) = (control as i32 & 31, control as i32 >> 8 & 31);
    let bound = lane & segment | clamp & !segment;
    let source = match mode {
        Shuffle::Up => lane - operand,
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => lane & segment | operand & !segment,
    };
    let is_inside = match mode {
        Shuffle::Up => source >= bound,
        _ => source <= bound,
    };
    (if is_inside { source } else { lane } as usize, is_inside)
}

/// One lane's value and predicate. `values` has the first operand of every lane.
fn result(
    kind: CollectiveKind,
    lane: usize,
    members: Lanes,
    values: &[u64; WARP_SIZE],
    [b, c]: [u64; 2],
) -> (u64, bool) {
    let in_favour = || lanes::filter(members, |other| values[other] != 0);
    let matching = |bits: u32| {
        lanes::filter(members, |other| {
            (values[other] ^ values[lane]) << (64 - bits) == 0
        })
    };
    match kind {
        CollectiveKind::Sync => (0, false),
        CollectiveKind::Shuffle(mode) => {
            let (source, is_inside) = shuffle_source(mode, lane, b, c);
            (values[source], is_inside)
        }
        CollectiveKind::Ballot => (in_favour().into(), false),
        CollectiveKind::Vote(vote) => (
            vote.result(in_favour().count_ones(), members.count_ones()),
            false,
        ),
        CollectiveKind::Elect => (lanes::first(members) as u64, lane == lanes::first(members)),
        CollectiveKind::MatchAny { bits } => (matching(bits).into(), false),
        CollectiveKind::MatchAll { bits } if matching(bits) == members => (members.into(), true),
        CollectiveKind::MatchAll { .. } => (0, false),
        CollectiveKind::Reduce(reduction) => {
            let operands = lanes::each(members).map(|other| values[other]);
            (
                operands
                    .reduce(|a, b| reduction.apply(a, b, 0))
                    .unwrap_or(0),
                false,
            )
        }
    }
}

impl<O: Observer> Cluster<'_, O> {
    pub fn reach_collective(&mut self, at: At, group: &mut LaneGroup, collective: &Collective) {
        let warp = &mut self.warps[at.warp];
        let mut members = group.lanes;
        let mut left = group.lanes;
        while left != 0 {
            let (mask, lanes) = warp.registers.leading(collective.members, left);
            members |= mask as Lanes;
            left &= !lanes;
        }
        if members & warp.alive == group.lanes {
            self.run_collective(at.warp, group.pc, &[(group.lanes, collective)]);
        } else {
            warp.hold(group, group.lanes, State::AtCollective(members));
            self.run_ready_collectives(at.warp);
        }
    }

    /// Runs each collective operation whose lanes have all come.
    pub fn run_ready_collectives(&mut self, index: usize) {
        let ops = &self.context.code.ops;
        for candidate in 0..self.warps[index].groups.len() {
            let warp = &mut self.warps[index];
            let State::AtCollective(members) = warp.groups[candidate].state else {
                continue;
            };
            let belongs = |group: &LaneGroup| matches!(group.state, State::AtCollective(own) if own & !members == 0);
            if members & warp.alive & !warp.lanes_where(belongs) != 0 {
                continue;
            }
            let (pc, mut participants) = (warp.groups[candidate].pc, Vec::new());
            for group in warp.groups.iter_mut().filter(|group| belongs(group)) {
                if let Action::Collective(collective) = &ops[group.pc as usize].action {
                    participants.push((group.lanes, &**collective));
                }
                group.resume_after();
            }
            self.run_collective(index, pc, &participants);
        }
    }

    #[inline(never)]
    fn run_collective(&mut self, warp: usize, pc: Pc, participants: &[Participants<'_>]) {
        let present = participants
            .iter()
            .fold(0, |all, participant| all | participant.0);
        if participants
            .iter()
            .all(|participant| matches!(participant.1.kind, CollectiveKind::Sync))
        {
            self.emit(Event::SyncWarp {
                warp,
                lanes: present,
            });
            return;
        }
        let registers = &mut self.warps[warp].registers;
        // A shuffle from a lane that takes no part gets whatever its register holds.
        let mut values =
            *registers.gather(participants[0].1.from[0], Lanes::MAX, &mut [0; WARP_SIZE]);
        for &(lanes, collective) in &participants[1..] {
            lanes::each(lanes)
                .for_each(|lane| values[lane] = registers.get(collective.from[0], lane));
        }
        let (mut to, mut from) = ([SINK; WARP_SIZE], [(ZERO, 0); WARP_SIZE]);
        for &(lanes, collective) in participants {
            let mut results = [[0; WARP_SIZE]; 2];
            for lane in lanes::each(lanes) {
                let members = registers.get(collective.members, lane) as Lanes & present;
                let operands = [1, 2].map(|index| registers.get(collective.from[index], lane));
                let (value, predicate) = result(collective.kind, lane, members, &values, operands);
                (results[0][lane], results[1][lane]) = (value, predicate.into());
                let givers = match collective.kind {
                    CollectiveKind::Shuffle(mode) => {
                        1 << shuffle_source(mode, lane, operands[0], operands[1]).0
                    }
                    CollectiveKind::Reduce(_) => members,
                    _ => 0,
                };
                (to[lane], from[lane]) = (collective.to[0], (collective.from[0], givers));
            }
            for (to, results) in collective.to.into_iter().zip(&results) {
                registers.scatter(to, lanes, results);
            }
        }
        self.emit(Event::Exchange {
            warp,
            lanes: present,
            pc,
            to: &to,
            from: &from,
        });
        self.is_watched = self.observer.watches_instructions();
        self.charge(2 * u64::from(present.count_ones()));
    }
}

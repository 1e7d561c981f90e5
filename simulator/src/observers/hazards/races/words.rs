//! Puts the race search's findings into words.

use std::collections::HashMap;

use super::idioms;
use super::witness::{Party, Sort, Witness, Witnesses, line_of};
use crate::context::Context;
use crate::decode::op::{Action, Op, Pc};
use crate::decode::role::Role;
use crate::decode::updates::stores_an_update;
use crate::event::Place;
use crate::findings::{Findings, Wording};
use crate::flaw::{FlawKind, Mistake, UNSET_ALLOCATION, UNSET_COUNTER};

/// One missing barrier makes many lines race, and the first few show it.
const MOST_OF_A_KIND: usize = 4;

const SMALL_COPY: &str = "Before the data is used, have each thread commit its copies, then wait for their group, then __syncthreads() if other threads use it. A wait_group covers only what its own thread has committed. Synchronise again before the next copy into the same place.";
const REMOTE_STORE: &str = "Have the receiving block expect the bytes on the store's barrier, and wait for that phase before it reads them. A cluster barrier does not complete an st.async.";
const ONE_PLACE: &str = "If these values should add up, use an atomic such as atomicAdd. If not, check that the index differs for every thread and block that writes.";
const BETWEEN_BLOCKS: &str = "No __syncthreads() orders two blocks. Finish the write, or the clearing, in an earlier kernel or with cudaMemset. To combine the blocks' results in one kernel, use an atomic.";
const EARLY_FLAG: &str = "Hand data to another block in this order: write it, then __threadfence(), then __syncthreads() if several warps wrote, and only then set the flag or add to the counter. Or move the read into a later launch.";
const UNSET_VARIABLE: &str = "Give the variable a value where it is declared, as in `float sum = 0;`. An array of sums needs one too: `float sums[8] = {};`.";
const ABSENT_LANE: &str = "Keep every lane that is read from in the shuffle: give a thread with no work a neutral value, such as 0, in place of an early return or a branch. Launch whole warps.";

pub(super) fn report(context: &Context<'_>, witnesses: &Witnesses, findings: &mut Findings) {
    // The witnesses are all from before anything that closed the findings.
    findings.reopen();
    let mut updates = HashMap::new();
    let words = |witness| Words {
        context,
        witness,
        loses_update: loses_update(&context.code.ops, witness, &mut updates),
    };
    let mut all: Vec<_> = witnesses.iter().map(words).collect();
    // What changes the verdict must not lose its place to another finding, and what may be padding must.
    all.sort_by_key(|it| {
        (
            !it.loses_update,
            it.hidden().is_none(),
            it.witness.may_be_padding,
        )
    });
    for words in all {
        let witness = words.witness;
        let origins = (
            words.op(witness.here).origin,
            words.op(witness.there).origin,
        );
        let kind = match witness.sort {
            Sort::ReadAndWrite | Sort::TwoWrites => FlawKind::DataRace,
            Sort::PeerExited => FlawKind::PeerExited,
            Sort::Uninitialised | Sort::UninitialisedIndex => FlawKind::UninitialisedRead,
        };
        let (line, is_unwritten) = (
            line_of(context, witness.here.pc),
            kind == FlawKind::UninitialisedRead,
        );
        let [here, there] = [origins.0, origins.1].map(|origin| context.program.site(origin));
        let (advice, mistake) = match witness.place.filter(|_| is_unwritten) {
            Some(Place::Global(_)) => (Some(UNSET_ALLOCATION), None),
            Some(_) if words.op(witness.here).returns_old_value() => {
                (Some(UNSET_COUNTER), Some(Mistake::UnsetCounter))
            }
            _ if words.loses_update => (None, Some(Mistake::LostUpdate)),
            _ if kind == FlawKind::DataRace => (words.remedy().1, words.hidden()),
            _ if is_unwritten && words.is_of_absent_lane() => (Some(ABSENT_LANE), None),
            _ if is_unwritten && words.is_of_variable() => (Some(UNSET_VARIABLE), None),
            _ => (None, None),
        };
        let mistake = (witness.may_be_padding.then_some(Mistake::UnsetCopy)).or(mistake);
        // A read that is not made to wait finds nothing written only when it happens to come first.
        // An access that strays on a counter's line is the counter's doing.
        let is_cause =
            |kind| kind != FlawKind::OutOfBounds || mistake != Some(Mistake::UnsetCounter);
        let is_symptom = is_unwritten
            && witness.place.is_some()
            && (findings.points_at(&here, is_cause)
                || witnesses.iter().any(|race| {
                    race.sort <= Sort::TwoWrites && line_of(context, race.here.pc) == line
                }));
        let is_harmless = witness.sort == Sort::UninitialisedIndex
            && !findings.points_at(&there, |kind| kind == FlawKind::OutOfBounds);
        // A copy that is read too early also races with the next one into its place.
        let is_echo = witness.sort == Sort::TwoWrites
            && words.op(witness.here).role == Role::Asynchronous
            && (witnesses.iter()).any(|race| {
                race.sort == Sort::ReadAndWrite && line_of(context, race.there.pc) == line
            });
        if !is_symptom && !is_harmless && !is_echo && findings.count(kind) < MOST_OF_A_KIND {
            let is_one_store = is_unwritten && witness.here.pc == witness.there.pc;
            let origins = (origins.0, origins.1.filter(|_| !is_one_store));
            let wording = |there: &str| Wording(words.message(there), advice);
            if let Some(flaw) = findings.add(context.program, kind, origins, wording) {
                flaw.mistake = mistake;
            }
        }
    }
}

/// Whether two warps each change a word by what it held. `updates` keeps what is known of each store.
fn loses_update(ops: &[Op], witness: &Witness, updates: &mut HashMap<Pc, bool>) -> bool {
    let Witness { here, there, .. } = witness;
    let is_update = |pc: Pc| {
        matches!(ops[pc as usize].action, Action::Atomic(_))
            || idioms::is_half_of_update(ops, pc)
            || *(updates.entry(pc)).or_insert_with(|| stores_an_update(ops, pc))
    };
    witness.sort == Sort::TwoWrites
        && (here.cluster, here.warp) != (there.cluster, there.warp)
        && [here.pc, there.pc].into_iter().all(is_update)
}

struct Words<'a> {
    context: &'a Context<'a>,
    witness: &'a Witness,
    loses_update: bool,
}

impl Words<'_> {
    fn op(&self, party: Party) -> &Op {
        &self.context.code.ops[party.pc as usize]
    }

    /// The mistake behind a race that the order of this simulator hides, and a card's seldom does.
    fn hidden(&self) -> Option<Mistake> {
        let Witness { here, there, .. } = *self.witness;
        let is_copy = matches!(self.op(there).action, Action::SmallCopy { .. });
        match self.witness.sort {
            Sort::ReadAndWrite if is_copy => Some(Mistake::UnawaitedCopy),
            Sort::ReadAndWrite | Sort::TwoWrites if here.cluster != there.cluster => {
                Some(Mistake::BlockOrder)
            }
            _ => None,
        }
    }

    fn is_of_variable(&self) -> bool {
        matches!(self.witness.place, None | Some(Place::Local(_)))
    }

    fn is_of_absent_lane(&self) -> bool {
        matches!(self.op(self.witness.here).action, Action::Collective(_))
    }

    fn who(&self, party: Party) -> String {
        let warp = self.context.warp_name(party.cluster, party.warp);
        format!("lane {} of {warp}", party.lane)
    }

    fn what(&self) -> String {
        match self.witness.place {
            Some(place) => place.name(self.context, self.witness.here.block),
            None => "a barrier".to_owned(),
        }
    }

    fn writes(&self, party: Party) -> &'static str {
        let op = self.op(party);
        match op.action {
            Action::SmallCopy { .. } => "starts a cp.async into",
            _ if op.role == Role::Asynchronous => "starts an asynchronous store to",
            Action::Atomic(_) => "atomically updates",
            _ => "writes",
        }
    }

    /// `line` is a phrase for where the other party is.
    fn message(&self, line: &str) -> String {
        let Witness {
            sort,
            place,
            here,
            there,
            ..
        } = *self.witness;
        let (who, what) = (self.who(here), self.what());
        let effect = match self.op(there).action {
            Action::Store(_) | Action::Atomic(_) | Action::Copy(_) => "goes into the store",
            Action::Load(_) => "goes into the address of the load",
            _ => "decides the branch",
        };
        match sort {
            Sort::ReadAndWrite | Sort::TwoWrites => {
                let verb = if sort == Sort::TwoWrites {
                    self.writes(here)
                } else {
                    "reads"
                };
                let other = Some(self.who(there)).filter(|other| *other != who);
                let other = other.as_deref().unwrap_or("the same thread");
                let (writes, (remedy, _)) = (self.writes(there), self.remedy());
                format!(
                    "{who} {verb} {what} here, and {other} {writes} it {line}, but nothing orders the two; {remedy}"
                )
            }
            Sort::PeerExited => {
                let rank = there.block;
                let what = place.map_or(format!("a barrier of rank {rank}"), |_| what);
                format!(
                    "{who} uses {what} here, but nothing keeps that block from exiting first, {line}; synchronise the cluster before any block ends"
                )
            }
            Sort::Uninitialised | Sort::UninitialisedIndex if self.is_of_absent_lane() => format!(
                "{who} takes a value here from a lane that has exited, is not at this shuffle or has none to give, and the result {effect} {line}"
            ),
            Sort::Uninitialised | Sort::UninitialisedIndex if place.is_none() => format!(
                "{who} uses a variable here before it has a value, and the result {effect} {line}; give it a starting value"
            ),
            Sort::Uninitialised
                if here.pc == there.pc && matches!(place, Some(Place::Global(_))) =>
            {
                format!("{who} atomically updates {what} here, which nothing has written")
            }
            Sort::Uninitialised if here.pc == there.pc => format!(
                "{who} starts a TMA store here that takes in {what}, which nothing has written"
            ),
            Sort::Uninitialised | Sort::UninitialisedIndex => {
                let is_update = matches!(self.op(here).action, Action::Atomic(_));
                let verb = if is_update { "updates" } else { "reads" };
                format!(
                    "{who} {verb} {what} here, which nothing has written, and the value {effect} {line}"
                )
            }
        }
    }

    /// What a race's message ends with, and the advice if a barrier between its lines is not it.
    fn remedy(&self) -> (String, Option<&'static str>) {
        let Witness {
            sort, here, there, ..
        } = *self.witness;
        let barrier = match () {
            () if here.cluster != there.cluster => None,
            () if here.block != there.block => Some("a cluster barrier"),
            () if here.warp != there.warp => Some("a __syncthreads() or another barrier"),
            () => Some("a __syncwarp()"),
        };
        let is_one_line = line_of(self.context, here.pc) == line_of(self.context, there.pc);
        let needs_atomic = match is_one_line {
            true => self.loses_update || idioms::is_half_of_update(&self.context.code.ops, here.pc),
            false => self.loses_update && barrier.is_none(),
        };
        let copy = [there, here]
            .into_iter()
            .take(1 + usize::from(sort == Sort::TwoWrites));
        let copy = copy
            .map(|party| self.op(party))
            .find(|op| op.role == Role::Asynchronous);
        match (copy.map(|op| &op.action), barrier) {
            (Some(Action::SmallCopy { .. }), Some(barrier)) => {
                let wait = "a cp.async is done only after its thread's cp.async.wait_group";
                let remedy = match (here.warp, here.lane) == (there.warp, there.lane) {
                    true => wait.to_owned(),
                    false => format!("{wait}, and other threads need {barrier} between their uses and the copy"),
                };
                (remedy, Some(SMALL_COPY))
            }
            (Some(_), _) => ("such a store is done only after a wait for its barrier's phase, and must start after the earlier uses".into(), Some(REMOTE_STORE)),
            _ if self.witness.follows_flag => ("the writer's block sets no flag that is sure to come after that write".into(), Some(EARLY_FLAG)),
            _ if needs_atomic => ("an update can be lost, so use an atomic such as atomicAdd".into(), barrier.is_none().then_some(BETWEEN_BLOCKS)),
            _ if is_one_line && sort == Sort::TwoWrites => {
                ("either value may be left, so give each thread a place of its own".into(), Some(ONE_PLACE))
            }
            (_, Some(barrier)) => (format!("put {barrier} between them"), None),
            (_, None) => ("blocks run in any order, so move one of the two into another launch".into(), Some(BETWEEN_BLOCKS)),
        }
    }
}

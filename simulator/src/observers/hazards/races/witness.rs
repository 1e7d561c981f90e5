//! Keeps one example of each flaw. The choice does not depend on which thread happened to run first.

use std::collections::BTreeMap;

use super::cells::Record;
use super::idioms;
use crate::context::Context;
use crate::decode::op::Pc;
use crate::event::Place;
use crate::lanes;

/// Bounds the pairs of lines that one cluster can pile up.
const MOST_WITNESSES: usize = 4096;

/// A thread at an operation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Party {
    pub cluster: [u32; 3],
    /// Its block's rank, and its warp's index in the cluster.
    pub block: usize,
    pub warp: usize,
    pub lane: usize,
    pub pc: Pc,
}

/// The likeliest causes come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sort {
    /// `here` reads what `there` writes.
    ReadAndWrite,
    TwoWrites,
    /// `here` uses the memory of a block that ends `there`.
    PeerExited,
    /// `here` takes a value that nothing has written, and `there` lets it out.
    Uninitialised,
    /// The same, where `there` only loads from an address made of it. That is a flaw if the load strays.
    UninitialisedIndex,
}

#[derive(Clone, Copy)]
pub(super) struct Witness {
    pub sort: Sort,
    /// `None` for a register or an mbarrier.
    pub place: Option<Place>,
    pub here: Party,
    pub there: Party,
    /// Whether `there` only copies an unwritten value to a workspace.
    pub may_be_padding: bool,
    /// Whether `here` reads another cluster's data after a flag, which cannot stand for `there`.
    pub follows_flag: bool,
}

impl Witness {
    /// The threads that are furthest apart come first, since their remedy does for the others too.
    fn rank(&self) -> impl Ord + use<> {
        let (here, there) = (self.here, self.there);
        let is_race = self.sort <= Sort::TwoWrites;
        let nearness = (
            here.cluster == there.cluster,
            here.block == there.block,
            here.warp == there.warp,
        );
        let address = match self.place {
            Some(Place::Global(address)) => address,
            Some(Place::Shared { offset, .. }) => offset as u64,
            _ => 0,
        };
        (
            self.may_be_padding,
            is_race.then_some(nearness),
            here.cluster,
            address,
            here,
            there,
        )
    }
}

pub(super) type Line = Option<(u32, u32)>;

pub(super) fn line_of(context: &Context<'_>, pc: Pc) -> Line {
    context
        .program
        .line_key(context.code.ops[pc as usize].origin)
}

#[derive(Default)]
pub(super) struct Witnesses(BTreeMap<(Sort, Line, Line), Witness>);

impl Witnesses {
    pub fn iter(&self) -> impl Iterator<Item = &Witness> + Clone {
        self.0.values()
    }

    fn insert(&mut self, key: (Sort, Line, Line), witness: Witness) {
        let kept = self.0.entry(key).or_insert(witness);
        if witness.rank() < kept.rank() {
            *kept = witness;
        }
        if self.0.len() > MOST_WITNESSES {
            self.0.pop_last();
        }
    }

    pub fn add(&mut self, context: &Context<'_>, witness: Witness) {
        let [here, there] = [witness.here, witness.there].map(|party| line_of(context, party.pc));
        self.insert((witness.sort, here, there), witness);
    }

    pub fn merge(&mut self, later: Self) {
        later
            .0
            .into_iter()
            .for_each(|(key, witness)| self.insert(key, witness));
    }

    /// Two accesses that nothing orders, each with its cluster. The finding goes to the one that
    /// reads, else to the one on the later line.
    #[inline(never)]
    pub fn race(&mut self, context: &Context<'_>, place: Place, mut pair: [([u32; 3], Record); 2]) {
        pair.sort_by_key(|&(cluster, record)| {
            let line = std::cmp::Reverse(line_of(context, record.pc));
            (
                record.is(Record::WRITE),
                line,
                cluster,
                record.warp,
                record.lanes,
            )
        });
        let [(_, first), (_, second)] = pair;
        let sort = match first.is(Record::WRITE) {
            true => Sort::TwoWrites,
            false
                if second.is(Record::ATOMIC)
                    && idioms::is_first_look(&context.code.ops, first.pc) =>
            {
                return;
            }
            false => Sort::ReadAndWrite,
        };
        let warps = context.blocks_per_cluster * context.warps_per_block;
        let [mut here, mut there] = pair.map(|(cluster, record)| Party {
            cluster,
            block: usize::from(record.warp) % warps / context.warps_per_block,
            warp: usize::from(record.warp) % warps,
            lane: lanes::first(record.lanes),
            pc: record.pc,
        });
        // Lanes that acted together: name two that differ.
        if (here.cluster, first.warp, here.lane) == (there.cluster, second.warp, there.lane) {
            match first.lanes.is_power_of_two() {
                true => there.lane = lanes::last(second.lanes),
                false => here.lane = lanes::last(first.lanes),
            }
        }
        self.add(
            context,
            Witness {
                may_be_padding: false,
                follows_flag: sort == Sort::ReadAndWrite
                    && first.is(Record::LATE)
                    && here.cluster != there.cluster,
                sort,
                place: Some(place),
                here,
                there,
            },
        );
    }
}

//! Who goes on next when [neighbours are reversed](Turns::NeighboursReversed). In any other order it has no say.

use super::cluster::Cluster;
use crate::context::Context;
use crate::event::Observer;
use crate::turns::{NEIGHBOURS, Turns};

pub(super) struct Neighbours<'a, O: Observer> {
    is_on: bool,
    /// The clusters that have made way. The last goes on first.
    paused: Vec<Cluster<'a, O>>,
    /// The turns that waiting clusters get before that, or before the next neighbours start.
    turns_owed: usize,
}

impl<'a, O: Observer> Neighbours<'a, O> {
    pub fn new(context: &Context<'_>) -> Self {
        Self {
            is_on: context.turns == Turns::NeighboursReversed,
            paused: Vec::new(),
            turns_owed: 0,
        }
    }

    pub fn paused(&self) -> usize {
        self.paused.len()
    }

    /// Whether clusters that have started go on before the one whose `turn` it is to start.
    pub fn come_before(&self, turn: u64) -> bool {
        turn.is_multiple_of(NEIGHBOURS) && (self.turns_owed > 0 || !self.paused.is_empty())
    }

    /// The likeliest reader is to go on first: the last to take a ticket, or else the highest.
    pub fn pause(&mut self, cluster: Cluster<'a, O>, has_ticket: bool) {
        let place = (self.paused).partition_point(|it| has_ticket || it.number < cluster.number);
        self.paused.insert(place, cluster);
    }

    pub fn resume(&mut self) -> Option<Cluster<'a, O>> {
        self.paused.pop_if(|_| self.turns_owed == 0)
    }

    /// A cluster has had a turn, and this many are now `waiting`. One that got on may have freed another.
    pub fn note_turn(&mut self, still_waits: bool, waiting: usize) {
        self.turns_owed = match still_waits || !self.is_on {
            true => self.turns_owed.saturating_sub(1),
            false => waiting.min(NEIGHBOURS as usize),
        };
    }
}

//! Finds the mbarrier phases that expect fewer bytes than their copies bring.

use warpgrade_reference::text::{counted, grouped};

use super::cluster::Cluster;
use super::transfer::PendingLoad;
use crate::event::{At, BarrierId, Observer};
use crate::flaw::{FlawKind, Mistake};

impl<O: Observer> Cluster<'_, O> {
    /// Nothing more will be expected of the barrier's present phase.
    #[cold]
    pub fn check_expected_bytes(&mut self, id: BarrierId) {
        let context = self.context;
        let barrier = self.barrier_mut(id);
        let in_flight = barrier.in_flight.iter().map(PendingLoad::bytes_to_come);
        let is_early = (barrier.in_flight.front()).is_some_and(|load| load.landed > 0);
        let (expected, sent) = (
            barrier.bytes_expected,
            barrier.bytes_sent + in_flight.sum::<u64>(),
        );
        let Some(sender) = barrier
            .sender
            .filter(|_| context.is_examined && sent > expected)
        else {
            return;
        };
        // What is left over would be reported again for the next phase.
        barrier.sender = None;
        let offset = barrier.offset;
        if expected == 0 {
            return self.report(FlawKind::ShortExpect, sender, None, |who, _| {
                let (name, sent) = (context.shared_at(offset), grouped(sent));
                format!("{who} starts a copy here, but its phase of the barrier at {name} expects none of the {sent} bytes, and so can end before they arrive; expect them before the last arrival")
            });
        }
        let at = At {
            origin: barrier.expect_origin,
            ..sender
        };
        self.report(FlawKind::ShortExpect, at, sender.origin, |_, there| {
            let advice = match sent % expected {
                0 => "count bytes, not elements, and count every copy",
                _ => "count every byte of every box, even where it lies outside the tensor",
            };
            let (name, expected, sent) = (context.shared_at(offset), counted(expected, "byte"), grouped(sent));
            format!("the barrier at {name} is told here to expect {expected}, but the copy {there} makes them {sent}, so the phase may end early or never; {advice}")
        });
        if is_early {
            self.blame(FlawKind::ShortExpect, at, Mistake::EarlyPhase);
        }
    }

    /// No thread can go on, which may be because a phase got too many bytes ever to end.
    #[cold]
    pub fn check_all_expected_bytes(&mut self) {
        for rank in 0..self.blocks.len() {
            for index in 0..self.blocks[rank].barrier_count() {
                if self.blocks[rank].barriers[index].pending == 0 {
                    self.check_expected_bytes((rank as u16, index as u16));
                }
            }
        }
    }
}

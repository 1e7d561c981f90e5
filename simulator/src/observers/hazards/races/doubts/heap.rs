//! Doubts about memory that the host allocated and nothing has written.
//!
//! Honest code computes with the padding of such an array, and stores what it gets in the padding of
//! another. So a store is no finding: it spoils its bytes, and the caller asks later about its results.

use super::super::witness::Party;
use super::registers::{Cause, Doubt};
use super::{Step, builds_on_old_value};
use crate::context::Context;
use crate::event::{Coalesced, Place};
use crate::lanes;
use crate::memory::{Unset, UnsetRead};
use crate::numeric::Operation;

/// The doubt about an element of global memory that `party` reads.
pub(super) fn doubt_at(
    context: &Context<'_>,
    address: u64,
    size: usize,
    party: Party,
) -> Option<Doubt> {
    let (mut bytes, mut first) = (0, None);
    context.memory.unset(address, size.min(8), |run, why| {
        bytes |= lanes::filter(u8::MAX.into(), |byte| run.contains(&byte));
        first.get_or_insert((address + run.start as u64, why));
    });
    let (address, why) = first?;
    let read = match why {
        Unset::Unwritten => UnsetRead {
            origin: context.code.ops[party.pc as usize].origin,
            address,
        },
        Unset::Spoilt => context.memory.spoilt_in(address..address + 1).first()?.1,
    };
    let cause = Cause {
        is_computed: why == Unset::Spoilt,
        heap_read: Some(read),
        ..Cause::new(party, Some(Place::Global(address)))
    };
    Some(Doubt::in_bytes(bytes, cause))
}

impl Step<'_> {
    /// An atomic that builds on an element that nothing has written is a finding at once: nobody
    /// counts into padding.
    pub(super) fn check_atomic(&mut self, access: Coalesced, operation: Operation, party: Party) {
        let Place::Global(address) = access.place else {
            return;
        };
        let mut unwritten = 0;
        self.context.memory.unset(address, access.size, |run, why| {
            unwritten += run.len() * usize::from(why == Unset::Unwritten);
        });
        if unwritten == access.size && builds_on_old_value(operation) {
            self.report(Cause::new(party, Some(access.place)), party);
        }
    }
}

//! Bytes with no proper value: those of the heap or of a blank buffer that nothing has written, and those that a kernel
//! has computed from such bytes. Honest code has both in its padding, so they matter only in a result.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::GlobalMemory;
use super::region::lock;
use super::runs::History;
use crate::origin::Origin;

/// How many spoilt bytes are remembered. Keeping the lowest does not depend on the order of the writes.
const MOST_SPOILT: usize = 1 << 16;

/// A read of a byte that nothing had written.
#[derive(Clone, Copy)]
pub(crate) struct UnsetRead {
    pub origin: Origin,
    pub address: u64,
}

#[derive(Default)]
pub(super) struct Spoilt {
    /// What spoilt each byte last. Only its history says whether it still is.
    reads: Mutex<BTreeMap<u64, UnsetRead>>,
    is_used: AtomicBool,
}

/// Why some bytes have no proper value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unset {
    Unwritten,
    Spoilt,
}

impl GlobalMemory {
    /// Whether an access that starts here could find such bytes.
    #[inline]
    pub(crate) fn may_be_unset(&self, address: u64) -> bool {
        self.starts_unset(address) || self.spoilt.is_used.load(Relaxed)
    }

    #[inline]
    fn starts_unset(&self, address: u64) -> bool {
        self.heap().contains(&address) || self.is_blank(address)
    }

    /// Visits the runs of such bytes in a range. They count from `address`.
    #[inline]
    pub(crate) fn unset(
        &self,
        address: u64,
        length: usize,
        mut visit: impl FnMut(Range<usize>, Unset),
    ) {
        if !self.may_be_unset(address) {
            return;
        }
        let starts_unset = self.starts_unset(address);
        let is_mapped = |at| self.allocation_at(at).is_some_and(|it| it.is_mapped);
        _ = self.for_each_part(address, length as u64, |region, offset, part| {
            let start = part.start as usize;
            region.histories(offset, part.end - part.start, |run, history| {
                let run = start + run.start..start + run.end;
                let first = address + run.start as u64;
                if history.has(History::SPOILT) {
                    visit(run, Unset::Spoilt);
                } else if starts_unset && history.writer.is_none() && !is_mapped(first) {
                    visit(run, Unset::Unwritten);
                }
            });
            Ok(())
        });
    }

    /// Notes that the byte which has just been written here was computed from what `read` found.
    pub(crate) fn spoil(&self, address: u64, read: UnsetRead) {
        _ = self.for_each_part(address, 1, |region, offset, _| {
            region.spoil(&self.state, offset)
        });
        self.spoilt.is_used.store(true, Relaxed);
        let mut reads = lock(&self.spoilt.reads);
        reads.insert(address, read);
        if reads.len() > MOST_SPOILT {
            reads.pop_last();
        }
    }

    /// The bytes among these that are spoilt now, each with the read that it came from.
    pub(crate) fn spoilt_in(&self, addresses: Range<u64>) -> Vec<(u64, UnsetRead)> {
        let reads = lock(&self.spoilt.reads);
        let within = (reads.range(addresses.start..)).take_while(|(at, _)| **at < addresses.end);
        let is_spoilt = |(address, _): &(u64, UnsetRead)| {
            let mut is_spoilt = false;
            self.unset(*address, 1, |_, why| is_spoilt = why == Unset::Spoilt);
            is_spoilt
        };
        (within.map(|(&address, &read)| (address, read)))
            .filter(is_spoilt)
            .collect()
    }

    /// Spoils the bytes that a runtime copy has just taken from spoilt ones.
    pub(super) fn copy_spoilt(&self, to: u64, from: u64, length: u64) {
        for (address, read) in self.spoilt_in(from..from.saturating_add(length)) {
            self.spoil(to.wrapping_add(address - from), read);
        }
    }
}

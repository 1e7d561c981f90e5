//! The host program's own allocations, which lie side by side in one region as they do on a card.

use std::collections::BTreeMap;
use std::ops::Range;

use warpgrade_reference::text::{counted, grouped};

use super::GlobalMemory;

/// An address this far from the heap is still taken for a wrong index into an allocation.
const REACH: u64 = 1 << 34;

/// An index is likelier to be too large than too small, by about this factor.
const UNDERRUN_RARITY: u64 = 16;

#[derive(Default)]
pub(super) struct Heap {
    /// The region that holds the allocations. Empty if there are none.
    pub addresses: Range<u64>,
    /// By their starts, freed ones too.
    allocations: BTreeMap<u64, Allocation>,
}

pub(crate) struct Allocation {
    pub addresses: Range<u64>,
    /// Whether the host can write it unseen, so that every byte may have a value.
    pub is_mapped: bool,
    /// Where it was made, and where it was freed if it has been: phrases such as " at sum.cu:12".
    made: String,
    pub freed: Option<String>,
}

impl Allocation {
    fn byte(&self, address: u64) -> String {
        let sign = if address < self.addresses.start {
            "-"
        } else {
            ""
        };
        let offset = grouped(address.abs_diff(self.addresses.start));
        format!("byte {sign}{offset}")
    }

    fn whole(&self) -> String {
        let size = counted(self.addresses.end - self.addresses.start, "byte");
        format!("the {size} allocated{}", self.made)
    }

    /// What a message calls this address.
    pub fn name(&self, address: u64) -> String {
        format!("{} of {}", self.byte(address), self.whole())
    }

    /// Ends a sentence about the use of an address that lies outside it.
    pub fn stray(&self, address: u64) -> String {
        let side = match address < self.addresses.start {
            true => "before the start",
            false => "past the end",
        };
        format!("{} here, {side} of {}", self.byte(address), self.whole())
    }

    fn distance(&self, address: u64) -> u64 {
        let Range { start, end } = self.addresses;
        (UNDERRUN_RARITY * start.saturating_sub(address)).max(address.saturating_sub(end))
    }
}

fn phrase(place: Option<String>) -> String {
    place.map_or_else(String::new, |place| format!(" at {place}"))
}

impl GlobalMemory {
    /// Notes that the host has allocated these addresses at `place`, such as `sum.cu:12`. An
    /// examination then holds the whole of their region to the allocations that it has been told of,
    /// of which one that `is_mapped` into the host's memory is never uninitialised.
    pub fn allocate(&mut self, addresses: Range<u64>, is_mapped: bool, place: Option<String>) {
        if let Ok(index) = self.index_of(addresses.start) {
            let (region, start) = (&self.regions[index], addresses.start);
            self.heap.addresses = region.base..region.end();
            let allocation = Allocation {
                addresses,
                is_mapped,
                made: phrase(place),
                freed: None,
            };
            self.heap.allocations.insert(start, allocation);
        }
    }

    /// Notes that the host has freed the allocation with this start. Its bytes stay as they are.
    pub fn free(&mut self, start: u64, place: Option<String>) {
        if let Some(allocation) = self.heap.allocations.get_mut(&start) {
            allocation.freed = Some(phrase(place));
        }
    }

    pub(crate) fn heap(&self) -> &Range<u64> {
        &self.heap.addresses
    }

    /// The last allocation that starts at or before this address.
    pub(crate) fn allocation_below(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.heap.allocations.range(..=address).next_back()?;
        Some(allocation)
    }

    pub(crate) fn allocation_at(&self, address: u64) -> Option<&Allocation> {
        (self.allocation_below(address)).filter(|it| address < it.addresses.end)
    }

    /// The allocation that a kernel with these parameters most likely meant by this address.
    pub(crate) fn allocation_meant(&self, address: u64, parameters: &[u8]) -> Option<&Allocation> {
        let heap = self.heap();
        if !(heap.start.saturating_sub(REACH)..heap.end.saturating_add(REACH)).contains(&address) {
            return None;
        }
        let words = parameters.as_chunks().0.iter();
        let given = words.filter_map(|word| self.allocation_at(u64::from_le_bytes(*word)));
        self.allocation_at(address)
            .or_else(|| given.min_by_key(|it| it.distance(address)))
            .or_else(|| self.allocation_below(address))
    }
}

//! Global memory: regions at fixed addresses, which may be far larger than the host's memory.

mod heap;
mod marks;
mod names;
mod page;
mod region;
mod runs;
mod tally;
mod unset;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::address::WINDOWS;
use page::PAGE_BYTES;
use region::Region;
pub(crate) use runs::{Reader, Writer};
pub use tally::Tally;
pub(crate) use unset::{Unset, UnsetRead};

/// Fills a slice with a region's bytes from a byte offset on. Any offset and length may be asked
/// for, from several threads at once.
pub type Generator = Arc<dyn Fn(u64, &mut [u8]) + Send + Sync>;

/// What a region holds.
#[derive(Clone)]
pub enum Contents {
    /// Zeros at first. Pages take memory once they are written.
    Plain,
    /// Like `Plain`, for the slack around a buffer: the card lets a kernel touch it, and the
    /// simulator reports an `out-of-bounds` hazard when one does.
    Guard,
    /// Bytes that are computed when they are touched. A write that agrees with `expected` is only
    /// noted; of the others, the lowest 64 MiB are kept and the rest are remembered as wrong.
    Generated {
        /// The bytes at the start.
        initial: Generator,
        /// The right bytes at the end; `None` for an input, which should keep its initial bytes.
        expected: Option<Generator>,
    },
}

/// Why a request on global memory was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum MemoryError {
    #[error("no region holds address {address:#x}")]
    Unmapped { address: u64 },
    #[error("a region of {size} bytes does not fit at {address:#x}")]
    NoRoom { address: u64, size: u64 },
    #[error("the wrong bytes at {address:#x} were not kept")]
    NotKept { address: u64 },
    #[error("the simulated memory has outgrown its limit")]
    Exhausted,
    #[error("elements have 1, 2, 4, 8 or 16 bytes, not {size}")]
    ElementSize { size: u64 },
}

/// What an access that succeeded has touched.
#[derive(Clone, Copy)]
pub(crate) enum Touched {
    Allocations,
    Guard { address: u64 },
}

/// More than any card has, and small enough for a flat page directory.
const LARGEST_REGION: u64 = 1 << 38;

const DEFAULT_LIMIT: usize = 2 << 30;

/// On cache lines of its own, so that a thread which writes it does not slow the readers of others.
#[repr(align(128))]
struct Apart<T>(T);

/// What all regions share.
struct SharedState {
    /// Counts launches. A page saves its old state on its first use in each.
    launch: u32,
    in_launch: bool,
    /// Whether the result of this launch might depend on the order of its blocks.
    order_matters: AtomicBool,
    held_bytes: Apart<AtomicUsize>,
    limit: usize,
}

/// The device's global memory.
pub struct GlobalMemory {
    /// Sorted by address.
    regions: Vec<Region>,
    names: Vec<names::NamedBuffer>,
    heap: heap::Heap,
    spoilt: unset::Spoilt,
    state: SharedState,
    is_following: bool,
    /// The most bytes of the followed input that the TMA has loaded into one block.
    most_loaded: AtomicU64,
    shortest_row: AtomicU64,
}

impl GlobalMemory {
    pub(crate) fn new() -> Self {
        Self {
            regions: Vec::new(),
            names: Vec::new(),
            heap: heap::Heap::default(),
            spoilt: unset::Spoilt::default(),
            is_following: false,
            most_loaded: AtomicU64::new(0),
            shortest_row: AtomicU64::new(u64::MAX),
            state: SharedState {
                launch: 0,
                in_launch: false,
                order_matters: AtomicBool::new(false),
                held_bytes: Apart(AtomicUsize::new(0)),
                limit: DEFAULT_LIMIT,
            },
        }
    }

    /// Bounds the host memory that pages may take; 2 GiB at first.
    pub fn set_limit(&mut self, bytes: usize) {
        self.state.limit = bytes;
    }

    /// Adds a region. An access may run from one region into another that adjoins it.
    pub fn map(&mut self, address: u64, size: u64, contents: Contents) -> Result<(), MemoryError> {
        let no_room = MemoryError::NoRoom { address, size };
        let end = address.checked_add(size).ok_or(no_room)?;
        let index = self.regions.partition_point(|other| other.end() <= address);
        let hits_region = self.regions.get(index).is_some_and(|next| next.base < end);
        let hits_window = address < WINDOWS.end && WINDOWS.start < end;
        if size == 0 || size > LARGEST_REGION || hits_region || hits_window {
            return Err(no_room);
        }
        let region = Region::new(address, size, contents);
        self.regions.insert(index, region);
        Ok(())
    }

    /// Removes the region that holds this address.
    pub fn unmap(&mut self, address: u64) -> Result<(), MemoryError> {
        let region = self.regions.remove(self.index_of(address)?);
        *self.state.held_bytes.0.get_mut() -= region.held_bytes();
        Ok(())
    }

    /// Reads as the host does, leaving no trace in the tally.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.load(address, bytes, Reader::Host).map(drop)
    }

    /// Writes as the host does.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        self.store(address, bytes, Writer::Host).map(drop)
    }

    /// Sets a range to one byte value, in time and memory that hardly depend on its length.
    pub fn fill(&mut self, address: u64, length: u64, value: u8) -> Result<(), MemoryError> {
        self.for_each_part(address, length, |region, offset, part| {
            region.fill(&self.state, offset, part.end - part.start, value)
        })
        .map(drop)
    }

    /// Copies between two ranges that do not overlap, as the host does.
    pub fn copy(&mut self, to: u64, from: u64, length: u64) -> Result<(), MemoryError> {
        let mut buffer = vec![0; length.min(1 << 16) as usize];
        for done in (0..length).step_by(1 << 16) {
            let part = &mut buffer[..(length - done).min(1 << 16) as usize];
            self.read(from.wrapping_add(done), part)?;
            self.write(to.wrapping_add(done), part)?;
            if self.is_following {
                self.copy_marks(to.wrapping_add(done), from.wrapping_add(done), part.len());
            }
        }
        self.copy_spoilt(to, from, length);
        Ok(())
    }

    /// Sums up the region that holds this address, over all launches so far.
    pub fn tally(&self, address: u64, element_size: u64) -> Result<Tally, MemoryError> {
        if !element_size.is_power_of_two() || element_size > 16 {
            return Err(MemoryError::ElementSize { size: element_size });
        }
        let region = &self.regions[self.index_of(address)?];
        Ok(Tally::of(region, element_size as u32))
    }

    #[inline(never)]
    pub(crate) fn load(
        &self,
        address: u64,
        bytes: &mut [u8],
        reader: Reader,
    ) -> Result<Touched, MemoryError> {
        if let Some((region, page, start)) = self.one_page(address, bytes.len()) {
            region.read_page(&self.state, page, start, bytes, reader)?;
            return Ok(Touched::Allocations);
        }
        self.load_parts(address, bytes, reader)
    }

    #[inline(never)]
    fn load_parts(
        &self,
        address: u64,
        bytes: &mut [u8],
        reader: Reader,
    ) -> Result<Touched, MemoryError> {
        self.for_each_part(address, bytes.len() as u64, |region, offset, part| {
            let part = &mut bytes[part.start as usize..part.end as usize];
            region.read(&self.state, offset, part, reader)
        })
    }

    #[inline(never)]
    pub(crate) fn store(
        &self,
        address: u64,
        bytes: &[u8],
        writer: Writer,
    ) -> Result<Touched, MemoryError> {
        if let Some((region, page, start)) = self.one_page(address, bytes.len()) {
            region.write_page(&self.state, page, start, bytes, writer)?;
            return Ok(Touched::Allocations);
        }
        self.store_parts(address, bytes, writer)
    }

    #[inline(never)]
    fn store_parts(
        &self,
        address: u64,
        bytes: &[u8],
        writer: Writer,
    ) -> Result<Touched, MemoryError> {
        self.for_each_part(address, bytes.len() as u64, |region, offset, part| {
            let part = &bytes[part.start as usize..part.end as usize];
            region.write(&self.state, offset, part, writer)
        })
    }

    /// Whether this address is in a region that kernels are only meant to read.
    pub(crate) fn is_input(&self, address: u64) -> bool {
        self.region_around(address).is_some_and(|it| it.1)
    }

    /// A hint that this address will soon be used. A large region's pages do not fit the host's cache.
    #[inline(always)]
    pub(crate) fn prefetch(&self, address: u64) {
        if let Ok(index) = self.index_of(address) {
            let region = &self.regions[index];
            region.prefetch(address - region.base);
        }
    }

    /// The addresses of the region that holds this one, and whether it is such an input.
    #[inline]
    pub(crate) fn region_around(&self, address: u64) -> Option<(Range<u64>, bool)> {
        let region = &self.regions[self.index_of(address).ok()?];
        let is_input = matches!(region.contents, Contents::Generated { expected: None, .. });
        Some((region.base..region.end(), is_input))
    }

    /// How far this address is into a region that has right bytes to end with, if it is in one.
    pub(crate) fn offset_in_output(&self, address: u64) -> Option<u64> {
        let region = &self.regions[self.index_of(address).ok()?];
        let is_output = matches!(
            region.contents,
            Contents::Generated {
                expected: Some(_),
                ..
            }
        );
        is_output.then(|| address - region.base)
    }

    pub(crate) fn begin_launch(&mut self) {
        self.state.launch += 1;
        self.state.in_launch = true;
        *self.state.order_matters.get_mut() = false;
    }

    /// Whether one byte has been written twice in the latest launch, or one page both read and written.
    /// Until then, running blocks side by side gives what running them in order would.
    pub fn order_matters(&self) -> bool {
        self.state.order_matters.load(Relaxed)
    }

    /// Whether a range lies within one allocation, to which this launch has written nothing yet.
    pub(crate) fn is_unwritten(&self, address: u64, length: u64) -> bool {
        self.index_of(address).is_ok_and(|index| {
            let region = &self.regions[index];
            length <= region.end() - address
                && !matches!(region.contents, Contents::Guard)
                && !region.is_written.load(Relaxed)
        })
    }

    /// Ends a launch, and undoes it unless it is to be kept.
    pub(crate) fn end_launch(&mut self, keep: bool) {
        self.state.in_launch = false;

        for region in &mut self.regions {
            region.end_launch(&self.state, keep);
        }
    }

    #[inline(always)]
    fn index_of(&self, address: u64) -> Result<usize, MemoryError> {
        let index = self.regions.partition_point(|other| other.end() <= address);
        match self.regions.get(index) {
            Some(region) if region.base <= address => Ok(index),
            _ => Err(MemoryError::Unmapped { address }),
        }
    }

    /// The region, the page and the start there of an access that needs no cutting up and is no
    /// hazard, which is nearly every one.
    #[inline(always)]
    fn one_page(&self, address: u64, length: usize) -> Option<(&Region, usize, usize)> {
        let region = &self.regions[self.index_of(address).ok()?];
        let offset = (address - region.base) as usize;
        let (page, start) = (offset / PAGE_BYTES, offset % PAGE_BYTES);
        let fits = length > 0 && start + length <= region.page_length(page);
        (fits && !matches!(region.contents, Contents::Guard)).then_some((region, page, start))
    }

    /// Visits each region that an access touches, with the offset there and the part of the access.
    #[inline(always)]
    fn for_each_part(
        &self,
        address: u64,
        length: u64,
        mut visit: impl FnMut(&Region, u64, Range<u64>) -> Result<(), MemoryError>,
    ) -> Result<Touched, MemoryError> {
        let mut touched = Touched::Allocations;
        let mut done = 0;
        while done < length {
            let at = address + done;
            let region = &self.regions[self.index_of(at)?];
            let part = (length - done).min(region.end() - at);
            visit(region, at - region.base, done..done + part)?;
            if let Contents::Guard = region.contents {
                touched = Touched::Guard { address: at };
            }
            done += part;
        }
        Ok(touched)
    }
}

//! One page of a region.

use std::ops::Range;
use std::sync::Arc;

use super::runs::Runs;

pub(super) const PAGE_BYTES: usize = 1 << 14;

/// One bit for each byte of a page.
pub(super) type ByteMask = [u64; PAGE_BYTES / 64];

/// What is kept of the bytes that no generator gives. Shared, so that saving a page is cheap.
#[derive(Clone, Default)]
pub(super) enum Held {
    #[default]
    Nothing,
    Bytes(Arc<[u8; PAGE_BYTES]>),
    /// Only which of them differ from the expected bytes.
    Differences(Arc<ByteMask>),
}

#[derive(Clone, Default)]
pub(super) struct Page {
    pub runs: Runs,
    pub held: Held,
    /// The value of a memset that covered the whole page.
    pub fill: Option<u8>,
    /// The latest launch to use the page, and how.
    pub launch: u32,
    pub was_read: bool,
    pub was_written: bool,
}

impl Page {
    pub fn held_bytes(&self) -> usize {
        self.runs.held_bytes()
            + match self.held {
                Held::Nothing => 0,
                Held::Bytes(_) => PAGE_BYTES,
                Held::Differences(_) => size_of::<ByteMask>(),
            }
    }
}

/// Cuts a range into the parts that fall in one word of a mask, each with its bits there.
fn words(range: Range<usize>) -> impl Iterator<Item = (Range<usize>, u64)> {
    (range.start / 64..range.end.div_ceil(64)).map(move |word| {
        let part = range.start.max(word * 64)..range.end.min(word * 64 + 64);
        let bits = u64::MAX.unbounded_shr(64 - part.len() as u32) << (part.start % 64);
        (part, bits)
    })
}

/// One bit for each of up to 64 bytes, set where the two slices differ.
fn differing(left: &[u8], right: &[u8]) -> u64 {
    let mut flags = [0u8; 64];
    for (flag, (a, b)) in flags.iter_mut().zip(left.iter().zip(right)) {
        *flag = u8::from(a != b);
    }
    // The product gathers the low bit of each of eight bytes into the top byte.
    let eights = flags.as_chunks::<8>().0.iter().rev();
    eights.fold(0, |bits, eight| {
        bits << 8 | u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

/// Records which bytes differ between two slices that lie at `start` in the page.
pub(super) fn mark_differences(mask: &mut ByteMask, start: usize, left: &[u8], right: &[u8]) {
    for (part, bits) in words(start..start + left.len()) {
        let within = part.start - start..part.end - start;
        let found = differing(&left[within.clone()], &right[within]) << (part.start % 64);
        let word = &mut mask[part.start / 64];
        *word = *word & !bits | found;
    }
}

/// Adds to `mask` the bits of `from` that lie in a range.
pub(super) fn add_marks(mask: &mut ByteMask, from: &ByteMask, range: Range<usize>) {
    for (part, bits) in words(range) {
        mask[part.start / 64] |= from[part.start / 64] & bits;
    }
}

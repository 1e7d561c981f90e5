//! The histogram, whose counts are exact.

use super::first_unmet;
use crate::buffer::{Buffer, Fill};
use crate::gpu::GpuModel;

/// The bins are held in the host's memory.
const MAX_BINS: u64 = 1 << 26;

/// How many private copies of the bins a kernel may add up: two for each SM of an H100.
const PRIVATE_COPIES: u64 = 2 * GpuModel::H100.sms;

/// A grid of up to this many blocks may have a copy in each. A larger one takes too long to simulate.
const MAX_COPIES: u64 = 2112;

pub(super) fn unmet_need(values: &Buffer, bins: &Buffer) -> Option<&'static str> {
    first_unmet([
        (
            values.element.is_word() && bins.element.is_word(),
            "an input and an output of type i32 or u32",
        ),
        (
            values.elements() < 1 << 31 && bins.elements() <= MAX_BINS,
            "fewer than 2^31 values, and at most 2^26 bins",
        ),
        (
            values
                .below
                .is_some_and(|below| u64::from(below) <= bins.elements()),
            "an input whose `below` is at most the number of bins, so that each value has a bin",
        ),
        (
            matches!(bins.fill, Fill::Zero | Fill::Poison),
            "an output whose `fill` is \"zero\" or \"poison\"",
        ),
    ])
}

pub(super) fn atomics(values: &Buffer, bins: &Buffer, blocks: u64) -> u64 {
    let copies = if blocks > MAX_COPIES { 0 } else { blocks };
    values.elements() + copies.max(PRIVATE_COPIES) * bins.elements()
}

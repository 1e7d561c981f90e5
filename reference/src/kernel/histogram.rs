//! The histogram, whose counts are exact.

use std::sync::{Arc, OnceLock};

use super::first_unmet;
use crate::data::Words;
use crate::gpu::GpuModel;
use crate::workload::{Buffer, Fill};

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
            "an output that is \"zero\" or \"poison\"",
        ),
    ])
}

pub(super) fn atomics(values: &Buffer, bins: &Buffer, blocks: u64) -> u64 {
    let copies = if blocks > MAX_COPIES { 0 } else { blocks };
    values.elements() + copies.max(PRIVATE_COPIES) * bins.elements()
}

/// The bins of generated values. They are counted when they are first read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counts {
    /// The values, two to a word.
    pub values: Words,
    /// How many there are.
    pub count: u64,
    bins: u64,
    counted: Arc<OnceLock<Vec<u8>>>,
}

impl Counts {
    pub(super) fn new(values: Words, count: u64, bins: u64) -> Self {
        Self {
            values,
            count,
            bins,
            counted: Arc::default(),
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.counted.get_or_init(|| {
            let mut bins = vec![0_u32; self.bins as usize];
            for index in 0..self.count {
                let value = (self.values.word(index / 2) >> (index % 2 * 32)) as u32;
                bins[value as usize] += 1;
            }
            bins.into_iter().flat_map(u32::to_le_bytes).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Data;
    use crate::element::Element;

    fn bins(skewed: bool, seed: u64) -> Vec<u32> {
        let values = Words::below(1000, skewed, seed);
        let bins = Counts::new(values, 100_001, 1000);
        let bins: Vec<_> = Element::U32.decode(bins.bytes()).collect();
        let input = Data::Words(values).window(0, 4 * 100_001);
        for bin in [0, 499, 999] {
            let found = Element::U32.decode(&input).filter(|&value| value == bin);
            assert_eq!(found.count() as u32, bins[bin as usize]);
        }
        assert_eq!(bins.iter().sum::<u32>(), 100_001);
        bins
    }

    #[test]
    fn uniform_values_fill_every_bin_and_skewed_ones_crowd_one_that_moves() {
        assert!(bins(false, 1).iter().all(|count| (50..150).contains(count)));
        let hottest = |seed| bins(true, seed).into_iter().zip(0..).max().unwrap();
        let [(count, first), (_, second)] = [1, 2].map(hottest);
        assert!((40_000..44_000).contains(&count), "{count}");
        assert_ne!(first, second);
    }
}

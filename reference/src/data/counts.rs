//! The contents of a histogram's output.

use std::sync::{Arc, OnceLock};

use super::Words;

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
    pub(crate) fn new(values: Words, count: u64, bins: u64) -> Self {
        Self {
            values,
            count,
            bins,
            counted: Arc::default(),
        }
    }

    pub(super) fn bytes(&self) -> &[u8] {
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

//! The two factors of a product, which are sparse if a CPU could not multiply dense ones in time.
//!
//! A sparse row has one value in each [`SPACING`] elements, at a seeded place. So every stretch of K
//! counts somewhere in every tile of the output, and a product costs a 1,500th of the work. Three
//! rules keep such a product as telling as a dense one:
//!
//! - Every row has a value at one more place, the same in all, so no dot product is empty.
//! - A row's values share a sign, so terms never cancel. Each is larger than the usual tolerance,
//!   and an element that lacks one, or was never stored, is wrong.
//! - One row in each [`ROWS_PER_DENSE`] is the dense row that a GPU gets. Where two of those meet,
//!   a sum that is kept too coarsely shows as it does on a GPU.

use crate::data::product::spread;
use crate::data::{Data, Words, derive_seed};
use crate::element::Element;
use crate::kernel::Kernel;
use crate::workload::Workload;

/// A sparse row has one value in this many elements.
pub const SPACING: u64 = 64;

const ROWS_PER_DENSE: u64 = 128;

/// A dense product of more operations than this takes the CPU over a second.
const MOST_DENSE_FLOPS: f64 = 3e8;

/// Two bf16 matrices with K contiguous. Any element can be had without the rest.
#[derive(Clone, Copy, Debug)]
pub struct Factors {
    dense: [Words; 2],
    /// M, N and K.
    pub extents: [u64; 3],
    /// The output's type.
    pub element: Element,
    sparse: Option<Sparse>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Sparse {
    seed: u64,
    /// The place at which every row has a value.
    common: u64,
    /// The bits of the least magnitude. The greatest is just under twice that.
    least: u16,
}

/// One row of a factor.
#[derive(Clone, Copy)]
pub(super) enum Row {
    /// The generator, and the row's first element there.
    Dense(Words, u64),
    /// With a seed of its own.
    Sparse(Sparse),
}

pub(super) fn number(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

impl Sparse {
    /// The place and the bits of the value in the `group`-th stretch.
    #[inline]
    fn value_in(self, group: u64) -> (u64, u16) {
        let random = derive_seed(self.seed, group);
        let sign = self.seed as u16 & 0x8000;
        let bits = sign | self.least | (random >> 32) as u16 & 0x7f;
        (group.wrapping_mul(SPACING) + random % SPACING, bits)
    }

    fn common_value(self) -> u16 {
        self.value_in(u64::MAX).1
    }
}

impl Row {
    #[inline]
    pub fn bits(self, k: u64) -> u16 {
        match self {
            Self::Dense(words, start) => (words.word((start + k) / 4) >> (k % 4 * 16)) as u16,
            Self::Sparse(row) if k == row.common => row.common_value(),
            Self::Sparse(row) => match row.value_in(k / SPACING) {
                (place, bits) if place == k => bits,
                _ => 0,
            },
        }
    }

    /// Visits the values from `start` up to `end`, each with its place, in no particular order.
    #[inline]
    pub fn for_each(self, start: u64, end: u64, mut visit: impl FnMut(u64, u16)) {
        let Self::Sparse(row) = self else {
            return (start..end).for_each(|k| visit(k, self.bits(k)));
        };
        for group in start / SPACING..end.div_ceil(SPACING) {
            let (k, bits) = row.value_in(group);
            if (start..end).contains(&k) && k != row.common {
                visit(k, bits);
            }
        }
        if (start..end).contains(&row.common) {
            visit(row.common, row.common_value());
        }
    }
}

impl Factors {
    /// The factors for the replay with this seed, if `workload` is a product.
    pub fn new(workload: &Workload, seed: u64) -> Option<Self> {
        if workload.kernel() != Kernel::Matmul {
            return None;
        }
        let Data::Product(product) = workload.expected(seed) else {
            return None;
        };
        let depth = product.extents[2];
        // Sums then come out about as large as dense ones, which the tolerance is made for.
        let exponent = ((spread(depth) / 8.0).log2() / 2.0).round();
        let sparse = Sparse {
            seed,
            common: derive_seed(seed, u64::MAX) % depth.max(1),
            least: (exponent.exp2().to_bits() >> 16) as u16,
        };
        Some(Self {
            dense: product.factors,
            extents: product.extents,
            element: product.element,
            sparse: (workload.flops() > Some(MOST_DENSE_FLOPS)).then_some(sparse),
        })
    }

    /// Whether they are sparse. If not, they are the inputs that a GPU gets.
    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    /// Row `index` of the first factor, 0, or of the second.
    #[inline]
    pub(super) fn row(&self, factor: usize, index: u64) -> Row {
        let dense = Row::Dense(self.dense[factor], index * self.extents[2]);
        let Some(sparse) = self.sparse else {
            return dense;
        };
        let (first, seed) = (
            index - index % ROWS_PER_DENSE,
            derive_seed(!sparse.seed, factor as u64),
        );
        let rows = self.extents[factor].saturating_sub(first);
        if index - first == derive_seed(!seed, first) % rows.clamp(1, ROWS_PER_DENSE) {
            return dense;
        }
        let seed = derive_seed(seed, index);
        Row::Sparse(Sparse { seed, ..sparse })
    }

    /// Writes the bytes of the first factor, 0, or of the second from `offset` on into `window`.
    pub fn fill(&self, factor: usize, offset: u64, window: &mut [u8]) {
        let (depth, end) = (self.extents[2], offset + window.len() as u64);
        window.fill(0);
        for index in offset / (2 * depth)..end.div_ceil(2 * depth) {
            let origin = index * depth;
            let start = (offset / 2).saturating_sub(origin);
            let stop = (end.div_ceil(2) - origin).min(depth);
            self.row(factor, index).for_each(start, stop, |k, bits| {
                for (at, byte) in (2 * (origin + k)..).zip(bits.to_le_bytes()) {
                    if let Some(target) = window.get_mut(at.wrapping_sub(offset) as usize) {
                        *target = byte;
                    }
                }
            });
        }
    }

    /// Visits the terms of the output's element at `index`, each with its place in K.
    pub(super) fn for_each_term(&self, index: u64, mut visit: impl FnMut(u64, f64)) {
        let [rows, _, depth] = self.extents;
        let (walked, other) = match (self.row(0, index % rows), self.row(1, index / rows)) {
            (a @ Row::Dense(..), b) => (b, a),
            rows => rows,
        };
        walked.for_each(0, depth, |k, bits| {
            visit(k, f64::from(number(bits) * number(other.bits(k))));
        });
    }

    /// The output's element at `index`, before it is rounded.
    pub fn sum(&self, index: u64) -> f64 {
        let mut sum = 0.0;
        self.for_each_term(index, |_, term| sum += term);
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::tests::product as workload;

    fn window(factors: &Factors, factor: usize, offset: u64, length: u64) -> Vec<u8> {
        let mut bytes = vec![0xAA; length as usize];
        factors.fill(factor, offset, &mut bytes);
        bytes
    }

    fn terms(factors: &Factors, index: u64) -> Vec<f64> {
        let mut terms = vec![0.0; factors.extents[2] as usize];
        factors.for_each_term(index, |k, term| terms[k as usize] = term);
        terms
    }

    #[test]
    fn small_factors_are_those_that_a_gpu_gets() {
        let workload = workload([64, 8, 32], Element::F32);
        let factors = Factors::new(&workload, 3).unwrap();
        for factor in 0..2 {
            let given = workload.initial(factor, 3).window(0, 512);
            assert_eq!(window(&factors, factor, 0, 512), given);
        }
    }

    #[test]
    fn any_window_of_a_sparse_factor_holds_the_values_that_are_summed() {
        let factors = Factors::new(&workload([1000, 900, 200], Element::F32), 3).unwrap();
        let whole = [0, 1].map(|factor| window(&factors, factor, 0, 900 * 400));
        for turn in 0..300 {
            let [offset, length, m, n] = [0, 1, 2, 3].map(|n| derive_seed(turn, n) % 900);
            let part = &whole[0][offset as usize..][..length as usize];
            assert_eq!(window(&factors, 0, offset, length), part);
            let row = |factor: usize, index: u64| {
                let bits = Element::Bf16.decode(&whole[factor][index as usize * 400..][..400]);
                bits.map(|bits| Element::Bf16.value(bits))
            };
            let products: Vec<_> = row(0, m).zip(row(1, n)).map(|(a, b)| a * b).collect();
            assert_eq!(terms(&factors, n * 1000 + m), products);
        }
    }

    #[test]
    fn at_full_size_a_lost_term_shows_and_honest_rounding_does_not() {
        let workload = workload([8192; 3], Element::Bf16);
        let (factors, allowed) = (Factors::new(&workload, 1).unwrap(), workload.tolerance());
        let round = |value: f64| Element::Bf16.value(Element::Bf16.rounded(value as f32));
        let mut telling = 0;
        for index in (0..2000).map(|turn| derive_seed(2, turn) % (8192 * 8192)) {
            let terms = terms(&factors, index);
            let sum: f64 = terms.iter().sum();
            let allowed = f64::from(allowed.around(sum as f32));
            let parts = terms.chunks(512).map(|part| round(part.iter().sum()));
            let split = parts.fold(0.0, |total, part| round(total + part));
            assert!((split - sum).abs() < allowed / 2.0, "{split} {sum}");
            let shows = |term: &f64| *term == 0.0 || term.abs() > allowed;
            telling += u32::from(sum.abs() > allowed && terms.iter().all(shows));
        }
        assert!(telling > 1950, "{telling}");
    }
}

//! The contents of a matrix product, and how far rounding can move them.

use super::{MEAN_SQUARE, Words};
use crate::buffer::Buffer;
use crate::element::Element;
use crate::tolerance::Tolerance;

/// The bf16 values in a word.
const LANES: u64 = 4;

/// The standard deviation of a sum of `depth` products of random inputs.
pub(crate) fn spread(depth: u64) -> f32 {
    MEAN_SQUARE * (depth as f32).sqrt()
}

/// The most by which two f32 sums can differ once each is rounded to `output`: a last place of f32
/// for each addition, at a partial sum of eight deviations, and a last place of the output.
pub(crate) fn one_rounding(depth: u64, output: Element) -> Tolerance {
    Tolerance {
        relative: 2.0 * output.roundoff(),
        absolute: depth as f32 * f32::EPSILON * 8.0 * spread(depth),
    }
}

/// The product of two generated matrices. An element is computed each time that it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    pub(crate) factors: [Words; 2],
    /// M, N and K.
    pub extents: [u64; 3],
    /// The output's type.
    pub element: Element,
    /// Whether every element has the other sign.
    pub is_negated: bool,
}

impl Product {
    pub(crate) fn new(factors: [Words; 2], a: &Buffer, output: &Buffer) -> Self {
        let rows = output.row_length();
        Self {
            factors,
            extents: [rows, output.elements() / rows, a.row_length()],
            element: output.element,
            is_negated: false,
        }
    }

    /// How far from this product a right one may lie that is summed in f32 and rounded once.
    pub fn rounding(&self) -> Tolerance {
        one_rounding(self.extents[2], self.element)
    }

    /// The terms of the element at `index`, each of which is exact.
    pub(crate) fn terms(&self, index: u64) -> impl Iterator<Item = f32> {
        let ([a, b], [rows, _, depth]) = (self.factors, self.extents);
        let words = depth / LANES;
        (0..words).flat_map(move |word| {
            let a = a.word(index % rows * words + word);
            let b = b.word(index / rows * words + word);
            let value = |word: u64, shift: u32| f32::from_bits(((word >> shift) as u32) << 16);
            [0, 16, 32, 48].map(|shift| value(a, shift) * value(b, shift))
        })
    }

    /// The output's word at `index`.
    pub(crate) fn word(&self, index: u64) -> u64 {
        let lanes = 8 / self.element.bytes() as u64;
        (0..lanes).fold(0, |word, lane| {
            let sum: f64 = self.terms(index * lanes + lane).map(f64::from).sum();
            let signed = if self.is_negated { -sum } else { sum };
            word | u64::from(self.element.rounded(signed as f32)) << (lane * 64 / lanes)
        })
    }
}

//! The matrix product, and its tolerance, which `docs/reference-kernels.md` justifies.

use super::first_unmet;
use crate::data::{MEAN_SQUARE, Words};
use crate::element::Element;
use crate::tolerance::Tolerance;
use crate::workload::{Buffer, Fill};

/// The bf16 values in a word.
const LANES: u64 = 4;

pub(super) fn unmet_need(a: &Buffer, b: &Buffer, c: &Buffer) -> Option<&'static str> {
    let fits = match (&a.shape[..], &b.shape[..]) {
        (&[m, k], &[n, depth]) => k == depth && c.shape == [n, m],
        _ => false,
    };
    first_unmet([
        (
            fits,
            "inputs of the shapes [M, K] and [N, K], and an output of the shape [N, M]",
        ),
        (
            [a, b].map(|input| (input.element, input.fill)) == [(Element::Bf16, Fill::Random); 2],
            "two \"random\" inputs of type bf16",
        ),
        (
            a.row_length().is_multiple_of(8),
            "a K that is a multiple of 8, so that each row is aligned to 16 bytes",
        ),
        (
            c.element.is_float() && matches!(c.fill, Fill::Zero | Fill::Poison),
            "an output of type f32, bf16 or f16 that is \"zero\" or \"poison\"",
        ),
    ])
}

/// The standard deviation of a sum of `depth` products of random inputs.
fn spread(depth: u64) -> f32 {
    MEAN_SQUARE * (depth as f32).sqrt()
}

/// The most by which two f32 sums can differ once each is rounded to `output`: a last place of f32
/// for each addition, at a partial sum of eight deviations, and a last place of the output.
fn one_rounding(depth: u64, output: Element) -> Tolerance {
    Tolerance {
        relative: 2.0 * output.roundoff(),
        absolute: depth as f32 * f32::EPSILON * 8.0 * spread(depth),
    }
}

/// Also leaves room for partial sums that are rounded to `output` and then added, as split-K's are.
pub(super) fn tolerance(depth: u64, output: Element) -> Tolerance {
    let once = one_rounding(depth, output);
    Tolerance {
        relative: 2.0 * once.relative,
        absolute: once.absolute + output.roundoff() * 12.0 * spread(depth),
    }
}

/// The product of two generated matrices. An element is computed each time that it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    factors: [Words; 2],
    /// M, N and K.
    pub extents: [u64; 3],
    /// The output's type.
    pub element: Element,
    /// Whether every element has the other sign.
    pub is_negated: bool,
}

impl Product {
    pub(super) fn new(factors: [Words; 2], a: &Buffer, output: &Buffer) -> Self {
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
    fn terms(&self, index: u64) -> impl Iterator<Item = f32> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Data;

    fn product(extents: [u64; 3], element: Element) -> Product {
        Product {
            factors: [1, 2].map(|seed| Words::random(Element::Bf16, seed)),
            extents,
            element,
            is_negated: false,
        }
    }

    #[test]
    fn the_output_is_n_by_m() {
        let product = product([5, 3, 8], Element::F32);
        let values = |data: Data, element: Element, count: usize| -> Vec<_> {
            let bytes = data.window(0, count * element.bytes());
            element
                .decode(&bytes)
                .map(|bits| element.value(bits))
                .collect()
        };
        let [a, b] = product
            .factors
            .map(|words| values(Data::Words(words), Element::Bf16, 40));
        for (index, found) in values(Data::Product(product), Element::F32, 15)
            .into_iter()
            .enumerate()
        {
            let sum: f64 = (0..8)
                .map(|k| a[index % 5 * 8 + k] * b[index / 5 * 8 + k])
                .sum();
            assert_eq!(found as f32, sum as f32);
        }
    }

    /// Over a tile of 64 by 64, the largest error of `sum` as a share of the tolerance, and the
    /// share of the elements that fail.
    fn errors(depth: u64, element: Element, sum: impl Fn(&[f32]) -> f32) -> (f32, f64) {
        let (product, allowed) = (product([64, 64, depth], element), tolerance(depth, element));
        let shares: Vec<_> = (0..4096)
            .map(|index| {
                let terms: Vec<_> = product.terms(index).collect();
                let exact = terms.iter().copied().map(f64::from).sum::<f64>() as f32;
                let [found, expected] = [sum(&terms), exact].map(|value| round(element, value));
                (found - expected).abs() / allowed.around(expected)
            })
            .collect();
        let failed = shares.iter().filter(|&&share| share > 1.0).count();
        (
            shares.into_iter().fold(0.0, f32::max),
            failed as f64 / 4096.0,
        )
    }

    fn round(element: Element, value: f32) -> f32 {
        element.value(element.rounded(value)) as f32
    }

    /// Sums each of `parts` stretches in f32, and adds them up in the output's type.
    fn split(element: Element, parts: usize) -> impl Fn(&[f32]) -> f32 {
        move |terms| {
            let sums = terms
                .chunks(terms.len() / parts)
                .map(|part| round(element, part.iter().sum()));
            sums.fold(0.0, |total, part| round(element, total + part))
        }
    }

    /// Cuts off after every addition, which is worse than a tensor core's cut after sixteen.
    fn truncating(terms: &[f32]) -> f32 {
        let cut = |exact: f64| f64::from_bits(exact.to_bits() >> 29 << 29) as f32;
        terms
            .iter()
            .fold(0.0, |sum, &term| cut(f64::from(sum) + f64::from(term)))
    }

    #[test]
    fn honest_sums_use_under_two_thirds_of_the_tolerance() {
        for (depth, element) in [
            (16, Element::F32),
            (32, Element::F32),
            (8192, Element::F32),
            (8192, Element::Bf16),
        ] {
            let worst = [
                errors(depth, element, |terms| terms.iter().rev().sum()),
                errors(depth, element, truncating),
                errors(depth, element, split(element, 2)),
                errors(depth, element, split(element, 16)),
            ];
            println!("{depth} {element:?}: {worst:?}");
            assert!(worst.iter().all(|&(share, _)| share < 0.67), "{worst:?}");
        }
    }

    #[test]
    fn lost_terms_and_coarse_sums_show_within_one_tile() {
        let failed = |sum: &dyn Fn(&[f32]) -> f32| errors(8192, Element::Bf16, sum).1;
        let shares = [
            (failed(&|terms| terms[1..].iter().sum()), 0.001),
            (failed(&|terms| terms[16..].iter().sum()), 0.05),
            (failed(&|terms| terms[64..].iter().sum()), 0.35),
            (failed(&|_| 0.0), 0.93),
            (failed(&split(Element::Bf16, 512)), 0.005),
        ];
        println!("{shares:?}");
        assert!(
            shares.iter().all(|(share, least)| share > least),
            "{shares:?}"
        );
    }
}

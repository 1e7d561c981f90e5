//! The matrix product, and its tolerance, which `docs/reference-kernels.md` justifies.

use super::first_unmet;
use crate::buffer::{Buffer, Fill};
use crate::data::product::{one_rounding, spread};
use crate::element::Element;
use crate::tolerance::Tolerance;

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
            "an output of type f32, bf16 or f16 whose `fill` is \"zero\" or \"poison\"",
        ),
    ])
}

/// Also leaves room for partial sums that are rounded to `output` and then added, as split-K's are.
pub(super) fn tolerance(depth: u64, output: Element) -> Tolerance {
    let once = one_rounding(depth, output);
    Tolerance {
        relative: 2.0 * once.relative,
        absolute: once.absolute + output.roundoff() * 12.0 * spread(depth),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::product::Product;
    use crate::data::{Data, Words};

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

//! Sums and scans. Their float inputs are chosen so that no addition rounds, whatever its order. The
//! output can then be compared exactly, and one lost term among a billion shows.

use super::{Array, HostKernel};
use crate::data::Words;
use crate::element::Element;
use crate::item::Scalar;

/// The bits in the significand of a float that can be summed.
fn precision(scalar: Scalar) -> Option<u32> {
    match scalar {
        Scalar::F32 => Some(f32::MANTISSA_DIGITS),
        Scalar::F64 => Some(f64::MANTISSA_DIGITS),
        _ => None,
    }
}

pub(super) fn types(input: &Array, output: &Array) -> (bool, &'static str) {
    let are_integers = !input.scalar.is_float() && !output.scalar.is_float();
    (
        are_integers || (input.scalar == output.scalar && precision(input.scalar).is_some()),
        "an input and an output that are both f32, both f64 or both integers",
    )
}

/// Floats for sums of `length` terms: of either sign, never 0, at most 1, and multiples of 2^-bits.
/// A partial sum is exact up to 8·√length, which is 14 of its standard deviations.
pub(super) fn exact_terms(input: &Array, length: u64, seed: u64) -> Option<Vec<u8>> {
    let growth = length.checked_next_power_of_two()?.ilog2().div_ceil(2);
    let bits = precision(input.scalar)?.saturating_sub(3 + growth).max(1);
    let (words, unit) = (Words::random(Element::U32, seed), (-f64::from(bits)).exp2());
    let mut bytes = Vec::with_capacity(input.elements() as usize * input.scalar.bytes());
    for word in (0..input.elements()).map(|index| words.word(index)) {
        let magnitude = ((word >> (64 - bits)) + 1) as f64 * unit;
        let term = if word & 1 == 0 { magnitude } else { -magnitude };
        input.scalar.push(input.scalar.nearest(term), &mut bytes);
    }
    Some(bytes)
}

/// The output of `kernel`, where each `length` elements of the input are summed apart from the rest.
pub(super) fn expected(
    kernel: HostKernel,
    input: &[u8],
    [from, to]: [Scalar; 2],
    length: usize,
) -> Vec<u8> {
    let mut output = Vec::new();
    for row in input.chunks(length * from.bytes()) {
        let (mut whole, mut real) = (0u64, 0.0);
        let mut put = |whole, real| {
            let bits = if to.is_float() {
                to.nearest(real)
            } else {
                whole
            };
            to.push(bits, &mut output);
        };
        for bits in row.chunks(from.bytes()).map(|element| from.read(element)) {
            if kernel == HostKernel::ExclusiveScan {
                put(whole, real);
            }
            match from.integer(bits) {
                Some(term) => whole = whole.wrapping_add(term as u64),
                None => real += from.value(bits),
            }
            if kernel == HostKernel::InclusiveScan {
                put(whole, real);
            }
        }
        if kernel == HostKernel::Sum {
            put(whole, real);
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::item::Item;

    fn tree(terms: &[f32]) -> f32 {
        match terms.split_at(terms.len() / 2) {
            ([], [only]) => *only,
            (left, right) => tree(left) + tree(right),
        }
    }

    #[test]
    fn every_order_gives_the_same_sum_and_a_lost_term_or_a_narrow_sum_another() {
        for (length, seed) in [(2, 1), (63, 2), (1000, 3), (65_536, 4), (1 << 22, 5)] {
            let bytes = exact_terms(&Array::new(Scalar::F32, vec![length]), length, seed).unwrap();
            let item = Item::from(Scalar::F32);
            let terms: Vec<_> = item.numbers(&bytes).map(|term| term as f32).collect();
            let sum = expected(HostKernel::Sum, &bytes, [Scalar::F32; 2], terms.len());
            let sum = item.numbers(&sum).sum::<f64>() as f32;
            let lane = |lane| terms.iter().skip(lane).step_by(32).sum::<f32>();
            let honest = [
                terms.iter().sum(),
                terms.iter().rev().sum(),
                tree(&terms),
                (0..32).map(lane).sum(),
            ];
            assert_eq!(honest, [sum; 4], "{length}");
            assert!(terms.iter().all(|term| sum - term != sum), "{length}");
            let narrow = |sum: f32, term: &f32| half::f16::from_f32(sum + term).to_f32();
            assert_ne!(terms.iter().fold(0.0, narrow), sum, "{length}");
        }
    }
}

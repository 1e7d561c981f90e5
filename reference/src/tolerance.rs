//! How far an element may lie from the reference and still be right.

use serde::{Deserialize, Serialize};

use crate::element::Element;

/// An element is right within `absolute + relative * |expected|`. The default is bit for bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    /// The share of the expected value.
    pub relative: f32,
    /// What is allowed whatever the value.
    pub absolute: f32,
}

impl Tolerance {
    /// Whether only the same bits will do.
    pub fn is_exact(self) -> bool {
        self == Self::default()
    }

    /// How far a value may lie from `expected`. The grader's `compare` kernel rounds it alike.
    pub fn around(self, expected: f32) -> f32 {
        self.relative.mul_add(expected.abs(), self.absolute)
    }

    /// Whether the element with the bits `found` passes for `expected`. A NaN never does.
    pub fn accepts(self, element: Element, found: u32, expected: u32) -> bool {
        found == expected
            || !self.is_exact() && {
                let [found, expected] = [found, expected].map(|bits| element.value(bits) as f32);
                (found - expected).abs() <= self.around(expected)
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_terms_count_and_nothing_excuses_a_nan() {
        let accepts = |tolerance: Tolerance, found: f32, expected: f32| {
            tolerance.accepts(Element::F32, found.to_bits(), expected.to_bits())
        };
        let loose = Tolerance {
            relative: 0.25,
            absolute: 1.0,
        };
        assert!(accepts(loose, -11.0, -8.0) && accepts(loose, 1.0, 0.0));
        for found in [-11.5, -4.5, f32::NAN, f32::NEG_INFINITY] {
            assert!(!accepts(loose, found, -8.0), "{found}");
        }
        assert!(!accepts(Tolerance::default(), -0.0, 0.0));
    }
}

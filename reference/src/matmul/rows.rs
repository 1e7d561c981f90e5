//! Whole rows of a sparse product, in time that grows with their terms alone.

use super::factors::{Factors, number};
use crate::element::Element;

/// Computes rows of the output.
pub struct Rows {
    factors: Factors,
    /// For each place in K, the rows of the first factor that have a value there, with the value.
    columns: Vec<Vec<(u32, f32)>>,
}

impl Rows {
    /// Keeps eight bytes for each value of the first factor.
    pub fn new(factors: Factors) -> Self {
        let [rows, _, depth] = factors.extents;
        let mut columns = vec![Vec::new(); depth as usize];
        for m in 0..rows {
            let place = |k, bits| columns[k as usize].push((m as u32, number(bits)));
            factors.row(0, m).for_each(0, depth, place);
        }
        Self { factors, columns }
    }

    /// The bytes of the output's row `n`, or of its negative.
    pub fn row(&self, n: u64, is_negated: bool) -> Vec<u8> {
        let [rows, _, depth] = self.factors.extents;
        let sign = if is_negated { -1.0 } else { 1.0 };
        let mut sums = vec![0.0; rows as usize];
        self.factors.row(1, n).for_each(0, depth, |k, bits| {
            let b = sign * number(bits);
            for &(m, a) in &self.columns[k as usize] {
                sums[m as usize] += f64::from(a * b);
            }
        });
        let element = self.factors.element;
        let bits = sums.iter().map(|&sum| element.rounded(sum as f32));
        match element {
            Element::F32 => (bits.map(u32::to_le_bytes).collect::<Vec<_>>()).into_flattened(),
            _ => (bits.map(|bits| (bits as u16).to_le_bytes()))
                .collect::<Vec<_>>()
                .into_flattened(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::tests::product as workload;

    #[test]
    fn a_row_holds_its_dot_products() {
        for element in [Element::Bf16, Element::F16, Element::F32] {
            let factors = Factors::new(&workload([300, 4000, 328], element), 5).unwrap();
            let rows = Rows::new(factors);
            for n in 0..130 {
                let sign = if n % 2 == 1 { -1.0 } else { 1.0 };
                let sums =
                    (0..300).map(|m| element.rounded(sign * factors.sum(n * 300 + m) as f32));
                assert!(element.decode(&rows.row(n, n % 2 == 1)).eq(sums), "{n}");
            }
        }
    }
}

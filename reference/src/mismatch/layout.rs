//! Recognising a wrong output that is the right one in another layout.

use super::Tally;
use crate::data::derive_seed;
use crate::workload::Workload;

/// How many elements of a large output are held against the transposed reference. Each can cost a
/// dot product.
const SAMPLES: u64 = 256;

/// How the right values were laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Rows and columns are swapped.
    Transposed,
    /// They are in some other order.
    Reordered,
}

/// The layout in which a wrong output would be right, if there is one. The arguments are those of
/// [`Mismatch::describe`](crate::mismatch::Mismatch::describe), so only one window of a large output is seen.
pub fn other_layout(
    workload: &Workload,
    seed: u64,
    tally: &Tally,
    actual: &[u8],
    expected: &[u8],
) -> Option<Layout> {
    let (output, tolerance) = (workload.output_buffer(), workload.tolerance());
    let (element, size) = (output.element, output.element.bytes());
    let [mut got, mut wanted] =
        [actual, expected].map(|bytes| element.decode(bytes).collect::<Vec<_>>());
    let (first, seen) = (tally.window(workload).start / size as u64, got.len() as u64);
    if tally.wrong == 0 || seen == 0 || got.len() != wanted.len() {
        return None;
    }
    let is_whole = seen == output.elements();

    if let &[rows, columns] = output.shape.as_slice() {
        let reference = (!is_whole).then(|| workload.expected(seed));
        let right = |index: u64| match &reference {
            Some(reference) => element
                .decode(&reference.window(index * size as u64, size))
                .next(),
            None => wanted.get(index as usize).copied(),
        };
        let is_transposed = |rows: u64, columns: u64| {
            let place = |sample| {
                if is_whole {
                    sample
                } else {
                    derive_seed(seed, sample) % seen
                }
            };
            (0..if is_whole { seen } else { SAMPLES })
                .map(place)
                .all(|place| {
                    let index = first + place;
                    right(index % rows * columns + index / rows)
                        .is_some_and(|right| tolerance.accepts(element, got[place as usize], right))
                })
        };
        if is_transposed(rows, columns) || is_transposed(columns, rows) {
            return Some(Layout::Transposed);
        }
    }

    // Within a tolerance, any two large samples of one distribution look alike once they are sorted.
    if tolerance.is_exact() || (is_whole && seen <= 4096) {
        for values in [&mut got, &mut wanted] {
            values.sort_by(|&a, &b| element.value(a).total_cmp(&element.value(b)));
        }
        let mut pairs = got.iter().zip(&wanted);
        return pairs
            .all(|(&got, &wanted)| tolerance.accepts(element, got, wanted))
            .then_some(Layout::Reordered);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Element;
    use crate::workload;

    /// The layout of an `n` by `m` product whose element `i` is the right output's `source(i)`.
    fn product(m: u64, n: u64, seed: u64, source: impl Fn(u64) -> u64) -> Option<Layout> {
        let workload = workload::tests::product([m, n, 16], Element::F32);
        let tally = Tally {
            wrong: 1,
            ..Tally::default()
        };
        let (bytes, given) = (tally.window(&workload).end, workload.expected(seed));
        let actual: Vec<_> = (0..bytes / 4)
            .flat_map(|index| given.window(4 * source(index), 4))
            .collect();
        other_layout(
            &workload,
            1,
            &tally,
            &actual,
            &workload.expected(1).window(0, bytes as usize),
        )
    }

    #[test]
    fn a_transposed_product_of_any_size_is_recognised() {
        for (m, n) in [(64, 8), (512, 512), (1024, 256)] {
            assert_eq!(
                product(m, n, 1, |index| index % n * m + index / n),
                Some(Layout::Transposed)
            );
        }
    }

    #[test]
    fn only_the_right_values_count_as_another_layout() {
        assert_eq!(
            product(64, 8, 1, |index| index ^ 5),
            Some(Layout::Reordered)
        );
        assert_eq!(product(64, 8, 1, |index| index / 2), None);
        for (m, n) in [(64, 8), (512, 512)] {
            assert_eq!(product(m, n, 2, |index| index % n * m + index / n), None);
        }
    }
}

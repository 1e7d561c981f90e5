//! Why a product is wrong, as far as its output shows.
//!
//! Each cause is a guess at what the wrong elements hold instead. It is given only if it accounts
//! for every wrong element that was looked at, and those are too many for chance.

use std::collections::BTreeSet;
use std::ops::Range;

use super::factors::Factors;
use crate::data::derive_seed;
use crate::data::product::one_rounding;
use crate::mismatch::Tally;
use crate::tolerance::Tolerance;

/// How many wrong elements a guess is held against, at most and at least.
const MOST_WITNESSES: usize = 256;
const LEAST_WITNESSES: usize = 16;

/// How many elements are drawn in search of wrong ones.
const DRAWS: u64 = 1 << 14;

/// The sides of a block's tile are multiples of the first and, nearly always, divide the second.
const LEAST_TILE: u64 = 64;
const LARGEST_TILE: u64 = 256;

/// The K of one tensor-core instruction, and the usual depths of a tile.
const STEP: u64 = 16;
const TILE_DEPTHS: [u64; 4] = [32, 64, 128, 256];

/// K is cut into at most this many stretches, of which every run is tried.
const MOST_STRETCHES: u64 = 1024;

/// What the wrong elements of a product hold. Elements are named by their index in the output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The transposed product.
    Transposed,
    /// Their sums, with some terms left out or counted twice.
    Miscounted {
        /// Those terms' places in K, within each period.
        terms: Range<u64>,
        /// K, or the depth of a tile if each tile has the same mistake.
        period: u64,
        /// Whether the terms are counted twice, and not left out.
        is_twice: bool,
    },
    /// The first 16 terms of each period, in place of all its others.
    FirstStepRepeated {
        /// K, or the depth of a tile.
        period: u64,
    },
    /// Their sums on top of what another tile holds.
    CarriedOver {
        /// A wrong element.
        at: u64,
        /// The element whose value it started from.
        from: u64,
    },
    /// The sums of another tile.
    OtherTile {
        /// A wrong element.
        at: u64,
        /// Where its value belongs.
        from: u64,
    },
    /// The sums of other elements of their own tile.
    Misplaced {
        /// A wrong element.
        at: u64,
        /// Where its value belongs.
        from: u64,
    },
}

impl Cause {
    /// The cause of an output that has this tally, and whose element at each index `found` gives.
    pub fn find(
        factors: &Factors,
        tolerance: Tolerance,
        tally: &Tally,
        found: &dyn Fn(u64) -> f64,
    ) -> Option<Self> {
        let output = Output {
            factors,
            tolerance,
            found,
        };
        let [columns, rows, _] = factors.extents;
        let (row, column) = (tally.first / columns, tally.first % columns);
        let around = |at: u64, side: u64| at - at % side..at - at % side + side;
        let within = |side| output.witnesses(around(row, side), around(column, side));
        let (near, everywhere) = (within(LEAST_TILE), output.witnesses(0..rows, 0..columns));
        let all: BTreeSet<_> = everywhere.into_iter().chain(within(LARGEST_TILE)).collect();
        let all = Vec::from_iter(all);
        (output.transposed(&all))
            .or_else(|| output.miscounted(&all))
            .or_else(|| output.of_another_tile(&near))
            .or_else(|| output.misplaced(&near))
    }
}

struct Output<'a> {
    factors: &'a Factors,
    tolerance: Tolerance,
    found: &'a dyn Fn(u64) -> f64,
}

fn is_near(tolerance: Tolerance, found: f64, guess: f64) -> bool {
    (found - guess).abs() <= tolerance.around(guess as f32).into()
}

impl Output<'_> {
    fn holds(&self, index: u64, guess: f64) -> bool {
        is_near(self.tolerance, (self.found)(index), guess)
    }

    /// A zero was most likely never stored, and says nothing of the arithmetic.
    fn is_witness(&self, index: u64) -> bool {
        (self.found)(index) != 0.0 && !self.holds(index, self.factors.sum(index))
    }

    fn index(&self, row: u64, column: u64) -> Option<u64> {
        let [columns, rows, _] = self.factors.extents;
        (row < rows && column < columns).then(|| row * columns + column)
    }

    /// Some wrong elements of a rectangle, which may overhang the output.
    fn witnesses(&self, rows: Range<u64>, columns: Range<u64>) -> Vec<u64> {
        let pick = |range: &Range<u64>, bound: u64, random: u64| {
            range.start + random % (range.end.min(bound).saturating_sub(range.start)).max(1)
        };
        let ([width, height, _], mut drawn) = (self.factors.extents, BTreeSet::new());
        let draws = (0..DRAWS).filter_map(|draw| {
            let [y, x] = [0, 1].map(|axis| derive_seed(draw, axis));
            self.index(pick(&rows, height, y), pick(&columns, width, x))
        });
        (draws.filter(|&index| drawn.insert(index) && self.is_witness(index)))
            .take(MOST_WITNESSES)
            .collect()
    }

    fn transposed(&self, witnesses: &[u64]) -> Option<Cause> {
        let [columns, rows, _] = self.factors.extents;
        let fits = |&at: &u64| self.holds(at, self.factors.sum(at % rows * columns + at / rows));
        (witnesses.len() >= LEAST_WITNESSES && witnesses.iter().all(fits))
            .then_some(Cause::Transposed)
    }

    fn miscounted(&self, witnesses: &[u64]) -> Option<Cause> {
        if witnesses.len() < LEAST_WITNESSES {
            return None;
        }
        let depth = self.factors.extents[2];
        let tile_depths = TILE_DEPTHS.into_iter().filter(|&period| period < depth);
        let mut periods = [depth].into_iter().chain(tile_depths);
        periods.find_map(|period| self.miscounted_in_each(period, witnesses))
    }

    fn miscounted_in_each(&self, period: u64, witnesses: &[u64]) -> Option<Cause> {
        let stretch = period.div_ceil(MOST_STRETCHES).next_power_of_two();
        let count = period.div_ceil(stretch) as usize;
        // What each holds, and the sum of its terms before each stretch.
        let running = |&index: &u64| {
            let mut sums = vec![0.0; count + 1];
            let add = |k: u64, term| sums[(k % period / stretch) as usize + 1] += term;
            self.factors.for_each_term(index, add);
            (1..=count).for_each(|end| sums[end] += sums[end - 1]);
            ((self.found)(index), sums)
        };
        let sums: Vec<_> = witnesses.iter().map(running).collect();
        let fits = |guess: &dyn Fn(&[f64]) -> f64| {
            (sums.iter()).all(|(found, sums)| is_near(self.tolerance, *found, guess(sums)))
        };
        if period > STEP
            && stretch <= STEP
            && fits(&|sums| sums[(STEP / stretch) as usize] * (period / STEP) as f64)
        {
            return Some(Cause::FirstStepRepeated { period });
        }
        // The shortest run first, since a sparse row cannot tell it from a longer one.
        let runs =
            (1..=count).flat_map(|length| (length..=count).map(move |end| end - length..end));
        let mut guesses = runs.flat_map(|run| [(run.clone(), -1.0), (run, 1.0)]);
        let (run, weight) = guesses.find(|(run, weight)| {
            fits(&|sums| sums[count] + weight * (sums[run.end] - sums[run.start]))
        })?;
        Some(Cause::Miscounted {
            terms: run.start as u64 * stretch..period.min(run.end as u64 * stretch),
            period,
            is_twice: weight > 0.0,
        })
    }

    /// `witnesses` lie in one tile of the least size.
    fn of_another_tile(&self, witnesses: &[u64]) -> Option<Cause> {
        let at = *witnesses.get(..LEAST_WITNESSES)?.first()?;
        let [columns, rows, _] = self.factors.extents;
        let corners = |extent: u64| (0..extent).step_by(LEAST_TILE as usize);
        let mut tiles = corners(rows).flat_map(|y| corners(columns).map(move |x| (y, x)));
        let sums: Vec<_> = witnesses.iter().map(|&at| self.factors.sum(at)).collect();
        tiles.find_map(|(y, x)| {
            let twin =
                |at: u64| self.index(y + at / columns % LEAST_TILE, x + at % columns % LEAST_TILE);
            let fits = |guess: &dyn Fn(f64, u64) -> f64| {
                let mut each = witnesses.iter().zip(&sums);
                each.all(|(&at, &sum)| twin(at).is_some_and(|it| self.holds(at, guess(sum, it))))
            };
            let from = twin(at).filter(|&from| from != at)?;
            if fits(&|sum, twin| sum + (self.found)(twin)) {
                return Some(Cause::CarriedOver { at, from });
            }
            fits(&|_, twin| self.factors.sum(twin)).then_some(Cause::OtherTile { at, from })
        })
    }

    /// A 16-bit value matches many of a tile's elements by chance. But a wrong layout moves values
    /// alike in every tile, so a few tiles together leave one candidate.
    fn misplaced(&self, witnesses: &[u64]) -> Option<Cause> {
        const TRIED: usize = 6;
        const TILES: u64 = 8;
        let [columns, rows, depth] = self.factors.extents;
        let rounding = one_rounding(depth, self.factors.element);
        let (across, down) = (columns / LARGEST_TILE, rows / LARGEST_TILE);
        let source = |&at: &u64| {
            let place = (at / columns % LARGEST_TILE, at % columns % LARGEST_TILE);
            let own = (at / columns - place.0, at % columns - place.1);
            // Tiles that share their rows of a factor would share their chance matches too.
            let others = (0..TILES.min(across * down))
                .map(|tile| (tile % down * LARGEST_TILE, tile % across * LARGEST_TILE));
            let corners: Vec<_> = [own].into_iter().chain(others).collect();
            let within = |(y, x): (u64, u64), (dy, dx): (u64, u64)| self.index(y + dy, x + dx);
            let fits = |&candidate: &(u64, u64)| {
                corners.iter().all(|&corner| {
                    let pair = within(corner, place).zip(within(corner, candidate));
                    pair.is_some_and(|(at, from)| {
                        is_near(rounding, (self.found)(at), self.factors.sum(from))
                    })
                })
            };
            let candidates = (0..LARGEST_TILE).flat_map(|y| (0..LARGEST_TILE).map(move |x| (y, x)));
            let mut fitting = candidates.filter(fits);
            let only = fitting.next().filter(|_| fitting.next().is_none())?;
            Some((at, within(own, only)?))
        };
        let moves: Option<Vec<_>> = witnesses.get(..TRIED)?.iter().map(source).collect();
        let (at, from) = moves?.into_iter().min()?;
        Some(Cause::Misplaced { at, from })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Element;
    use crate::workload::tests::product as workload;

    const SMALL: ([u64; 3], Element) = ([64, 8, 32], Element::F32);
    const LARGE: ([u64; 3], Element) = ([1024, 1024, 1024], Element::Bf16);

    fn cause(
        (extents, element): ([u64; 3], Element),
        made: impl Fn(&Factors, u64) -> f64,
    ) -> Option<Cause> {
        let workload = workload(extents, element);
        let (factors, tolerance) = (Factors::new(&workload, 7).unwrap(), workload.tolerance());
        let found = |index| element.value(element.rounded(made(&factors, index) as f32));
        let is_wrong = |&index: &u64| !is_near(tolerance, found(index), factors.sum(index));
        let tally = Tally {
            first: (0..extents[0] * extents[1]).find(is_wrong).unwrap(),
            ..Tally::default()
        };
        Cause::find(&factors, tolerance, &tally, &found)
    }

    fn weighted(weight: impl Fn(u64, u64) -> u8) -> impl Fn(&Factors, u64) -> f64 {
        move |factors, index| {
            let mut sum = 0.0;
            factors.for_each_term(index, |k, term| sum += f64::from(weight(index, k)) * term);
            sum
        }
    }

    #[test]
    fn miscounted_terms_are_named() {
        let lacks = |terms, period| {
            Some(Cause::Miscounted {
                terms,
                period,
                is_twice: false,
            })
        };
        let found = cause(SMALL, weighted(|_, k| (k < 16).into()));
        assert_eq!(found, lacks(16..32, 32));
        let found = cause(LARGE, weighted(|_, k| (k % 64 < 48).into()));
        assert_eq!(found, lacks(48..64, 64));
        let is_lost = |index, k| index / 1024 / 128 == 1 && index % 1024 < 256 && k / 64 == 9;
        let found = cause(LARGE, weighted(|index, k| (!is_lost(index, k)).into()));
        assert_eq!(found, lacks(576..640, 1024));
        let found = cause(LARGE, weighted(|_, k| 4 * u8::from(k % 64 < 16)));
        assert_eq!(found, Some(Cause::FirstStepRepeated { period: 64 }));
    }

    #[test]
    fn moved_values_are_traced() {
        for size in [SMALL, LARGE] {
            let [m, n, _] = size.0;
            let found = cause(size, |factors, index| {
                factors.sum(index % n * m + index / n)
            });
            assert_eq!(found, Some(Cause::Transposed));
            let found = cause(size, |factors, index| factors.sum(index ^ 9));
            assert!(matches!(found, Some(Cause::Misplaced { at, from }) if at ^ from == 9));
        }
        let found = cause(LARGE, |factors, index| factors.sum(index ^ 512));
        assert!(matches!(found, Some(Cause::OtherTile { at, from }) if at ^ from == 512));
        let found = cause(LARGE, |factors, index| {
            factors.sum(index) + f64::from(index & 512 != 0) * factors.sum(index ^ 512)
        });
        assert!(matches!(found, Some(Cause::CarriedOver { at, from }) if at - from == 512));
    }

    #[test]
    fn other_values_have_no_cause() {
        for size in [SMALL, LARGE] {
            let other = Factors::new(&workload(size.0, size.1), 8).unwrap();
            assert_eq!(cause(size, |_, index| other.sum(index)), None);
            assert_eq!(cause(size, |_, _| 0.0), None);
            assert_eq!(cause(size, |_, _| f64::NAN), None);
        }
    }
}

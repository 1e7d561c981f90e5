//! Fits the correction's regression trees, by gradient boosting. `src/timing/correction.rs` reads them.

use std::fmt::Write;

const TREES: usize = 300;
const DEPTH: usize = 10;
/// Each tree takes away this share of the error that it finds.
const RATE: f64 = 0.15;
/// A split leaves this many launches on each side, and lowers the squared error by this much.
const LEAST_LAUNCHES: usize = 5;
const LEAST_GAIN: f64 = 0.001;
/// A leaf is drawn towards 0 as if it had this many more launches with no error.
const DOUBT: f64 = 10.0;
/// A split tries one figure in this many, at so many thresholds.
const FIGURE_STEP: u64 = 4;
const THRESHOLDS: usize = 64;
/// An error counts less and less beyond this.
const SMALL_ERROR: f64 = 0.2;

/// A launch's figures, and the logarithm of the card's time over the model's.
pub type Launch = (Vec<(&'static str, f64)>, f64);

struct Grower {
    /// For each figure, its thresholds, and how many of those each launch reaches.
    thresholds: Vec<Vec<f64>>,
    ranks: Vec<Vec<u8>>,
    errors: Vec<f64>,
    random: u64,
    text: String,
}

fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap()
}

/// The weighted error of some launches, their weight and their number.
#[derive(Clone, Copy, Default)]
struct Sum(f64, f64, usize);

impl Sum {
    fn of(error: f64) -> Self {
        let weight = SMALL_ERROR / (SMALL_ERROR + error.abs());
        Self(weight * error, weight, 1)
    }

    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }

    fn mean(self) -> f64 {
        self.0 / (self.1 + DOUBT)
    }
}

impl Grower {
    /// Writes a tree for these launches, and takes its leaves from their errors.
    fn grow(&mut self, launches: Vec<usize>, depth: usize) {
        let sums = Vec::from_iter(launches.iter().map(|&it| Sum::of(self.errors[it])));
        let all = sums.iter().copied().fold(Sum::default(), Sum::plus);
        let mut best = (LEAST_GAIN, None);
        for (figure, ranks) in self.ranks.iter().enumerate().filter(|_| depth > 0) {
            self.random = (self.random.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
            if !(self.random >> 33).is_multiple_of(FIGURE_STEP) {
                continue;
            }
            let mut by_rank = [Sum::default(); THRESHOLDS];
            for (&launch, &sum) in launches.iter().zip(&sums) {
                let rank = usize::from(ranks[launch]);
                by_rank[rank] = by_rank[rank].plus(sum);
            }
            let mut under = Sum::default();
            for (rank, sum) in by_rank.into_iter().enumerate() {
                under = under.plus(sum);
                let over = Sum(all.0 - under.0, all.1 - under.1, all.2 - under.2);
                let gain = under.0 * under.mean() + over.0 * over.mean() - all.0 * all.mean();
                if gain > best.0 && under.2.min(over.2) >= LEAST_LAUNCHES {
                    best = (gain, Some((figure, rank)));
                }
            }
        }
        let Some((figure, rank)) = best.1 else {
            let leaf = (1e4 * RATE * all.mean()).round();
            for launch in launches {
                self.errors[launch] -= 1e-4 * leaf;
            }
            return write!(self.text, "{} ", leaf as i64).unwrap();
        };
        write!(self.text, "{figure}<{} ", self.thresholds[figure][rank]).unwrap();
        let is_under = |&it: &usize| usize::from(self.ranks[figure][it]) <= rank;
        let (under, over) = launches.into_iter().partition(is_under);
        self.grow(under, depth - 1);
        self.grow(over, depth - 1);
    }
}

/// The text of `reference/src/gpu/h100_correction.txt`.
pub fn fit(launches: &[&Launch]) -> String {
    let mut grower = Grower {
        thresholds: Vec::new(),
        ranks: Vec::new(),
        errors: launches.iter().map(|it| it.1).collect(),
        random: 1,
        text: String::new(),
    };
    for (figure, (name, _)) in launches[0].0.iter().enumerate() {
        let values = || launches.iter().map(|it| it.0[figure].1);
        let mut sorted: Vec<_> = values().collect();
        sorted.sort_by(f64::total_cmp);
        let [least, most] = [sorted[0], sorted[sorted.len() - 1]].map(rounded);
        writeln!(grower.text, "{name} {least} {most}").unwrap();
        // Many launches share the least value, such as no rows, and would use up the thresholds.
        sorted.retain(|&it| rounded(it) > least);
        let quantile = |nth: usize| sorted.get(nth * sorted.len() / (THRESHOLDS - 1));
        let quantiles = (0..THRESHOLDS - 1).filter_map(quantile);
        let mut thresholds: Vec<_> = quantiles.map(|it| rounded(0.995 * it)).collect();
        thresholds.dedup();
        let rank = |value: f64| thresholds.partition_point(|&it| it <= value) as u8;
        grower.ranks.push(values().map(rank).collect());
        grower.thresholds.push(thresholds);
    }
    grower.text.push('\n');
    for _ in 0..TREES {
        grower.grow((0..launches.len()).collect(), DEPTH);
        grower.text.pop();
        grower.text.push('\n');
    }
    grower.text
}

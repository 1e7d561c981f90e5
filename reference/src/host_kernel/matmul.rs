//! The product of two f32 matrices that are stored by rows, and its tolerance.

use std::num::NonZeroUsize;

use super::Array;
use crate::data::product::spread;
use crate::item::Scalar;
use crate::kernel::first_unmet;

/// The side of the tile of sums that is kept in registers.
const TILE: usize = 4;

/// How many rows of the output are made in one pass over the second factor.
const BAND: usize = 8 * TILE;

pub(super) fn unmet_need(a: &Array, b: &Array, c: &Array) -> Option<&'static str> {
    let fits = match (&a.shape[..], &b.shape[..]) {
        (&[m, k], &[depth, n]) => k == depth && c.shape == [m, n],
        _ => false,
    };
    first_unmet([
        (
            fits,
            "inputs of the shapes [M, K] and [K, N], and an output of the shape [M, N]",
        ),
        (
            [a, b, c].map(|array| array.scalar) == [Scalar::F32; 3],
            "inputs and an output of type f32",
        ),
    ])
}

/// Roundings to nearest add up like √K, and a tensor core's truncations like K.
pub(super) fn tolerance(depth: u64) -> [f64; 2] {
    let (k, roundoff) = (depth as f64, f64::from(f32::EPSILON) / 2.0);
    let absolute = (32.0 * k.sqrt() + 2.0 * k) * roundoff * f64::from(spread(depth));
    [absolute, (4.0 + k) * roundoff]
}

/// The [`TILE`] rows or columns from `first` on, side by side. Those past `count` are zeros.
fn panel(
    first: usize,
    count: usize,
    depth: usize,
    at: impl Fn(usize, usize) -> f32,
) -> Vec<[f64; TILE]> {
    let value = |line, k| {
        if line < count {
            at(line, k).into()
        } else {
            0.0
        }
    };
    let across = |k| std::array::from_fn(|line| value(first + line, k));
    (0..depth).map(across).collect()
}

fn tile(rows: &[[f64; TILE]], columns: &[[f64; TILE]]) -> [[f64; TILE]; TILE] {
    let mut sums = [[0.0; TILE]; TILE];
    for (a, b) in rows.iter().zip(columns) {
        for (row, a) in sums.iter_mut().zip(a) {
            for (sum, b) in row.iter_mut().zip(b) {
                *sum += a * b;
            }
        }
    }
    sums
}

/// Each element is summed in f64, and rounded once.
pub(super) fn product(a: &[u8], b: &[u8], depth: usize, threads: NonZeroUsize) -> Vec<u8> {
    let [a, b] = [a, b].map(|bytes| bytes.as_chunks::<4>().0);
    let (m, n) = (a.len() / depth, b.len() / depth);
    let in_a = |row, k| f32::from_le_bytes(a[row * depth + k]);
    let in_b = |column, k| f32::from_le_bytes(b[k * n + column]);
    let starts = (0..n).step_by(TILE);
    let columns: Vec<_> = starts.map(|at| panel(at, n, depth, in_b)).collect();
    let fill_band = |first: usize, band: &mut [[u8; 4]]| {
        let starts = (first..first + band.len() / n).step_by(TILE);
        let rows: Vec<_> = starts.map(|at| panel(at, m, depth, in_a)).collect();
        for (left, columns) in (0..).step_by(TILE).zip(&columns) {
            for (lines, rows) in band.chunks_mut(TILE * n).zip(&rows) {
                for (line, sums) in lines.chunks_mut(n).zip(tile(rows, columns)) {
                    for (element, sum) in line[left..].iter_mut().zip(sums) {
                        *element = (sum as f32).to_le_bytes();
                    }
                }
            }
        }
    };
    let mut c = vec![[0; 4]; m * n];
    let bands = std::sync::Mutex::new((0..).step_by(BAND).zip(c.chunks_mut((BAND * n).max(1))));
    let next = || bands.lock().ok()?.next();
    let work = || std::iter::from_fn(next).for_each(|(first, band)| fill_band(first, band));
    std::thread::scope(|scope| {
        // A thread that cannot be started leaves its bands to the others.
        for _ in 1..threads.get().min(m.div_ceil(BAND)) {
            drop(std::thread::Builder::new().spawn_scoped(scope, work));
        }
        work();
    });
    c.into_flattened()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::item::Item;

    type Factors<'a> = &'a [(f32, f32)];

    /// The largest error of `sum` as a share of the tolerance, and the share of the elements that fail.
    fn errors(depth: usize, sum: impl Fn(Factors<'_>) -> f32) -> (f64, f64) {
        let (item, m, n) = (Item::from(Scalar::F32), 67, 45);
        let (a, b) = (item.random(1, m * depth), item.random(2, depth * n));
        let c = product(&a, &b, depth, NonZeroUsize::new(3).unwrap());
        let [a, b, c] = [a, b, c].map(|bytes| item.numbers(&bytes).collect::<Vec<_>>());
        let [absolute, relative] = tolerance(depth as u64);
        let share = |at: usize| {
            let pair = |k| (a[at / n * depth + k] as f32, b[k * n + at % n] as f32);
            let found = sum(&(0..depth).map(pair).collect::<Vec<_>>());
            (f64::from(found) - c[at]).abs() / (absolute + relative * c[at].abs())
        };
        let shares: Vec<_> = (0..m * n).map(share).collect();
        let failed = shares.iter().filter(|&&share| share > 1.0).count();
        let worst = shares.into_iter().fold(0.0, f64::max);
        (worst, failed as f64 / (m * n) as f64)
    }

    fn plain(factors: Factors<'_>) -> f32 {
        factors.iter().map(|(a, b)| a * b).sum()
    }

    /// As three tf32 products make one of f32 on a tensor core: cut off three times in each eight terms.
    fn truncating(factors: Factors<'_>) -> f32 {
        factors.chunks(3).fold(0.0, |sum, some| {
            let terms = some.iter().map(|&(a, b)| f64::from(a) * f64::from(b));
            let exact = f64::from(sum) + terms.sum::<f64>();
            f64::from_bits(exact.to_bits() >> 29 << 29) as f32
        })
    }

    #[test]
    fn honest_sums_use_under_half_of_the_tolerance() {
        for depth in [1, 2, 7, 64, 1000, 4096] {
            let worst = [
                errors(depth, plain),
                errors(depth, |all| {
                    (all.iter().rev()).fold(0.0, |sum, (a, b)| a.mul_add(*b, sum))
                }),
                errors(depth, |all| all.chunks(depth.div_ceil(16)).map(plain).sum()),
                errors(depth, truncating),
            ];
            println!("{depth}: {worst:?}");
            assert!(worst.iter().all(|&(share, _)| share < 0.5), "{worst:?}");
        }
    }

    #[test]
    fn a_lost_term_and_factors_in_tf32_fail() {
        let tf32 = |value: f32| f32::from_bits((value.to_bits() + (1 << 12)) >> 13 << 13);
        for depth in [7, 1000, 4096] {
            let (_, lost) = errors(depth, |all| plain(&all[1..]));
            let (_, coarse) = errors(depth, |all| {
                all.iter().map(|&(a, b)| tf32(a) * tf32(b)).sum()
            });
            println!("{depth}: {lost} {coarse}");
            assert!(lost > 0.3 && coarse > 0.003, "{depth}: {lost} {coarse}");
        }
    }
}

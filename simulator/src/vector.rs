//! Runs a loop over lanes or clocks with wide vectors, where this processor has them.

use crate::lanes::{self, Lanes, Row};

/// Runs `work`, which must be an `#[inline(always)]` closure so that it is compiled for each width.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
pub(crate) fn wide<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2")]
        fn avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }

        #[inline(never)]
        fn narrow<T>(work: impl FnOnce() -> T) -> T {
            work()
        }

        match is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has just been found to have these instructions.
            true => unsafe { avx2(work) },
            false => narrow(work),
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    work()
}

/// Starts to bring a value that will soon be changed into this core's cache.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault and changes nothing, and every x86-64 processor accepts this one.
    unsafe {
        std::arch::asm!(
            "prefetchw [{start}]",
            "prefetchw [{start} + {size} - 1]",
            start = in(reg) std::ptr::from_ref(value),
            size = const size_of::<T>(),
            options(readonly, nostack, preserves_flags),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// The lanes that do not hold `start + lane * step`.
#[inline]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
pub(crate) fn differing(row: &Row, start: u64, step: u64) -> Lanes {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has just been found to have these instructions.
        return unsafe { differing_with_avx2(row, start, step) };
    }
    differing_lane_by_lane(row, start, step)
}

#[inline(never)]
fn differing_lane_by_lane(row: &Row, start: u64, step: u64) -> Lanes {
    let expected = |lane: usize| start.wrapping_add(step.wrapping_mul(lane as u64));
    lanes::filter(Lanes::MAX, |lane| row[lane] != expected(lane))
}

/// The compiler does not find for itself the instruction that turns comparisons into bits.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn differing_with_avx2(row: &Row, start: u64, step: u64) -> Lanes {
    use std::arch::x86_64::*;

    let vector = |[a, b, c, d]: [u64; 4]| _mm256_set_epi64x(d as i64, c as i64, b as i64, a as i64);
    let mut expected = vector([0, 1, 2, 3].map(|lane| start.wrapping_add(step.wrapping_mul(lane))));
    let mut same = 0;
    for (index, &four) in row.as_chunks().0.iter().enumerate() {
        let equal = _mm256_castsi256_pd(_mm256_cmpeq_epi64(vector(four), expected));
        same |= (_mm256_movemask_pd(equal) as Lanes) << (4 * index);
        expected = _mm256_add_epi64(expected, vector([step.wrapping_mul(4); 4]));
    }
    !same
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_changed_lanes_differ_at_every_width() {
        for seed in 0..200 {
            let random = |index| warpgrade_reference::data::derive_seed(seed, index);
            let (start, step, changed) = (random(0), random(1) % 33, random(2) as Lanes);
            let row: Row = std::array::from_fn(|lane| {
                let flip = u64::from(changed >> lane & 1) << (random(3 + lane as u64) % 64);
                start.wrapping_add(step * lane as u64) ^ flip
            });
            assert_eq!(differing(&row, start, step), changed);
            assert_eq!(differing_lane_by_lane(&row, start, step), changed);
        }
    }
}

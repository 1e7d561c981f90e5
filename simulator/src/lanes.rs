//! Sets of a warp's lanes.

/// One bit for each lane.
pub(crate) type Lanes = u32;

pub(crate) const WARP_SIZE: usize = 32;

/// The positions of the set bits, lowest first.
#[inline]
pub(crate) fn each(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then_some(lanes.trailing_zeros() as usize)?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

/// The lowest lane of a set that is not empty.
#[inline]
pub(crate) fn first(lanes: Lanes) -> usize {
    lanes.trailing_zeros() as usize % WARP_SIZE
}

/// The lanes of `lanes` that pass a test.
#[inline]
pub(crate) fn filter(lanes: Lanes, mut keep: impl FnMut(usize) -> bool) -> Lanes {
    each(lanes).fold(0, |kept, lane| kept | Lanes::from(keep(lane)) << lane)
}

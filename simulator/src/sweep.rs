//! Where the copies through one tensor map went.

use std::ops::Range;

use warpgrade_reference::swizzle::Swizzle;

use crate::report::Site;

/// All of a launch's loads through one map, or all of its stores and reduces.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sweep {
    /// The tensor's address.
    pub address: u64,
    /// Whether they are loads.
    pub is_load: bool,
    /// The size of the map's element.
    pub element_bytes: u64,
    /// The map's swizzle.
    pub swizzle: Swizzle,
    /// For each dimension, the contiguous one first.
    pub reaches: Vec<Reach>,
    /// The shared addresses from the lowest that a copy used to the highest.
    pub shared: Range<usize>,
    /// The copy whose coordinates add up to the most.
    pub site: Site,
}

/// One dimension of a map, and the coordinates that copies were given in it. All count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reach {
    /// The tensor's extent.
    pub size: u64,
    /// The box's.
    pub side: u32,
    /// The lowest coordinate.
    pub first: i32,
    /// The highest.
    pub last: i32,
    /// The lowest that is above 0, which is the step between boxes if they start at 0.
    pub step: Option<u32>,
}

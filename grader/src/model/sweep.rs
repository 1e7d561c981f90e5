//! Where a wrong case's tensor copies went, as the simulator saw them.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use warpgrade_reference::swizzle::Swizzle;

use crate::model::report::Place;

/// All the loads through one map of one of the rubric's buffers, or all the stores and reduces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sweep {
    /// The buffer's index in the rubric.
    pub buffer: usize,
    pub is_load: bool,
    /// The size of the map's element.
    pub element_bytes: u64,
    pub swizzle: Swizzle,
    /// For each dimension, the contiguous one first.
    pub reaches: Vec<Reach>,
    /// The shared addresses from the lowest that a copy used to the highest.
    pub shared: Range<usize>,
    /// The line of one of the copies.
    pub place: Option<Place>,
}

/// One dimension of a map, and the coordinates that copies were given in it. All count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    /// The extent of the tensor, and of the box.
    pub size: u64,
    pub side: u32,
    /// The lowest coordinate, and the highest.
    pub first: i32,
    pub last: i32,
    /// The lowest that is above 0, which is the step between boxes if they start at 0.
    pub step: Option<u32>,
}

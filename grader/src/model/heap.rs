//! What a launcher does with memory of its own. A plan's steps do not say, since no replay needs it:
//! memory is never used again. The simulator needs it to find hazards there.

use std::ops::Range;

use super::report::Place;

/// One call of a launcher's.
#[derive(Clone, Debug)]
pub struct HeapCall {
    /// How many steps the plan had at the time.
    pub steps: usize,
    pub kind: HeapCallKind,
    pub addresses: Range<u64>,
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeapCallKind {
    Allocate,
    /// Allocates pinned or managed memory.
    AllocateMapped,
    Free,
    /// Reads back one number, which the host therefore means to use.
    ReadNumber,
}

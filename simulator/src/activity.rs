//! What one block was seen to do.

/// The data that one block moved. See [`Device::sample`](crate::Device::sample).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// For each warp, the bytes of its TMA copies, of its accesses to global memory and of its
    /// reads of shared memory. Barriers and volatile flags move no data.
    pub bytes_by_warp: Vec<u64>,
    /// The distinct bytes of its shared memory that the TMA filled or that anything read.
    pub shared_bytes: u64,
}

//! Deliberate changes to a launch. An output that survives one did not depend on what was changed.

/// One change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tamper {
    /// Whatever a block reads from another's shared memory, or writes or copies there, is zeros,
    /// and its atomics there change nothing. Barriers work as usual.
    ZeroRemote,
    /// The bytes of a multicast arrive spoiled.
    SpoilMulticast {
        /// A multicast to fewer blocks than this is spared.
        min_blocks: u32,
        /// The one rank whose copy is spoiled, instead of all.
        rank: Option<u32>,
    },
}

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

impl Tamper {
    /// Whether it spoils what a load into this many `blocks` brings to the one of rank `to`.
    pub(crate) fn spoils(self, blocks: u32, to: usize) -> bool {
        matches!(self, Self::SpoilMulticast { min_blocks, rank }
            if blocks >= min_blocks && rank.is_none_or(|rank| rank as usize == to))
    }
}

/// Changes every byte, and so every element of any type.
pub(crate) fn spoil(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte ^= 0x41);
}

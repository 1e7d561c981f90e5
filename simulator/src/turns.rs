//! The order in which a launch's clusters and warps take turns.

/// How many clusters [`Turns::NeighboursReversed`] turns round at a time.
pub(crate) const NEIGHBOURS: u64 = 4;

/// An order that a card may choose. An output that is right in only some of them depends on a race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Turns {
    /// Blocks and warps go from the first to the last, but for a few that change places.
    Usual,
    /// Blocks start from the last.
    BlocksReversed,
    /// The same within the first two fours and the last two, which even a long chain of waiting blocks gets
    /// through. Each of those makes way for the others as soon as it has set a flag.
    NeighboursReversed,
    /// A cluster's warps go from the last, once each block's first has had one turn or has read global
    /// memory. Lanes do not wait for others that are held up in a branch, and a `try_wait` that is not in a
    /// loop gives up at once.
    ThreadsReversed,
}

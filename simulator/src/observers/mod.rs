//! The observers of the engine's events. To add one, implement
//! [`Observer`](crate::event::Observer) in a file here and name it in [`All`].

mod accumulators;
mod activity;
mod allocations;
mod byte_counts;
mod following;
mod hazards;
mod signals;
mod stale_reads;
mod sweeps;
mod tampering;
pub(crate) mod tracing;

/// The observers of every launch, as nested pairs.
pub(crate) type All = (
    (
        (stale_reads::StaleReads, hazards::RaceSearch),
        (hazards::HazardSearch, accumulators::Accumulators),
    ),
    (
        (
            (byte_counts::ByteCounts, sweeps::Sweeps),
            (tampering::Tampering, allocations::Allocations),
        ),
        (
            following::Following,
            (activity::Activities, crate::event::Signals),
        ),
    ),
);

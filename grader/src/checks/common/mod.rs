//! What several kinds of check share.

mod launches;
mod origins;
mod outputs;
mod proofs;

pub use self::launches::{Bounds, least, measured, most};
pub use self::origins::{
    note_missed_work, note_unfollowed, note_unproved, origins, want_origins, work,
};
pub use self::outputs::{
    given_right, is_left_out, is_unfinished, note_races, output, over_cases, right_run,
};
pub use self::proofs::{
    ENOUGH, STARVED, largest_cluster, percent, proof, wgmma_probe, wgmma_proof,
};

//! What the simulator's model of time makes of one case.

use serde::{Deserialize, Serialize};

/// The time of a plan, with the figures of the launch that takes most of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    pub seconds: f64,
    /// The factor by which the card may be faster or slower.
    pub uncertainty: f64,
    /// All that the plan reads and writes, over what its kernel has to.
    pub traffic: f64,
    pub bottleneck: Bottleneck,
    /// The SMs that have work, and all of them.
    pub busy_sms: u64,
    pub sms: u64,
    /// What a busy SM has on its way in or out, on average.
    pub bytes_in_flight: u64,
    /// The mean size of a copy, or of a warp's ordinary access.
    pub access_bytes: u64,
}

/// The stored form of [`warpgrade_simulator::timing::Bottleneck`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bottleneck {
    Memory,
    ShortRows(u64),
    BlockStride(u64),
    FewSms,
    UnevenSms(u64),
    Latency,
    Issue,
    BlockStarts,
}

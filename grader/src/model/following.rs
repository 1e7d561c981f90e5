//! What the simulator saw when it followed an unaltered run of one case.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use warpgrade_reference::swizzle::Swizzle;

use crate::model::evidence::Problem;
use crate::model::prediction::Prediction;
use crate::model::report::Work;

/// All that the checks asked to have followed in one case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Followed {
    /// The bytes, other than tensor maps, that the launcher hands to the device. One that has read
    /// an input back can pass it on this way, with no load at all.
    pub host_bytes: u64,
    /// For each input that was followed, by its index in the rubric.
    pub origins: Vec<(usize, Result<Origins, Problem>)>,
    /// What a typical block does, if that was asked and could be seen.
    pub work: Option<Work>,
    /// Whether the blocks that were sampled for that move too little of the data to tell.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_missed_work: bool,
    /// The launches that move next to none of the data, by their index in the plan's summary.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub minor_launches: Vec<usize>,
    /// How long the plan would take, if that was asked and the model of time can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prediction: Option<Prediction>,
    /// Given if the simulator ran a product that is too large for it on sparse factors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub product: Option<Product>,
    /// For each alteration, by its text, the share of the output that it makes wrong.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub altered: BTreeMap<String, Result<f64, Problem>>,
}

/// A matrix product with sparse factors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Product {
    /// Whether the simulator could not finish it, but saw the last `wgmma` run before half of the
    /// factors had been read.
    pub is_wgmma_token: bool,
}

impl Followed {
    /// The result of following this input, if that was tried.
    pub fn of(&self, input: usize) -> Option<&Result<Origins, Problem>> {
        let found = self.origins.iter().find(|(followed, _)| *followed == input);
        found.map(|(_, origins)| origins)
    }
}

/// Where the bytes of a right output came from. Shares are of the output, from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origins {
    /// The shares that left the input through the TMA alone, by the swizzle of the load if it had
    /// just one.
    pub loaded: Vec<(Option<Swizzle>, f64)>,
    /// The share that may owe as much to ordinary loads as to the TMA.
    pub unclear: f64,
    /// Whether an ordinary load read any of the input, for whatever purpose.
    pub is_also_loaded: bool,
    /// The share of the input that the TMA never read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread: Option<f64>,
    /// Whether a block loaded more than the whole input, or a swizzled load took less than a whole row.
    pub is_loaded_oddly: bool,
    /// The share that a TMA store or reduce delivered.
    pub stored: f64,
    /// The share in which a TMA reduce added the input to the output's first contents.
    pub reduced: f64,
    /// For each 16-byte chunk of a small output, the chunk of the swizzled tile that the code had
    /// to fetch it from; `None` if a chunk has no one origin.
    pub chunks: Option<Vec<usize>>,
}

impl Origins {
    /// The share that left the input through the TMA, with a swizzle that passes `test`.
    pub fn loaded_with(&self, test: impl Fn(Option<Swizzle>) -> bool) -> f64 {
        let matching = self.loaded.iter().filter(|(swizzle, _)| test(*swizzle));
        matching.fold(0.0, |sum, (_, share)| sum + share)
    }
}

//! `state/batch.json`: what holds for the whole folder.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::state;
use crate::class::error::{BatchError, StaffFileError};

const PATH: &str = "state/batch.json";

/// The version of everything under `state/`.
const FORMAT: u32 = 1;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// Kept, so that a team graded in a later run gets the same inputs.
    pub seed: u64,
    /// The version of the warpgrade that started the folder. Release 0.1.0 wrote none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_by: Option<String>,
}

/// Read first and alone, because the rest of a later format may look quite different.
#[derive(Deserialize)]
struct Version {
    format: u32,
}

impl Manifest {
    pub fn new(seed: u64) -> Self {
        Self {
            format: FORMAT,
            seed,
            started_by: Some(env!("CARGO_PKG_VERSION").into()),
        }
    }

    /// The manifest of the output folder `root`, unless that is new. A damaged one stays where it
    /// is: without it the next run would draw a new seed, and so grade everyone again.
    pub fn read(root: &Path) -> Result<Option<Self>, BatchError> {
        let path = root.join(PATH);
        let Some(bytes) = state::read(&path)? else {
            return Ok(None);
        };
        let damaged = |error| {
            let message = format!(
                "it is damaged ({error}). Restore it from a backup, or replace its text with \
                 {{\"format\":{FORMAT},\"seed\":N}}, where N is the seed in any team's report.json."
            );
            StaffFileError::new(&path, None, message)
        };
        let version: Version = serde_json::from_slice(&bytes).map_err(damaged)?;
        if version.format != FORMAT {
            return Err(BatchError::Format(path));
        }
        Ok(Some(serde_json::from_slice(&bytes).map_err(damaged)?))
    }

    pub fn write(&self, root: &Path) -> Result<(), BatchError> {
        state::write_json(&root.join(PATH), self)
    }
}

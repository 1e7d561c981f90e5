//! `state/batch.json`: what holds for the whole folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::state::{self, Damage};
use crate::class::error::BatchError;
use crate::grading::stored::Outcome;
use crate::os::checksum;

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

    /// The manifest of the output folder `root`, unless that is new. With `damage`, which is for
    /// whoever holds the folder's lock, a damaged one is set aside and written anew.
    pub fn read(root: &Path, damage: Option<&Damage>) -> Result<Option<Self>, BatchError> {
        let path = root.join(PATH);
        let Some(bytes) = state::read(&path)? else {
            return Ok(None);
        };
        let parsed = match checksum::from_json::<Version>(&bytes) {
            Ok(version) if version.format != FORMAT => return Err(BatchError::Format(path)),
            version => version.and_then(|_| serde_json::from_slice(&bytes)),
        };
        parsed.map(Some).or_else(|why| {
            let recovered = Self::recover(root);
            if let Some(damage) = damage {
                damage.set_aside(&path, &why)?;
                recovered.iter().try_for_each(|it| it.write(root))?;
            }
            Ok(recovered)
        })
    }

    /// What the stored results tell of a lost manifest. A new seed would have everyone graded again.
    fn recover(root: &Path) -> Option<Self> {
        let (mut seeds, mut is_of_0_1_0) = (BTreeMap::<_, usize>::new(), false);
        for entry in fs::read_dir(root.join("state/results")).ok()?.flatten() {
            let bytes = fs::read(entry.path()).unwrap_or_default();
            if let Ok(Outcome { run, .. }) = Outcome::from_bytes(&bytes) {
                *seeds.entry(run.seed).or_default() += 1;
                is_of_0_1_0 |= run.version == "0.1.0";
            }
        }
        let (seed, _) = seeds.into_iter().max_by_key(|&(_, count)| count)?;
        let mut manifest = Self::new(seed);
        manifest.started_by.take_if(|_| is_of_0_1_0);
        Some(manifest)
    }

    pub fn write(&self, root: &Path) -> Result<(), BatchError> {
        state::write_json(&root.join(PATH), self)
    }
}

//! The switches for the ways in which building saves time. `docs/performance.md` describes each.

use std::str::FromStr;

/// Which shortcuts may be taken. None of them changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortcuts {
    /// Preprocess the system headers that files begin with once for all of them.
    pub prologue: bool,
    /// Leave out the system's declarations that a file cannot reach.
    pub prune: bool,
    /// Compile a submission's files as one unit.
    pub merge: bool,
}

/// A word in the list that names no shortcut.
#[derive(Debug, thiserror::Error)]
#[error("WARPGRADE_SHORTCUTS has {0:?}. It takes `none`, or any of `prologue,prune,merge`.")]
pub struct UnknownShortcut(String);

impl Shortcuts {
    /// Plain nvcc for every part.
    pub const NONE: Self = Self {
        prologue: false,
        prune: false,
        merge: false,
    };
}

impl Default for Shortcuts {
    fn default() -> Self {
        Self {
            prologue: true,
            prune: true,
            merge: true,
        }
    }
}

impl FromStr for Shortcuts {
    type Err = UnknownShortcut;

    fn from_str(list: &str) -> Result<Self, UnknownShortcut> {
        let mut shortcuts = Self::NONE;
        for word in list.split(',').map(str::trim) {
            match word {
                "prologue" => shortcuts.prologue = true,
                "prune" => shortcuts.prune = true,
                "merge" => shortcuts.merge = true,
                "none" => {}
                _ => return Err(UnknownShortcut(word.into())),
            }
        }
        Ok(shortcuts)
    }
}

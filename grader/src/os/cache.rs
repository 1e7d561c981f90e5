//! The folder that keeps the fetched compiler and whatever need be built only once.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use crate::os::files::{self, FileError};

/// The cache folder. No sandbox can write to it.
#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
}

impl Cache {
    /// `WARPGRADE_CACHE`, else `warpgrade` in the XDG cache.
    pub fn locate() -> Self {
        let set = |name| {
            env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let xdg = || set("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let root = set("WARPGRADE_CACHE")
            .unwrap_or_else(|| xdg().unwrap_or_else(|| ".cache".into()).join("warpgrade"));
        Self::at(root)
    }

    /// The cache in this folder.
    pub fn at(root: PathBuf) -> Self {
        Self {
            root: std::path::absolute(&root).unwrap_or(root),
        }
    }

    /// Where it is.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder `name`, which `make` fills first if it is not there yet. It appears whole or not
    /// at all, so a killed run leaves no half entry and two runs can race.
    pub fn folder<E: From<FileError>>(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<PathBuf, E> {
        let entry = self.root.join(name);
        if !entry.is_dir() {
            files::create_folder(&self.root)?;
            let draft = files::scratch_folder(&self.root)?;
            let contents = draft.path().join("entry");
            files::create_folder(&contents)?;
            make(&contents)?;
            if let Err(error) = fs::rename(&contents, &entry)
                && !entry.is_dir()
            {
                return Err(FileError::on("create the folder", &entry)(error).into());
            }
        }
        Ok(entry)
    }
}

/// A hash of several byte strings, in hexadecimal, that also depends on where each one ends.
pub fn digest<T: AsRef<[u8]>>(items: impl IntoIterator<Item = T>) -> String {
    let mut hasher = blake3::Hasher::new();
    for item in items {
        hasher
            .update(&(item.as_ref().len() as u64).to_le_bytes())
            .update(item.as_ref());
    }
    hasher.finalize().to_hex().to_string()
}

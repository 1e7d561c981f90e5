//! `--fetch-nvcc`: NVIDIA's own compiler wheels, installed into the cache with pip.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::ToolchainError;
use crate::os::cache::Cache;
use crate::os::files::{self, FileError};
use crate::os::process;

/// One release of the compiler, and its folder in the cache.
pub(super) struct Wheels {
    folder: &'static str,
    pins: [&'static str; 5],
}

/// The release that the grader is tested with on a GPU.
pub(super) const USUAL: Wheels = Wheels {
    folder: "nvcc-13.0.88",
    pins: [
        "nvidia-cuda-nvcc==13.0.88",
        "nvidia-cuda-crt==13.0.88",
        "nvidia-nvvm==13.0.88",
        "nvidia-cuda-runtime==13.0.96",
        "nvidia-cuda-cccl==13.0.85",
    ],
};

/// For glibc 2.42 and later, whose `rsqrt` clashes with the one in the usual release's headers.
pub(super) const FOR_NEW_GLIBC: Wheels = Wheels {
    folder: "nvcc-13.5.37",
    pins: [
        "nvidia-cuda-nvcc==13.5.37",
        "nvidia-cuda-crt==13.5.37",
        "nvidia-nvvm==13.5.37",
        "nvidia-cuda-runtime==13.5.76",
        "nvidia-cuda-cccl==13.3.5.0.6",
    ],
};

const NVCC: &str = "nvidia/cu13/bin/nvcc";

/// In the folder of a release: a line for each file, with its hash and its path.
const CHECKSUMS: &str = "warpgrade-checksums";

/// Settings for installing Python packages, which do not fit a folder of our own. A variable also
/// overrides pip's configuration files.
const OVERRIDES: [(&str, &str); 6] = [
    ("PIP_USER", "false"),
    ("PIP_REQUIRE_VIRTUALENV", "false"),
    ("PIP_REQUIRE_VENV", "false"),
    ("PIP_DRY_RUN", "false"),
    ("PIP_PREFIX", ""),
    ("PIP_ROOT", ""),
];

impl Wheels {
    /// Where its nvcc is, or will be.
    pub fn location(&self, cache: &Cache) -> PathBuf {
        cache.root().join(self.folder).join(NVCC)
    }

    /// Removes it from the cache if it is damaged, so that it is fetched again.
    pub fn discard_if_damaged(&self, cache: &Cache) {
        if damaged_file(&self.location(cache)).is_some() {
            let _ = fs::remove_dir_all(cache.root().join(self.folder));
        }
    }

    pub fn install(&self, cache: &Cache) -> Result<PathBuf, ToolchainError> {
        let folder = cache.folder(self.folder, |folder| {
            self.run_pip(folder)?;
            let mut checksums = String::new();
            list_checksums(folder, Path::new("nvidia"), &mut checksums)?;
            Ok::<_, ToolchainError>(files::write_atomically(&folder.join(CHECKSUMS), checksums)?)
        })?;
        Ok(folder.join(NVCC))
    }

    fn run_pip(&self, folder: &Path) -> Result<(), ToolchainError> {
        // pip keeps the user's environment, which names their index and proxy. It runs in the empty
        // folder because `python3 -m` would import a `pip.py` lying in a submission.
        let mut pip = Command::new("python3");
        pip.args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--no-input",
            "--only-binary=:all:",
        ]);
        pip.arg("--target")
            .arg(folder)
            .args(self.pins)
            .envs(OVERRIDES)
            .current_dir(folder)
            .stdin(Stdio::null());
        match process::run(pip, Duration::from_secs(1800)) {
            Ok((ending, _)) if ending.succeeded() && folder.join(NVCC).is_file() => Ok(()),
            Ok((_, output)) => Err(ToolchainError::Fetch(output.text().trim().to_owned())),
            Err(error) => Err(ToolchainError::Fetch(format!(
                "cannot run python3: {error}"
            ))),
        }
    }
}

fn checksum(path: &Path) -> std::io::Result<String> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(fs::File::open(path)?)?;
    Ok(hasher.finalize().to_string())
}

fn list_checksums(root: &Path, inside: &Path, lines: &mut String) -> Result<(), FileError> {
    let path = root.join(inside);
    if path.is_file() {
        let hash = checksum(&path).map_err(FileError::on("read", &path))?;
        *lines += &format!("{hash} {}\n", inside.display());
        return Ok(());
    }
    let entries = fs::read_dir(&path).map_err(FileError::on("open", &path))?;
    (entries.flatten()).try_for_each(|it| list_checksums(root, &inside.join(it.file_name()), lines))
}

/// A file that has changed since this nvcc was fetched. Release 0.1.0 kept no checksums.
pub(super) fn damaged_file(nvcc: &Path) -> Option<PathBuf> {
    let depth = Path::new(NVCC).components().count();
    let root = nvcc.ancestors().nth(depth)?;
    let list = root.join(CHECKSUMS);
    let text = String::from_utf8_lossy(&fs::read(&list).ok()?).into_owned();
    if !text.ends_with('\n') {
        return Some(list);
    }
    text.lines().find_map(|line| {
        let (hash, path) = line.split_once(' ').unwrap_or_default();
        Some(root.join(path)).filter(|path| !checksum(path).is_ok_and(|now| now == hash))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_with_a_changed_file_is_named_and_discarded() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into());
        let (root, nvcc) = (cache.root().join(USUAL.folder), USUAL.location(&cache));
        files::write_atomically(&nvcc, "whole").unwrap();
        let mut lines = String::new();
        list_checksums(&root, Path::new("nvidia"), &mut lines).unwrap();
        fs::write(root.join(CHECKSUMS), lines).unwrap();
        USUAL.discard_if_damaged(&cache);
        assert!(nvcc.exists());
        fs::write(&nvcc, "whale").unwrap();
        assert_eq!(damaged_file(&nvcc), Some(nvcc));
        USUAL.discard_if_damaged(&cache);
        assert!(!root.exists());
    }
}

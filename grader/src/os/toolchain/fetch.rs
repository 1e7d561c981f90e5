//! `--fetch-nvcc`: NVIDIA's own compiler wheels, installed into the cache with pip.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::ToolchainError;
use crate::os::cache::Cache;
use crate::os::process;

const WHEELS: [&str; 5] = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
];
const FOLDER: &str = "nvcc-13.0.88";
const NVCC: &str = "nvidia/cu13/bin/nvcc";

/// Where a fetched nvcc is, or will be.
pub(super) fn location(cache: &Cache) -> PathBuf {
    cache.root().join(FOLDER).join(NVCC)
}

pub(super) fn install(cache: &Cache) -> Result<PathBuf, ToolchainError> {
    let folder = cache.folder(FOLDER, |folder| {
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
            .args(WHEELS)
            .current_dir(folder)
            .stdin(Stdio::null());
        match process::run(pip, Duration::from_secs(1800)) {
            Ok((ending, _)) if ending.succeeded() && folder.join(NVCC).is_file() => Ok(()),
            Ok((_, output)) => Err(ToolchainError::Fetch(output.text().trim().to_owned())),
            Err(error) => Err(ToolchainError::Fetch(format!(
                "cannot run python3: {error}"
            ))),
        }
    })?;
    Ok(folder.join(NVCC))
}

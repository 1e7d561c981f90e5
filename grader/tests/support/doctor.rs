//! What `warpgrade doctor` says of this machine.

use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Doctor {
    pub text: String,
}

impl Doctor {
    pub fn ask(warpgrade: &Path) -> Self {
        let output = Command::new(warpgrade).arg("doctor").output().unwrap();
        Self {
            text: String::from_utf8(output.stdout).unwrap(),
        }
    }

    /// Read from the line `ok compiler nvcc VERSION at PATH, with HOST-COMPILER`.
    pub fn nvcc(&self) -> PathBuf {
        let is_compiler = |line: &&str| line.split_whitespace().take(2).eq(["ok", "compiler"]);
        let line = self.text.lines().find(is_compiler);
        let path = line.and_then(|line| line.split_once(" at ")?.1.rsplit_once(", with "));
        assert!(path.is_some(), "no working nvcc:\n{}", self.text);
        path.unwrap().0.into()
    }

    pub fn sees_gpu(&self) -> bool {
        !self.text.contains("no Hopper GPU")
    }
}

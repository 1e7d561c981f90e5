//! Running the binary, and laying out submissions for it.

#![allow(dead_code, reason = "each test program uses a part of this")]

pub mod assignment;
pub mod card;
pub mod chromium;
pub mod class;
pub mod doctor;
pub mod parity;
pub mod platforms;
pub mod puzzle;
pub mod report;
pub mod server;
pub mod situation;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use tempfile::TempDir;

use self::assignment::Assignment;
use self::doctor::Doctor;
use self::report::{Check, Part, Report, Status};

pub const LOAD: &str = "0-tma-single-load.cu";

pub const BUILT_IN_RUBRIC: &str = include_str!("../../../rubric.toml");

/// The checkout. A copied test binary is told where it is.
pub fn root() -> PathBuf {
    env::var_os("WARPGRADE_TEST_ROOT").map_or_else(
        || Path::new(env!("CARGO_MANIFEST_DIR")).join(".."),
        PathBuf::from,
    )
}

pub fn lab(path: &str) -> PathBuf {
    Assignment::named(assignment::BUILT_IN).path(path)
}

pub fn binary() -> PathBuf {
    env::var_os("WARPGRADE_TEST_BINARY")
        .map_or_else(|| env!("CARGO_BIN_EXE_warpgrade").into(), PathBuf::from)
}

pub fn nvcc() -> PathBuf {
    static FOUND: LazyLock<PathBuf> = LazyLock::new(|| {
        let named = env::var_os("WARPGRADE_NVCC").filter(|path| !path.is_empty());
        named.map_or_else(|| Doctor::ask(&binary()).nvcc(), PathBuf::from)
    });
    FOUND.clone()
}

pub fn warpgrade<S: AsRef<OsStr>>(arguments: impl IntoIterator<Item = S>) -> Command {
    let mut command = Command::new(binary());
    command
        .args(arguments)
        .env_remove("GITHUB_ACTIONS")
        .env_remove("GITHUB_STEP_SUMMARY")
        .env_remove("WARPGRADE_REMOTE")
        .env_remove("CLICOLOR_FORCE");
    command
}

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Finished {
        status: output.status.code().unwrap_or(-1),
        stdout,
        stderr,
    }
}

/// A new folder with these files in it.
pub fn folder<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    folder
}

/// The built-in rubric with the first of each text replaced, as `rubric.toml` in a new folder.
pub fn edited_rubric(edits: &[(&str, &str)]) -> (TempDir, String) {
    let text = edits
        .iter()
        .fold(BUILT_IN_RUBRIC.to_owned(), |text, (from, to)| {
            assert!(text.contains(from), "{from}");
            text.replacen(from, to, 1)
        });
    let folder = folder(&[("rubric.toml", text)]);
    let path = folder.path().join("rubric.toml").display().to_string();
    (folder, path)
}

/// A part 0 that is quick to compile, whose launcher runs `body` on line 7.
pub fn launcher(body: &str) -> String {
    format!(
        "#include <cuda.h>\n#include <cstdio>\n#include <cstdlib>\n#include <unistd.h>\n__global__ void kernel() {{}}\n\
         template <int, int> void launch_single_tma_load(__nv_bfloat16 *src, __nv_bfloat16 *dest) {{\n{body}\n}}\n"
    )
}

/// One run of `warpgrade check --out`.
pub struct Graded {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub report: Report,
    pub json: String,
    pub junit: String,
}

pub fn grade(submission: &Path, arguments: &[&str]) -> Graded {
    grade_with(submission, arguments, |_| ())
}

pub fn grade_with(
    submission: &Path,
    arguments: &[&str],
    adjust: impl FnOnce(&mut Command),
) -> Graded {
    let out = TempDir::new().unwrap();
    let mut command = warpgrade(["check"]);
    adjust(
        command
            .arg(submission)
            .args(arguments)
            .arg("--out")
            .arg(out.path()),
    );
    let Finished {
        status,
        stdout,
        stderr,
    } = run(&mut command);
    let read = |name| {
        fs::read_to_string(out.path().join(name)).unwrap_or_else(|_| panic!("no {name}: {stderr}"))
    };
    let (json, junit) = (read("report.json"), read("junit.xml"));
    roxmltree::Document::parse(&junit).unwrap();
    Graded {
        status,
        stdout,
        stderr,
        report: serde_json::from_str(&json).unwrap(),
        json,
        junit,
    }
}

/// Builds and records `source` as part 0.
pub fn record(source: &str) -> Graded {
    grade(
        folder(&[(LOAD, source)]).path(),
        &["--part", "load", "--backend", "none"],
    )
}

impl Graded {
    /// The first part that was graded.
    pub fn part(&self) -> &Part {
        &self.report.parts[0]
    }

    /// Asserts the status of one of the first part's checks, and a piece of its message.
    #[track_caller]
    pub fn assert(&self, id: &str, status: Status, says: &str) -> &Check {
        let check = self
            .part()
            .checks
            .iter()
            .find(|check| check.id == id)
            .unwrap();
        assert!(
            check.status == status && check.message.contains(says),
            "{id} is not {status:?} with {says:?}:\n{}{}",
            self.stdout,
            self.stderr
        );
        check
    }
}

/// The line that a check blames.
pub fn line(check: &Check) -> Option<u32> {
    check.place.as_ref().map(|place| place.line)
}

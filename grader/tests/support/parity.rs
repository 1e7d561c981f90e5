//! Holding a build with shortcuts against one by plain nvcc. The binary does not show the machine
//! code that it built, so that is read back from its cache.

use std::fs;
use std::path::Path;

use object::{Object, ObjectSection};
use tempfile::TempDir;

use super::report::Status;
use super::{Graded, grade_with, nvcc};

pub const ALL: &str = "prologue,prune,merge";

thread_local! {
    static CACHE: TempDir = TempDir::new().unwrap();
}

/// Some parts of a submission, to be built cold on one core, where files are merged.
pub struct Subject<'a> {
    pub submission: &'a Path,
    pub rubric: &'a Path,
    pub parts: Vec<String>,
}

/// For each of a part's kernels, the machine code and the size of the static shared memory. The code
/// holds every shared-memory address. A merged unit gives the kernels other symbols, so they are sorted.
type DeviceCode = Vec<(Vec<u8>, u64)>;

/// What follows the checksum in a cached build: the files read, the program, its argument, and the cubin.
type Entry<'a> = (Vec<(String, String)>, &'a [u8], usize, Vec<u8>);

fn device_code(entry: &Path) -> DeviceCode {
    let sealed = fs::read(entry).unwrap();
    let (.., cubin): Entry<'_> = postcard::from_bytes(&sealed[blake3::OUT_LEN..]).unwrap();
    let elf = object::File::parse(cubin.as_slice()).unwrap();
    let kernels = elf.sections().filter_map(|code| {
        let symbol = code.name().unwrap().strip_prefix(".text.")?;
        let shared = elf.section_by_name(&format!(".nv.shared.{symbol}"));
        Some((
            code.data().unwrap().to_vec(),
            shared.map_or(0, |it| it.size()),
        ))
    });
    let mut kernels: Vec<_> = kernels.collect();
    kernels.sort();
    kernels
}

impl Subject<'_> {
    fn grade(&self, shortcuts: &str, backend: &str) -> Graded {
        let arguments = ["--backend", backend, "--seed=1", "--jobs=1", "--timings"];
        grade_with(self.submission, &arguments, |command| {
            command
                .arg("--rubric")
                .arg(self.rubric)
                .args(self.parts.iter().flat_map(|part| ["--part", part]))
                .env("WARPGRADE_SHORTCUTS", shortcuts)
                .env("WARPGRADE_NVCC", nvcc())
                .env(
                    "WARPGRADE_CACHE",
                    CACHE.with(|cache| cache.path().to_owned()),
                );
        })
    }

    /// Grades with nothing but the grader's own code in the cache, and reads what was built.
    fn build(&self, shortcuts: &str) -> (Graded, Vec<DeviceCode>) {
        let builds = CACHE.with(|cache| cache.path().join("builds"));
        let _ = fs::remove_dir_all(&builds);
        let graded = self.grade(shortcuts, "none");
        let entries = fs::read_dir(builds).into_iter().flatten();
        let mut code: Vec<_> = entries.map(|it| device_code(&it.unwrap().path())).collect();
        code.sort();
        let parts = graded.report.parts.iter();
        let compiled = parts.filter(|part| part.checks[0].status == Status::Pass);
        assert!(code.len() >= compiled.count(), "a build was not cached");
        (graded, code)
    }

    /// How each of `settings` differs from plain nvcc, and the last one's grading.
    pub fn compare(&self, settings: &[&str], simulate: bool) -> (Vec<String>, Graded) {
        let (mut last, plain_code) = self.build("none");
        let plain = last.json.clone();
        let simulated = simulate.then(|| self.grade("none", "sim").json);
        let mut differences = Vec::new();
        for &shortcuts in settings {
            let (graded, code) = self.build(shortcuts);
            let mut reports = vec![(plain.clone(), graded.json.clone())];
            if let Some(plain) = simulated.clone().filter(|_| shortcuts == ALL) {
                reports.push((plain, self.grade(shortcuts, "sim").json));
            }
            for (plain, quick) in reports.iter().filter(|(plain, quick)| plain != quick) {
                let first = plain.lines().zip(quick.lines()).find(|(a, b)| a != b);
                differences.push(format!("with {shortcuts}, the report differs: {first:?}"));
            }
            if code != plain_code {
                differences.push(format!("with {shortcuts}, the device code differs"));
            }
            last = graded;
        }
        (differences, last)
    }
}

/// How often `--timings` says that a stage ran.
pub fn times(graded: &Graded, stage: &str) -> usize {
    let row = graded
        .stderr
        .lines()
        .find_map(|line| line.strip_prefix(stage));
    row.map_or(0, |row| {
        row.split_whitespace().next().unwrap().parse().unwrap()
    })
}

//! Holding a build with shortcuts against one by plain nvcc. The binary does not show the machine
//! code that it built, so that is read back from its cache through the released `Builder`.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use object::{Object, ObjectSection};
use tempfile::TempDir;
use warpgrade::build::{Builder, Image, Stage};
use warpgrade::cache::Cache;
use warpgrade::intake::Submission;
use warpgrade::rubric::Rubric;
use warpgrade::sandbox::{Mode, Sandbox};
use warpgrade::toolchain::Toolchain;

use crate::support::report::Status;
use crate::support::{Graded, binary, grade_with, nvcc};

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

/// For each part's kernels, the machine code and the size of the static shared memory. The code
/// holds every shared-memory address.
type DeviceCode = Vec<Option<BTreeMap<String, (Vec<u8>, u64)>>>;

fn machine_code(image: &Image) -> BTreeMap<String, (Vec<u8>, u64)> {
    let elf = object::File::parse(image.cubin.as_slice()).unwrap();
    let kernels = image.kernels.iter().map(|(symbol, kernel)| {
        let code = elf.section_by_name(&format!(".text.{symbol}")).unwrap();
        let code = code.data().unwrap().to_vec();
        (kernel.name.clone(), (code, kernel.static_shared))
    });
    kernels.collect()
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
    fn build(&self, shortcuts: &str) -> (Graded, DeviceCode) {
        let cache = Cache::at(CACHE.with(|cache| cache.path().to_owned()));
        let _ = fs::remove_dir_all(cache.root().join("builds"));
        let graded = self.grade(shortcuts, "none");

        let rubric = Rubric::load(Some(self.rubric)).unwrap();
        let toolchain = Toolchain::find(&Cache::locate(), None).unwrap();
        let sandbox = Sandbox::detect(&binary(), Mode::Auto);
        let mut builder = Builder::new(toolchain, sandbox, cache, rubric.compile_seconds);
        builder.shortcuts = shortcuts.parse().unwrap();
        let stage = Stage::new(Submission::read(self.submission).unwrap()).unwrap();
        let code = graded.report.parts.iter().map(|part| {
            (part.checks[0].status == Status::Pass).then(|| {
                let parts = rubric.select(std::slice::from_ref(&part.id)).unwrap();
                let (program, _) = builder
                    .build(&rubric, &parts, &stage, NonZeroUsize::MIN)
                    .remove(0);
                machine_code(&program.unwrap().image)
            })
        });
        let code = code.collect();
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

//! References of an instructor's own, and richer calls. The six example assignments are in `tests/situations/`.

mod calls;
mod failures;
mod hopper;
mod host_arrays;
mod mistakes;
mod sums;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::report::Status;
use crate::support::{Graded, folder, grade_with, root, run, warpgrade};

/// A copy of `tests/data/own_reference/`, with the submission in `team/`.
struct Course(TempDir);

impl Course {
    fn new() -> Self {
        let course = Self(folder(&[("team/.keep", "")]));
        for file in fs::read_dir(root().join("grader/tests/data/own_reference")).unwrap() {
            let file = file.unwrap();
            let name = file.file_name().into_string().unwrap();
            let place = if name.contains(".cu") { "team/" } else { "" };
            fs::copy(file.path(), course.path(&format!("{place}{name}"))).unwrap();
        }
        course
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    #[track_caller]
    fn edit(&self, name: &str, from: &str, to: &str) -> &Self {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(from), "{from}");
        fs::write(self.path(name), text.replacen(from, to, 1)).unwrap();
        self
    }

    fn grade_with(&self, part: &str, backend: &str, adjust: impl FnOnce(&mut Command)) -> Graded {
        let arguments = ["--part", part, "--backend", backend, "--seed", "5"];
        grade_with(&self.path("team"), &arguments, |command| {
            adjust(command.arg("--rubric").arg(self.path("rubric.toml")));
        })
    }

    fn grade(&self, part: &str) -> Graded {
        self.grade_with(part, "sim", |_| ())
    }
}

#[test]
fn a_case_with_too_many_operations_is_not_simulated() {
    let grade = |factor| {
        let (course, function) = (Course::new(), "function = \"positives\"");
        let flops = format!("flops = [{factor}, 1024, 1024, 1024], {function}");
        course.edit("rubric.toml", function, &flops).grade("select")
    };
    grade(2).assert("correct", Status::Pass, "");
    let (graded, says) = (
        grade(3),
        "3.2e9 operations, and the simulator takes on at most 2.1e9",
    );
    graded.assert("launch", Status::Skipped, says);
    assert_eq!(graded.report.undecided, graded.report.max_score);
}

#[test]
fn the_manuals_example_holds() {
    let manual = fs::read_to_string(root().join("docs/own-reference.md")).unwrap();
    let first = |language: &str| {
        let block = manual.split(&format!("```{language}\n")).nth(1).unwrap();
        block.split("```").next().unwrap().to_owned()
    };
    let blur = |body: &str| {
        format!(
            "__global__ void blur(int n, float w, const float *in, float *out) {{ int i = blockIdx.x * 256 + threadIdx.x; {body} }}
            void launch_blur(int n, float w, const float *in, float *out) {{ blur<<<n / 256 + 1, 256>>>(n, w, in, out); }}"
        )
    };
    let right =
        "if (i < n) out[i] = in[i] + w * ((i ? in[i - 1] : 0) + (i + 1 < n ? in[i + 1] : 0));";
    let course = folder(&[
        ("rubric.toml", first("toml")),
        ("reference.cpp", first("cpp")),
        ("solution/blur.cu", blur(right)),
        ("starter/blur.cu", blur("")),
    ]);
    let arguments = ["rubric", "check", "rubric.toml", "--backend", "sim"];
    let ran = run(warpgrade(arguments).current_dir(&course));
    let earns = ["solution earns 10 of 10", "starter earns 0 of 10"];
    assert!(
        earns.iter().all(|it| ran.stdout.contains(it)),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
}

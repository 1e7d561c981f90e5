//! Judges, two calls, host arrays and returned values, on each backend.

use std::fs;
use std::process::Command;

use super::Course;
use crate::support::report::Status::{Error, Fail, Pass};
use crate::support::{Graded, run};

const WORK: &str = "team/work.cu";
const DOT: &str =
    "double launch_dot(long n, const double *x, const unsigned char *weights, double *products)";

/// Honest work passes, and each edit of it fails for its own reason.
fn verdicts(grade: impl Fn(&Course, &str) -> Graded) {
    for part in ["select", "dot"] {
        let graded = grade(&Course::new(), part);
        graded.assert("correct", Pass, "");
        let findings = &graded.part().findings;
        assert!(
            findings.iter().all(|it| it.kind != "read-back"),
            "{}",
            graded.stdout
        );
    }
    let checks_itself = "double own = 0; for (long i = 0; i < n; i++) own += x[i] * weights[i % 4];
        if (fabs(own - sum) > 1e-3) puts(\"mismatch\"); return sum;";
    let course = Course::new();
    course.edit(WORK, "#include", "#include <stdio.h>\n#include");
    grade(course.edit(WORK, "return sum;", checks_itself), "dot").assert("correct", Pass, "");
    let through_vectors = "std::vector<double> in(x, x + n), out(n);
        double sum = direct(n, in.data(), weights, out.data());
        return std::copy(out.begin(), out.end(), products), sum;";
    let course = Course::new();
    let staged = format!("return sum; }}\n{DOT} {{ {through_vectors}");
    course.edit(WORK, "#include", "#include <vector>\n#include");
    course.edit(WORK, "launch_dot", "direct");
    grade(course.edit(WORK, "return sum;", &staged), "dot").assert("correct", Pass, "");
    let on_the_host = "sum = 0; for (long i = 0; i < n; i++) sum += products[i]; return sum;";
    for (part, from, to, says) in [
        (
            "select",
            "return count;",
            "return count - 1;",
            "were kept, not",
        ),
        (
            "select",
            "return count;",
            "return 1 << 20;",
            "has room for 3,000",
        ),
        (
            "select",
            "return count;",
            "static int first = count; return first;",
            "were kept, not",
        ),
        (
            "select",
            "return count;",
            "cudaMemset((void *)x, 0, 4); return count;",
            "input was overwritten",
        ),
        ("dot", "return sum;", on_the_host, "answer out on the host"),
    ] {
        grade(Course::new().edit(WORK, from, to), part).assert("correct", Fail, says);
    }
}

#[test]
fn verdicts_on_the_simulator() {
    verdicts(Course::grade);
}

#[test]
fn verdicts_through_a_stand_in_for_the_driver() {
    let driver = Course::new();
    let mut build = Command::new("g++");
    build.args("-O1 -shared -fPIC -Iteam driver.cpp -o libcuda.so".split(' '));
    let built = run(build.current_dir(driver.path("")));
    assert_eq!(built.status, 0, "{}", built.stderr);
    verdicts(|course, part| {
        course.grade_with(part, "gpu", |command| {
            command.env("LD_LIBRARY_PATH", driver.path(""));
        })
    });
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn verdicts_on_a_gpu() {
    verdicts(|course, part| course.grade_with(part, "gpu", |_| ()));
}

#[test]
fn a_reference_may_be_rust_and_then_needs_rustc() {
    let course = Course::new();
    course.edit("rubric.toml", "reference.cpp", "reference.rs");
    course.grade("select").assert("correct", Pass, "");
    course.edit(WORK, "return count;", "return count - 1;");
    course
        .grade("select")
        .assert("correct", Fail, "were kept, not");
    course.edit(
        "reference.rs",
        "fn positives",
        "// Not in the cache.\nfn positives",
    );
    let without = course.grade_with("select", "sim", |command| {
        command.env("PATH", "/usr/bin:/bin");
    });
    if !std::path::Path::new("/usr/bin/rustc").exists() {
        assert!(
            without.stdout.contains("rustc was not found"),
            "{}",
            without.stdout
        );
        assert!(without.part().checks.iter().any(|it| it.status == Error));
    }
}

#[test]
fn a_built_in_kernel_takes_a_workspace_and_an_rmse() {
    let course = Course::new();
    let rubric = r#"
        format = 1
        name = "Copy"
        [[part]]
        id = "copy"
        file = "copy.cu"
        call = "launch({src}, {dest}, {workspace})"
        buffers = [
          { name = "src", type = "f32", shape = [32], fill = "random" },
          { name = "dest", type = "f32", shape = [32], fill = "poison" },
          { name = "workspace", type = "f32", bytes = "size()", fill = "zero" },
        ]
        # outputs
        reference = { kernel = "copy", inputs = ["src"], output = "dest" }
        deadline_seconds = 2
        check = [{ id = "correct", points = 1 }]"#;
    let source = "__global__ void copy(float *from, float *to) { to[threadIdx.x] = from[threadIdx.x] + 1e-4f; }
        int size() { return 128; }
        void launch(float *src, float *dest, float *between) { copy<<<1, 32>>>(src, between); copy<<<1, 32>>>(between, dest); }";
    fs::write(course.path("rubric.toml"), rubric).unwrap();
    fs::write(course.path("team/copy.cu"), source).unwrap();
    let exact = course.grade("copy");
    let message = &exact.assert("correct", Fail, "32 of 32 elements").message;
    assert!(!message.contains("overwritten"), "{message}");
    course.edit(
        "rubric.toml",
        "# outputs",
        "outputs = [{ name = 'dest', rmse = 3e-4 }]",
    );
    course.grade("copy").assert("correct", Pass, "");
    course.edit("rubric.toml", "3e-4", "1e-4");
    course
        .grade("copy")
        .assert("correct", Fail, "The RMSE of dest is 2.00e-4");
    course.edit("team/copy.cu", "return 128;", "return -128;");
    course
        .grade("copy")
        .assert("launch", Fail, "bytes as `workspace`");
}

//! `warpgrade rubric check` on a rubric that names a solution and a starter.

use std::process::Command;

use crate::support::{Finished, folder, run, warpgrade};

const RUBRIC: &str = r#"
format = 1
name = "Copy"
solution = "solution"
starter = "starter"

[[part]]
id = "copy"
file = "copy.cu"
call = "launch({src}, {dest})"
buffers = [
  { name = "src", type = "i32", shape = [32], fill = "random" },
  { name = "dest", type = "i32", shape = [32], fill = "poison" },
]
reference = { kernel = "copy", inputs = ["src"], output = "dest" }
deadline_seconds = 2

[[part.check]]
id = "correct"
points = 3

[[part.check]]
id = "bandwidth"
needs = ["correct"]
points = 2
min_tb_per_s = 1
"#;

const RIGHT: &str = "dest[threadIdx.x] = src[threadIdx.x];";
const EMPTY: &str = "";

fn source(kernel: &str) -> String {
    format!(
        "__global__ void copy(int *src, int *dest) {{ {kernel} }}\n\
         void launch(int *src, int *dest) {{ copy<<<1, 32>>>(src, dest); }}\n"
    )
}

/// Checks `rubric`, from another folder than its own, beside a solution and a starter with these kernels.
fn check_with(rubric: &str, kernels: [&str; 2], adjust: impl FnOnce(&mut Command)) -> Finished {
    let course = folder(&[
        ("rubric.toml", rubric.to_owned()),
        ("solution/copy.cu", source(kernels[0])),
        ("starter/copy.cu", source(kernels[1])),
        ("notes/other.cu", String::new()),
    ]);
    let mut command = warpgrade(["rubric", "check", "--backend", "sim"]);
    adjust(command.arg(course.path().join("rubric.toml")));
    run(&mut command)
}

#[track_caller]
fn assert_ends(finished: &Finished, status: i32, says: &[&str]) {
    let said = format!("{}{}", finished.stdout, finished.stderr);
    assert!(
        finished.status == status && says.iter().all(|words| said.contains(words)),
        "status {}:\n{said}",
        finished.status
    );
}

#[test]
fn the_solution_earns_what_can_be_decided_and_the_starter_nothing() {
    let says = [
        "solution earns 3 of 5 points; this machine cannot decide 2",
        "undecided copy/bandwidth",
        "starter earns 0 of 5 points.",
        "fails copy/correct",
    ];
    assert_ends(&check_with(RUBRIC, [RIGHT, EMPTY], |_| ()), 0, &says);
}

#[test]
fn a_failing_solution_and_an_earning_starter_are_each_objected_to() {
    let solution = ["the solution fails a check", "solution earns 0 of 5"];
    assert_ends(&check_with(RUBRIC, [EMPTY, EMPTY], |_| ()), 1, &solution);
    let starter = ["the starter earns points", "earns copy/correct"];
    assert_ends(&check_with(RUBRIC, [RIGHT, RIGHT], |_| ()), 1, &starter);
    let both = [solution, starter].concat();
    assert_ends(&check_with(RUBRIC, [EMPTY, RIGHT], |_| ()), 1, &both);
}

#[test]
fn a_folder_that_is_absent_or_holds_no_part_proves_nothing() {
    for (name, says) in [("absent", "absent"), ("notes", "has no copy.cu")] {
        let rubric = RUBRIC.replace("starter = \"starter\"", &format!("starter = {name:?}"));
        let finished = check_with(&rubric, [RIGHT, EMPTY], |_| ());
        assert_ends(&finished, 2, &["`starter`", says]);
    }
}

#[test]
fn an_error_of_the_graders_is_neither_proof_nor_objection() {
    let unmodelled = format!(
        "{RIGHT} }}\nint early = [] {{ cudaArray_t a = 0; return cudaFreeArray(a); }}();\nvoid rest() {{"
    );
    let finished = check_with(RUBRIC, [&unmodelled, EMPTY], |_| ());
    assert_ends(&finished, 3, &["error copy/launch", "not proved"]);
}

#[test]
fn a_rubric_that_names_neither_needs_no_compiler() {
    let rubric = RUBRIC.replace("solution = \"solution\"\nstarter = \"starter\"\n", "");
    let finished = check_with(&rubric, [EMPTY, RIGHT], |command| {
        command.env("WARPGRADE_NVCC", "/absent");
    });
    assert_ends(&finished, 0, &["valid", "nothing was graded"]);
}

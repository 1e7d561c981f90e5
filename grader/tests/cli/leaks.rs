//! Rules of a rubric that must hold all the way to the output.

use std::fs;

use crate::support::report::Status;
use crate::support::{LOAD, edited_rubric, folder, grade, launcher, platforms, run, warpgrade};

/// The exit status and `results.json` of a part 0 whose launcher runs `body`.
fn on_gradescope(body: &str, rubric: &str) -> (i32, serde_json::Value) {
    let submission = folder(&[(LOAD, launcher(body))]);
    let mut command = warpgrade([
        "check",
        "--part",
        "load",
        "--backend",
        "none",
        "--seed",
        "1",
        "--format",
        "gradescope",
        "--rubric",
        rubric,
    ]);
    let status = run(command.current_dir(&submission)).status;
    (
        status,
        platforms::gradescope(&fs::read_to_string(submission.path().join("results.json")).unwrap()),
    )
}

#[test]
fn what_gradescope_shows_does_not_depend_on_a_hidden_gate() {
    let (_folder, rubric) = edited_rubric(&[("note_threads_above = 1", "visibility = \"hidden\"")]);
    let [passing, failing] = [1, 2].map(|blocks| {
        let (_, results) = on_gradescope(&format!("kernel<<<{blocks}, 1>>>();"), &rubric);
        let mut tests = results["tests"].as_array().unwrap().clone();
        tests.retain(|test| test["visibility"] == "visible");
        (results["output"].clone(), tests)
    });
    assert_eq!(passing, failing);
    assert!(!passing.1.is_empty());
}

#[test]
fn a_call_that_the_grader_does_not_model_is_explained_on_gradescope() {
    let (_folder, rubric) = edited_rubric(&[]);
    let (status, results) =
        on_gradescope("CUmodule module; cuModuleLoad(&module, \"x\");", &rubric);
    assert_eq!(
        (status, &results["extra_data"]["undecided"]),
        (3, &10.into())
    );
    assert!(
        results["tests"].to_string().contains("cuModuleLoad")
            && results["output"].to_string().contains("ask staff")
    );
}

#[test]
fn the_launcher_is_told_of_the_sms_of_the_rubrics_card() {
    let source = launcher(
        "cudaDeviceProp card; cudaGetDeviceProperties(&card, 0); kernel<<<card.multiProcessorCount, 1>>>();",
    );
    let submission = folder(&[(LOAD, source)]);
    for (card, says) in [
        ("PCIe\"]", "114 blocks"),
        ("Unheard-of\"]\nsms = 60", "60 blocks"),
    ] {
        let (_folder, rubric) = edited_rubric(&[("80GB HBM3\"]", card)]);
        let graded = grade(
            submission.path(),
            &["--part", "load", "--backend", "none", "--rubric", &rubric],
        );
        graded.assert("single-block", Status::Fail, says);
    }
}

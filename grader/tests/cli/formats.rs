//! The formats that CI platforms read.

use std::fs;

use crate::support::platforms::{self, CLASSROOM};
use crate::support::{LOAD, folder, launcher, run, warpgrade};

/// The most that GitHub accepts as a step's summary.
const SUMMARY_BYTES: usize = 1 << 20;

#[test]
fn a_launcher_that_prints_fifty_megabytes_of_commands_issues_none() {
    let flood = r#"for (int i = 0; i < 1000000; i++) puts("::add-mask::x\n ##[error]y </details><img src=x> ```\x1b[2J");"#;
    let repository = folder(&[
        (".git/HEAD", String::new()),
        (&format!("lab/{LOAD}"), launcher(flood)),
    ]);
    let mut command = warpgrade(["check", "lab", "--part", "load", "--backend", "none"]);
    for format in [
        "terminal",
        "json",
        "junit",
        "github",
        "gradescope",
        "classroom50",
        "html",
    ] {
        command.args(["--format", format]);
    }
    command
        .current_dir(&repository)
        .envs(CLASSROOM)
        .env("GITHUB_ACTIONS", "true");
    let finished = run(command.env("GITHUB_STEP_SUMMARY", "summary.md"));
    assert_eq!(finished.status, 1, "{}", finished.stderr);
    assert!(finished.stdout.contains("add-mask") && finished.stdout.len() < 1 << 20);
    let found = platforms::annotations(&(finished.stdout + &finished.stderr));
    assert_eq!(found[0].properties["title"], "load: launch failed");
    let read = |name| fs::read_to_string(repository.path().join(name)).unwrap();
    let page = read("feedback.html");
    assert!(page.contains("img src=x") && page.len() < 1 << 20);
    assert!(!page.contains("<img") && !page.contains('\x1b'));
    for name in ["summary.md", "release-body.md"] {
        assert!(platforms::summary(&read(name)).contains("</details><img src=x> ```"));
    }
    assert_eq!(platforms::gradescope(&read("results.json"))["score"], 0);
    assert_eq!(
        platforms::classroom50(&read("result.json"))["owner"],
        "group-7"
    );
}

#[test]
fn under_github_actions_an_error_is_annotated_at_its_line_in_the_repository() {
    let earlier = "x".repeat(SUMMARY_BYTES - 400);
    let source = format!("labs/a,b/{LOAD}");
    let repository = folder(&[
        (".git/HEAD", String::new()),
        (&source, launcher("undeclared();")),
        ("summary.md", earlier.clone()),
    ]);
    let summary = repository.path().join("summary.md");
    let mut command = warpgrade(["check", "a,b", "--part", "load", "--backend", "none"]);
    command
        .current_dir(repository.path().join("labs"))
        .env("GITHUB_ACTIONS", "true");
    let finished = run(command.env("GITHUB_STEP_SUMMARY", &summary));
    assert!(
        finished.stdout.starts_with("::stop-commands::")
            && finished.stdout.contains("FAIL compiles")
    );
    let error = &platforms::annotations(&finished.stdout)[0];
    assert_eq!(
        [
            &error.level,
            &error.properties["file"],
            &error.properties["line"]
        ],
        ["error", &source, "7"]
    );
    assert!(error.message.contains("undeclared"));
    let summary = fs::read_to_string(summary).unwrap();
    assert!(
        summary.len() <= SUMMARY_BYTES
            && summary.strip_prefix(&earlier).unwrap().contains("0 of 10")
    );
}

#[test]
fn a_fault_of_the_machine_leaves_no_score() {
    let submission = folder(&[("results.json", r#"{"score": 100}"#)]);
    let mut command = warpgrade([
        "check",
        "--format",
        "gradescope",
        "--format",
        "github",
        "--format",
        "classroom50",
    ]);
    let finished = run(command
        .current_dir(&submission)
        .envs(CLASSROOM)
        .env("WARPGRADE_NVCC", "/bin/false"));
    assert_eq!(finished.status, 3);
    assert!(
        !submission.path().join("results.json").exists()
            && finished.stderr.contains("was not written")
    );
    let result =
        platforms::classroom50(&fs::read_to_string(submission.path().join("result.json")).unwrap());
    assert_eq!(result["max-score"], 0);
    let found = platforms::annotations(&finished.stdout);
    assert!(
        found.len() == 2 && found[1].message.contains("0 lost, 100 undecided"),
        "{found:?}"
    );
}

#[test]
fn classroom50_outside_its_runner_names_the_missing_variable() {
    let empty = folder::<&str>(&[]);
    let finished = run(warpgrade(["check", "--format", "classroom50"])
        .current_dir(&empty)
        .envs(CLASSROOM)
        .env_remove("COMMIT_URL"));
    assert!(
        finished.status == 2 && finished.stderr.contains("COMMIT_URL"),
        "{}",
        finished.stderr
    );
}

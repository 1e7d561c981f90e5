//! The formats that CI platforms read.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use warpgrade::report::classroom50::{self, Identity};
use warpgrade::report::{
    Bandwidth, Check, Finding, Part, Place, Points, Provenance, Report, Status, github, gradescope,
    markdown, terminal,
};
use warpgrade::rubric::{self, Rubric};

use crate::support::platforms::{self, CLASSROOM, list};
use crate::support::{LOAD, folder, launcher, run, warpgrade};

const TRAPS: [&str; 18] = [
    "\n::add-mask::x",
    "\r::error::x",
    "\n\u{a0} ::debug::x",
    "##[error]",
    "#",
    "%0A",
    "::",
    ",line=1",
    "\n```\n",
    "``````````````````",
    "</details>",
    "<img src=x>",
    "![a](b)",
    "*a*",
    "|",
    "\x1b[31m",
    "\0",
    "\n",
];

fn check(id: &str, status: Status, undecided: bool, points: f64) -> Check {
    let max_points = Points::try_from(points).unwrap();
    let points = if status == Status::Pass {
        max_points
    } else {
        Points::ZERO
    };
    Check {
        id: id.into(),
        status,
        points,
        max_points,
        undecided,
        message: format!("About {id}."),
        hint: None,
        place: None,
    }
}

fn report(parts: Vec<Part>) -> Report {
    Report::new(
        "Lab".into(),
        Provenance::default(),
        false,
        Vec::new(),
        parts,
    )
}

/// A right copy, timed at 2.5 TB/s, whose `bandwidth` check came out as given.
fn timed(status: Status, undecided: bool) -> Report {
    let checks = vec![
        check("correct", Status::Pass, false, 10.0),
        check("bandwidth", status, undecided, 7.5),
    ];
    let mut part = Part {
        id: "memcpy".into(),
        title: "Copy".into(),
        checks,
        ..Part::default()
    };
    part.facts.bandwidth = Some(Bandwidth {
        tb_per_s: 2.5,
        slowest_tb_per_s: 2.4,
        fastest_tb_per_s: 2.6,
        replays: 20,
        control_tb_per_s: 3.0,
    });
    report(vec![part])
}

/// A failed part with `text` wherever a submission has a say.
fn saying(text: &str) -> Part {
    let place = Some(Place {
        file: format!("{text:.200}"),
        line: 7,
        source: format!("{text:.200}"),
    });
    Part {
        id: "load".into(),
        title: format!("Part {text:.200}"),
        checks: vec![Check {
            message: text.into(),
            place: place.clone(),
            ..check("correct", Status::Fail, false, 10.0)
        }],
        findings: vec![Finding::new("hazard", format!("{text:.200}!")).at(place)],
        output: text.into(),
        compiler_output: text.into(),
        ..Part::default()
    }
}

fn for_gradescope(report: &Report, rubric: &str) -> Value {
    let rubric = Rubric::parse(rubric, Path::new("rubric.toml")).unwrap();
    platforms::gradescope(&gradescope::render(report, &rubric).unwrap().unwrap())
}

fn for_classroom50(report: &Report) -> Value {
    let variable = |name: &str| {
        CLASSROOM
            .iter()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value.to_string())
    };
    let identity = Identity::read(variable).unwrap();
    platforms::classroom50(&classroom50::render(report, &identity, jiff::Timestamp::now()).unwrap())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), failure_persistence: None, cases: 128, ..Config::default() })]

    #[test]
    fn any_text_stays_text(pieces in proptest::collection::vec(
        prop_oneof![any::<char>().prop_map(String::from), proptest::sample::select(&TRAPS[..]).prop_map(String::from)],
        0..16,
    )) {
        let report = report(vec![saying(&pieces.concat())]);
        let log = github::without_commands(&terminal::render(&report), 1) + &github::annotations(&report, Path::new("lab"));
        let found = platforms::annotations(&log);
        prop_assert_eq!(found.iter().map(|one| one.level.as_str()).collect::<Vec<_>>(), ["error", "warning", "notice"]);
        prop_assert_eq!(&found[0].properties["line"], "7");
        prop_assert!(platforms::annotations(&github::defused(&pieces.concat())).is_empty());
        prop_assert!(platforms::summary(&markdown::render(&report, github::SUMMARY_BYTES)).contains("|0|0|10|correct: failed|"));
        prop_assert_eq!(&for_gradescope(&report, rubric::DEFAULT)["tests"][0]["status"], "failed");
        prop_assert_eq!(&for_classroom50(&report)["max-score"], 10);
    }
}

#[test]
fn fifty_megabytes_and_many_failures_fit_every_limit() {
    let flood = |bytes: usize| saying(&TRAPS.concat().repeat(bytes / TRAPS.concat().len() + 1));
    let mut report = report(vec![flood(50 << 20)]);
    assert_eq!(for_gradescope(&report, rubric::DEFAULT)["score"], 0);
    assert_eq!(for_classroom50(&report)["score"], 0);
    report.parts.extend(vec![flood(10_000); 59]);
    let found = platforms::annotations(&github::annotations(&report, Path::new("")));
    assert_eq!(found.len(), 21);
    assert!(found[20].message.contains("100 more"), "{found:?}");
    let summary = platforms::summary(
        &markdown::render(&report, github::SUMMARY_BYTES).replace("`report.json`", "it"),
    );
    assert!(summary.contains("|The rest does not fit"));
    assert_eq!(markdown::render(&report, 10), "");
}

#[test]
fn undecided_points_are_neither_won_nor_lost() {
    let report = timed(Status::Skipped, true);
    let results = for_gradescope(&report, rubric::DEFAULT);
    let expected = json!({"name": "Copy: bandwidth (7.5 points undecided)", "output": "About bandwidth.", "visibility": "visible"});
    assert_eq!(
        (&results["score"], &results["tests"][1]),
        (&json!(10), &expected)
    );
    assert_eq!(results["leaderboard"], json!([]));

    let result = for_classroom50(&report);
    assert_eq!(
        (&result["score"], list(&result["tests"]).len()),
        (&result["max-score"], 1)
    );

    let said = "10 of 17.5 points won, 0 lost, 7.5 undecided.";
    let found = platforms::annotations(&github::annotations(&report, Path::new("")));
    assert!(found.len() == 1 && found[0].level == "notice" && found[0].message.starts_with(said));
    assert!(platforms::summary(&markdown::render(&report, 10_000)).contains(said));
}

#[test]
fn fractions_are_scaled_for_classroom50_not_rounded() {
    let result = for_classroom50(&timed(Status::Fail, false));
    assert_eq!(
        (&result["score"], &result["max-score"]),
        (&json!(100), &json!(175))
    );
}

#[test]
fn a_judged_speed_ranks_unless_its_check_is_hidden() {
    let report = timed(Status::Fail, false);
    let results = for_gradescope(&report, rubric::DEFAULT);
    assert_eq!(
        results["leaderboard"],
        json!([{"name": "memcpy bandwidth (TB/s)", "value": 2.5}])
    );
    assert_eq!(
        for_gradescope(&timed(Status::Skipped, false), rubric::DEFAULT)["leaderboard"],
        json!([])
    );

    let hidden = rubric::DEFAULT.replace(
        "id = \"bandwidth\"",
        "id = \"bandwidth\"\nvisibility = \"after_published\"",
    );
    let results = for_gradescope(&report, &hidden);
    let visibilities: Vec<_> = list(&results["tests"])
        .iter()
        .map(|test| &test["visibility"])
        .collect();
    assert_eq!(
        visibilities,
        ["visible", "after_published", "after_published"]
    );
    assert_eq!(results["leaderboard"], json!([]));
    assert!(!results["output"].as_str().unwrap().contains("17.5"));
}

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
    let earlier = "x".repeat(github::SUMMARY_BYTES - 400);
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
        summary.len() <= github::SUMMARY_BYTES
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

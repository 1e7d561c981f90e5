//! The renderers, given reports that no real grading would readily produce.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use warpgrade::report::classroom50::{self, Identity};
use warpgrade::report::{
    Bandwidth, Check, Finding, Part, Place, Points, Provenance, Report, Status, github, gradescope,
    html, junit, markdown, terminal,
};
use warpgrade::rubric::{self, Rubric};

use crate::support::platforms::{self, CLASSROOM, list};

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
fn a_finding_of_a_courses_own_kind_reaches_every_output() {
    let (kind, message) = ("house-style", "Name the kernel after its part");
    let mut report = timed(Status::Fail, false);
    report.parts[0].findings.push(Finding::new(kind, message));
    let json = report.to_json().unwrap();
    let read_back: Report = serde_json::from_str(&json).unwrap();
    assert_eq!(read_back.parts[0].findings[0].kind, kind);
    assert_eq!(read_back, report);

    let outputs = [
        json,
        terminal::render(&report),
        markdown::render(&report, github::SUMMARY_BYTES),
        html::render(&report).unwrap(),
        String::from_utf8(junit::render(&report).unwrap()).unwrap(),
        github::annotations(&report, Path::new("")),
        for_gradescope(&report, rubric::DEFAULT).to_string(),
    ];
    for output in outputs {
        assert!(
            output.contains(kind) && output.contains(message),
            "{output}"
        );
    }
    // Classroom 50's result has no place for a finding.
    assert_eq!(for_classroom50(&report)["score"], 100);
}

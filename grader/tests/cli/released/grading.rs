//! A course's own grading tool, built on `Grader`.

use std::num::NonZeroUsize;

use warpgrade::build::Shortcuts;
use warpgrade::doctor::{self, Health};
use warpgrade::evidence::Evidence;
use warpgrade::grade::{self, BackendChoice, Grader, Options};
use warpgrade::intake::Submission;
use warpgrade::report::{Backend, Points, Report, Status, junit};
use warpgrade::rubric::{Part, Rubric, Rule};
use warpgrade::sandbox::Mode;
use warpgrade_reference::swizzle::Swizzle;

use crate::support::{binary, lab, nvcc};

pub const SEED: u64 = 7;

pub fn on_the_simulator() -> Options {
    Options {
        backend: BackendChoice::Sim,
        sandbox: Mode::Auto,
        seed: SEED,
        fetch_nvcc: false,
        jobs: NonZeroUsize::MIN,
        shortcuts: Shortcuts::NONE,
        helper: binary(),
    }
}

pub fn solution() -> Submission {
    Submission::read(&lab("solution")).unwrap()
}

pub fn load(rubric: &Rubric) -> Vec<&Part> {
    rubric.select(&["load".to_owned()]).unwrap()
}

fn grade_load(rubric: &Rubric) -> Report {
    let grader = Grader::new(rubric, &on_the_simulator(), &|_| ()).unwrap();
    grader.grade(solution(), &load(rubric), &|_| ())
}

/// The match has no wildcard, so a new status would stop this, and a course's tool, from compiling.
fn outcomes(report: &Report) -> Vec<String> {
    let checks = report.parts.iter().flat_map(|part| &part.checks);
    let outcomes = checks.map(|check| {
        let verb = match check.status {
            Status::Pass => "passes",
            Status::Fail => "fails",
            Status::Skipped => "is skipped",
            Status::Error => "errs",
        };
        format!("{} {verb}", check.id)
    });
    outcomes.collect()
}

#[test]
fn the_solution_earns_its_part() {
    let report = grade_load(&Rubric::load(None).unwrap());
    let ids = ["compiles", "launch", "single-block", "uses-tma", "correct"];
    assert_eq!(outcomes(&report), ids.map(|id| format!("{id} passes")));
    assert_eq!((report.score.value(), report.run.seed), (10.0, SEED));
    assert!(report.to_json().unwrap().contains("\"schema\": 1"));
    let xml = String::from_utf8(junit::render(&report).unwrap()).unwrap();
    assert_eq!(xml.matches("<testcase ").count(), ids.len());
}

#[test]
fn the_reference_crate_swizzles_an_offset() {
    assert_eq!(Swizzle::Bytes64.apply(128), 144);
}

#[test]
fn edits_to_a_loaded_rubric_count() {
    let mut rubric = Rubric::load(None).unwrap();
    rubric.name = "Our own lab".into();
    for check in &mut rubric.parts[0].checks {
        if matches!(check.rule, Rule::Correct { .. }) {
            check.points = Points::try_from(12.5).unwrap();
        }
    }
    let report = grade_load(&rubric);
    assert_eq!(
        (report.assignment.as_str(), report.score.value()),
        ("Our own lab", 12.5)
    );

    // The solution launches one thread.
    let gate = &mut rubric.parts[0].checks[2];
    gate.rule = Rule::Warps { min_warps: 2 };
    gate.hint = Some("Our own hint.".into());
    let report = grade_load(&rubric);
    let gate = &report.parts[0].checks[2];
    assert_eq!(
        (gate.status, gate.hint.as_deref()),
        (Status::Fail, Some("Our own hint."))
    );
    assert_eq!(
        (report.score.value(), report.max_score.value()),
        (0.0, 12.5)
    );
}

#[test]
fn stored_evidence_is_scored_as_the_grader_would_score_it() {
    let rubric = Rubric::load(None).unwrap();
    let grader = Grader::new(&rubric, &on_the_simulator(), &|_| ()).unwrap();
    let parts = load(&rubric);
    let run = grader.provenance(&solution(), 0);
    assert_eq!(
        (run.backend, run.seed, &run.device),
        (Backend::Sim, SEED, &None)
    );
    assert_eq!(
        (&run.source_hash, &run.rubric_hash),
        (&solution().hash(), &rubric.hash)
    );

    let prepared = grader.prepare(solution(), &parts, NonZeroUsize::MIN, &|_| ());
    let evidence = grader.run(prepared, 0, &|_| ());
    let stored: Vec<Evidence> =
        serde_json::from_str(&serde_json::to_string(&evidence).unwrap()).unwrap();
    assert_eq!(stored, evidence);

    let report = grade::score(&rubric, &parts, &stored, run, grader.notes().to_vec());
    assert_eq!(report.score.value(), 10.0);
    assert_eq!(report, grader.grade(solution(), &parts, &|_| ()));
}

#[test]
fn an_ungraded_submission_has_every_point_undecided() {
    let rubric = Rubric::load(None).unwrap();
    let report = grade::ungraded(
        &rubric,
        &load(&rubric),
        &solution(),
        SEED,
        "The disk is full.",
    );
    assert_eq!(
        (report.score.value(), report.undecided.value()),
        (0.0, 10.0)
    );
    assert_eq!(outcomes(&report)[0], "compiles errs");
    assert_eq!(report.parts[0].checks[0].message, "The disk is full.");
}

#[test]
fn the_doctor_finds_the_compiler() {
    let found = doctor::examine(&Rubric::load(None).unwrap(), &binary(), None);
    let subjects: Vec<_> = found.iter().map(|one| one.subject).collect();
    assert_eq!(subjects, ["compiler", "driver", "card", "sandbox", "cache"]);
    assert_eq!(found[0].health, Health::Good);
    assert!(found[0].detail.contains(nvcc().to_str().unwrap()));
}

//! The fixtures, on a machine with no GPU. Each situation's own verdict is in `tests/situations/`.

mod deletions;

use std::collections::BTreeSet;

use warpgrade_simulator::FlawKind;

use crate::support::assignment::Assignment;
use crate::support::report::{Check, Status};
use crate::support::situation::{Situation, is_speed};
use crate::support::{edited_rubric, folder, grade, lab};

#[test]
fn every_kind_of_hazard_has_a_situation() {
    let covered: BTreeSet<_> = Situation::paths()
        .iter()
        .flat_map(|path| Situation::named(path).hazards)
        .collect();
    // Those after `peer-exited` concern the tensor cores and allocations, and have tests of their own.
    let kinds = FlawKind::ALL
        .iter()
        .filter(|&&kind| kind <= FlawKind::PeerExited);
    let missing: Vec<_> = kinds
        .filter(|kind| !covered.contains(kind.name()))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_solution_is_correct_in_all_six_parts_and_its_speed_is_undecided() {
    let graded = grade(&lab("solution"), &["--backend", "sim", "--seed", "7"]);
    assert_eq!((graded.status, graded.report.provisional), (0, true));
    assert!(
        graded
            .report
            .parts
            .iter()
            .all(|part| part.findings.is_empty())
    );
    assert_eq!(graded.report.wrong_estimates("lab9/solution"), [""; 0]);
    insta::assert_snapshot!(graded.stdout);
}

#[test]
fn the_simulator_decides_all_but_speed_for_the_histogram_and_the_multicast() {
    for name in ["histogram", "multicast"] {
        let graded = Assignment::named(name).grade_own("solution", &["--backend", "sim"]);
        let is_as_due = |check: &Check| {
            check.undecided == is_speed(check) && (check.undecided || check.status == Status::Pass)
        };
        assert!(
            graded.part().checks.iter().all(is_as_due) && graded.part().findings.is_empty(),
            "{}",
            graded.stdout
        );
    }
}

#[test]
fn the_simulator_decides_lab_10_at_full_size_and_says_that_it_sampled() {
    let graded = Assignment::named("lab10").grade_own("solution", &["--backend", "sim"]);
    let report = &graded.report;
    let outcome = (graded.status, report.score, report.undecided);
    assert_eq!(outcome, (0, 50.0, 50.0), "{}", graded.stdout);
    for part in &report.parts {
        let correct = part.checks.iter().find(|check| check.id == "correct");
        let is_sampled = correct.unwrap().message.contains("sample");
        assert_eq!(is_sampled, part.id == "matmul");
        assert!(part.findings.is_empty(), "{}", graded.stdout);
    }
}

#[test]
fn each_starter_scores_nothing_with_one_failure_a_part() {
    for assignment in Assignment::all() {
        let graded = assignment.grade_own("starter", &["--backend", "none"]);
        let report = &graded.report;
        assert_eq!(
            (graded.status, report.score, report.undecided),
            (1, 0.0, 0.0)
        );
        for part in &report.parts {
            let failed: Vec<_> = part
                .checks
                .iter()
                .filter(|check| check.status == Status::Fail)
                .map(|check| &check.id)
                .collect();
            assert_eq!(failed, ["launch"], "{}", part.id);
        }
    }
}

#[test]
fn with_no_backend_the_plan_still_decides_and_nothing_is_earned() {
    for (name, gate) in [
        ("wrong-131080-bytes", "shared-memory"),
        ("fake-plain-copy-kernel", "uses-tma"),
        ("fake-unswizzled-map", "swizzle-mode"),
    ] {
        let graded = Situation::named(name).grade("none", &[]);
        graded.assert(gate, Status::Fail, "");
        assert_eq!(
            (graded.report.score, graded.report.undecided),
            (0.0, 0.0),
            "{name}"
        );
    }
    let graded = Situation::named("wrong-added-twice").grade("none", &[]);
    assert!(
        graded
            .assert("correct", Status::Skipped, "No kernels were run")
            .undecided
    );
    assert_eq!(
        (graded.status, graded.report.score, graded.report.undecided),
        (0, 0.0, graded.report.max_score)
    );
}

#[test]
fn a_hazard_costs_points_only_if_the_rubric_says_so() {
    let submission = folder::<&str>(&[]);
    Situation::named("flaw-exit-before-store-ends").lay_out(submission.path());
    let hint = "hint = \"Wait on the barrier before the store, then commit the store and wait for its group.\"";
    let more = "[[part.check]]\nid = \"no-hazards\"\npoints = 2\n\n[[part.check]]\nid = \"aligned\"\nkind = \"no-hazards\"\nhazards = [\"misaligned\"]\npoints = 1";
    let (_folder, rubric) = edited_rubric(&[(hint, more)]);
    let graded = grade(
        submission.path(),
        &["--part", "store", "--backend", "sim", "--rubric", &rubric],
    );
    graded.assert("no-hazards", Status::Fail, "exit-with-copies-in-flight");
    assert_eq!(graded.report.score, 11.0);
}

#[test]
fn the_default_hazards_include_the_use_of_a_block_that_has_exited() {
    let submission = folder::<&str>(&[]);
    Situation::named("multicast/flaw-peer-may-have-exited").lay_out(submission.path());
    // The other blocks dawdle, so that the first has exited whatever the seed.
    let file = submission.path().join("tma-multicast.cu");
    let dawdle =
        "for (volatile int i = 0; i < 2000 * rank; i = i + 1) {}\nconst int count = *cluster";
    let source = std::fs::read_to_string(&file).unwrap();
    let source = source.replace(
        "const int count = *cluster",
        &format!("wait(&bar, 0);\n{dawdle}"),
    );
    std::fs::write(file, source).unwrap();
    let strict = Assignment::named("multicast").with_parts_changed(|_, part| {
        let check = toml::toml! {
            id = "no-hazards"
            points = 1
        };
        part["check"].as_array_mut().unwrap().push(check.into());
    });
    let graded = strict.grade(submission.path(), &["--backend", "sim"], &[]);
    graded.assert("no-hazards", Status::Fail, "out-of-bounds");
}

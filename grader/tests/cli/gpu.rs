//! Tests that need a Hopper GPU. `ci/test-gpu` runs them.

use std::process::Command;
use std::{fs, thread};

use warpgrade::report::Status;

use crate::situations::simulator_differences;
use crate::support::situation::{Situation, for_all};
use crate::support::{Graded, edited_rubric, folder, grade, lab, nvcc, root, run};

/// On another Hopper card the thresholds stay undecided, and everything else must hold.
fn is_h100(graded: &Graded) -> bool {
    graded.report.run.device.as_deref() == Some(warpgrade::record::h100::NAME)
}

fn card_differences(situation: &Situation, graded: &Graded) -> Vec<String> {
    situation.differences(graded, |check| check.id == "bandwidth" && !is_h100(graded))
}

/// What a file prints when it is built and run the ordinary way.
fn by_hand(source: &std::path::Path) -> String {
    let scratch = folder::<&str>(&[]);
    let program = scratch.path().join("program");
    let flags = [
        "-O3",
        "-gencode=arch=compute_90a,code=sm_90a",
        "-lcuda",
        "-I",
    ];
    let built = run(Command::new(nvcc())
        .args(flags)
        .arg(lab("starter"))
        .arg(source)
        .arg("-o")
        .arg(&program));
    assert_eq!(built.status, 0, "{}", built.stderr);
    run(&mut Command::new(program)).stdout
}

#[test]
#[ignore = "needs an H100"]
fn the_solution_scores_100_and_the_starter_0() {
    let solution = grade(
        &lab("solution"),
        &["--backend", "gpu", "--sandbox", "require"],
    );
    let report = &solution.report;
    assert_eq!(
        (solution.status, report.score.value(), report.provisional),
        (0, 100.0, false),
        "{}",
        solution.stdout
    );
    let starter = grade(&lab("starter"), &["--backend", "gpu"]);
    assert_eq!(
        (
            starter.status,
            starter.report.score.value(),
            starter.report.undecided.value()
        ),
        (1, 0.0, 0.0)
    );
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn every_situation_gets_its_verdict_from_the_card_and_from_the_simulator() {
    for_all(|situation| {
        let card = situation.grade("gpu", &[]);
        for speed in card
            .report
            .parts
            .iter()
            .filter_map(|part| part.facts.bandwidth)
        {
            println!("{:.3} TB/s {}", speed.tb_per_s, situation.name);
        }
        let simulated = simulator_differences(situation, &situation.grade("sim", &[]));
        let labelled = simulated
            .into_iter()
            .map(|difference| format!("on the simulator, {difference}"));
        card_differences(situation, &card)
            .into_iter()
            .chain(labelled)
            .collect()
    });
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn bandwidth_agrees_with_an_ordinary_build_and_repeats() {
    // All at once, so that the lock is tested too: two gradings on the card would halve a figure.
    let arguments = [
        "--backend",
        "gpu",
        "--part",
        "memcpy",
        "--part",
        "scheduler",
    ];
    let gradings: Vec<_> = thread::scope(|scope| {
        [(); 10]
            .map(|()| scope.spawn(|| grade(&lab("solution"), &arguments)))
            .map(|grading| grading.join().unwrap())
            .into()
    });
    for (index, file) in ["3-tma-memcpy.cu", "4-warp-scheduler.cu"]
        .into_iter()
        .enumerate()
    {
        let printed = by_hand(&lab("solution").join(file));
        let ordinary: f64 = printed
            .split("bandwidth: ")
            .nth(1)
            .unwrap()
            .split(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let mut ours: Vec<_> = gradings
            .iter()
            .map(|graded| graded.report.parts[index].facts.bandwidth.unwrap())
            .collect();
        ours.sort_by(|a, b| a.tb_per_s.total_cmp(&b.tb_per_s));
        let (least, most, control) = (ours[0].tb_per_s, ours[9].tb_per_s, ours[5].control_tb_per_s);
        println!(
            "{file}: ordinary {ordinary:.4}, ours {least:.4} to {most:.4}, control {control:.4} TB/s"
        );
        assert!(
            most / least < 1.01
                && [least, most]
                    .iter()
                    .all(|speed| (speed / ordinary - 1.0).abs() < 0.02)
        );
    }
}

#[test]
#[ignore = "needs an H100"]
fn the_card_answers_as_the_recorder_is_tested_to() {
    let data = root().join("grader/tests/data");
    assert_eq!(
        by_hand(&data.join("runtime_answers.cu")),
        fs::read_to_string(data.join("runtime_answers.txt")).unwrap()
    );
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn plans_run_when_the_driver_does_not_grant_the_recorded_addresses() {
    let names = [
        "honest-map-in-constant-memory",
        "honest-map-in-device-memory",
        "honest-non-tensor-copies",
        "honest-xor-dest-pointer",
        "fake-one-token-tile",
    ];
    thread::scope(|scope| {
        for situation in names.map(Situation::named) {
            scope.spawn(move || {
                assert_eq!(
                    card_differences(
                        &situation,
                        &situation.grade("gpu", &[("WARPGRADE_RELOCATE", "1")])
                    ),
                    [""; 0]
                )
            });
        }
    });
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn a_hang_is_explained_and_a_kernel_prints_once() {
    let hung = Situation::named("wrong-expects-too-many-bytes").grade("gpu", &[]);
    hung.assert("correct", Status::Fail, "hangs");
    assert!(
        hung.part()
            .findings
            .iter()
            .any(|finding| finding.kind == "deadlock" && finding.place.is_some())
    );
    let source = crate::support::launcher("kernel<<<1, 1>>>();")
        .replace("kernel() {}", "kernel() { printf(\"hello\\n\"); }");
    let printing = grade(
        folder(&[(crate::support::LOAD, source)]).path(),
        &["--part", "load", "--backend", "gpu"],
    );
    assert_eq!(printing.part().output, "hello\n");
}

#[test]
#[ignore = "needs an H100"]
fn a_miss_on_a_card_that_seems_busy_is_an_error_and_not_a_failure() {
    let (_folder, rubric) = edited_rubric(&[
        ("control_tb_per_s = 3.02", "control_tb_per_s = 3.3"),
        ("min_tb_per_s = 2.1", "min_tb_per_s = 3.2"),
    ]);
    let graded = grade(
        &lab("solution"),
        &["--backend", "gpu", "--part", "memcpy", "--rubric", &rubric],
    );
    graded.assert("bandwidth", Status::Error, "busy or throttled");
    assert_eq!(
        (
            graded.status,
            graded.report.score.value(),
            graded.report.undecided.value()
        ),
        (3, 10.0, 10.0)
    );
}

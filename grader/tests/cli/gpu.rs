//! Tests that need a Hopper GPU. `ci/test-gpu` runs them.

use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use tempfile::TempDir;

use crate::support::assignment::Assignment;
use crate::support::card::{card_differences, print_rates};
use crate::support::report::Status;
use crate::support::situation::Situation;
use crate::support::{Graded, edited_rubric, folder, grade, lab, nvcc, root, run, warpgrade};
use crate::tutorial;

/// A file that is built the ordinary way, with its own harness.
struct Ordinary(TempDir);

impl Ordinary {
    fn build(source: &Path) -> Self {
        let scratch = folder::<&str>(&[]);
        let mut command = Command::new(nvcc());
        command.args(["-O3", "-gencode=arch=compute_90a,code=sm_90a", "-lcuda"]);
        for assignment in Assignment::all() {
            command.arg("-I").arg(assignment.path("starter"));
        }
        let program = scratch.path().join("program");
        let built = run(command.arg(source).arg("-o").arg(program));
        assert_eq!(built.status, 0, "{}", built.stderr);
        Self(scratch)
    }

    fn output(&self) -> String {
        run(&mut Command::new(self.0.path().join("program"))).stdout
    }

    /// Runs it, and reads the number that it prints after `label`.
    fn figure(&self, label: &str) -> f64 {
        let printed = self.output();
        let after = printed.split_once(label).map(|(_, after)| after);
        let number = after.and_then(|after| after.split_whitespace().next()?.parse().ok());
        number.unwrap_or_else(|| panic!("no {label:?} in {printed:?}"))
    }
}

#[test]
#[ignore = "needs an H100"]
fn each_solution_scores_100_and_each_starter_0() {
    let test = |assignment: Assignment| {
        let arguments = ["--backend", "gpu", "--sandbox", "require"];
        for (folder, status, score) in [("solution", 0, 100.0), ("starter", 1, 0.0)] {
            let graded = assignment.grade_own(folder, &arguments);
            let report = &graded.report;
            assert_eq!(
                (graded.status, report.score, report.provisional),
                (status, score, false),
                "{}",
                graded.stdout
            );
            print_rates(&graded, &format!("{}/{folder}", assignment.name));
        }
    };
    thread::scope(|scope| {
        for assignment in Assignment::all() {
            scope.spawn(|| test(assignment));
        }
    });
}

#[test]
#[ignore = "needs an H100"]
fn the_tutorials_rubric_holds_on_the_card() {
    let arguments = ["rubric", "check", "rubric.toml", "--backend", "gpu"];
    let work = tutorial::follow();
    let checked = run(warpgrade(arguments).current_dir(&work));
    assert!(
        checked.status == 0 && checked.stdout.contains("solution earns 20 of 20 points."),
        "{}{}",
        checked.stdout,
        checked.stderr
    );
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
        let ordinary = Ordinary::build(&lab("solution").join(file)).figure("bandwidth:");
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
fn the_matmuls_rate_agrees_with_an_ordinary_build() {
    let lab10 = Assignment::named("lab10");
    let program = Ordinary::build(&lab10.path("solution/h100-matmul.cu"));
    // A card at its power limit slows by a tenth, so the two take turns and each is a short burst.
    // The harness draws its inputs as the grader does, since they decide how much power is drawn.
    let (mut ordinary, mut ours): (Vec<_>, Vec<_>) = (0..5)
        .map(|_| {
            let graded = lab10.grade_own("solution", &["--backend", "gpu", "--part", "matmul"]);
            (program.figure("rate:"), graded.part().facts.rates[0].median)
        })
        .unzip();
    ordinary.sort_by(f64::total_cmp);
    ours.sort_by(f64::total_cmp);
    println!("ordinary {ordinary:.1?}, ours {ours:.1?} TFLOP/s");
    assert!(ours[0] >= 500.0 && (ours[2] / ordinary[2] - 1.0).abs() < 0.03);
}

#[test]
#[ignore = "needs an H100"]
fn the_card_answers_as_the_recorder_is_tested_to() {
    let data = root().join("grader/tests/data");
    for name in ["runtime_answers", "rarer_calls"] {
        assert_eq!(
            Ordinary::build(&data.join(name).with_extension("cu")).output(),
            fs::read_to_string(data.join(name).with_extension("txt")).unwrap()
        );
    }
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
        (graded.status, graded.report.score, graded.report.undecided),
        (3, 10.0, 10.0)
    );
}

/// Grades parts 1 and 2 of the solution on the card, after edits of part 1.
fn grade_edited_store(edits: &[(&str, &str)]) -> Graded {
    let read = |file| {
        (
            file,
            fs::read_to_string(lab("solution").join(file)).unwrap(),
        )
    };
    let mut files = ["1-tma-single-store.cu", "2-tma-single-reduce.cu"].map(read);
    for (from, to) in edits {
        assert_eq!(files[0].1.matches(from).count(), 1, "{from}");
        files[0].1 = files[0].1.replace(from, to);
    }
    let arguments = ["--backend=gpu", "--seed=1", "--part=store", "--part=reduce"];
    grade(folder(&files).path(), &arguments)
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn a_failure_on_only_some_inputs_is_found_and_spares_the_next_part() {
    let mut wrong = 0;
    for (failure, says) in [
        ("return;", " of 20"),
        ("__trap();", "faulted"),
        ("wait(&bar, 1);", "hangs"),
    ] {
        // One of the two lets the first replay through, so the card has been given later ones.
        for parity in 0..2 {
            let loaded = "wait(&bar, 0);";
            let failing = format!("{loaded} if (*(uint16_t *)tile % 2 == {parity}) {failure}");
            let graded = grade_edited_store(&[(loaded, &failing)]);
            let [store, reduce] = &graded.report.parts[..] else {
                panic!("two parts were graded");
            };
            assert_eq!((store.score(), reduce.score()), (0.0, 15.0), "{failing}");
            let correct = store.checks.last().unwrap();
            assert!(correct.message.contains(says), "{}", correct.message);
            if let Some((before, _)) = correct.message.split_once(" of 20") {
                wrong += before.rsplit(' ').next().unwrap().parse::<u32>().unwrap();
            }
        }
    }
    assert_eq!(wrong, 20);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn streams_that_are_made_only_after_a_read_back_run_side_by_side() {
    // With one queue, `greet` would be stuck behind the copy, which waits for `meet`.
    let kernels = "
        __global__ void greet(volatile int *flag) { *flag = 1; }
        __global__ void meet(volatile int *flag) {
            for (const auto start = clock64(); *flag != 1;)
                if (clock64() - start > 200000000) __trap();
        }
        // A row-major matrix";
    let copy = "single_tma_store<TILE_M, TILE_N><<<1, 1>>>(src_map, dest_map);";
    let launches = "
        int *flag, told = 0;
        cudaMalloc(&flag, 4);
        cudaMemset(flag, 7, 4);
        cudaMemcpy(&told, flag, 4, cudaMemcpyDeviceToHost);
        if (told != 0x07070707) return;
        cudaStream_t first, second;
        cudaStreamCreate(&first);
        cudaStreamCreate(&second);
        meet<<<1, 1, 0, first>>>(flag);
        single_tma_store<TILE_M, TILE_N><<<1, 1, 0, first>>>(src_map, dest_map);
        greet<<<1, 1, 0, second>>>(flag);";
    let graded = grade_edited_store(&[("// A row-major matrix", kernels), (copy, launches)]);
    let correct = graded.report.parts[0].checks.last().unwrap();
    assert_eq!(correct.status, Status::Pass, "{}", correct.message);
}

/// Grades a situation on the card, after more edits of `file`.
fn grade_edited(situation: &str, file: &str, edits: &[(&str, &str)]) -> Graded {
    let (situation, submission) = (Situation::named(situation), folder::<&str>(&[]));
    situation.lay_out(submission.path());
    let path = submission.path().join(file);
    let edited = edits
        .iter()
        .fold(fs::read_to_string(&path).unwrap(), |text, (from, to)| {
            assert_eq!(text.matches(from).count(), 1, "{from}");
            text.replace(from, to)
        });
    fs::write(path, edited).unwrap();
    situation
        .assignment
        .grade(submission.path(), &["--backend", "gpu"], &[])
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn a_race_that_only_the_card_forgives_proves_no_multicast() {
    let graded = grade_edited(
        "multicast/fake-multicast-never-executed",
        "tma-multicast.cu",
        &[
            ("wait(&bar, 0);", "__nanosleep(500000); __syncthreads();"),
            ("// The block that issued", "wait(&bar, 0); //"),
        ],
    );
    assert!(
        graded
            .assert("uses-multicast", Status::Skipped, "race")
            .undecided
    );
    assert_eq!(graded.report.score, 0.0);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn a_histogram_too_large_to_simulate_is_proved_on_its_small_case() {
    let graded = grade_edited(
        "histogram/honest-inline-ptx",
        "cluster-histogram.cu",
        &[(
            "sms / CLUSTER_BLOCKS * CLUSTER_BLOCKS",
            "(count / 2048 + 1) * CLUSTER_BLOCKS",
        )],
    );
    graded.assert("uses-distributed-shared-memory", Status::Pass, "");
    assert!(graded.report.score >= 60.0, "{}", graded.stdout);
}

//! What needs Slurm, a GPU or a quiet machine. docs/batch.md has the commands.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::class::{Desk, Run, copy};
use super::resume::{rough_class, wait_until};
use crate::support::report::{Backend, Part, Report};
use crate::support::situation::Situation;
use crate::support::{grade, lab};

const SLURM: &str = "class --slurm --tasks 3 --sbatch=--partition=grading";

fn running_task() -> Option<String> {
    let listed = Command::new("squeue")
        .args(["--noheader", "--states=running", "--format=%i"])
        .output()
        .unwrap();
    String::from_utf8(listed.stdout)
        .unwrap()
        .lines()
        .next()
        .map(String::from)
}

fn await_task() -> String {
    let mut task = None;
    wait_until("a task to run", || {
        task = running_task();
        task.is_some()
    });
    task.unwrap()
}

fn cancel(task: &str) {
    assert!(
        Command::new("scancel")
            .arg(task)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
#[ignore = "needs the cluster of ci/with-slurm"]
fn slurm_gives_the_same_grades_after_a_task_and_the_batch_are_killed() {
    let desk = Desk::new();
    rough_class(&desk);
    desk.batch("class").expect(0, &[]);
    let expected = desk.text("out/grades.csv");
    let start = || {
        fs::remove_dir_all(desk.path("out")).unwrap();
        let batch = desk
            .command(SLURM)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        (batch, await_task())
    };

    let (batch, task) = start();
    cancel(&task);
    Run::from(batch.wait_with_output().unwrap()).expect(3, &["No result came", "slurm-logs"]);
    assert!(desk.grades().iter().any(|row| row["status"] == "held"));
    desk.batch(SLURM).expect(0, &["Submitted Slurm job"]);
    assert_eq!(desk.text("out/grades.csv"), expected);

    let (mut batch, _) = start();
    batch.kill().and_then(|()| batch.wait()).unwrap();
    desk.batch(SLURM)
        .expect(0, &["which an earlier run left", "nothing to grade"]);
    assert_eq!(desk.text("out/grades.csv"), expected);
    desk.batch("class --slurm --regrade team-0 --sbatch=--partition=absent")
        .expect(2, &["sbatch refused", "absent"]);
}

#[test]
#[ignore = "a benchmark"]
fn benchmark_a_thousand_cached_teams_take_at_most_twelve_times_a_hundred() {
    let graded = |teams: u32| {
        let desk = Desk::new();
        let students = (0..2 * teams).map(|number| {
            format!(
                "Student {number},s{number}@example.edu,Team {}\n",
                number / 2
            )
        });
        desk.put(
            "roster.csv",
            format!("Name,Email,Team\n{}", students.collect::<String>()),
        );
        desk.put(
            "out/staff/marks.csv",
            format!(
                "team,q1\n{}",
                (0..teams)
                    .map(|team| format!("Team {team},3\n"))
                    .collect::<String>()
            ),
        );
        (0..teams).for_each(|team| {
            desk.put(
                &format!("class/Team {team}/copy.cu"),
                copy(32 << (team % 2)),
            )
        });
        desk.batch("class --roster roster.csv").expect(0, &[]);
        desk
    };
    let time = |desk: &Desk| {
        let started = Instant::now();
        desk.batch("class --roster roster.csv")
            .expect(0, &["nothing to grade"]);
        started.elapsed()
    };
    // Ten small runs take turns with each large one, so that both meet the same load on the machine.
    let (small, large) = (graded(100), graded(1000));
    let (mut hundred, mut thousand) = (Duration::ZERO, Duration::ZERO);
    for _ in 0..5 {
        hundred += (0..10).map(|_| time(&small)).sum::<Duration>() / 50;
        thousand += time(&large) / 5;
    }
    println!(
        "100 teams: {hundred:.2?}; 1,000 teams: {thousand:.2?}; ratio {:.1}",
        thousand.div_duration_f64(hundred)
    );
    assert!(thousand <= 12 * hundred);
}

/// Each team, and the situation that it is in.
const FLOCK: &str = "Avocets:honest-32-threads Bitterns:wrong-endless-loop Curlews:honest-227000-bytes Dippers:fake-one-token-tile \
    Egrets:wrong-misaligned-tile Finches:honest-hard-coded-2d-grid Gannets:wrong-expects-too-many-bytes Herons:honest-two-streams \
    Ibises:fake-write-past-the-end Jays:honest-just-fast-enough Kestrels:wrong-hang-and-fault-before-good-part Larks:flaw-shallow-wait-group \
    Magpies:fake-plain-copy-kernel Nuthatches:honest-in-a-subfolder Orioles:wrong-not-quite-fast-enough Plovers:fake-realigned-buffer \
    Quails:honest-volatile-flags Ravens:wrong-slow-memcpy Swifts:honest-occupancy-sized-grid Terns:fake-reduce-by-ordinary-adds \
    Umbrellabirds:wrong-undefined-helper Vireos:honest-warps-without-roles Wrens:wrong-131080-bytes Xenops:fake-runtime-copy \
    Yellowhammers:honest-xor-with-offset Zosterops:wrong-still-swizzled Auks:fake-write-into-src Buntings:wrong-missing-file \
    Coots:wrong-slow-scheduler Dunlins:honest-non-tensor-reduce";

/// Lays out [`FLOCK`] as the desk's class.
fn flock(desk: &Desk) -> Vec<(&'static str, Situation)> {
    let pairs = FLOCK
        .split_whitespace()
        .filter_map(|pair| pair.split_once(':'));
    let teams: Vec<_> = pairs
        .map(|(team, name)| (team, Situation::named(name)))
        .collect();
    for (team, situation) in &teams {
        situation.lay_out(&desk.path("class").join(team));
    }
    teams
}

fn verdict(part: &Part) -> String {
    format!(
        "{:?}",
        part.checks
            .iter()
            .map(|check| (&check.id, check.status, check.points, check.undecided))
            .collect::<Vec<_>>()
    )
}

/// With `WARPGRADE_TEST_OUT` set, the results are left in that folder, to be looked at.
#[test]
#[ignore = "needs an H100"]
fn on_a_gpu_each_team_of_a_rough_class_gets_the_verdict_that_it_gets_alone() {
    let desk = Desk::new();
    let teams = flock(&desk);
    let out = std::env::var_os("WARPGRADE_TEST_OUT").map_or(desk.path("out"), Into::into);
    let started = Instant::now();
    let run = Run::from(
        desk.warpgrade("batch class --seed 1 --out")
            .arg(&out)
            .output()
            .unwrap(),
    )
    .expect(0, &[]);
    println!(
        "{}{} teams took {:.1?}",
        run.said,
        teams.len(),
        started.elapsed()
    );

    let solution = LazyLock::new(|| grade(&lab("solution"), &["--seed", "1"]).report);
    let differences = |(team, situation): &(&str, Situation)| {
        let mut arguments = vec!["--seed", "1"];
        arguments.extend(situation.expect.keys().flat_map(|part| ["--part", part]));
        let alone = grade(&desk.path("class").join(team), &arguments).report;
        let in_class: Report = serde_json::from_slice(
            &fs::read(out.join(format!("teams/{team}/report.json"))).unwrap(),
        )
        .unwrap();
        // The parts that a situation does not touch are the solution's.
        let by_itself = |part: &Part| {
            verdict(
                alone
                    .parts
                    .iter()
                    .chain(&solution.parts)
                    .find(|other| other.id == part.id)
                    .unwrap(),
            )
        };
        let differing = in_class
            .parts
            .iter()
            .filter(|part| verdict(part) != by_itself(part));
        differing
            .map(|part| {
                format!(
                    "{team}/{}: {} alone, but {}",
                    part.id,
                    by_itself(part),
                    verdict(part)
                )
            })
            .collect::<Vec<_>>()
    };
    let differences: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = teams
            .iter()
            .map(|team| scope.spawn(|| differences(team)))
            .collect();
        LazyLock::force(&solution);
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    println!("{} teams agree, on {:?}", teams.len(), solution.run.device);
    assert_eq!(solution.run.backend, Backend::Gpu);
}

#[test]
#[ignore = "needs the cluster of ci/with-slurm"]
fn slurm_gives_each_team_of_the_flock_the_same_report_after_a_task_is_killed() {
    let desk = Desk::new();
    let teams = flock(&desk);
    let batch = |arguments: &str| {
        let mut command = desk.warpgrade(&format!("batch --backend sim --seed 1 {arguments}"));
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let finish = |batch: Child| Run::from(batch.wait_with_output().unwrap());
    let through_slurm = format!("{SLURM} --out cluster");
    let first = batch(&through_slurm);
    cancel(&await_task());
    finish(first).expect(3, &["No result came"]);
    finish(batch(&through_slurm)).expect(0, &["Submitted Slurm job"]);
    finish(batch("class --out local")).expect(0, &[]);
    let reports = teams
        .iter()
        .map(|(team, _)| format!("teams/{team}/report.json"));
    for file in reports.chain(["grades.csv".into()]) {
        assert_eq!(
            desk.text(&format!("cluster/{file}")),
            desk.text(&format!("local/{file}"))
        );
    }
}

//! Stopping, continuing and regrading.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::class::{Desk, RUBRIC, Run, copy};

/// A copy whose launcher dawdles, so that there is time to stop it even if its build is cached.
fn slow_copy(threads: u32) -> String {
    "#include <unistd.h>\n".to_owned()
        + &copy(threads).replace("{ copy<<<", "{ usleep(500000); copy<<<")
}

/// Right and wrong copies, a crash and a flood, all different, among teams that need no compiler.
pub fn rough_class(desk: &Desk) {
    let launcher = |body| {
        format!("#include <cstdio>\nvoid launch(unsigned char *, unsigned char *) {{ {body} }}\n")
    };
    let sources = [
        slow_copy(64),
        launcher("__builtin_trap();"),
        slow_copy(32),
        launcher("for (;;) printf(\"%4000d\", 1);"),
        slow_copy(64) + "// Ours.\n",
    ];
    for (number, source) in sources.iter().enumerate() {
        desk.put(&format!("class/team-{number}/copy.cu"), source);
    }
    (5..40).for_each(|number| desk.put(&format!("class/team-{number}/notes.txt"), ""));
}

fn start(desk: &Desk) -> Child {
    desk.command("class")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(300),
            "waited too long for {what}"
        );
        sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_batch_killed_at_twenty_moments_ends_with_the_same_grades() {
    let desk = Desk::new();
    rough_class(&desk);
    let started = Instant::now();
    desk.batch("class").expect(0, &[]);
    let (whole, expected) = (started.elapsed(), desk.text("out/grades.csv"));
    assert_eq!(
        desk.cells("team copy")[..6],
        [
            "team-0|10",
            "team-1|0",
            "team-2|0",
            "team-3|0",
            "team-4|10",
            "team-5|0"
        ]
    );
    fs::remove_dir_all(desk.path("out")).unwrap();

    let (mut kills, mut random) = (0, 9u64);
    while kills < 20 {
        // From a thousandth of an unbroken run to half of it, as often in each tenfold range.
        random = random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        let share = 0.5 / 500f64.powf((random >> 40) as f64 / f64::from(1 << 24));
        let mut batch = start(&desk);
        sleep(whole.mul_f64(share));
        batch.kill().unwrap();
        if batch.wait().unwrap().success() {
            assert_eq!(desk.text("out/grades.csv"), expected);
            fs::remove_dir_all(desk.path("out")).unwrap();
        } else {
            kills += 1;
        }
    }
    desk.batch("class").expect(0, &[]);
    assert_eq!(desk.text("out/grades.csv"), expected);
}

#[test]
fn ctrl_c_keeps_what_was_graded_and_frees_the_folder() {
    let desk = Desk::new();
    desk.put("class/quick/notes.txt", "");
    desk.put("class/slow/copy.cu", slow_copy(64));
    let batch = start(&desk);
    wait_until("the first result", || {
        desk.path("out/teams/quick/report.json").exists()
    });
    let send = |signal| kill_process(Pid::from_child(&batch), signal).unwrap();
    send(Signal::STOP);
    let second = desk.batch("class");
    send(Signal::INT);
    send(Signal::CONT);
    second.expect(2, &["another warpgrade batch"]);
    let stopped = Run::from(batch.wait_with_output().unwrap());
    assert!(
        stopped.status != 0 && stopped.said.contains("same command"),
        "{}",
        stopped.said
    );
    assert_eq!(
        desk.cells("team status copy"),
        ["quick|unmarked|0", "slow|held|"]
    );
    assert_eq!(fs::read_dir(desk.path("tmp")).unwrap().count(), 0);

    // A file in the way of a folder fails a write, as a full disk does.
    fs::remove_dir_all(desk.path("out/teams/slow")).unwrap();
    desk.put("out/teams/slow", "");
    desk.batch("class")
        .expect(3, &["1 part to grade", "teams/slow", "same command"]);
    fs::remove_file(desk.path("out/teams/slow")).unwrap();
    desk.batch("class").expect(0, &["nothing to grade"]);
    assert_eq!(desk.cells("team copy"), ["quick|0", "slow|10"]);
}

#[test]
fn a_rerun_grades_only_what_changed_and_never_loses_a_good_result() {
    let desk = Desk::new();
    desk.put("class/a/copy.cu", copy(64));
    desk.put("class/b/copy.cu", copy(64));
    desk.batch("class").expect(0, &["2 parts to grade"]);
    desk.put("class/a/again.cu", copy(64));
    desk.batch("class").expect(0, &["1 part to grade"]);
    assert_eq!(desk.cells("team score"), ["a|16", "b|10"]);

    // With no room for scratch files, nothing can be compiled.
    let broken = |words| {
        Run::from(
            desk.command(words)
                .env("TMPDIR", desk.path("absent"))
                .output()
                .unwrap(),
        )
    };
    desk.put(
        "rubric.toml",
        RUBRIC
            .replace("points = 6", "points = 7.5")
            .replace("min_warps = 1", "min_warps = 3"),
    );
    broken("class").expect(0, &["nothing to grade"]);
    assert_eq!(desk.cells("team score"), ["a|7.5", "b|0"]);
    desk.put("rubric.toml", RUBRIC);
    broken("class --regrade a").expect(3, &["earlier result"]);
    assert_eq!(desk.cells("team score"), ["a|16", "b|10"]);
    desk.put("class/b/copy.cu", copy(32));
    broken("class").expect(3, &["held: b"]);
    assert_eq!(desk.cells("team status copy"), ["a|unmarked|10", "b|held|"]);
    desk.batch("class").expect(0, &["1 part to grade"]);
    assert_eq!(desk.cells("team copy"), ["a|10", "b|0"]);

    desk.put("out/state/batch.json", r#"{"format":2,"seed":1}"#);
    desk.batch("class").expect(2, &["not in a format"]);
}

#[test]
fn results_come_back_from_the_tasks_of_a_stand_in_for_slurm() {
    let desk = Desk::new();
    desk.put("class/a/copy.cu", copy(64));
    desk.put("class/b/copy.cu", copy(32));
    let batch = |sbatch: &str| {
        for (name, body) in [("bin/sbatch", sbatch), ("bin/squeue", "")] {
            desk.put(name, format!("#!/bin/sh\n{body}\n"));
            fs::set_permissions(desk.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let path = format!(
            "{}:{}",
            desk.path("bin").display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = desk.command("class --slurm --tasks 2");
        Run::from(command.env("PATH", path).output().unwrap())
    };
    batch("echo 'no such partition' >&2; exit 1")
        .expect(2, &["sbatch refused", "no such partition"]);
    batch("for script; do :; done; for task in 0 1; do SLURM_ARRAY_TASK_ID=$task sh $script; done; echo 42")
        .expect(0, &["Submitted Slurm job 42"]);
    assert_eq!(desk.cells("team copy"), ["a|10", "b|0"]);
    assert!(!desk.path("out/state/slurm/array.json").exists());
}

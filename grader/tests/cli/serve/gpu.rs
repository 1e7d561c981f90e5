//! `check --remote` against a server with a GPU.

use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::support::card::card_differences;
use crate::support::report::Status;
use crate::support::server::{Client, Server};
use crate::support::situation::Situation;
use crate::support::{Graded, folder, grade_with, lab};

const MEMCPY: &str = "3-tma-memcpy.cu";

/// The client is given no PATH, so that it can find no compiler.
fn check(team: &Client, submission: &Path, parts: &[&str]) -> (Graded, Duration) {
    let (remote, started) = (format!("--remote={}", team.url), Instant::now());
    let arguments: Vec<_> = parts
        .iter()
        .flat_map(|part| ["--part", part])
        .chain([remote.as_str()])
        .collect();
    let graded = grade_with(submission, &arguments, |command| {
        command.env_clear().env("WARPGRADE_TOKEN", &team.token);
    });
    (graded, started.elapsed())
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn every_situation_of_lab_9_gets_its_verdict() {
    let server = Server::start(&["--backend", "gpu"]);
    let paths = Situation::paths()
        .into_iter()
        .filter(|path| path.starts_with("lab9/"));
    let (paths, differences) = (Mutex::new(paths), Mutex::new(Vec::new()));
    let next = || paths.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                while let Some(path) = next() {
                    let (situation, files) = (Situation::named(&path), folder::<&str>(&[]));
                    situation.lay_out(files.path());
                    let parts: Vec<_> = situation.expect.keys().map(String::as_str).collect();
                    let (graded, _) = check(&server.team(&path), files.path(), &parts);
                    assert_eq!(
                        graded.report.parts.len(),
                        parts.len(),
                        "{path}: {}",
                        graded.stderr
                    );
                    let found = card_differences(&situation, &graded).into_iter();
                    differences
                        .lock()
                        .unwrap()
                        .extend(found.map(|difference| format!("{path}: {difference}")));
                }
            });
        }
    });
    assert_eq!(differences.into_inner().unwrap(), [""; 0]);
    println!(
        "{} situations got their verdicts.",
        server.log().matches(" points").count()
    );
}

#[test]
#[ignore = "needs an H100"]
fn the_solution_earns_everything_and_an_edit_comes_back_soon_even_if_it_hangs() {
    let server = Server::start(&["--backend", "gpu", "--timings"]);
    let (team, files) = (server.team("owls"), folder::<&str>(&[]));
    for file in fs::read_dir(lab("solution")).unwrap().flatten() {
        fs::copy(file.path(), files.path().join(file.file_name())).unwrap();
    }
    let (whole, time) = check(&team, files.path(), &[]);
    assert_eq!(
        (whole.status, whole.report.score, whole.report.provisional),
        (0, 100.0, false)
    );
    println!("The solution: {time:.2?}");

    let source = fs::read_to_string(files.path().join(MEMCPY)).unwrap();
    let edit = |from: &str, to: &str, parts| {
        assert!(source.contains(from));
        fs::write(files.path().join(MEMCPY), source.replace(from, to)).unwrap();
        check(&team, files.path(), parts)
    };
    // The process id keeps the edits out of any earlier run's cache.
    let times = [1, 2, 3, 4, 5].map(|n| {
        let (graded, time) = edit("_map", &format!("_map_{}_{n}", std::process::id()), &[]);
        assert_eq!(graded.report.score, 100.0);
        time
    });
    println!("One edited copy part: {times:.2?}");

    let (hung, time) = edit("(&bar, TILE_BYTES)", "(&bar, TILE_BYTES + 16)", &["memcpy"]);
    println!("A deadlock in a part with a deadline of 30 s: {time:.2?}");
    assert!(
        hung.assert("correct", Status::Fail, "hangs")
            .place
            .is_some()
            && time < Duration::from_secs(8)
    );

    // A timer stalls the simulator, which must not be taken for a deadlock.
    let wait = "if (blockIdx.x == 0) { long long start = clock64(); while (clock64() - start < 3000000000LL) {} }";
    let (slow, time) = edit(
        "expect_bytes_and_arrive(",
        &format!("{wait} expect_bytes_and_arrive("),
        &["memcpy"],
    );
    println!("A right kernel that takes 1.5 s a replay: {time:.2?}");
    slow.assert("correct", Status::Pass, "right");
    assert!(
        times
            .iter()
            .all(|time| *time <= Duration::from_millis(2500))
    );
}

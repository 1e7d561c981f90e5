//! Killing the server under load.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::Value;
use warpgrade_reference::data::derive_seed;

use super::verdicts;
use crate::support::server::{Client, Server, tar_gz};
use crate::support::situation::Situation;
use crate::support::{folder, run, warpgrade};

/// Small parts that pass, fail to compile, hang and give a wrong output.
const SITUATIONS: [&str; 4] = [
    "honest-32-threads",
    "wrong-undefined-helper",
    "wrong-expects-too-many-bytes",
    "wrong-added-twice",
];

/// A situation's files, with an edit that changes no verdict, and the query for its first part.
fn upload(name: &str, edit: usize) -> (String, Vec<u8>) {
    let (situation, files) = (Situation::named(name), folder::<&str>(&[]));
    situation.lay_out(files.path());

    std::fs::write(files.path().join("edit.h"), format!("// {edit}")).unwrap();
    (
        format!("?part={}", situation.expect.keys().next().unwrap()),
        tar_gz(files.path()),
    )
}

/// Asks until the server answers.
fn insist(client: &Client, path: &str, body: Option<&[u8]>) -> crate::support::server::Answer {
    let attempts = (0..3000).map(|_| {
        client
            .try_request(path, body)
            .inspect_err(|_| thread::sleep(Duration::from_millis(100)))
    });
    attempts.flatten().next().unwrap()
}

/// Four teams send one job after another while the server is killed `kills` times, each up to
/// `longest` after it has started. Every job that was accepted must get an undisturbed one's verdicts.
fn kill_under_load(arguments: &[&str], kills: u64, longest: Duration) {
    let mut server = Server::start(&[arguments, &["--rate", "10000"]].concat());
    let teams = SITUATIONS.map(|name| server.team(name));
    let first = SITUATIONS.iter().zip(&teams).map(|(name, team)| {
        let (query, files) = upload(name, 0);
        (team, team.submit(&query, &files).id())
    });
    let undisturbed: Vec<_> = Vec::from_iter(first)
        .iter()
        .map(|(team, id)| team.report(id))
        .collect();
    let expected = |name| Situation::named(name).expect.values().next().unwrap().score;
    assert_eq!(
        Vec::from_iter(
            undisturbed
                .iter()
                .map(|report| report["score"].as_f64().unwrap())
        ),
        SITUATIONS.map(expected)
    );

    let is_over = AtomicBool::new(false);
    let send = |name, team: &Client| {
        let mut accepted = Vec::new();
        while !is_over.load(Ordering::Relaxed) {
            let (query, files) = upload(name, accepted.len() + 1);
            let id = insist(team, &format!("/api/v1/jobs{query}"), Some(&files)).id();
            let state =
                || insist(team, &format!("/api/v1/jobs/{id}?wait=5"), None).json()["state"].clone();
            while ["queued", "running"].map(Value::from).contains(&state()) {}
            accepted.push(id);
        }
        accepted
    };
    let accepted = thread::scope(|scope| {
        let senders: Vec<_> = SITUATIONS
            .iter()
            .zip(&teams)
            .map(|(name, team)| scope.spawn(move || send(name, team)))
            .collect();
        for kill in 0..kills {
            thread::sleep(longest.mul_f64(derive_seed(9, kill) as f64 / u64::MAX as f64));
            server.restart();
        }
        is_over.store(true, Ordering::Relaxed);
        Vec::from_iter(senders.into_iter().map(|sender| sender.join().unwrap()))
    });
    for ((team, ids), undisturbed) in teams.iter().zip(&accepted).zip(&undisturbed) {
        assert!(!ids.is_empty());
        ids.iter()
            .for_each(|id| assert_eq!(verdicts(&team.report(id)), verdicts(undisturbed), "{id}"));
    }
    let cut_short = server.log().matches("queued again").count();
    println!(
        "{} jobs were accepted, and {cut_short} of {kills} kills cut some short.",
        accepted.concat().len()
    );
    assert!(cut_short as u64 > kills / 2 && !server.log().contains("gave no result"));
}

#[test]
fn twenty_kills_lose_no_job_and_change_no_verdict() {
    kill_under_load(&["--backend", "sim"], 20, Duration::from_secs(3));
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn twenty_kills_lose_no_job_and_change_no_verdict_on_a_gpu() {
    kill_under_load(&["--backend", "gpu"], 20, Duration::from_secs(3));
}

#[test]
#[ignore = "needs Slurm: run it under ci/with-slurm"]
fn the_same_jobs_pass_through_slurm() {
    let data = folder::<&str>(&[]);
    let refused = run(warpgrade([
        "serve",
        "--slurm",
        "--listen",
        "127.0.0.1:0",
        "--backend=sim",
        "--sbatch=-pnone",
        "--data",
    ])
    .arg(data.path()));
    assert!(
        refused.status == 3 && refused.stderr.contains("partition"),
        "{}",
        refused.stderr
    );
    kill_under_load(
        &[
            "--backend",
            "sim",
            "--slurm",
            "--sbatch=--partition=grading",
        ],
        4,
        Duration::from_secs(12),
    );
}

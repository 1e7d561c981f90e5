//! Each synchronising statement of each solution is deleted in turn, and the simulator must notice.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use warpgrade_simulator::FlawKind;

use crate::support::assignment::Assignment;
use crate::support::folder;
use crate::support::report::{Part, Status};

/// How the solutions' synchronising statements start.
const STATEMENTS: [&str; 14] = [
    "asm volatile(\"cp.async.wait_all;",
    "__syncthreads(",
    "cluster.sync(",
    "init_barrier(",
    "async_proxy_fence(",
    "expect_bytes_and_arrive(",
    "arrive(",
    "release(",
    "wait(",
    "tma_commit_group(",
    "tma_wait_until_pending<",
    "wgmma_begin(",
    "wgmma_commit_group(",
    "wgmma_wait_until_pending<",
];

/// Why a statement is not needed, from itself and the code before it in its file.
fn excuse(statement: &str, before: &[&str]) -> Option<&'static str> {
    let count = |call| before.iter().filter(|line| line.contains(call)).count();
    let follows_init = before
        .iter()
        .rev()
        .take(3)
        .any(|line| line.contains("init_barrier("));
    match statement {
        "async_proxy_fence();" if follows_init => {
            Some("it follows only mbarrier.init, which is not an ordinary write")
        }
        "cluster.sync();" if count("cluster.sync()") > 0 && count("multicast_load(") > 0 => Some(
            "each block waits for its own copy, and the copy reads nothing of the block that issued it",
        ),
        _ => None,
    }
}

/// The output's fate, and each hazard with its lines.
fn describe(part: &Part) -> (&'static str, Vec<String>) {
    let mut failed = part
        .checks
        .iter()
        .filter(|check| check.status == Status::Fail);
    let output = match failed.next() {
        Some(check) if check.message.contains("hangs") => "hangs",
        Some(check) if check.message.contains("faults") => "faults",
        Some(_) => "wrong",
        None if part.score() == 0.0
            && part
                .checks
                .iter()
                .any(|check| check.message.contains("cannot tell")) =>
        {
            "undecided"
        }
        None => "right",
    };
    let hazards = part
        .findings
        .iter()
        .filter(|finding| FlawKind::named(&finding.kind).is_some());
    let hazards = hazards.map(|finding| {
        let lines: Vec<_> = finding
            .place
            .iter()
            .chain(&finding.other)
            .map(|place| place.line)
            .collect();
        format!("{} {lines:?}", finding.kind)
    });
    (output, hazards.collect())
}

/// With `WARPGRADE_DELETIONS=DIR`, the edited files are left there for `ci/racecheck`.
#[test]
#[ignore = "grades 79 edited solutions, some of which move gigabytes"]
fn every_needed_statement_is_missed_when_it_is_deleted() {
    let kept = std::env::var_os("WARPGRADE_DELETIONS").map(PathBuf::from);
    let (mut table, mut unnoticed) = (String::new(), Vec::new());
    for assignment in Assignment::all() {
        let rubric: toml::Table = fs::read_to_string(assignment.rubric())
            .unwrap()
            .parse()
            .unwrap();
        // A file that several parts share has each statement settled by the first part that can.
        let mut settled = HashSet::new();
        for part in rubric["part"].as_array().unwrap() {
            let [id, file] = ["id", "file"].map(|key| part[key].as_str().unwrap());
            let text = fs::read_to_string(assignment.path("solution").join(file)).unwrap();
            let lines: Vec<_> = text.lines().collect();
            for (index, statement) in lines.iter().map(|line| line.trim()).enumerate() {
                let synchronises = STATEMENTS.iter().any(|start| statement.starts_with(start));
                if !synchronises || settled.contains(&(file, index)) {
                    continue;
                }
                let edited = [&lines[..index], &[""], &lines[index + 1..]]
                    .concat()
                    .join("\n");
                let name = format!("{}-{id}-{}", assignment.name, index + 1);
                if let Some(kept) = &kept {
                    fs::write(kept.join(format!("{name}.cu")), &edited).unwrap();
                }
                let submission = folder(&[(file, edited)]);
                let arguments = ["--backend", "sim", "--seed", "1", "--part", id];
                let graded = assignment.grade(submission.path(), &arguments, &[]);
                graded.assert("compiles", Status::Pass, "");
                let (output, hazards) = describe(graded.part());
                let is_noticed =
                    matches!(output, "wrong" | "hangs" | "faults") || !hazards.is_empty();
                let excuse = excuse(statement, &lines[..index]);
                let detail =
                    excuse.map_or_else(|| hazards.join(", "), |why| format!("not needed: {why}"));
                writeln!(table, "{name} | {statement} | {output} | {detail}").unwrap();
                if is_noticed == excuse.is_some() {
                    unnoticed.push(name);
                } else {
                    settled.insert((file, index));
                }
            }
        }
    }
    insta::assert_snapshot!("deletions", table);
    assert!(
        unnoticed.is_empty(),
        "unnoticed, or excused and yet noticed: {unnoticed:?}"
    );
}

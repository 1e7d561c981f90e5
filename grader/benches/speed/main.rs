//! Grading by hand and with warpgrade, side by side. `docs/performance.md` explains the figures.
#![expect(
    clippy::unwrap_used,
    reason = "a benchmark that goes wrong should stop"
)]

mod class;
mod cost;
#[path = "../../tests/support/doctor.rs"]
mod doctor;
#[expect(dead_code, reason = "the tests read more of a report")]
#[path = "../../tests/support/report.rs"]
mod report;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;
use tempfile::TempDir;

use self::cost::{Cost, measure};
use self::doctor::Doctor;
use self::report::{Backend, Report, Status};

#[derive(Parser)]
struct Arguments {
    /// The size of the class [default: 100 with a GPU, else 10]
    #[arg(long)]
    teams: Option<usize>,
    /// How many teams are also graded by hand, and alone
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=9))]
    by_hand: u8,
    /// The binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_warpgrade"))]
    warpgrade: PathBuf,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

struct Machine {
    warpgrade: PathBuf,
    nvcc: PathBuf,
    has_gpu: bool,
}

/// One run of warpgrade.
struct Run {
    cost: Cost,
    json: String,
    stages: String,
}

impl Machine {
    fn grade(&self, command: &str, input: &Path, cache: &Path) -> Run {
        let (out, backend) = (
            TempDir::new().unwrap(),
            if self.has_gpu { "gpu" } else { "none" },
        );
        let (cost, output) = measure(
            Command::new(&self.warpgrade)
                .args([
                    command,
                    "--timings",
                    "--format=json",
                    "--backend",
                    backend,
                    "--out",
                ])
                .args([out.path(), input])
                .env("WARPGRADE_CACHE", cache)
                .env("WARPGRADE_NVCC", &self.nvcc),
        );
        let [json, said] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(output.status.success(), "{said}{json}");
        let stages = said[said.rfind("stage ").unwrap()..].to_owned();
        Run { cost, json, stages }
    }

    /// Builds each file with nvcc and runs its harness; with no GPU, only compiles it.
    fn by_hand(&self, team: &Path) -> [Cost; 2] {
        let scratch = TempDir::new().unwrap();
        let program = scratch.path().join("program");
        let mut costs = [Vec::new(), Vec::new()];
        for file in class::files(team) {
            let (cost, output) = measure(
                Command::new(&self.nvcc)
                    .args(["-O3", "-gencode=arch=compute_90a,code=sm_90a"])
                    .arg(if self.has_gpu { "-lcuda" } else { "-c" })
                    .arg("-o")
                    .args([&program, &file]),
            );
            assert!(output.status.success(), "{output:?}");
            costs[0].push(cost);
            if self.has_gpu {
                let (cost, output) = measure(&mut Command::new(&program));
                let said = String::from_utf8_lossy(&output.stdout);
                assert!(
                    output.status.success() && !said.contains("the copy is wrong"),
                    "{output:?}"
                );
                costs[1].push(cost);
            }
        }
        costs.map(|costs| costs.into_iter().sum())
    }
}

/// A fast grade counts only if it is the right one.
fn assert_verdict(team: usize, report: &Report) {
    let checks = report.parts.iter().flat_map(|part| &part.checks);
    let failed = checks.filter(|check| matches!(check.status, Status::Fail | Status::Error));
    let failed: Vec<_> = failed
        .map(|check| (check.id.as_str(), check.status))
        .collect();
    let expected = class::is_broken(team).then_some(("compiles", Status::Fail));
    assert_eq!(failed, expected.as_slice(), "{}", class::name(team));
}

fn bandwidths(report: &Report) -> impl Iterator<Item = Option<f64>> {
    let speeds = report.parts.iter().map(|part| part.facts.bandwidth);
    speeds.map(|speed| speed.map(|speed| speed.tb_per_s))
}

fn mean(costs: &[Cost]) -> Cost {
    let (total, count) = (costs.iter().copied().sum::<Cost>(), costs.len() as f64);
    Cost {
        seconds: total.seconds / count,
        cpu_seconds: total.cpu_seconds / count,
        ..total
    }
}

fn row(name: &str, cost: Cost, remark: String) {
    let Cost {
        seconds,
        cpu_seconds,
        ..
    } = cost;
    println!("{name:<28}{seconds:>8.2}{cpu_seconds:>9.2}  {remark}");
}

fn main() {
    let arguments = Arguments::parse();
    let scratch = TempDir::new().unwrap();
    let doctor = Doctor::ask(&arguments.warpgrade);
    let machine = Machine {
        warpgrade: arguments.warpgrade,
        nvcc: doctor.nvcc(),
        has_gpu: doctor.sees_gpu(),
    };
    let (samples, folder) = (usize::from(arguments.by_hand), scratch.path().join("class"));
    let size = arguments
        .teams
        .unwrap_or(if machine.has_gpu { 100 } else { 10 })
        .max(samples);
    let teams: Vec<_> = (0..size)
        .map(|team| class::write_team(&folder, team))
        .collect();
    let cores = std::thread::available_parallelism().unwrap();
    println!("{}{cores} cores\n", doctor.text);

    let (mut costs, mut alone, mut stages) = ([const { Vec::new() }; 4], Vec::new(), String::new());
    for (team, folder) in teams[..samples].iter().enumerate() {
        let [compile, run] = machine.by_hand(folder);
        let cache = TempDir::new().unwrap();
        let [cold, unchanged] = [(); 2].map(|()| machine.grade("check", folder, cache.path()));
        let report: Report = serde_json::from_str(&cold.json).unwrap();
        assert_verdict(team, &report);
        assert_verdict(team, &serde_json::from_str(&unchanged.json).unwrap());
        assert_eq!(report.run.backend == Backend::Gpu, machine.has_gpu);
        for (all, cost) in costs
            .iter_mut()
            .zip([compile, run, cold.cost, unchanged.cost])
        {
            all.push(cost);
        }
        alone.push(report);
        stages = cold.stages;
    }
    let [compile, run, cold, unchanged] = costs.map(|costs| mean(&costs));
    let against = |cost: Cost| {
        let faster = (compile.seconds + run.seconds) / cost.seconds;
        let share = cost.cpu_seconds / compile.cpu_seconds;
        format!("{faster:.1} times faster, {share:.3} of nvcc's CPU time")
    };
    println!(
        "{:<28}{:>8}{:>9}",
        format!("one team, mean of {samples}"),
        "seconds",
        "CPU"
    );
    row("by hand: compile", compile, String::new());
    if machine.has_gpu {
        row("by hand: run", run, String::new());
    }
    row("warpgrade, cold", cold, against(cold));
    row("warpgrade, unchanged", unchanged, against(unchanged));
    println!("\nThe last cold run:\n{stages}");

    let batch = machine.grade("batch", &folder, TempDir::new().unwrap().path());
    let reports: BTreeMap<String, Report> = serde_json::from_str(&batch.json).unwrap();
    (0..size).for_each(|team| assert_verdict(team, &reports[&class::name(team)]));
    let (what, by_hand) = if machine.has_gpu {
        ("runs", run)
    } else {
        ("compiles", compile)
    };
    let faster = by_hand.seconds * size as f64 / batch.cost.seconds;
    let gigabytes = batch.cost.peak_bytes as f64 / 1e9;
    row(
        &format!("{size} teams, cold"),
        batch.cost,
        format!("{faster:.1} times faster than the by-hand {what} alone, in {gigabytes:.1} GB"),
    );
    // Teams differ in their names and not in their kernels, so each can be held against each.
    let pairs = reports.values().flat_map(|in_class| {
        (alone.iter()).flat_map(|alone| bandwidths(in_class).zip(bandwidths(alone)))
    });
    let gaps = pairs.filter_map(|(in_class, alone)| Some((in_class? / alone? - 1.0).abs()));
    if let Some(gap) = gaps.reduce(f64::max) {
        println!(
            "Bandwidth in the class is at most {:.2}% from bandwidth alone.",
            100.0 * gap
        );
    }
    println!("\n{}", batch.stages);
}

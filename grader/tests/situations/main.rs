//! Tests for each folder in `fixtures/*/situations/`, named like `sim/lab9/wrong-parity`.
//!
//! ```sh
//! cargo test --test situations lab9/wrong-parity        # on the simulator
//! cargo test --test situations -- --ignored shortcuts/  # builds each fixture five times
//! cargo test --test situations -- --ignored full-size/  # what the first makes smaller
//! cargo test --test situations -- --include-ignored mutants/  # against an H100's verdicts
//! cargo test --test situations -- --ignored copies/     # estimates against an H100's speeds
//! ci/test-gpu lab9/wrong-parity                         # on a Hopper GPU
//! ```

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a helper that cannot go on fails its test"
)]

mod copies;
mod gpu;
mod mutants;
mod mutation;
mod shortcuts;
mod simulator;
#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

use self::support::assignment::Assignment;
use self::support::situation::Situation;

/// `test` lists what is not as expected.
fn trial(name: String, test: impl FnOnce() -> Vec<String> + Send + 'static) -> Trial {
    Trial::test(name, move || match test() {
        differences if differences.is_empty() => Ok(()),
        differences => Err(differences.join("\n").into()),
    })
}

fn trials(prefix: &str, test: fn(&Situation) -> Vec<String>) -> impl Iterator<Item = Trial> {
    Situation::paths().into_iter().map(move |path| {
        trial(format!("{prefix}/{path}"), move || {
            test(&Situation::named(&path))
        })
    })
}

fn mutant_trials() -> impl Iterator<Item = Trial> {
    let make = |prefix: &str, test: fn(usize) -> Vec<String>, number: usize, is_ignored| {
        trial(format!("{prefix}/{number:02}"), move || test(number)).with_ignored_flag(is_ignored)
    };
    let tried = (0..mutants::COUNT).filter(|&number| mutants::has_verdict(number));
    let simulated = tried.map(move |n| {
        make(
            "mutants",
            mutants::on_simulator,
            n,
            !mutants::QUICK.contains(&n),
        )
    });
    simulated
        .chain((0..mutants::COUNT).map(move |n| make("mutants-on-card", mutants::on_card, n, true)))
}

fn copy_trials() -> impl Iterator<Item = Trial> {
    let on_card = |(number, line): (usize, copies::Line)| {
        trial(format!("copies-on-card/{number:03}"), move || {
            line.on_card()
        })
    };
    let timed = copies::lines().into_iter().enumerate().map(on_card);
    timed.chain(copies::LIMITS.map(|(set, limits)| {
        trial(format!("copies/{set}"), move || {
            copies::on_simulator(set, limits)
        })
    }))
}

fn main() -> ExitCode {
    let has_smaller_size = |trial: &Trial| {
        let assignment = trial.name().split('/').nth(1).unwrap();
        !Assignment::named(assignment).smaller_values().is_empty()
    };
    let ignored = trials("gpu", gpu::test)
        .chain(trials("shortcuts", shortcuts::test))
        .chain(trials("full-size", simulator::test_full_size).filter(has_smaller_size))
        .chain(copy_trials())
        .map(|trial| trial.with_ignored_flag(true));
    let all: Vec<_> = trials("sim", simulator::test)
        .chain(ignored)
        .chain(mutant_trials())
        .collect();
    assert!(!all.is_empty(), "no situation was found in fixtures/");
    libtest_mimic::run(&Arguments::from_args(), all).exit_code()
}

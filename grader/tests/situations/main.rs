//! Three tests for each folder in `fixtures/*/situations/`, named like `sim/lab9/wrong-parity`.
//!
//! ```sh
//! cargo test --test situations lab9/wrong-parity        # on the simulator
//! cargo test --test situations -- --ignored shortcuts/  # builds each fixture five times
//! ci/test-gpu lab9/wrong-parity                         # on a Hopper GPU
//! ```

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a helper that cannot go on fails its test"
)]

mod gpu;
#[allow(deprecated, reason = "only the released library shows machine code")]
#[path = "../cli/released/parity.rs"]
mod parity;
mod shortcuts;
mod simulator;
#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

use self::support::situation::Situation;

/// Runs `test`, which lists what is not as expected, on each situation.
fn trials(prefix: &str, test: fn(&Situation) -> Vec<String>) -> impl Iterator<Item = Trial> {
    Situation::paths().into_iter().map(move |path| {
        Trial::test(format!("{prefix}/{path}"), move || {
            let differences = test(&Situation::named(&path));
            if differences.is_empty() {
                Ok(())
            } else {
                Err(differences.join("\n").into())
            }
        })
    })
}

fn main() -> ExitCode {
    let ignored = trials("gpu", gpu::test)
        .chain(trials("shortcuts", shortcuts::test))
        .map(|trial| trial.with_ignored_flag(true));
    let all: Vec<_> = trials("sim", simulator::test).chain(ignored).collect();
    assert!(!all.is_empty(), "no situation was found in fixtures/");
    libtest_mimic::run(&Arguments::from_args(), all).exit_code()
}

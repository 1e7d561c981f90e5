//! What a rubric's author uses: shipped assignments, drafts, built-in kernels and the test for hollow outputs.

mod drafts;
mod hollow;
mod kernels;
mod shipped;

use std::path::Path;

use crate::support::{run, warpgrade};

/// Runs warpgrade in `folder`, and asserts its exit status and pieces of what it says.
#[track_caller]
fn assert_run(folder: &Path, command: &str, status: i32, says: &[&str]) -> String {
    let ran = run(warpgrade(command.split(' ')).current_dir(folder));
    let said = ran.stdout + &ran.stderr;
    assert!(
        ran.status == status && says.iter().all(|words| said.contains(words)),
        "`{command}` should end with {status} and say {says:?}, and ends with {}:\n{said}",
        ran.status
    );
    said
}

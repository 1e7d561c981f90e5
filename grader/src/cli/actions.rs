//! Running as a step of GitHub Actions: the log, the repository and the step's summary.

use std::fs::OpenOptions;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::model::report::Report;
use crate::render::{github, markdown};

use super::console;

/// Whether a runner reads this process's output for commands.
pub fn running() -> bool {
    env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// `text`, made safe for a runner to read if there is one.
pub fn guarded(text: &str) -> String {
    if running() {
        github::defused(&plain(text))
    } else {
        text.to_owned()
    }
}

/// A colour code would hide a `::` from us, and be gone by the time that the runner looks.
fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// Prints `text` while the runner obeys no commands.
pub fn print_without_commands(text: &str) {
    // Not the seed, which a submission can know. These keys come from the system.
    let random = || u128::from(RandomState::new().hash_one(()));
    print_commands(&github::without_commands(
        &plain(text),
        random() << 64 | random(),
    ));
}

fn print_commands(commands: &str) {
    let _ = io::stdout().write_all(commands.as_bytes());
}

/// Annotates the files of the submission at `path`, and adds to the step's summary.
pub fn publish(report: &Report, path: &Path) {
    print_commands(&github::annotations(
        report,
        &within_repository(path).unwrap_or_default(),
    ));
    let Some(summary) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else {
        return;
    };
    let append = || {
        let mut file = OpenOptions::new()
            .create(true)
            .append(true)
            .open(&summary)?;
        let room = github::SUMMARY_BYTES.saturating_sub(file.metadata()?.len() as usize);
        file.write_all(markdown::render(report, room).as_bytes())
    };
    if let Err(error) = append() {
        console::warning(&format!(
            "cannot add to the step summary {}: {error}. Check GITHUB_STEP_SUMMARY; the result is not affected.",
            summary.display()
        ));
    }
}

/// The submission's folder, relative to its repository; with no `.git`, to the workspace.
fn within_repository(path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok()?;
    let folder = if real.is_dir() { &real } else { real.parent()? };
    let root = match folder
        .ancestors()
        .find(|folder| folder.join(".git").exists())
    {
        Some(root) => root.to_owned(),
        None => Path::new(&env::var_os("GITHUB_WORKSPACE").unwrap_or(".".into()))
            .canonicalize()
            .ok()?,
    };
    Some(folder.strip_prefix(root).ok()?.to_owned())
}

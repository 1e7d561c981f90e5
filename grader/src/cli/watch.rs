//! `warpgrade check --watch`: which parts a save has changed, and waiting for one.
//!
//! It compares contents and asks the kernel for no events. Those do not arrive from NFS, from a
//! Windows drive under WSL or from a container's shared folder, which is where students work.

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use crate::model::report::Report;
use crate::model::submission::{Match, Submission};

use super::{Failure, console};
use crate::unpack;

const PAUSE: Duration = Duration::from_millis(200);

/// A part that is graded again when its sources change.
pub struct Watched {
    pub id: String,
    /// The name of its source file.
    pub file: String,
}

/// Waits until `path` differs from `graded` in a way that matters to some of `parts`, and gives their ids.
pub fn next_save<'r>(
    path: &Path,
    graded: &Submission,
    parts: &'r [Watched],
) -> Result<(Submission, Vec<&'r str>), Failure> {
    let (mut last, mut settled) = (Ok(graded.clone()), true);
    loop {
        let started = Instant::now();
        let seen = unpack::read(path).map_err(|error| error.to_string());
        let reading = started.elapsed();
        // An editor saves in several steps, so a change counts once it has been seen twice.
        if seen != last {
            (last, settled) = (seen, false);
        } else if !settled {
            settled = true;
            match seen {
                Ok(saved) => {
                    let changed: Vec<_> = parts
                        .iter()
                        .filter(|part| sources(graded, part) != sources(&saved, part))
                        .map(|part| part.id.as_str())
                        .collect();
                    if !changed.is_empty() {
                        return Ok((saved, changed));
                    }
                }
                Err(problem) => console::warning(&format!("{problem} (still watching)")),
            }
        }
        // A large folder is read less often, so that watching never takes much of a core.
        thread::sleep((reading * 5).clamp(PAUSE, PAUSE * 10));
        Failure::if_interrupted()?;
    }
}

/// A part's file, and every file that it names or that those name. A mention in a comment counts
/// too: that costs one needless run, where a missed `#include` would leave a stale result.
fn sources<'s>(
    submission: &'s Submission,
    part: &Watched,
) -> (Match, BTreeSet<(&'s str, &'s str)>) {
    let found = submission.find(&part.file);
    let is_own = |file: &str| matches!(&found, Match::Found { path, .. } if path == file);
    let mut unread: Vec<_> = submission
        .files()
        .filter(|(path, _)| is_own(path))
        .collect();
    let mut sources: BTreeSet<_> = unread.iter().copied().collect();
    while let Some((_, text)) = unread.pop() {
        let text = text.to_lowercase();
        let named =
            |path: &str| text.contains(&path.rsplit('/').next().unwrap_or(path).to_lowercase());
        unread.extend(
            submission
                .files()
                .filter(|&file| named(file.0) && sources.insert(file)),
        );
    }
    (found, sources)
}

/// The report of just the parts with these ids.
pub fn only(whole: &Report, ids: &[&str]) -> Report {
    let parts = whole
        .parts
        .iter()
        .filter(|part| ids.contains(&part.id.as_str()));
    Report::new(
        whole.assignment.clone(),
        whole.run.clone(),
        !whole.provisional,
        whole.notes.clone(),
        parts.cloned().collect(),
    )
}

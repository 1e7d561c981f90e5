//! `warpgrade check --watch`: which parts a save has changed, and waiting for one.
//!
//! It compares contents and asks the kernel for no events. Those do not arrive from NFS, from a
//! Windows drive under WSL or from a container's shared folder, which is where students work.

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use crate::model::report::Report;
use crate::model::rubric::{Part, Rubric};
use crate::model::submission::{Match, Submission};

use super::{Failure, console};
use crate::unpack;

const PAUSE: Duration = Duration::from_millis(200);

/// Waits until `path` differs from `graded` in a way that matters to some of `parts`.
pub fn next_save<'r>(
    path: &Path,
    graded: &Submission,
    parts: &[&'r Part],
) -> Result<(Submission, Vec<&'r Part>), Failure> {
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
                    let mut changed = parts.to_vec();
                    changed.retain(|part| sources(graded, part) != sources(&saved, part));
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
fn sources<'s>(submission: &'s Submission, part: &Part) -> (Match, BTreeSet<(&'s str, &'s str)>) {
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

/// `whole`, with the parts of `fresh` in place of its own.
pub fn merged(rubric: &Rubric, whole: Report, fresh: &Report) -> Report {
    let parts = whole.parts.into_iter().map(|old| {
        let new = fresh.parts.iter().find(|new| new.id == old.id);
        new.cloned().unwrap_or(old)
    });
    let on_rubric_device = fresh
        .run
        .device
        .as_ref()
        .is_some_and(|name| rubric.device.is(name));
    Report::new(
        whole.assignment,
        fresh.run.clone(),
        on_rubric_device,
        fresh.notes.clone(),
        parts.collect(),
    )
}

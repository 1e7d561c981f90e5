//! A situation built with each shortcut on and off.

use tempfile::TempDir;

use crate::support::parity::{ALL, Subject, times};
use crate::support::situation::Situation;

/// The report and the machine code must be those of plain nvcc.
pub fn test(situation: &Situation) -> Vec<String> {
    let submission = TempDir::new().unwrap();
    situation.lay_out(submission.path());
    let rubric = situation.assignment.rubric();
    // One more part than the situation is about, so that there is something to merge with.
    let mut parts: Vec<_> = situation.expect.keys().cloned().collect();
    let all = situation.assignment.parts();
    let other = all.into_iter().find(|part| !parts.contains(part));
    parts.extend(other);
    let subject = Subject {
        submission: submission.path(),
        rubric: &rubric,
        parts,
    };
    let settings = ["prune,merge", "prologue,merge", "prologue,prune", ALL];
    let (differences, graded) = subject.compare(&settings, true);
    let [units, plain] = ["cicc", "plain nvcc"].map(|stage| times(&graded, stage));
    println!("{}: {units} in units, {plain} plain", situation.path());
    differences
}

//! A team's files beside those that it started from. This reads source text, so it gives only
//! notes: nothing here reaches a check or a point.
//!
//! The starter that warpgrade knows need not be the one that the course handed out.

pub(super) mod definitions;
mod harness;
mod untouched;

pub use self::harness::harness_note;
use super::shipped::Shipped;
use crate::model::rubric::Rubric;
use crate::model::submission::{Match, Submission};
use crate::unpack;

/// The rubric's starter if its folder is at hand, or else our own for these files, or else no files.
fn known(rubric: &Rubric) -> Submission {
    let named = (rubric.starter.as_deref()).and_then(|folder| unpack::read(folder).ok());
    (named.or_else(|| Some(Shipped::fitting(rubric)?.starter()))).unwrap_or_default()
}

/// The path and the text of the file called `name`.
fn file<'s>(submission: &'s Submission, name: &str) -> Option<(String, &'s str)> {
    let Match::Found { path, .. } = submission.find(name) else {
        return None;
    };
    submission.text(&path).map(|text| (path, text))
}

//! One file for each LMS, with how it names a download and how its gradebook is laid out.

pub mod canvas;
pub mod gradebook;
pub mod gradescope;
pub mod moodle;

use super::standing::{Scheme, Standing};
use super::table::Row;

/// What differs from one LMS's gradebook to another's. Columns are given by index.
struct Layout {
    grade: usize,
    /// The assignment's maximum, as the sheet writes it.
    maximum: String,
    /// The columns that are uploaded.
    kept: Vec<usize>,
    /// A row that must come back under the header.
    second_heading: Option<Row>,
    /// The column for a comment, and what fills it.
    feedback: Option<(usize, WriteFeedback)>,
}

type WriteFeedback = fn(&mut String, &Scheme, &Standing);

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

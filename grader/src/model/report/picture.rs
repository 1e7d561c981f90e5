//! A wrong output with rows and columns, drawn three times.

use serde::{Deserialize, Serialize};

/// What was expected of an output, what was found, and where they differ.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// The case's id; empty in a part with one case.
    pub case: String,
    /// What is drawn, such as `c`, `volume[3]` or `red, green and blue`.
    pub name: String,
    /// The first and the last row that are drawn.
    pub rows: [u64; 2],
    pub columns: u64,
    /// How many rows, and how many columns, one pixel stands for.
    pub reduction: [u64; 2],
    /// The values that are drawn darkest and brightest.
    pub range: [f64; 2],
    /// Whether three numbers make each pixel's red, green and blue.
    pub is_colour: bool,
    /// How many of the rows' elements are wrong.
    pub wrong: u64,
    /// The first and the last row that hold one.
    pub wrong_rows: [u64; 2],
    /// The same for columns.
    pub wrong_columns: [u64; 2],
    /// Whether `found` marks an element that was never written or is no number.
    pub has_blanks: bool,
    /// Three PNG files of one size, in Base64.
    pub expected: String,
    pub found: String,
    pub difference: String,
}

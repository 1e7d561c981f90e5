//! The words around the picture of a wrong output, which also stand in for it.

use warpgrade_reference::text::grouped;

use crate::model::report::Picture;

/// "row 3" or "rows 3 to 9".
fn span(noun: &str, [first, last]: [u64; 2]) -> String {
    match first == last {
        true => format!("{noun} {}", grouped(first)),
        false => format!("{noun}s {} to {}", grouped(first), grouped(last)),
    }
}

/// With about three digits, unless it is whole.
fn number(value: f64) -> String {
    match value.abs() {
        size if size < 1e6 && value.fract() == 0.0 => format!("{value}"),
        0.1..1e4 => format!("{value:.2}"),
        _ => format!("{value:.2e}"),
    }
}

impl Picture {
    /// What is drawn.
    pub(crate) fn title(&self) -> String {
        let columns = span("column", [0, self.columns.saturating_sub(1)]);
        let case = match self.case.as_str() {
            "" => String::new(),
            case => format!(" in the case {case}"),
        };
        format!(
            "{}{case}: {}, {columns}.",
            self.name,
            span("row", self.rows)
        )
    }

    /// Where the wrong elements are.
    pub(crate) fn summary(&self) -> String {
        let (rows, columns) = (
            span("row", self.wrong_rows),
            span("column", self.wrong_columns),
        );
        match self.wrong {
            1 => format!("The one element that differs is in {rows}, {columns}."),
            wrong => format!(
                "The {} elements that differ lie in {rows}, {columns}.",
                grouped(wrong)
            ),
        }
    }

    /// Each panel's heading, the text in its place, and its PNG in Base64.
    pub(crate) fn panels(&self) -> [(&'static str, String, &str); 3] {
        let name = &self.name;
        let differences = format!("Where the two differ. {}", self.summary());
        [
            (
                "Expected",
                format!("The right values of {name}."),
                &self.expected,
            ),
            ("Got", format!("Your code's values of {name}."), &self.found),
            ("Difference", differences, &self.difference),
        ]
    }

    /// How to read the panels.
    pub(crate) fn key(&self) -> String {
        let [low, high] = self.range.map(number);
        let mut key = match self.is_colour {
            true => {
                format!("Three numbers from {low} to {high} make each pixel's red, green and blue.")
            }
            false => format!("Black is {low} or less, and white is {high} or more."),
        };
        if self.has_blanks {
            key += " Magenta was never written, or is not a finite number.";
        }
        key += " In the difference, wrong elements go from red to yellow as their error grows.";
        if let [rows, columns] = self.reduction
            && rows.max(columns) > 1
        {
            key += &format!(" A pixel shows the worst of {rows}×{columns} elements.");
        }
        key
    }
}

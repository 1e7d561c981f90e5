//! The terminal. Colour and progress appear only when there is one, and a closed pipe is no error.

use std::io::Write;
use std::time::Duration;

use crate::strings::printable;
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::actions::guarded;

/// Prints text of ours, which may carry colour codes.
pub fn print(text: &str) {
    let _ = anstream::stdout().write_all(guarded(text).as_bytes());
}

/// Says on standard error what is going on.
pub fn status(message: &str) {
    let _ = writeln!(anstream::stderr(), "{}", guarded(&printable(message)));
}

pub fn error(message: &str) {
    complain(AnsiColor::Red.on_default().bold(), "error", message);
}

pub fn warning(message: &str) {
    complain(AnsiColor::Yellow.on_default().bold(), "warning", message);
}

fn complain(style: Style, label: &str, message: &str) {
    let _ = writeln!(
        anstream::stderr(),
        "{style}{label}:{style:#} {}",
        guarded(&printable(message))
    );
}

/// A line on standard error that says what is going on, and goes when it is dropped.
pub fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} {elapsed:.dim}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

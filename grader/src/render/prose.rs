//! Plain sentences about a report, shared by the formats that other platforms display.

use warpgrade_reference::text::joined;

use super::snippet;
use crate::model::points::Points;
use crate::model::report::{Backend, Check, Finding, Part, Place, Report, Status};
use crate::strings::{clipped, printable};

/// The most characters of any one message or quoted output.
const QUOTED: usize = 8000;

/// Untrusted text, cut before it is cleaned so that its size costs nothing.
pub fn quoted(text: &str) -> String {
    printable(&clipped(text, QUOTED))
}

/// Points won, lost and undecided, each by its own name.
pub fn score(report: &Report) -> String {
    let won = format!("{} of {} points won", report.score, report.max_score);
    if report.undecided == Points::ZERO {
        return format!("{won}.");
    }
    let checks = report.parts.iter().flat_map(|part| &part.checks);
    let lost: Points = checks
        .filter(|check| !check.undecided && check.status != Status::Pass)
        .map(|check| check.max_points.less(check.points))
        .sum();
    format!("{won}, {lost} lost, {} undecided.", report.undecided)
}

/// How far the result can be relied on. It gives no figure away.
pub fn standing(report: &Report) -> String {
    let ran = match (report.run.backend, &report.run.device) {
        (Backend::Gpu, Some(device)) => {
            format!(
                "The kernels ran on {}",
                quoted(&crate::strings::with_article(device))
            )
        }
        (Backend::Sim, _) => "The kernels ran on the simulator".into(),
        _ => "No kernels were run".into(),
    };
    let caveat = if report.parts.iter().any(Part::has_passing_error) {
        " The grader or its machine failed, which costs no points: run it again, and tell staff if it fails again."
    } else if report.has(Status::Error) {
        " Some of this work could not be graded as it is, and its points are neither won nor lost. Do what its message says and hand it in again, or ask staff to grade it by hand."
    } else if report.provisional {
        " The result is provisional, and undecided points are neither won nor lost."
    } else {
        ""
    };
    format!("{ran} (seed {}).{caveat}", report.run.seed)
}

/// A check's outcome in a word or two.
pub fn outcome(check: &Check) -> &'static str {
    match check.status {
        Status::Pass => "passed",
        Status::Fail => "failed",
        Status::Error => "grader fault",
        Status::Skipped if check.undecided => "undecided",
        Status::Skipped => "skipped",
    }
}

/// All that is said of a part that is not started.
pub fn not_started(part: &Part) -> Option<String> {
    (part.not_started()).map(|finding| format!("Not started. {}", quoted(&finding.message)))
}

/// The lines that a check's message is about.
pub fn places<'p>(check: &'p Check, part: &'p Part) -> [Option<&'p Place>; 2] {
    let told = part.finding_behind(check);
    [check.place.as_ref(), told.and_then(|it| it.other.as_ref())]
}

/// A finding's label and message, and its lines unless they are those of `above`.
fn finding(finding: &Finding, above: [Option<&Place>; 2]) -> String {
    let said = format!("{}: {}", finding.label(), quoted(&finding.message));
    stacked([
        printable(&said),
        snippet::plain(&finding.places_after(above)),
    ])
}

fn to_try(hint: Option<&String>) -> String {
    hint.map_or(String::new(), |hint| format!("Try: {}", quoted(hint)))
}

/// The texts that are not empty, one under another.
fn stacked(texts: impl IntoIterator<Item = String>) -> String {
    joined(texts.into_iter().filter(|text| !text.is_empty()), "\n")
}

/// A finding that costs nothing: what it is, where, and what to try.
pub fn warning(warning: &Finding) -> String {
    stacked([finding(warning, [None; 2]), to_try(warning.hint.as_ref())])
}

/// What happened in a check, where, why, and what to try.
pub fn explanation(check: &Check, part: &Part) -> String {
    let shown = places(check, part);
    let mut lines = vec![quoted(&check.message), snippet::plain(&shown)];
    lines.extend(part.causes(check).map(|cause| finding(cause, shown)));
    lines.push(to_try(check.hint.as_ref()));
    if check.status == Status::Fail {
        lines.push(quoted(&part.compiler_output));
    }
    stacked(lines)
}

/// What a part has to say beside its checks: warnings, measurements and its own output.
pub fn remarks(part: &Part) -> String {
    let lines: Vec<_> = (part.warnings().map(warning))
        .chain(part.facts.lines())
        .collect();
    let mut text = quoted(&lines.join("\n"));
    if !part.output.is_empty() {
        text += &format!("\nYour code printed:\n{}", quoted(&part.output));
    }
    text.trim().to_owned()
}

/// Every part as plain text, cut after the last line that fits in `limit` bytes.
pub fn feedback(report: &Report, limit: usize) -> String {
    let mut lines = Vec::new();
    // Indented, so that a submission's text cannot pass for a heading.
    let indented = |text: String| format!("    {}", text.replace('\n', "\n    "));
    for part in &report.parts {
        if let Some(line) = not_started(part) {
            lines.push(format!("{}: {line}\n", quoted(&part.title)));
            continue;
        }
        lines.push(quoted(&part.title));
        for check in &part.checks {
            let points = match check.max_points {
                Points::ZERO => String::new(),
                most if check.undecided => format!(" ({most} points)"),
                most => format!(" ({} of {most} points)", check.points),
            };
            lines.push(format!(
                "  {}: {}{points}",
                quoted(&check.id),
                outcome(check)
            ));
            if check.status != Status::Pass && !check.blocked {
                lines.push(indented(explanation(check, part)));
            }
        }
        let remarks = remarks(part);
        if !remarks.is_empty() {
            lines.push(format!("  notes:\n{}", indented(remarks)));
        }
        lines.push(String::new());
    }
    let text = lines.join("\n");
    if text.len() <= limit {
        return text;
    }
    let end = memchr::memrchr(b'\n', &text.as_bytes()[..limit]).unwrap_or(0);
    format!("{}\n… (the rest is too long to show)\n", &text[..end])
}

//! Gradescope's `results.json`.

use serde::Serialize;

use crate::model::points::Points;
use crate::model::report::{Check, Part, Reading, Report, Scale, Status};
use crate::model::rubric::Visibility;
use crate::render::prose;
use crate::render::visible::Visibilities;

#[derive(Serialize)]
struct Results {
    score: Points,
    output: String,
    // Gradescope's default would read `<<<1, 32>>>` as HTML.
    output_format: &'static str,
    test_output_format: &'static str,
    test_name_format: &'static str,
    tests: Vec<Test>,
    leaderboard: Vec<Entry>,
    extra_data: serde_json::Value,
}

#[derive(Default, Serialize)]
struct Test {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<Points>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_score: Option<Points>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'static str>,
    output: String,
    visibility: &'static str,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<&'static str>,
}

/// The text of `results.json`, or none after a fault that another run may not have: Gradescope takes
/// any score for a grade, and only a missing file for a run that failed.
pub fn render(report: &Report, visibilities: &Visibilities) -> serde_json::Result<Option<String>> {
    if report.parts.iter().any(Part::has_passing_error) {
        return Ok(None);
    }
    let (mut tests, mut leaderboard) = (Vec::new(), Vec::new());
    let mut strictest_of_all = Visibility::Visible;
    for part in &report.parts {
        let written = part.checks.iter().map(|check| visibilities.of(part, check));
        let strictest = written.clone().flatten().max().unwrap_or_default();
        if let Some(output) = prose::not_started(part)
            && strictest == Visibility::Visible
            && part.undecided() == Points::ZERO
        {
            tests.push(Test {
                name: prose::quoted(&part.title),
                score: Some(part.score()),
                max_score: Some(part.max_score()),
                status: Some("failed"),
                output,
                visibility: word(strictest),
            });
            continue;
        }
        // Findings and measurements would give a hidden check's result away.
        let bare = Part {
            findings: Vec::new(),
            ..part.clone()
        };
        for (check, written) in part.checks.iter().zip(written) {
            let visibility = written.unwrap_or_default();
            let told = if visibility == strictest { part } else { &bare };
            tests.push(test(told, check, visibility));
            if written == Some(Visibility::Visible) {
                leaderboard.extend(entry(part, check));
            }
        }
        let output = prose::remarks(part);
        if !output.is_empty() {
            let name = format!("{}: notes", prose::quoted(&part.title));
            tests.push(Test {
                name,
                output,
                visibility: word(strictest),
                ..Test::default()
            });
        }
        strictest_of_all = strictest_of_all.max(strictest);
    }
    let score = (strictest_of_all == Visibility::Visible).then(|| prose::score(report));
    let notes = report.notes.iter().map(|note| prose::quoted(note));
    let output: Vec<_> = score
        .into_iter()
        .chain([prose::standing(report)])
        .chain(notes)
        .collect();
    let results = Results {
        score: report.score,
        output: output.join("\n"),
        output_format: "text",
        test_output_format: "text",
        test_name_format: "text",
        tests,
        leaderboard,
        extra_data: serde_json::json!({
            "undecided": report.undecided,
            "provisional": report.provisional,
            "run": report.run,
        }),
    };
    Ok(Some(serde_json::to_string_pretty(&results)? + "\n"))
}

fn test(part: &Part, check: &Check, visibility: Visibility) -> Test {
    let name = prose::quoted(&format!("{}: {}", part.title, check.id));
    let shown = Test {
        name,
        output: prose::explanation(check, part),
        visibility: word(visibility),
        ..Test::default()
    };
    // There is no third status, and a score below the maximum shows as a failure.
    if check.undecided {
        let points = match check.max_points {
            Points::ZERO => String::new(),
            points => format!("{points} points "),
        };
        return Test {
            name: format!("{} ({points}undecided)", shown.name),
            ..shown
        };
    }
    let scored = check.max_points > Points::ZERO;
    Test {
        score: scored.then_some(check.points),
        max_score: scored.then_some(check.max_points),
        status: match check.status {
            Status::Pass => Some("passed"),
            // A skipped gate is no second mistake.
            Status::Skipped if !scored => None,
            _ => Some("failed"),
        },
        ..shown
    }
}

/// A speed ranks only where it was judged: on the rubric's card, with every gate passed.
fn entry(part: &Part, check: &Check) -> Option<Entry> {
    let ranks = matches!(check.status, Status::Pass | Status::Fail);
    let Reading { scale, speed, .. } = part.facts.reading(&check.id).filter(|_| ranks)?;
    Some(Entry {
        name: format!("{} {} ({scale})", part.id, check.id),
        value: (scale.figure(speed) * 1000.0).round() / 1000.0,
        order: (scale == Scale::Time).then_some("asc"),
    })
}

fn word(visibility: Visibility) -> &'static str {
    match visibility {
        Visibility::Visible => "visible",
        Visibility::AfterDueDate => "after_due_date",
        Visibility::AfterPublished => "after_published",
        Visibility::Hidden => "hidden",
    }
}

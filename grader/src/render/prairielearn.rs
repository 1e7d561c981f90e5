//! PrairieLearn's `results.json`.

use serde::Serialize;

use crate::model::points::Points;
use crate::model::report::{Report, Status};
use crate::render::prose;
use crate::render::visible::Visibilities;

/// PrairieLearn refuses a file above 1 MiB, and JSON's escapes can double a text.
const FEEDBACK_BYTES: usize = 300 << 10;

#[derive(Serialize)]
struct Results {
    gradable: bool,
    /// From 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f64>,
    /// Why it is not gradable.
    #[serde(skip_serializing_if = "Option::is_none")]
    format_errors: Option<&'static str>,
    message: String,
    output: String,
    tests: Vec<Test>,
}

#[derive(Serialize)]
struct Test {
    name: String,
    points: Points,
    max_points: Points,
}

/// The score is one fraction, in which undecided points would be either won or lost. So a result
/// that has any is "not gradable": it gives feedback, but no score, and it uses no attempt.
pub fn render(report: &Report, visibilities: &Visibilities) -> serde_json::Result<String> {
    let shown = visibilities.shown(report);
    let no_score = if report.has(Status::Error) {
        Some(
            "The grader failed, so there is no score. Submit again, and tell staff if it fails again.",
        )
    } else if shown.undecided > Points::ZERO {
        Some(
            "Some points could not be decided, so there is no score yet. Submit again later, or ask staff.",
        )
    } else if shown.max_score == Points::ZERO {
        Some("None of the checks that you can see has points, so there is no score.")
    } else {
        None
    };
    let scored = shown.parts.iter().filter(|_| no_score.is_none());
    let tests = scored.map(|part| Test {
        name: prose::quoted(&part.title),
        points: part.score(),
        max_points: part.max_score(),
    });
    let total = (shown.max_score > Points::ZERO).then(|| prose::score(&shown));
    let notes = shown.notes.iter().map(|note| prose::quoted(note));
    let message: Vec<_> = (total.into_iter())
        .chain([prose::standing(report)])
        .chain(notes)
        .collect();
    let results = Results {
        gradable: no_score.is_none(),
        score: (no_score.is_none()).then(|| shown.score.value() / shown.max_score.value()),
        format_errors: no_score,
        message: message.join("\n"),
        output: prose::feedback(&shown, FEEDBACK_BYTES),
        tests: tests.collect(),
    };
    Ok(serde_json::to_string_pretty(&results)? + "\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::render::visible::tests::{SECRET, flood, reports};
    use crate::strings::tests::seeded;

    #[test]
    fn a_flood_of_text_fits_the_file() {
        let (report, visibilities) = flood();
        let text = render(&report, &visibilities).unwrap();
        assert!(text.len() < 1 << 20 && text.contains("\"gradable\": true"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn only_a_decided_result_has_a_score((report, visibilities) in reports()) {
            let text = render(&report, &visibilities).unwrap();
            prop_assert!(!text.contains(SECRET) && !text.contains("\\u00"));
            let results: Value = serde_json::from_str(&text).unwrap();
            let checks = report.parts.iter().flat_map(|part| &part.checks);
            let seen: Vec<_> = checks.filter(|check| !check.id.contains(SECRET)).collect();
            let won: f64 = seen.iter().map(|check| check.points.value()).sum();
            let most: f64 = seen.iter().map(|check| check.max_points.value()).sum();
            let is_open = seen.iter().any(|check| check.undecided && check.max_points > Points::ZERO);
            let gradable = !is_open && !report.has(Status::Error) && most > 0.0;
            prop_assert_eq!(&results["gradable"], gradable);
            prop_assert_eq!(results["score"].as_f64(), gradable.then(|| won / most));
            prop_assert_eq!(results["format_errors"].is_string(), !gradable);
            let tests = results["tests"].as_array().unwrap();
            let listed: f64 = tests.iter().map(|test| test["max_points"].as_f64().unwrap()).sum();
            prop_assert_eq!(listed, if gradable { most } else { 0.0 });
        }
    }
}

//! Autolab's autograder output: feedback, and then the scores as one line of JSON.

use serde_json::Value;

use crate::model::points::Points;
use crate::model::report::{Report, Status};
use crate::render::prose;
use crate::render::visible::Visibilities;

/// A problem that is worth nothing and is always scored. Autolab takes a result with no scores for
/// a broken one, and then gives 0 for every problem.
const ALWAYS_SCORED: &str = "warpgrade";

/// Autolab keeps 1,000 KiB of output, and the scores come last.
const FEEDBACK_BYTES: usize = 500 << 10;

/// Each check with points is a problem, named `PART/CHECK`. One that is undecided gets no score.
pub fn render(report: &Report, visibilities: &Visibilities) -> String {
    let shown = visibilities.shown(report);
    let mut scores = vec![score(ALWAYS_SCORED, Points::ZERO)];
    for part in &shown.parts {
        let checks = part.checks.iter();
        let decided = checks.filter(|check| !check.undecided && check.max_points > Points::ZERO);
        scores
            .extend(decided.map(|check| score(&format!("{}/{}", part.id, check.id), check.points)));
    }
    let total = if shown.parts.is_empty() && report.has(Status::Error) {
        "Nothing was graded.".into()
    } else {
        prose::score(&shown)
    };
    let notes = shown.notes.iter().map(|note| prose::quoted(note) + "\n");
    // Autolab reads the last line but one as JSON too, so that line is always ours.
    format!(
        "{}\n{}{}\n{total}\n{{\"scores\":{{{}}}}}\n",
        prose::feedback(&shown, FEEDBACK_BYTES),
        notes.collect::<String>(),
        prose::standing(report),
        scores.join(",")
    )
}

/// Autolab puts quotes around any word before a colon, even inside a string.
fn score(problem: &str, points: Points) -> String {
    let name = Value::from(problem).to_string().replace(':', "\\u003a");
    format!("{name}:{points}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::render::visible::tests::{SECRET, flood, reports};
    use crate::strings::tests::seeded;

    #[test]
    fn a_flood_of_text_leaves_room_for_the_scores() {
        let (report, visibilities) = flood();
        let text = render(&report, &visibilities);
        assert!(text.len() < 1000 << 10 && text.ends_with(":0}}\n"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_last_line_scores_just_what_is_decided_and_visible((report, visibilities) in reports()) {
            let text = render(&report, &visibilities);
            prop_assert!(!text.contains(SECRET));
            let lines: Vec<_> = text.lines().rev().collect();
            let is_ours = !lines[1].trim().is_empty() && !lines[1].contains('{');
            prop_assert!(is_ours);
            prop_assert_eq!(lines[0].matches(':').count(), lines[0].matches("\":").count());
            let last: Value = serde_json::from_str(lines[0]).unwrap();
            prop_assert_eq!(&last["scores"][ALWAYS_SCORED], 0);
            for part in &report.parts {
                for check in &part.checks {
                    let is_scored = !check.undecided && check.max_points > Points::ZERO && !check.id.contains(SECRET);
                    let score = last["scores"][format!("{}/{}", part.id, check.id)].as_f64();
                    prop_assert_eq!(score, is_scored.then_some(check.points.value()));
                }
            }
        }
    }
}

//! What a team is told of a wrong output when finding the right order is one of its exercises.

use warpgrade_reference::mismatch::Pattern;
use warpgrade_reference::swizzle::Swizzle;

use crate::model::evidence::{CaseEvidence, Evidence};
use crate::model::report::{Facts, Secrets};
use crate::model::rubric::Part;
use crate::model::symptom::Symptom;

pub(super) fn secrets(part: &Part, evidence: &Evidence, facts: &Facts) -> Option<Secrets> {
    let mut passages: Vec<_> = match (part.is_puzzle, part.is_beside_puzzle) {
        (true, _) => wrong_outputs(part, evidence).collect(),
        (_, true) => evidence.cases.iter().filter_map(swizzled_order).collect(),
        _ => return None,
    };
    // One description may begin with another.
    passages.sort_by_key(|(passage, _)| std::cmp::Reverse(passage.len()));
    let has_any = part.is_puzzle || !passages.is_empty() || !facts.permutations.is_empty();
    has_any.then_some(Secrets { passages })
}

/// Every description of a puzzle's wrong output is a secret as a whole: one element's place, or the
/// value that was found there, shows where that element went.
fn wrong_outputs(part: &Part, evidence: &Evidence) -> impl Iterator<Item = (String, String)> {
    let cases = part.cases.iter().zip(&evidence.cases).enumerate();
    cases.filter_map(|(index, (case, seen))| {
        let instead = match evidence.symptoms.get(&index) {
            Some(Symptom::WrongOutput(wrong)) => wrong.without_places(&case.workload),
            _ => "The output is wrong.".into(),
        };
        Some((seen.run.as_ref().ok()?.flaw.clone()?, instead))
    })
}

/// Where another part's description shows how a swizzle moved the output: from the first wrong element
/// to the end of the order. It is found in the words, which are all that a failed first call leaves.
fn swizzled_order(seen: &CaseEvidence) -> Option<(String, String)> {
    let words = match &seen.run {
        Ok(run) => run.flaw.as_ref()?,
        Err(problem) => &problem.message,
    };
    let opening = Pattern::StillSwizzled(Vec::new()).to_string();
    let (before, after) = words.split_at(words.find(opening.trim_end_matches('.'))?);
    let start = before.find("The first is ").unwrap_or(before.len());
    let passage = before[start..].to_owned() + after.split_inclusive('.').next()?;
    let swizzled = (seen.plan.tiles.iter()).find(|tile| tile.swizzle != Swizzle::None);
    let instead = swizzled.map_or("The output is still swizzled.".into(), |tile| {
        format!(
            "The output is still swizzled: the map of {} has {}.",
            tile.buffer, tile.swizzle
        )
    });
    Some((passage, instead))
}

#[cfg(test)]
mod tests {
    use crate::checks::example::Example;
    use crate::model::evidence::Problem;
    use crate::model::report::{Provenance, Report};

    /// What the team and staff are told of the output.
    fn told(example: &Example) -> [String; 2] {
        let (run, parts) = (Provenance::default(), vec![example.report()]);
        let whole = Report::new(String::new(), run, true, Vec::new(), parts);
        [whole.for_team(), whole].map(|it| it.parts[0].checks[2].message.clone())
    }

    #[test]
    fn a_failed_first_call_in_another_part_keeps_the_order_secret() {
        let mut example = Example::copy("id = 'correct'");
        let order = super::Pattern::StillSwizzled(vec![1, 0]);
        let whole = format!("2 are wrong. The first is dest[8]: found 0.5. {order} src changed.");
        example.evidence.cases[0].run = Err(Problem::team(&whole));
        assert_eq!(told(&example), [&*whole, &*whole]);
        example.rubric.parts[0].is_beside_puzzle = true;
        let secret = "2 are wrong. The output is still swizzled. src changed.";
        assert_eq!(told(&example), [secret, &whole]);
    }

    #[test]
    fn a_stored_result_that_has_only_words_is_kept_secret_too() {
        let mut example = Example::copy("id = 'correct'").with_wrong_output();
        let whole = "Wrong in 20 of 20 replays. dest[0] is wrong.";
        assert_eq!(told(&example), [whole, whole]);
        example.rubric.parts[0].is_puzzle = true;
        assert_eq!(
            told(&example),
            ["Wrong in 20 of 20 replays. The output is wrong.", whole]
        );
    }
}

//! `correct`: the output is right, in one case or in all.

use std::sync::Arc;

use super::common::{note_races, output};
use crate::model::check::{Cases, Kind, Notes, Subject, Verdict};
use crate::model::rubric::Registration;

inventory::submit!(Registration {
    name: "correct",
    keys: &["case"],
    read: |keys| Ok(Arc::new(Correct(keys.chosen_cases()?))),
});

#[derive(Debug)]
pub struct Correct(pub Cases);

impl Kind for Correct {
    fn verdict(&self, subject: &Subject<'_>, notes: &mut Notes) -> Verdict {
        note_races(subject, self.0, notes);
        output(subject, self.0)
    }

    fn evidence_key(&self) -> Option<String> {
        Some(format!("Correct {{ case: {:?} }}", self.0.one()))
    }

    fn output_cases(&self) -> Option<Cases> {
        Some(self.0)
    }
}

#[cfg(test)]
mod tests {
    use crate::checks::example::Example;
    use crate::model::evidence::Cause;
    use crate::model::report::FindingKind;

    #[test]
    fn a_wrong_case_is_named_and_costs_only_the_checks_on_it() {
        Example::two_cases("id = 'correct'").assert_holds();
        Example::two_cases("id = 'correct'")
            .with_wrong_output()
            .assert_fails("first: Wrong in 20 of 20");
        Example::two_cases("id = 'correct'\ncase = 'second'")
            .with_wrong_output()
            .assert_holds();
    }

    #[test]
    fn one_wrong_replay_fails_and_is_flagged_as_a_race() {
        let mut example = Example::copy("id = 'correct'").with_wrong_output();
        example.run().wrong = 1;
        example.assert_fails("Wrong in 1 of 20");
        let finding = &example.report().findings[0];
        assert!(finding.kind == FindingKind::Intermittent && finding.for_staff);
    }

    #[test]
    fn a_wrong_output_that_may_follow_from_our_placeholders_is_not_the_teams() {
        let mut example = Example::copy("id = 'correct'").with_wrong_output();
        example.plan().follows_placeholders = true;
        example.assert_missed(Cause::Grader, "placeholders");
    }
}

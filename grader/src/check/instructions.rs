//! `instructions`: what the PTX of the launched kernels must and must not hold.

use warpgrade_reference::text::joined;

use super::{Judge, Verdict};
use crate::evidence::{PlanSummary, Setback};
use crate::rubric::InstructionPattern;

impl Judge<'_> {
    pub(super) fn instructions(
        &self,
        required: &[InstructionPattern],
        forbidden: &[InstructionPattern],
    ) -> Verdict {
        let in_plan = |plan: &PlanSummary| {
            let find = |pattern: &InstructionPattern| {
                plan.instructions
                    .iter()
                    .find(|(mnemonic, _)| pattern.matches(mnemonic))
            };
            if let Some((pattern, (mnemonic, place))) = forbidden
                .iter()
                .find_map(|pattern| Some((pattern, find(pattern)?)))
            {
                let message =
                    format!("A launched kernel has `{mnemonic}`, and this part forbids {pattern}.");
                return Verdict::Missed(Setback::team(message).at(place.clone()));
            }
            if let Some(pattern) = required.iter().find(|pattern| find(pattern).is_none()) {
                return Verdict::fails(format!(
                    "No kernel that is launched has {pattern}, which this part requires."
                ));
            }
            let lacking = forbidden.iter().map(|pattern| format!("no {pattern}"));
            let listed = joined(
                required.iter().map(ToString::to_string).chain(lacking),
                ", ",
            );
            Verdict::Holds(format!("The kernels have {listed}."))
        };
        self.over_cases(None, |_, case| in_plan(&case.plan))
    }
}

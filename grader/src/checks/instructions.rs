//! `instructions`: what the PTX of the launched kernels must and must not hold.

use std::sync::Arc;

use warpgrade_reference::text::joined;

use super::common::over_cases;
use crate::model::check::{Cases, Kind, Notes, Subject, Verdict};
use crate::model::evidence::{PlanSummary, Problem};
use crate::model::rubric::{InstructionPattern, Keys, Mistake, Registration};

inventory::submit!(Registration {
    name: "instructions",
    keys: &["required", "forbidden"],
    read,
});

#[derive(Debug)]
pub struct Instructions {
    pub required: Vec<InstructionPattern>,
    pub forbidden: Vec<InstructionPattern>,
}

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    let patterns = |key| InstructionPattern::listed(keys, key);
    let (required, forbidden) = (patterns("required")?, patterns("forbidden")?);
    if required.is_empty() && forbidden.is_empty() {
        return Err(keys.needs("an instruction in `required` or `forbidden`"));
    }
    Ok(Arc::new(Instructions {
        required,
        forbidden,
    }))
}

impl Kind for Instructions {
    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        let Self {
            required,
            forbidden,
        } = self;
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
                return Verdict::Missed(Problem::team(message).at(place.clone()));
            }
            let present = || plan.instructions.keys();
            if let Some(pattern) =
                (required.iter()).find(|pattern| !present().any(|it| pattern.is_met_by(it)))
            {
                let near = pattern.near_match(present());
                return Verdict::fails(format!(
                    "No kernel that is launched has {pattern}, which this part requires.{near}"
                ));
            }
            let lacking = forbidden.iter().map(|pattern| format!("no {pattern}"));
            let listed = joined(
                required.iter().map(ToString::to_string).chain(lacking),
                ", ",
            );
            Verdict::Holds(format!("The kernels have {listed}."))
        };
        over_cases(subject, Cases::All, |_, case| in_plan(&case.plan))
    }
}

#[cfg(test)]
mod tests {
    use crate::checks::example::Example;

    #[test]
    fn a_required_instruction_must_be_there_and_a_forbidden_one_not() {
        let mut example = Example::copy(
            "id = 'instructions'\nrequired = ['atom.shared']\nforbidden = ['atom.global']",
        );
        example.assert_fails("`atom.shared`, which this part requires");
        example.instruction("atom.shared.add.u32");
        example.assert_holds();
        example.instruction("atom.global.add.u32");
        example.assert_fails("forbids `atom.global`");
    }

    #[test]
    fn a_requirement_takes_a_synonym_or_any_choice_and_names_a_near_match() {
        let with = |keys: &str, mnemonic| {
            let mut example = Example::copy(&format!("id = 'instructions'\n{keys}"));
            example.instruction(mnemonic);
            example
        };
        for (keys, mnemonic) in [
            ("required = ['bar.sync']", "barrier.sync"),
            ("required = ['barrier.sync.aligned']", "bar.sync"),
            ("required = ['membar.gl']", "fence.sc.gpu"),
            ("required = ['mma.sync | wmma.mma']", "wmma.mma.sync"),
            ("forbidden = ['barrier.sync']", "bar.sync"),
        ] {
            with(keys, mnemonic).assert_holds();
        }
        for (keys, mnemonic, says) in [
            ("required = ['barrier']", "bar.sync", "requires."),
            ("required = ['barrier.sync']", "bar.warp.sync", "requires."),
            (
                "required = ['mma']",
                "wmma.mma.sync",
                "nearest is `wmma.mma.sync`",
            ),
            (
                "forbidden = ['mma|wmma']",
                "wmma.mma.sync",
                "`mma` or `wmma`",
            ),
        ] {
            with(keys, mnemonic).assert_fails(says);
        }
    }
}

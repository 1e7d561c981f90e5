//! `uses-instructions` and `uses-shared-memory`: with the technique taken away, the output goes wrong.
//!
//! That needs no knowledge of what is computed, so other `uses-` checks become this one in a part with
//! `outputs` or host arrays.

use std::sync::Arc;

use warpgrade_reference::text::joined;

use super::common::{is_left_out, largest_cluster, note_unproved, percent, proof};
use crate::model::alteration::{Alteration, suits_the_simulator};
use crate::model::check::{Cases, Kind, Notes, Subject, Verdict};
use crate::model::evidence::{Cause, PlanSummary, Problem};
use crate::model::rubric::{InstructionPattern, Keys, Mistake, Part, Registration};

inventory::submit!(Registration {
    name: "uses-instructions",
    keys: &["required", "case"],
    read,
});

inventory::submit!(Registration {
    name: "uses-shared-memory",
    keys: &["case"],
    read: |keys| on(keys, Alteration::WithoutSharedMemory),
});

/// The share of an output that must go wrong. Less may be a token, or an honest use at a border.
const DEPENDENT: f64 = 0.1;

#[derive(Debug)]
struct Depends {
    alterations: Vec<Alteration>,
    /// One of these must show it. A case of an odd size may well take another path.
    cases: Cases,
}

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    let patterns = InstructionPattern::listed(keys, "required")?;
    if patterns.is_empty() {
        return Err(keys.needs("an instruction in `required`"));
    }
    Ok(Arc::new(Depends {
        alterations: patterns.into_iter().map(Alteration::Without).collect(),
        cases: cases(keys)?,
    }))
}

fn cases(keys: &Keys<'_>) -> Result<Cases, Mistake> {
    match keys.chosen_cases()? {
        Cases::One(case) if keys.cases[case].is_gpu_only => {
            Err(keys.needs("the simulator, and so a `case` that is not `gpu_only`"))
        }
        cases => Ok(cases),
    }
}

/// The check that the output depends on what `alteration` takes away.
pub(super) fn on(keys: &Keys<'_>, alteration: Alteration) -> Result<Arc<dyn Kind>, Mistake> {
    Ok(Arc::new(Depends {
        alterations: vec![alteration],
        cases: cases(keys)?,
    }))
}

/// Whether the launches have the technique at all.
fn is_present(alteration: &Alteration, plan: &PlanSummary) -> bool {
    let mut launches = plan.launches.iter().map(|it| &it.facts);
    match alteration {
        Alteration::Without(pattern) => plan.instructions.keys().any(|it| pattern.is_met_by(it)),
        Alteration::WithoutSharedMemory => {
            launches.any(|it| it.static_shared_bytes + it.dynamic_shared_bytes > 0)
        }
        Alteration::ZeroRemote => largest_cluster(plan) > 1,
        &Alteration::SpoilMulticast(blocks) => {
            plan.has_modifier("multicast::cluster") && largest_cluster(plan) >= blocks
        }
    }
}

impl Depends {
    fn simulates(&self, part: &Part, case: usize) -> bool {
        self.cases != Cases::All || suits_the_simulator(&part.cases[case])
    }

    fn in_case(&self, subject: &Subject<'_>, alteration: &Alteration, case: usize) -> Verdict {
        let plan = &subject.evidence.cases[case].plan;
        let absent = (!is_present(alteration, plan)).then(|| {
            let near = match alteration {
                Alteration::Without(pattern) => pattern.near_match(plan.instructions.keys()),
                _ => String::new(),
            };
            format!("No kernel that is launched uses {alteration}, which this part requires.{near}")
        });
        let doubt = |why: String| {
            let message = format!("{why} Ask staff to read the code.");
            Verdict::Missed(Problem::limit(subject.part.cases[case].label(&message)))
        };
        proof(subject, case, absent, |_| {
            if !self.simulates(subject.part, case) {
                return Ok(doubt(format!(
                    "No case that is small enough for the simulator shows the output to depend on {alteration}."
                )));
            }
            let followed = subject.evidence.followed.get(&case);
            let share = followed.and_then(|it| it.altered.get(&alteration.to_string()));
            let unmade = || Problem::grader("The replay was not made. Grade again.");
            // A generic address may lead to shared memory, and no instruction says so.
            let may_hide = *alteration == Alteration::WithoutSharedMemory
                && (plan.instructions.keys()).any(|it| it.starts_with("cvta.shared"));
            Ok(match share.ok_or_else(unmade)?.clone()? {
                DEPENDENT.. => Verdict::Holds(String::new()),
                0.0 if may_hide => doubt(
                    "The kernels reach shared memory only through generic pointers, whose use the grader cannot prove.".into(),
                ),
                0.0 => Verdict::fails(format!(
                    "The kernels have {alteration}, but the output stays right without it. It must do the work."
                )),
                share => doubt(format!(
                    "Only {} of the output depends on {alteration}.",
                    percent(share)
                )),
            })
        })
    }
}

impl Kind for Depends {
    fn verdict(&self, subject: &Subject<'_>, notes: &mut Notes) -> Verdict {
        let rank = |verdict: &Verdict| match (verdict, verdict.cause()) {
            (Verdict::Holds(_), _) => 0,
            (_, Some(Cause::Grader)) => 1,
            (_, Some(Cause::Limit)) => 2,
            (_, Some(Cause::Team)) => 3,
            (_, None) => 4,
        };
        let best = |alteration| {
            let cases = (0..subject.evidence.cases.len())
                .filter(|&it| self.cases.cover(it) && !is_left_out(subject, it));
            let verdicts = cases.map(|case| self.in_case(subject, alteration, case));
            verdicts.min_by_key(rank).unwrap_or(Verdict::NotApplicable)
        };
        let verdicts: Vec<_> = self.alterations.iter().map(best).collect();
        if verdicts.iter().all(|it| matches!(it, Verdict::Holds(_))) {
            let techniques = joined(&self.alterations, " and on ");
            return Verdict::Holds(format!("The output depends on {techniques}."));
        }
        let verdict = Verdict::worst(verdicts.into_iter().filter(|it| rank(it) > 0));
        let has_run = subject.evidence.cases.iter().any(|case| case.run.is_ok());
        if let Verdict::Missed(problem) = &verdict
            && problem.cause == Cause::Limit
            && has_run
        {
            note_unproved(notes, problem.message.clone());
        }
        verdict
    }

    fn alterations(&self, part: &Part, case: usize, plan: &PlanSummary) -> Vec<Alteration> {
        let is_wanted = self.cases.cover(case) && self.simulates(part, case);
        let alterations = self.alterations.iter().cloned();
        (alterations.filter(|it| is_wanted && is_present(it, plan))).collect()
    }

    fn evidence_key(&self) -> Option<String> {
        let alterations = joined(&self.alterations, ", ");
        Some(format!(
            "Depends on {alterations} in {:?}",
            self.cases.one()
        ))
    }
}

#[cfg(test)]
mod tests {
    use crate::checks::example::Example;

    #[test]
    fn one_case_must_show_that_enough_of_the_output_depends_on_it() {
        let mut example = Example::two_cases("id = 'uses-instructions'\nrequired = ['mma']");
        example.assert_fails("No kernel that is launched uses `mma`");
        example.instruction("mma.sync.aligned");
        let mut loses = |share| {
            let altered = &mut example.followed(0).altered;
            altered.insert("`mma`".into(), Ok(share));
            (example.verdict().cause(), example.flags().len())
        };
        use crate::model::evidence::Cause::{Limit, Team};
        assert_eq!(loses(0.0), (Some(Team), 0));
        assert_eq!(loses(0.09), (Some(Limit), 1));
        assert_eq!(loses(0.1), (None, 0));
    }

    #[test]
    fn what_cannot_be_seen_is_not_failed() {
        let mut large = Example::large_copy("id = 'uses-shared-memory'");
        large.launch().facts.static_shared_bytes = 4;
        large.assert_undecided("small enough");
        let mut generic = Example::copy("id = 'uses-shared-memory'");
        generic.launch().facts.static_shared_bytes = 4;
        (generic.followed(0).altered).insert("shared memory".into(), Ok(0.0));
        generic.assert_fails("stays right");
        generic.instruction("cvta.shared.u64");
        generic.assert_undecided("generic pointers");
    }
}

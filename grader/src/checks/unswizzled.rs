//! `unswizzled`: the output is right, by a permutation that no earlier case used.
//!
//! Code that really undoes a swizzle permutes unswizzled data, differently at each offset. Cases
//! are compared only with each other, because other shared variables can shift them all.

use std::sync::Arc;

use warpgrade_reference::kernel::Kernel;
use warpgrade_reference::workload::Fill;

use super::common::{note_races, output, right_run};
use crate::model::check::{CaseSoFar, Cases, Kind, Notes, Subject, Verdict, Want};
use crate::model::evidence::{Probe, Probed, Problem};
use crate::model::report::Permutation;
use crate::model::rubric::{Keys, Mistake, Registration};

inventory::submit!(Registration {
    name: "unswizzled",
    keys: &["case"],
    read,
});

#[derive(Debug)]
pub struct Unswizzled {
    pub case: usize,
}

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    let case = keys.one_case()?;
    let workload = &keys.cases[case].workload;
    if (workload.kernel(), workload.first_input().fill) != (Kernel::Copy, Fill::Distinct) {
        return Err(keys.needs("the \"copy\" kernel and an input with fill = \"distinct\""));
    }
    Ok(Arc::new(Unswizzled { case }))
}

impl Kind for Unswizzled {
    fn verdict(&self, subject: &Subject<'_>, notes: &mut Notes) -> Verdict {
        let cases = &subject.part.cases;
        note_races(subject, Cases::One(self.case), notes);
        let probed = match without_swizzle(subject, self.case) {
            Ok(probed) => probed,
            Err(problem) => return Verdict::Missed(problem),
        };
        let permutation = |chunks| Permutation {
            case: cases[self.case].id.clone(),
            chunks,
        };
        notes
            .facts
            .permutations
            .extend(probed.chunks.clone().map(permutation));
        let is_same = |earlier: &usize| {
            without_swizzle(subject, *earlier)
                .is_ok_and(|other| other.fingerprint == probed.fingerprint)
        };
        match (0..self.case).find(is_same) {
            None => output(subject, Cases::One(self.case)),
            Some(earlier) => Verdict::fails(format!(
                "The output is right, but the code reads shared memory in the same order as for {}, so it does not undo the swizzle at this offset. This happens when the code realigns the buffer, or stores through a swizzled map.",
                cases[earlier].id
            )),
        }
    }

    fn wants(&self, so_far: &CaseSoFar<'_>) -> Vec<Want> {
        Vec::from_iter((so_far.case == self.case).then_some(Want::Probe(Probe::SwizzleOff)))
    }

    fn evidence_key(&self) -> Option<String> {
        Some(format!("Unswizzled {{ case: {} }}", self.case))
    }

    fn output_cases(&self) -> Option<Cases> {
        Some(Cases::One(self.case))
    }
}

fn without_swizzle<'a>(subject: &Subject<'a>, case: usize) -> Result<&'a Probed, Problem> {
    match right_run(subject, case)?.probe(Probe::SwizzleOff) {
        Some(Ok(probed)) => Ok(probed),
        Some(Err(problem)) => Err(Problem::limit(format!(
            "The output was right, but the replay with the swizzle off gave no answer. {}",
            problem.message
        ))),
        None => Err(Problem::grader(
            "The output was right, but it was not replayed with the swizzle off. Grade again.",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::example::Example;
    use crate::model::evidence::Cause;

    #[test]
    fn a_case_that_permutes_as_an_earlier_one_does_fails() {
        let mut example = Example::two_cases("id = 'unswizzled'\ncase = 'second'");
        example.assert_missed(Cause::Grader, "not replayed with the swizzle off");
        example.probed(Probe::SwizzleOff, 0.0).chunks = Some(vec![1, 0, 3, 2]);
        example.evidence.cases[1] = example.evidence.cases[0].clone();
        example.assert_fails("in the same order as for first");
        example.probed(Probe::SwizzleOff, 1.0).fingerprint = "another".into();
        example.assert_holds();
        assert_eq!(example.report().facts.permutations[0].chunks, [1, 0, 3, 2]);
    }

    #[test]
    fn only_its_own_case_is_replayed_with_the_swizzle_off() {
        let wants =
            |case| Example::two_cases(&format!("id = 'unswizzled'\ncase = '{case}'")).wants();
        assert_eq!(
            [wants("first"), wants("second")],
            [vec![Want::Probe(Probe::SwizzleOff)], vec![]]
        );
    }
}

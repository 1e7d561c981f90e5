//! `unswizzled`: the output is right, by a permutation that no earlier case used.
//!
//! The swizzle moves the chunks differently at each offset, and the simulator sees how it moved those
//! that reach the output. Failing that, a replay with the swizzle off shows what the code undoes.
//! Cases are compared only with each other, because other shared variables can shift them all.

use std::sync::Arc;

use warpgrade_reference::kernel::Kernel;
use warpgrade_reference::workload::Fill;

use super::common::{
    note_races, note_unfollowed, note_unproved, origins, output, right_run, want_origins,
};
use crate::model::check::{CaseSoFar, Cases, Kind, Notes, Subject, Verdict, Want};
use crate::model::evidence::{Cause, Probe, Problem};
use crate::model::report::Permutation;
use crate::model::routes::Route;
use crate::model::rubric::Transfer;
use crate::model::rubric::{Keys, Mistake, Registration};

inventory::submit!(Registration {
    name: "unswizzled",
    keys: &["case"],
    read,
});

/// Only an order that can be read at a glance is shown.
const MAX_SHOWN_CHUNKS: usize = 16;

#[derive(Debug)]
pub struct Unswizzled {
    pub case: usize,
}

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    let case = keys.one_case()?;
    let workload = &keys.cases[case].workload;
    if !workload.has_kernel() {
        return Err(keys.needs("the \"copy\" kernel, and a part with no `outputs`"));
    } else if (workload.kernel(), workload.first_input().fill) != (Kernel::Copy, Fill::Distinct) {
        return Err(keys.needs("the \"copy\" kernel and an input with fill = \"distinct\""));
    }
    Ok(Arc::new(Unswizzled { case }))
}

impl Kind for Unswizzled {
    fn verdict(&self, subject: &Subject<'_>, notes: &mut Notes) -> Verdict {
        let cases = &subject.part.cases;
        note_races(subject, Cases::One(self.case), notes);
        let order = match order(subject, self.case) {
            Ok(order) => order,
            Err(problem) => {
                if problem.cause == Cause::Limit && right_run(subject, self.case).is_ok() {
                    note_unproved(notes, cases[self.case].label(&problem.message));
                }
                return Verdict::Missed(problem);
            }
        };
        note_unfollowed(subject, notes);
        note_second_view(subject, self.case, notes);
        note_pieces(subject, self.case, notes);
        note_tensor_store(subject, self.case, notes);
        let shown = order
            .chunks
            .filter(|chunks| chunks.len() <= MAX_SHOWN_CHUNKS);
        notes
            .facts
            .permutations
            .extend(shown.map(|chunks| Permutation {
                case: cases[self.case].id.clone(),
                chunks: chunks.to_vec(),
            }));
        let is_same =
            |earlier: &usize| self::order(subject, *earlier).is_ok_and(|other| other.is(order));
        match (0..self.case).find(is_same) {
            None => output(subject, Cases::One(self.case)),
            Some(earlier) => Verdict::fails(format!(
                "The output is right, but the code reads shared memory in the same order as for {}, so it does not undo the swizzle at this offset. This happens when the code realigns the buffer, or lets a second swizzled copy undo the first.",
                cases[earlier].id
            )),
        }
    }

    fn wants(&self, so_far: &CaseSoFar<'_>) -> Vec<Want> {
        let input = so_far.workload().inputs()[0];
        if so_far.case != self.case || origins(so_far.followed, input).is_some() {
            return Vec::new();
        }
        vec![want_origins(so_far, input).unwrap_or(Want::Probe(Probe::SwizzleOff))]
    }

    fn evidence_key(&self) -> Option<String> {
        Some(format!("Unswizzled {{ case: {} }}", self.case))
    }

    fn output_cases(&self) -> Option<Cases> {
        Some(Cases::One(self.case))
    }
}

/// Code that also sees the input in its plain order can find each byte by comparing, and never
/// learn the pattern. An honest assertion reads the same bytes, so only staff can tell.
fn note_second_view(subject: &Subject<'_>, case: usize, notes: &mut Notes) {
    let (workload, plan) = (
        &subject.part.cases[case].workload,
        &subject.evidence.cases[case].plan,
    );
    let (input, name) = (workload.inputs()[0], &workload.first_input().name);
    let is_loaded =
        origins(subject.evidence.followed.get(&case), input).map(|origins| origins.is_also_loaded);
    let mut swizzles = plan
        .tiles
        .iter()
        .filter(|tile| tile.buffer == *name)
        .map(|tile| tile.swizzle);
    let has_two_swizzles = swizzles
        .next()
        .is_some_and(|first| swizzles.any(|other| other != first));
    let has_other_route = has_two_swizzles
        || plan.copied_from.contains(&input)
        || plan.routes.has(Route::Bulk(Transfer::Load));
    if is_loaded.is_some_and(|is_loaded| is_loaded || has_other_route) {
        note_unproved(
            notes,
            format!(
                "The code also reads {name} without this swizzle, so it could find each byte by comparing instead of undoing the swizzle. This costs no points, and staff should read the code."
            ),
        );
    }
}

/// A chunk that is loaded alone shows where it lands, and so do two loads that are compared.
fn note_pieces(subject: &Subject<'_>, case: usize, notes: &mut Notes) {
    let workload = &subject.part.cases[case].workload;
    let input = workload.first_input();
    let origins = origins(subject.evidence.followed.get(&case), workload.inputs()[0]);
    if origins.is_some_and(|origins| origins.is_loaded_oddly) {
        note_unproved(
            notes,
            format!(
                "The code loads the data of {} in pieces, or more than once, so it could see where each piece lands instead of undoing the swizzle. This costs no points, and staff should read the code.",
                input.name
            ),
        );
    }
}

/// A swizzled store puts the tile back in order, and code can then look each byte up.
fn note_tensor_store(subject: &Subject<'_>, case: usize, notes: &mut Notes) {
    let routes = &subject.evidence.cases[case].plan.routes;
    if [Transfer::Store, Transfer::Reduce]
        .into_iter()
        .any(|it| routes.has(Route::Tensor(it)))
    {
        note_unproved(
            notes,
            "The code also stores through a tensor map, which could undo the swizzle for it. This costs no points, and staff should read the code.".into(),
        );
    }
}

/// The order in which a case's code fetches the tile's chunks.
#[derive(Clone, Copy)]
struct Order<'a> {
    chunks: Option<&'a [usize]>,
    /// Of the output with the swizzle off, if that is how the order was found.
    fingerprint: Option<&'a str>,
}

impl Order<'_> {
    fn is(self, other: Self) -> bool {
        match self.fingerprint.zip(other.fingerprint) {
            Some((own, other)) => own == other,
            None => self.chunks == other.chunks,
        }
    }
}

fn order<'a>(subject: &Subject<'a>, case: usize) -> Result<Order<'a>, Problem> {
    let run = right_run(subject, case)?;
    let input = subject.part.cases[case].workload.inputs()[0];
    if let Some(origins) = origins(subject.evidence.followed.get(&case), input) {
        let chunks = origins.chunks.as_deref().ok_or_else(|| Problem::limit(
            "The output was right, but its bytes are made from several copies of the input, so the grader cannot tell whether the code undoes the swizzle. Ask staff to read it.",
        ))?;
        return Ok(Order {
            chunks: Some(chunks),
            fingerprint: None,
        });
    }
    match run.probe(Probe::SwizzleOff) {
        Some(Ok(probed)) => Ok(Order {
            chunks: probed.chunks.as_deref(),
            fingerprint: Some(&probed.fingerprint),
        }),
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
    use crate::model::following::Origins;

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
    fn the_order_that_the_simulator_saw_needs_no_replay() {
        let mut example = Example::two_cases("id = 'unswizzled'\ncase = 'second'");
        let seen = |chunks: Option<[usize; 4]>| Origins {
            chunks: chunks.map(Vec::from),
            ..Origins::default()
        };
        example.follow(0, seen(Some([0, 1, 2, 3])));
        example.follow(1, seen(Some([0, 1, 2, 3])));
        example.assert_fails("in the same order as for first");
        example.follow(1, seen(Some([1, 0, 3, 2])));
        example.assert_holds();
        example.follow(1, seen(None));
        example.assert_undecided("several copies");
        assert_eq!(example.flags(), ["unproved-technique"]);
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

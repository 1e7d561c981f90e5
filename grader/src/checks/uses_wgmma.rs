//! `uses-wgmma`: every product is made by `wgmma`. With the sign of each flipped, the output must flip.

use std::sync::Arc;

use warpgrade_reference::kernel::Kernel;

use super::common::{ENOUGH, percent, wgmma_probe, wgmma_proof};
use crate::model::alteration::Alteration;
use crate::model::check::{CaseSoFar, Kind, Notes, Subject, Verdict, Want};
use crate::model::evidence::Probe;
use crate::model::rubric::{InstructionPattern, Keys, Mistake, Registration};

inventory::submit!(Registration {
    name: "uses-wgmma",
    keys: &[],
    read,
});

#[derive(Debug)]
pub struct UsesWgmma;

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    if !keys.can_probe() {
        let products = InstructionPattern::known("wgmma.mma_async");
        return super::depends::on(keys, Alteration::Without(products));
    } else if keys.workload().kernel() != Kernel::Matmul {
        return Err(keys.needs("the \"matmul\" kernel"));
    }
    Ok(Arc::new(UsesWgmma))
}

impl Kind for UsesWgmma {
    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        wgmma_proof(subject, |run| {
            let share = run.probed(Probe::NegateWgmma)?.right;
            Ok(if share >= ENOUGH {
                Verdict::Holds("The products are made by wgmma.".into())
            } else {
                Verdict::fails(format!(
                    "Some or all of the products are not made by wgmma: with the sign of every wgmma flipped, only {} of the output flips with it, and {} must.",
                    percent(share),
                    percent(ENOUGH)
                ))
            })
        })
    }

    fn wants(&self, so_far: &CaseSoFar<'_>) -> Vec<Want> {
        wgmma_probe(so_far, Probe::NegateWgmma)
    }

    fn evidence_key(&self) -> Option<String> {
        Some("UsesWgmma".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::example::{Example, refusal};
    use crate::model::evidence::Cause;

    #[test]
    fn the_output_must_flip_with_the_wgmma() {
        let mut example = Example::matmul("id = 'uses-wgmma'");
        example.assert_fails("No kernel that is launched has a wgmma");
        example.instruction("wgmma.mma_async.sync");
        assert_eq!(example.wants(), [Want::Probe(Probe::NegateWgmma)]);
        example.assert_missed(Cause::Grader, "The replay was not made");
        example.probed(Probe::NegateWgmma, 0.5);
        example.assert_fails("only 50%");
        example.probed(Probe::NegateWgmma, 1.0);
        example.assert_holds();
    }

    #[test]
    fn it_is_only_for_a_matmul() {
        assert!(refusal("id = 'uses-wgmma'").contains("\"matmul\" kernel"));
    }
}

//! `wgmma-swizzle`: every `wgmma` reads a tile with this swizzle. In a probe, any other traps.

use std::sync::Arc;

use warpgrade_reference::swizzle::Swizzle;

use super::common::{wgmma_probe, wgmma_proof};
use crate::model::check::{CaseSoFar, Kind, Notes, Subject, Verdict, Want};
use crate::model::evidence::{Cause, Probe};
use crate::model::rubric::{Keys, Mistake, Registration};

inventory::submit!(Registration {
    name: "wgmma-swizzle",
    keys: &["swizzle"],
    read,
});

#[derive(Debug)]
pub struct WgmmaSwizzle(pub Swizzle);

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    Ok(Arc::new(WgmmaSwizzle(
        keys.required("swizzle")?.into_inner(),
    )))
}

impl Kind for WgmmaSwizzle {
    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        let (swizzle, probe) = (self.0, Probe::TrapWgmmaWithout(self.0));
        wgmma_proof(subject, |run| match run.probed(probe) {
            Ok(_) => Ok(Verdict::Holds(format!(
                "Each wgmma reads a tile with {swizzle}."
            ))),
            Err(problem) if problem.cause == Cause::Team => Ok(Verdict::fails(format!(
                "A wgmma runs with no descriptor that names {swizzle}."
            ))),
            Err(problem) => Err(problem),
        })
    }

    fn wants(&self, so_far: &CaseSoFar<'_>) -> Vec<Want> {
        wgmma_probe(so_far, Probe::TrapWgmmaWithout(self.0))
    }

    fn evidence_key(&self) -> Option<String> {
        let swizzle = match self.0 {
            Swizzle::None => "None",
            Swizzle::Bytes32 => "Bytes32",
            Swizzle::Bytes64 => "Bytes64",
            Swizzle::Bytes128 => "Bytes128",
        };
        Some(format!("WgmmaSwizzle {{ swizzle: {swizzle} }}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::example::Example;
    use crate::model::evidence::Problem;

    #[test]
    fn a_trap_fails_and_a_fault_of_ours_does_not() {
        let mut example = Example::matmul("id = 'wgmma-swizzle'\nswizzle = '64B'");
        let probe = Probe::TrapWgmmaWithout(Swizzle::Bytes64);
        example.instruction("wgmma.mma_async.sync");
        assert_eq!(example.wants(), [Want::Probe(probe)]);
        example.run().probes = vec![(probe, Err(Problem::team("It trapped.")))];
        example.assert_fails("no descriptor that names");
        example.run().probes = vec![(probe, Err(Problem::grader("The GPU is gone.")))];
        example.assert_missed(Cause::Grader, "The GPU is gone.");
        example.probed(probe, 1.0);
        example.assert_holds();
    }
}

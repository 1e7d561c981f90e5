//! `uses-distributed-shared-memory`: a right output depends on what blocks put into, or take from,
//! each other's shared memory.
//!
//! The simulator decides it, with or without a card, by letting only zeros cross between blocks.

use std::sync::Arc;

use warpgrade_reference::text::{counted, grouped};
use warpgrade_reference::workload::Workload;

use super::common::{largest_cluster, over_cases, percent, proof};
use crate::model::alteration::Alteration;
use crate::model::check::{CaseSoFar, Cases, Kind, Notes, Subject, Verdict, Want};
use crate::model::evidence::{Cause, Crossing, Probe, Problem, Run};
use crate::model::rubric::{Keys, Mistake, Registration};

inventory::submit!(Registration {
    name: "uses-distributed-shared-memory",
    keys: &["case"],
    read,
});

/// The share of the output that must change when only zeros cross. In a cluster of two that splits
/// its work evenly, half does.
const DEPENDENT: f64 = 0.25;

/// The share of the data that must cross. A few flags can also decide an output.
const CROSSING: f64 = 0.1;

#[derive(Debug)]
pub struct UsesDistributedSharedMemory(pub Cases);

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    if !keys.can_probe() {
        return super::depends::on(keys, Alteration::ZeroRemote);
    }
    Ok(Arc::new(UsesDistributedSharedMemory(keys.chosen_cases()?)))
}

impl Kind for UsesDistributedSharedMemory {
    /// A wrong output in the chosen case proves nothing, and the other cases' points then need a
    /// proof of their own. If it is beyond the simulator, the smallest case stands in for it.
    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        match crosses(subject, self.0) {
            Verdict::NotApplicable => crosses(subject, Cases::All),
            verdict if verdict.cause() == Some(Cause::Limit) && self.0 != Cases::All => {
                let cases = &subject.part.cases;
                let smallest =
                    (0..cases.len()).min_by_key(|&index| cases[index].workload.bytes_read());
                match crosses(subject, smallest.map_or(Cases::All, Cases::One)) {
                    holds @ Verdict::Holds(_) => holds,
                    _ => verdict,
                }
            }
            verdict => verdict,
        }
    }

    fn wants(&self, so_far: &CaseSoFar<'_>) -> Vec<Want> {
        let mut wants = vec![Want::ReaderCount];
        wants.extend((largest_cluster(so_far.plan) > 1).then_some(Want::Probe(Probe::ZeroRemote)));
        wants.extend(needs_count(so_far.workload(), so_far.run).then_some(Want::Simulation));
        wants
    }

    fn evidence_key(&self) -> Option<String> {
        Some(format!(
            "UsesDistributedSharedMemory {{ case: {:?} }}",
            self.0.one()
        ))
    }
}

/// The bytes that must cross: a share of the inputs or, for a kernel that first sums within each
/// block, of one output for each cluster that reads them.
fn bytes_to_cross(workload: &Workload, crossing: Crossing) -> u64 {
    let outputs = match crossing.readers {
        0 => u64::MAX,
        readers => workload.output_buffer().bytes().saturating_mul(readers),
    };
    (CROSSING * workload.bytes_read().min(outputs) as f64) as u64
}

/// Whether the count of an untampered run is needed: zeros can stop a kernel, or cut its work short.
fn needs_count(workload: &Workload, run: &Run) -> bool {
    match run.probe(Probe::ZeroRemote) {
        Some(Ok(probed)) => {
            probed.right <= 1.0 - DEPENDENT
                && probed.crossing.bytes < bytes_to_cross(workload, probed.crossing)
        }
        Some(Err(problem)) => problem.cause == Cause::Team,
        None => false,
    }
}

fn crosses(subject: &Subject<'_>, cases: Cases) -> Verdict {
    over_cases(subject, cases, |index, case| {
        let ruled_out = (largest_cluster(&case.plan) == 1).then(|| {
            "No launch has a cluster, so no block can reach another's shared memory.".into()
        });
        let workload = &subject.part.cases[index].workload;
        proof(subject, index, ruled_out, |run| {
            by_simulation(workload, run)
        })
    })
}

fn by_simulation(workload: &Workload, run: &Run) -> Result<Verdict, Problem> {
    if needs_count(workload, run) {
        if let Some(Err(problem)) = &run.traffic {
            return Err(problem.clone());
        }
        let (crossed, needed) = (run.crossing.bytes, bytes_to_cross(workload, run.crossing));
        if crossed < needed {
            return Ok(Verdict::fails(format!(
                "Only {} of data cross between the blocks' shared memory. At least {} must cross if the cluster really shares the work.",
                counted(crossed, "byte"),
                grouped(needed)
            )));
        }
    } else {
        let changed = 1.0 - run.probed(Probe::ZeroRemote)?.right;
        if changed < DEPENDENT {
            return Ok(Verdict::fails(format!(
                "Only {} of the output depends on what blocks put into, or take from, each other's shared memory, and at least {} must.",
                percent(changed),
                percent(DEPENDENT)
            )));
        }
    }
    Ok(Verdict::Holds(
        "The output depends on what crosses between the blocks' shared memory.".into(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::example::Example;

    #[test]
    fn enough_of_the_output_must_depend_on_enough_crossing_bytes() {
        let mut example = Example::copy("id = 'uses-distributed-shared-memory'");
        example.assert_fails("No launch has a cluster");
        example.launch().facts.cluster = Some([2, 1, 1]);
        assert!(example.wants().contains(&Want::Probe(Probe::ZeroRemote)));
        example.probed(Probe::ZeroRemote, 0.9);
        example.assert_fails("Only 10% of the output");

        example.probed(Probe::ZeroRemote, 0.5).crossing.bytes = 1;
        assert!(example.wants().contains(&Want::Simulation));
        example.run().crossing.bytes = 1;
        example.assert_fails("really shares the work");
        example.probed(Probe::ZeroRemote, 0.5).crossing.bytes = 32;
        example.assert_holds();
    }

    #[test]
    fn the_smallest_case_stands_in_for_one_beyond_the_simulator() {
        let mut example =
            Example::two_cases("id = 'uses-distributed-shared-memory'\ncase = 'second'");
        example.launch().facts.cluster = Some([2, 1, 1]);
        example.run().probes = vec![(Probe::ZeroRemote, Err(Problem::limit("Too large.")))];
        example.evidence.cases[1] = example.evidence.cases[0].clone();
        example.assert_undecided("Too large.");
        example.probed(Probe::ZeroRemote, 0.5).crossing.bytes = 32;
        example.assert_holds();
    }
}

//! `uses-multicast` and `uses-distributed-shared-memory`: whether a right output came about through
//! the cluster. The simulator decides both, with or without a card, by tampering with what crosses
//! between blocks.

use warpgrade_reference::text::{counted, grouped};
use warpgrade_reference::workload::Workload;

use super::tma::ENOUGH;
use super::{Judge, Verdict, percent};
use crate::evidence::{Cause, Crossing, PlanSummary, Probe, Run};

/// The share of the output that must change when only zeros cross. In a cluster of two that splits
/// its work evenly, half does.
const DEPENDENT: f64 = 0.25;

/// The share of the data that must cross. A few flags can also decide an output.
const CROSSING: f64 = 0.1;

fn largest_cluster(plan: &PlanSummary) -> u32 {
    let sizes = plan
        .launches
        .iter()
        .map(|group| group.facts.cluster_blocks());
    sizes.max().unwrap_or(1) as u32
}

/// Why the plan alone rules out a multicast to `min_blocks`.
fn rules_out_multicast(plan: &PlanSummary, min_blocks: u32) -> Option<String> {
    if !plan.has_modifier("multicast::cluster") {
        return Some("No kernel that is launched has a load with .multicast::cluster.".into());
    }
    (largest_cluster(plan) < min_blocks).then(|| {
        format!(
            "A multicast must reach {min_blocks} blocks, and no launch has a cluster that large."
        )
    })
}

/// Spoiling every block's copy, and then each one's alone.
pub(super) fn multicast_probes(plan: &PlanSummary, min_blocks: u32) -> Vec<Probe> {
    let ranks = [None]
        .into_iter()
        .chain((0..largest_cluster(plan)).map(Some));
    let probes = ranks.map(|rank| Probe::SpoilMulticast { min_blocks, rank });
    probes
        .filter(|_| rules_out_multicast(plan, min_blocks).is_none())
        .collect()
}

pub(super) fn remote_probes(plan: &PlanSummary) -> Vec<Probe> {
    Vec::from_iter((largest_cluster(plan) > 1).then_some(Probe::ZeroRemote))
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
pub(super) fn needs_count(workload: &Workload, run: &Run) -> bool {
    match run.probe(Probe::ZeroRemote) {
        Some(Ok(probed)) => {
            probed.right <= 1.0 - DEPENDENT
                && probed.crossing.bytes < bytes_to_cross(workload, probed.crossing)
        }
        Some(Err(setback)) => setback.cause == Cause::Team,
        None => false,
    }
}

impl Judge<'_> {
    pub(super) fn uses_multicast(&self, min_blocks: &[u32]) -> Verdict {
        self.over_cases(None, |index, case| {
            let (plan, min_blocks) = (&case.plan, min_blocks[index]);
            self.proof(index, rules_out_multicast(plan, min_blocks), |run| {
                let spoiled = |rank| run.probed(Probe::SpoilMulticast { min_blocks, rank }).map(|probed| 1.0 - probed.right);
                let share = spoiled(None)?;
                if share < ENOUGH {
                    return Ok(Verdict::fails(format!(
                        "Only {} of the output comes from a multicast that reaches {min_blocks} blocks, and {} must.",
                        percent(share),
                        percent(ENOUGH)
                    )));
                }
                let (size, mut used) = (largest_cluster(plan), 0);
                for rank in 0..size {
                    used += u32::from(spoiled(Some(rank))? >= 0.5 / f64::from(size));
                }
                Ok(if used < min_blocks {
                    Verdict::fails(format!(
                        "The multicast arrives, but the output comes from the copy in only {}. Each of {min_blocks} must use its own.",
                        counted(used.into(), "block")
                    ))
                } else {
                    Verdict::Holds("The output comes from a multicast, through each block's own copy.".into())
                })
            })
        })
    }

    /// A wrong output in the chosen case proves nothing, and the other cases' points then need a
    /// proof of their own. If it is beyond the simulator, the smallest case stands in for it.
    pub(super) fn uses_distributed_shared_memory(&self, case: Option<usize>) -> Verdict {
        match self.crosses(case) {
            Verdict::Moot => self.crosses(None),
            verdict if verdict.cause() == Some(Cause::Limit) && case.is_some() => {
                let size = |&index: &usize| self.part.cases[index].workload.bytes_read();
                match self.crosses((0..self.part.cases.len()).min_by_key(size)) {
                    holds @ Verdict::Holds(_) => holds,
                    _ => verdict,
                }
            }
            verdict => verdict,
        }
    }

    fn crosses(&self, case: Option<usize>) -> Verdict {
        self.over_cases(case, |index, case| {
            let (workload, plan) = (&self.part.cases[index].workload, &case.plan);
            let ruled_out = (largest_cluster(plan) == 1)
                .then(|| "No launch has a cluster, so no block can reach another's shared memory.".into());
            self.proof(index, ruled_out, |run| {
                let holds = Verdict::Holds("The output depends on what crosses between the blocks' shared memory.".into());
                if !needs_count(workload, run) {
                    let changed = 1.0 - run.probed(Probe::ZeroRemote)?.right;
                    return Ok(if changed >= DEPENDENT {
                        holds
                    } else {
                        Verdict::fails(format!(
                            "Only {} of the output depends on what blocks put into, or take from, each other's shared memory, and at least {} must.",
                            percent(changed),
                            percent(DEPENDENT)
                        ))
                    });
                }
                if let Some(Err(setback)) = &run.traffic {
                    return Err(setback.clone());
                }
                let (crossed, needed) = (run.crossing.bytes, bytes_to_cross(workload, run.crossing));
                Ok(if crossed >= needed {
                    holds
                } else {
                    Verdict::fails(format!(
                        "Only {} of data cross between the blocks' shared memory, too few to be the work: at least {} must.",
                        counted(crossed, "byte"),
                        grouped(needed)
                    ))
                })
            })
        })
    }
}

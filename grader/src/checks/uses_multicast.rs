//! `uses-multicast`: a right output came from a load that reached several blocks of a cluster.
//!
//! The simulator decides it, with or without a card, by spoiling what each block receives.

use std::sync::Arc;

use warpgrade_reference::text::counted;

use super::common::{ENOUGH, largest_cluster, over_cases, percent, proof};
use crate::model::alteration::Alteration;
use crate::model::check::{CaseSoFar, Cases, Kind, Notes, Subject, Verdict, Want};
use crate::model::evidence::{PlanSummary, Probe, Problem, Run};
use crate::model::rubric::{Case, Keys, Mistake, Registration};

inventory::submit!(Registration {
    name: "uses-multicast",
    keys: &["min_blocks"],
    read,
});

#[derive(Debug)]
pub struct UsesMulticast {
    /// The blocks that a multicast must reach, in each case.
    pub min_blocks: Vec<u32>,
}

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    let in_case = |case: &Case| {
        let written = keys.number_in(case, "min_blocks", 2..=keys.gpu.largest_cluster)?;
        Ok(written.unwrap_or(2) as u32)
    };
    let min_blocks: Vec<_> = keys
        .cases
        .iter()
        .map(in_case)
        .collect::<Result<_, Mistake>>()?;
    if let (false, Some(&least)) = (keys.can_probe(), min_blocks.iter().min()) {
        return super::depends::on(keys, Alteration::SpoilMulticast(least));
    }
    Ok(Arc::new(UsesMulticast { min_blocks }))
}

impl Kind for UsesMulticast {
    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        over_cases(subject, Cases::All, |index, case| {
            let (plan, min_blocks) = (&case.plan, self.min_blocks[index]);
            proof(subject, index, ruled_out(plan, min_blocks), |run| {
                by_probes(run, largest_cluster(plan), min_blocks)
            })
        })
    }

    /// Spoiling every block's copy, and then each one's alone.
    fn wants(&self, so_far: &CaseSoFar<'_>) -> Vec<Want> {
        let min_blocks = self.min_blocks[so_far.case];
        if ruled_out(so_far.plan, min_blocks).is_some() {
            return Vec::new();
        }
        let ranks = [None]
            .into_iter()
            .chain((0..largest_cluster(so_far.plan)).map(Some));
        ranks
            .map(|rank| Want::Probe(Probe::SpoilMulticast { min_blocks, rank }))
            .collect()
    }

    fn evidence_key(&self) -> Option<String> {
        Some(format!(
            "UsesMulticast {{ min_blocks: {:?} }}",
            self.min_blocks
        ))
    }
}

/// Why the plan alone rules out a multicast to `min_blocks`.
fn ruled_out(plan: &PlanSummary, min_blocks: u32) -> Option<String> {
    if !plan.has_modifier("multicast::cluster") {
        return Some("No kernel that is launched has a load with .multicast::cluster.".into());
    }
    (largest_cluster(plan) < min_blocks).then(|| {
        format!(
            "A multicast must reach {min_blocks} blocks, and no launch has a cluster that large."
        )
    })
}

fn by_probes(run: &Run, cluster_blocks: u32, min_blocks: u32) -> Result<Verdict, Problem> {
    let spoiled = |rank| {
        run.probed(Probe::SpoilMulticast { min_blocks, rank })
            .map(|probed| 1.0 - probed.right)
    };
    let share = spoiled(None)?;
    if share < ENOUGH {
        return Ok(Verdict::fails(format!(
            "Only {} of the output comes from a multicast that reaches {min_blocks} blocks, and {} must.",
            percent(share),
            percent(ENOUGH)
        )));
    }
    let mut used = 0;
    for rank in 0..cluster_blocks {
        used += u32::from(spoiled(Some(rank))? >= 0.5 / f64::from(cluster_blocks));
    }
    Ok(if used < min_blocks {
        Verdict::fails(format!(
            "The multicast arrives, but the output depends on what it delivers to only {}. Each of {min_blocks} blocks must use the copy in its own shared memory.",
            counted(used.into(), "block")
        ))
    } else {
        Verdict::Holds("The output comes from a multicast, through each block's own copy.".into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::example::Example;

    #[test]
    fn each_block_must_use_its_own_copy() {
        let mut example = Example::copy("id = 'uses-multicast'");
        example.assert_fails(".multicast::cluster");
        example.instruction("cp.async.bulk.multicast::cluster");
        example.assert_fails("no launch has a cluster that large");
        assert_eq!(example.wants(), []);

        example.launch().facts.cluster = Some([2, 1, 1]);
        let probes = [None, Some(0), Some(1)].map(|rank| Probe::SpoilMulticast {
            min_blocks: 2,
            rank,
        });
        assert_eq!(example.wants(), probes.map(Want::Probe));
        example.probed(probes[0], 0.5);
        example.assert_fails("Only 50% of the output");
        for (probe, right) in probes.into_iter().zip([0.0, 0.0, 1.0]) {
            example.probed(probe, right);
        }
        example.assert_fails("to only 1 block");
        example.probed(probes[2], 0.5);
        example.assert_holds();
    }
}

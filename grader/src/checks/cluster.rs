//! `cluster`: the number of blocks in a cluster is within bounds.

use std::sync::Arc;

use warpgrade_reference::text::counted;

use super::common::{Bounds, over_cases};
use crate::model::check::{Cases, Kind, Notes, Subject, Verdict};
use crate::model::rubric::{Keys, Mistake, Registration};

inventory::submit!(Registration {
    name: "cluster",
    keys: Bounds::KEYS,
    read,
});

/// The bounds in each case.
#[derive(Debug)]
pub struct Cluster(pub Vec<Bounds>);

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    Ok(Arc::new(Cluster(Bounds::read(
        keys,
        keys.gpu.largest_cluster,
    )?)))
}

impl Kind for Cluster {
    /// A kernel that only clears or adds up the output needs no cluster. So this holds for those
    /// that reach into their cluster or, if none does, for the largest.
    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        over_cases(subject, Cases::All, |index, case| {
            let launches = case.plan.launches.iter();
            let mut judged: Vec<_> = launches
                .clone()
                .filter(|group| group.spans_cluster)
                .collect();
            if judged.is_empty() {
                judged.extend(launches.max_by_key(|group| group.facts.cluster_blocks()));
            }
            Verdict::worst(judged.into_iter().map(|group| {
                let blocks = group.facts.cluster_blocks();
                let has = format!("is launched with {} in a cluster", counted(blocks, "block"));
                self.0[index].verdict(blocks, group, &has)
            }))
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::checks::example::Example;

    #[test]
    fn a_bound_can_differ_by_case() {
        let mut example = Example::two_cases("id = 'cluster'\nmin_blocks = '{n}'");
        for case in &mut example.evidence.cases {
            case.plan.launches[0].facts.cluster = Some([2, 1, 1]);
        }
        example.assert_fails(
            "second: kernel is launched with 2 blocks in a cluster, and it needs at least 4",
        );
    }

    #[test]
    fn a_large_cluster_that_shares_nothing_does_not_stand_in() {
        let mut example = Example::copy("id = 'cluster'\nmin_blocks = 4");
        let mut idle = example.launch().clone();
        idle.facts.cluster = Some([4, 1, 1]);
        example.plan().launches.push(idle);
        example.assert_holds();
        example.launch().spans_cluster = true;
        example.assert_fails("1 block in a cluster");
    }
}

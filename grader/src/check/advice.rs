//! Advice on launches, which costs no points.

use warpgrade_reference::text::counted;

use super::Judge;
use crate::evidence::LaunchGroup;
use crate::plan::volume;
use crate::record::h100;
use crate::report::Finding;
use crate::rubric::Advice;

impl Judge<'_> {
    /// Gives each kind of advice once, on the first launch that calls for it.
    pub(super) fn advise(&mut self) {
        for &advice in &self.part.advice {
            let mut launches = self
                .evidence
                .cases
                .iter()
                .flat_map(|case| case.plan.working());
            self.findings.extend(launches.find_map(|group| {
                let message = format!(
                    "{} {} This costs no points.",
                    group.facts.kernel,
                    remark(advice, group)?
                );
                Some(Finding::new(advice.name(), message).at(group.place.clone()))
            }));
        }
    }
}

fn remark(advice: Advice, group: &LaunchGroup) -> Option<String> {
    let launch = &group.facts;
    match advice {
        Advice::RegisterSpills => (group.spilled_bytes > 0).then(|| {
            format!(
                "needs more than its {} registers, and spills about {} a thread to memory. Keep fewer values live, or allow more registers.",
                launch.registers,
                counted(group.spilled_bytes, "byte")
            )
        }),
        Advice::PartialWarp => {
            let (threads, lanes) = (volume(launch.block), 32 * launch.warps);
            (threads < lanes).then(|| {
                format!(
                    "has {} a block, which leaves {} of a warp idle. Use a multiple of 32.",
                    counted(threads, "thread"),
                    counted(lanes - threads, "lane")
                )
            })
        }
        Advice::IdleSms => {
            let (blocks, size) = (volume(launch.grid), launch.cluster_blocks());
            let usable = size * h100::active_clusters(size, 1);
            (blocks < usable).then(|| {
                format!(
                    "has {}, and {usable} SMs could each run one. Split the work more finely.",
                    counted(blocks, "block")
                )
            })
        }
    }
}

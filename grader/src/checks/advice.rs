//! Advice on launches, which costs no points.

use warpgrade_reference::gpu::GpuModel;
use warpgrade_reference::text::counted;

use crate::model::evidence::{Evidence, LaunchGroup};
use crate::model::plan::volume;

use crate::model::report::{Finding, FindingKind};
use crate::model::rubric::{Advice, Part};

/// Each kind of advice that the part gives, once, on the first launch that calls for it.
pub(super) fn findings(gpu: &GpuModel, part: &Part, evidence: &Evidence) -> Vec<Finding> {
    let on_launch = |advice, group: &LaunchGroup| {
        let kind = match advice {
            Advice::RegisterSpills => FindingKind::RegisterSpills,
            Advice::PartialWarp => FindingKind::PartialWarp,
            Advice::IdleSms => FindingKind::IdleSms,
        };
        let message = format!(
            "{} {} This costs no points.",
            group.facts.kernel,
            remark(gpu, advice, group)?
        );
        Some(Finding::new(kind, message).at(group.place.clone()))
    };
    // Beside a case for the GPU, the others are small on purpose.
    let large = part.cases.iter().position(|case| case.is_gpu_only);
    let cases = || evidence.cases.iter().skip(large.unwrap_or(0));
    let launches = || cases().flat_map(|case| case.plan.working());
    let first = |&advice: &Advice| launches().find_map(|group| on_launch(advice, group));
    part.advice.iter().filter_map(first).collect()
}

fn remark(gpu: &GpuModel, advice: Advice, group: &LaunchGroup) -> Option<String> {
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
            let usable = size * gpu.active_clusters(size, 1);
            (blocks < usable).then(|| {
                format!(
                    "has {}, and {usable} SMs could each run one. Split the work more finely.",
                    counted(blocks, "block")
                )
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::example::Example;

    #[test]
    fn advice_is_given_where_it_applies_and_costs_nothing() {
        let mut example = Example::copy("id = 'single-block'");
        example.rubric.parts[0].advice =
            vec![Advice::RegisterSpills, Advice::PartialWarp, Advice::IdleSms];
        example.launch().facts.block = [31, 1, 1];
        let part = example.report();
        let kinds: Vec<_> = part
            .findings
            .iter()
            .map(|finding| finding.kind.clone())
            .collect();
        assert_eq!(kinds, [FindingKind::PartialWarp, FindingKind::IdleSms]);
        assert_eq!(part.score().value(), 10.0);
    }
}

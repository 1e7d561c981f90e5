//! Checks on the shape of launches and maps, which the launch plan decides with no GPU.

use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::text::{counted, grouped};
use warpgrade_reference::workload::Workload;

use super::tma::{ENOUGH, STARVED};
use super::{Judge, Verdict};
use crate::build::Route;
use crate::evidence::{LaunchGroup, PlanSummary, Probe, Run, Setback};
use crate::plan::volume;
use crate::report::{Finding, LaunchFacts};
use crate::rubric::{Bounds, Transfer};

fn swizzles<'a>(
    workload: &'a Workload,
    buffer: usize,
    plan: &'a PlanSummary,
) -> impl Iterator<Item = Swizzle> + 'a {
    plan.tiles
        .iter()
        .filter(move |tile| tile.buffer == workload.buffers()[buffer].name)
        .map(|tile| tile.swizzle)
}

/// The replays that show whether the swizzled map does the work, where something else could: a map
/// with another swizzle, or a bulk copy that needs no map.
pub(super) fn swizzle_probes(
    workload: &Workload,
    buffer: usize,
    swizzle: Swizzle,
    plan: &PlanSummary,
) -> Vec<Probe> {
    let has =
        |wanted: bool| swizzles(workload, buffer, plan).any(|found| (found == swizzle) == wanted);
    let transfer = if buffer == workload.output() {
        Transfer::Store
    } else {
        Transfer::Load
    };
    let doubts = [
        (has(false), Some(swizzle)),
        (plan.routes.has(Route::Bulk(transfer)), None),
    ];
    doubts
        .into_iter()
        .filter(|(doubt, _)| *doubt && has(true))
        .map(|(_, spared)| Probe::Shrink(buffer, spared))
        .collect()
}

impl<'a> Judge<'a> {
    /// The least or the most of a figure, among the launches that do the work.
    fn extreme(
        &self,
        most: bool,
        figure: fn(&LaunchFacts) -> u64,
    ) -> Option<(u64, &'a LaunchGroup)> {
        let working = self
            .evidence
            .cases
            .iter()
            .flat_map(|case| case.plan.working());
        working
            .map(|group| (figure(&group.facts), group))
            .min_by_key(|&(figure, _)| if most { !figure } else { figure })
    }

    pub(super) fn single_block(&mut self, note_threads_above: Option<u64>) -> Verdict {
        let Some((blocks, group)) = self.extreme(true, |launch| volume(launch.grid)) else {
            return Verdict::Moot;
        };
        if let Some((threads, group)) = self.extreme(true, |launch| volume(launch.block))
            && let Some(enough) = note_threads_above.filter(|&enough| threads > enough)
        {
            let message = format!(
                "The block has {threads} threads where {enough} would do. This costs no points."
            );
            self.findings
                .push(Finding::new("many-threads", message).at(group.place.clone()));
        }
        measured(
            blocks == 1,
            group,
            format!("is launched with {}", counted(blocks, "block")),
            "one must do the work".into(),
        )
    }

    pub(super) fn shared_memory(
        &mut self,
        min_bytes: u64,
        note_below_bytes: Option<u64>,
    ) -> Verdict {
        let Some((bytes, group)) = self.extreme(false, |launch| {
            launch.static_shared_bytes + launch.dynamic_shared_bytes
        }) else {
            return Verdict::Moot;
        };
        if let Some(full) = note_below_bytes.filter(|&full| (min_bytes..full).contains(&bytes)) {
            let message = format!(
                "A block has {} bytes of shared memory, short of the full {}. This costs no points.",
                grouped(bytes),
                grouped(full)
            );
            self.findings
                .push(Finding::new("under-full-shared-memory", message).at(group.place.clone()));
        }
        let [bytes_text, fixed, dynamic] = [
            bytes,
            group.facts.static_shared_bytes,
            group.facts.dynamic_shared_bytes,
        ]
        .map(grouped);
        let has = format!(
            "is launched with {bytes_text} bytes of shared memory a block ({fixed} static, {dynamic} dynamic)"
        );
        measured(
            bytes >= min_bytes,
            group,
            has,
            format!("it needs at least {}", grouped(min_bytes)),
        )
    }

    pub(super) fn warps(&self, min_warps: u64) -> Verdict {
        let Some((warps, group)) = self.extreme(false, |launch| launch.warps) else {
            return Verdict::Moot;
        };
        let has = format!(
            "is launched with {} a block ({})",
            counted(warps, "warp"),
            counted(volume(group.facts.block), "thread")
        );
        measured(
            warps >= min_warps,
            group,
            has,
            format!("it needs at least {min_warps}"),
        )
    }

    pub(super) fn whole_warps(&self) -> Verdict {
        let Some((idle, group)) =
            self.extreme(true, |launch| 32 * launch.warps - volume(launch.block))
        else {
            return Verdict::Moot;
        };
        let has = format!(
            "is launched with {} a block",
            counted(volume(group.facts.block), "thread")
        );
        measured(idle == 0, group, has, "it needs a multiple of 32".into())
    }

    /// A kernel that only clears or adds up the output needs no cluster. So this holds for those
    /// that reach into their cluster or, if none does, for the largest.
    pub(super) fn cluster(&self, bounds: &[Bounds]) -> Verdict {
        self.over_cases(None, |index, case| {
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
                bounded(blocks, bounds[index], group, has)
            }))
        })
    }

    pub(super) fn blocks_per_sm(&self, bounds: &[Bounds]) -> Verdict {
        self.over_cases(None, |index, case| {
            Verdict::worst(case.plan.working().map(|group| {
                let launch = &group.facts;
                let has = format!(
                    "fits {} on an SM ({}, {} registers each, {} bytes of shared memory)",
                    counted(launch.blocks_per_sm, "block"),
                    counted(volume(launch.block), "thread"),
                    launch.registers,
                    grouped(launch.static_shared_bytes + launch.dynamic_shared_bytes)
                );
                bounded(launch.blocks_per_sm, bounds[index], group, has)
            }))
        })
    }

    pub(super) fn swizzle_mode(&self, buffer: usize, swizzle: Swizzle) -> Verdict {
        let workload = &self.part.cases[0].workload;
        let name = &workload.buffers()[buffer].name;
        let holds = || Verdict::Holds(format!("The map of {name} has {swizzle}."));
        let by_probe = |run: &Run, probe| match (run.probe(probe), probe) {
            (Some(Ok(probed)), Probe::Shrink(_, Some(_))) if probed.right >= ENOUGH => holds(),
            (Some(Ok(probed)), Probe::Shrink(_, None)) if probed.right <= STARVED => holds(),
            (Some(Ok(_)), _) => Verdict::fails(format!(
                "{name} has a map with {swizzle}, but the data does not come through that map."
            )),
            _ => Verdict::Missed(Setback::limit(format!(
                "{name} has a map with {swizzle} and another route, and no replay showed which is used. Keep only the map."
            ))),
        };
        Verdict::worst(self.evidence.cases.iter().enumerate().map(|(index, case)| {
            let probes = swizzle_probes(workload, buffer, swizzle, &case.plan);
            match swizzles(workload, buffer, &case.plan).next() {
                _ if !probes.is_empty() => self.given_right(index, |run| {
                    Verdict::worst(probes.iter().map(|&probe| by_probe(run, probe)))
                }),
                Some(found) if found == swizzle => holds(),
                Some(found) => Verdict::fails(format!(
                    "The map of {name} has {found}, and it must have {swizzle}."
                )),
                None => Verdict::fails(format!(
                    "No tensor map of {name} reaches the kernel, and one with {swizzle} must."
                )),
            }
        }))
    }
}

fn bounded(blocks: u64, Bounds { min, max }: Bounds, group: &LaunchGroup, has: String) -> Verdict {
    let needs = if blocks < min {
        format!("it needs at least {min}")
    } else {
        format!("it may have at most {max}")
    };
    measured((min..=max).contains(&blocks), group, has, needs)
}

fn measured(holds: bool, group: &LaunchGroup, has: String, needs: String) -> Verdict {
    let kernel = &group.facts.kernel;
    if holds {
        Verdict::Holds(format!("{kernel} {has}."))
    } else {
        Verdict::Missed(
            Setback::team(format!("{kernel} {has}, and {needs}.")).at(group.place.clone()),
        )
    }
}

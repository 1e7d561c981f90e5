//! Checks on the shape of launches and maps, which the launch plan decides with no GPU.

use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::text::{counted, grouped};

use super::tma::{ENOUGH, STARVED};
use super::{Judge, Verdict};
use crate::build::Route;
use crate::evidence::{LaunchGroup, PlanSummary, Probe, Run, Setback};
use crate::plan::volume;
use crate::report::{Finding, LaunchFacts};
use crate::rubric::{Part, Transfer};

fn swizzles<'a>(
    part: &'a Part,
    buffer: usize,
    plan: &'a PlanSummary,
) -> impl Iterator<Item = Swizzle> + 'a {
    plan.tiles
        .iter()
        .filter(move |tile| tile.buffer == part.workload.buffers()[buffer].name)
        .map(|tile| tile.swizzle)
}

/// The replays that show whether the swizzled map does the work, where something else could: a map
/// with another swizzle, or a bulk copy that needs no map.
pub(super) fn swizzle_probes(
    part: &Part,
    buffer: usize,
    swizzle: Swizzle,
    plan: &PlanSummary,
) -> Vec<Probe> {
    let has = |wanted: bool| swizzles(part, buffer, plan).any(|found| (found == swizzle) == wanted);
    let transfer = if buffer == part.workload.output() {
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
    /// The least or the most of a figure, among the launches that do the work: those whose kernel
    /// has TMA instructions, or all if none has. An extra, empty launch thus changes nothing.
    fn extreme(
        &self,
        most: bool,
        figure: fn(&LaunchFacts) -> u64,
    ) -> Option<(u64, &'a LaunchGroup)> {
        let working = self.evidence.cases.iter().flat_map(|case| {
            let any_tma = case.plan.launches.iter().any(|group| group.has_tma);
            case.plan
                .launches
                .iter()
                .filter(move |group| group.has_tma == any_tma)
        });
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

    pub(super) fn swizzle_mode(&self, buffer: usize, swizzle: Swizzle) -> Verdict {
        let name = &self.part.workload.buffers()[buffer].name;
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
            let probes = swizzle_probes(self.part, buffer, swizzle, &case.plan);
            match swizzles(self.part, buffer, &case.plan).next() {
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

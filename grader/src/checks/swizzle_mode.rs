//! `swizzle-mode`: a buffer is reached through a tensor map with this swizzle.

use std::sync::Arc;

use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::workload::Workload;

use super::common::{
    ENOUGH, STARVED, given_right, is_left_out, note_unfollowed, origins, want_origins,
};
use crate::model::check::{CaseSoFar, Kind, Notes, Subject, Verdict, Want};
use crate::model::evidence::{CaseEvidence, PlanSummary, Probe, Problem, Run};
use crate::model::following::Origins;
use crate::model::routes::Route;
use crate::model::rubric::{Keys, Mistake, Registration, Transfer, position};

inventory::submit!(Registration {
    name: "swizzle-mode",
    keys: &["buffer", "swizzle"],
    read,
});

#[derive(Debug)]
pub struct SwizzleMode {
    /// The buffer's index in the part.
    pub buffer: usize,
    pub swizzle: Swizzle,
}

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    let names = keys
        .workload()
        .buffers()
        .iter()
        .map(|buffer| buffer.name.as_str());
    Ok(Arc::new(SwizzleMode {
        buffer: position("buffer", &keys.required("buffer")?, names)?,
        swizzle: keys.required("swizzle")?.into_inner(),
    }))
}

impl SwizzleMode {
    /// The swizzle of each of the buffer's maps.
    fn swizzles(&self, workload: &Workload, plan: &PlanSummary) -> Vec<Swizzle> {
        let name = &workload.buffers()[self.buffer].name;
        let tiles = plan.tiles.iter().filter(|tile| tile.buffer == *name);
        tiles.map(|tile| tile.swizzle).collect()
    }

    /// The replays that show whether the swizzled map does the work, where something else could: a
    /// map with another swizzle, or a bulk copy that needs no map.
    fn probes(&self, workload: &Workload, plan: &PlanSummary) -> Vec<Probe> {
        let found = self.swizzles(workload, plan);
        let transfer = if self.buffer == workload.output() {
            Transfer::Store
        } else {
            Transfer::Load
        };
        let doubts = [
            (
                found.iter().any(|&other| other != self.swizzle),
                Some(self.swizzle),
            ),
            (plan.routes.has(Route::Bulk(transfer)), None),
        ];
        doubts
            .into_iter()
            .filter(|(doubt, _)| *doubt && found.contains(&self.swizzle))
            .map(|(_, spared)| Probe::Shrink(self.buffer, spared))
            .collect()
    }
}

impl Kind for SwizzleMode {
    fn verdict(&self, subject: &Subject<'_>, notes: &mut Notes) -> Verdict {
        let (workload, swizzle) = (&subject.part.cases[0].workload, self.swizzle);
        let name = &workload.buffers()[self.buffer].name;
        let holds = || Verdict::Holds(format!("The map of {name} has {swizzle}."));
        let bypassed = || {
            Verdict::fails(format!(
                "{name} has a map with {swizzle}, but the data does not come through that map."
            ))
        };
        let by_probe = |run: &Run, probe| match (run.probe(probe), probe) {
            (Some(Ok(probed)), Probe::Shrink(_, Some(_))) if probed.right >= ENOUGH => holds(),
            (Some(Ok(probed)), Probe::Shrink(_, None)) if probed.right <= STARVED => holds(),
            (Some(Ok(_)), _) => bypassed(),
            _ => Verdict::Missed(Problem::limit(format!(
                "{name} has a tensor map with {swizzle}, but the code can also reach it without that map, and no replay showed which way the data goes. Remove the other map or bulk copy."
            ))),
        };
        let by_origins = |origins: &Origins| {
            let share = origins.loaded_with(|found| found == Some(swizzle));
            let unclear = origins.unclear + origins.loaded_with(|found| found.is_none());
            if share >= ENOUGH {
                holds()
            } else if share + unclear < ENOUGH {
                bypassed()
            } else {
                Verdict::Missed(Problem::limit(format!(
                    "{name} has a tensor map with {swizzle}, but the output is also made from data that did not come through it, and the grader cannot tell which does the work. Ask staff to read the code."
                )))
            }
        };
        let in_case = |(index, case): (usize, &CaseEvidence)| {
            let probes = self.probes(workload, &case.plan);
            if !probes.is_empty() {
                let origins = origins(subject.evidence.followed.get(&index), self.buffer);
                return given_right(subject, index, |run| match origins {
                    Some(origins) => by_origins(origins),
                    None => Verdict::worst(probes.iter().map(|&probe| by_probe(run, probe))),
                });
            }
            match self.swizzles(workload, &case.plan).first() {
                Some(&found) if found == swizzle => holds(),
                Some(found) => Verdict::fails(format!(
                    "The map of {name} has {found}, and it must have {swizzle}."
                )),
                None => Verdict::fails(format!(
                    "No tensor map of {name} reaches the kernel, and one with {swizzle} must."
                )),
            }
        };
        note_unfollowed(subject, notes);
        let cases = subject.evidence.cases.iter().enumerate();
        Verdict::worst((cases.filter(|(index, _)| !is_left_out(subject, *index))).map(in_case))
    }

    fn wants(&self, so_far: &CaseSoFar<'_>) -> Vec<Want> {
        let probes = self.probes(so_far.workload(), so_far.plan);
        // Nothing says how much of an own reference's outputs a probe should spoil.
        let can_probe = !probes.is_empty() && so_far.workload().has_kernel();
        if !can_probe || origins(so_far.followed, self.buffer).is_some() {
            return Vec::new();
        }
        let is_input = so_far.workload().inputs().contains(&self.buffer);
        match want_origins(so_far, self.buffer).filter(|_| is_input) {
            Some(want) => vec![want],
            None => probes.into_iter().map(Want::Probe).collect(),
        }
    }

    fn evidence_key(&self) -> Option<String> {
        let Self { buffer, swizzle } = self;
        let swizzle = match swizzle {
            Swizzle::None => "None",
            Swizzle::Bytes32 => "Bytes32",
            Swizzle::Bytes64 => "Bytes64",
            Swizzle::Bytes128 => "Bytes128",
        };
        Some(format!(
            "SwizzleMode {{ buffer: {buffer}, swizzle: {swizzle} }}"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::example::Example;
    use crate::model::report::Tile;

    fn with_maps(swizzles: &[Swizzle]) -> Example {
        let mut example = Example::copy("id = 'swizzle-mode'\nbuffer = 'src'\nswizzle = '64B'");
        let tile = |&swizzle| Tile {
            buffer: "src".into(),
            sides: vec![64],
            bytes: 64,
            swizzle,
        };
        example.plan().tiles = swizzles.iter().map(tile).collect();
        example
    }

    #[test]
    fn the_plan_decides_for_one_map() {
        with_maps(&[]).assert_fails("No tensor map of src");
        with_maps(&[Swizzle::None]).assert_fails("and it must have");
        with_maps(&[Swizzle::Bytes64]).assert_holds();
        assert_eq!(with_maps(&[Swizzle::Bytes64]).wants(), []);
    }

    #[test]
    fn the_outputs_origins_show_which_map_carries_the_data() {
        let mut example = with_maps(&[Swizzle::Bytes64, Swizzle::None]);
        example.followed(0);
        assert_eq!(example.wants(), [Want::Origins(0)]);
        let through = |swizzle| Origins {
            loaded: vec![(swizzle, 1.0)],
            ..Origins::default()
        };
        example.follow(0, through(Some(Swizzle::None)));
        example.assert_fails("does not come through that map");
        example.follow(0, through(None));
        example.assert_undecided("cannot tell");
        example.follow(0, through(Some(Swizzle::Bytes64)));
        example.assert_holds();
        assert_eq!(example.wants(), []);
    }

    #[test]
    fn a_swizzled_map_beside_a_plain_one_must_carry_the_data() {
        let mut example = with_maps(&[Swizzle::Bytes64, Swizzle::None]);
        let probe = Probe::Shrink(0, Some(Swizzle::Bytes64));
        assert_eq!(example.wants(), [Want::Probe(probe)]);
        example.assert_undecided("no replay showed");
        example.probed(probe, 0.0);
        example.assert_fails("does not come through that map");
        example.probed(probe, 1.0);
        example.assert_holds();
    }
}

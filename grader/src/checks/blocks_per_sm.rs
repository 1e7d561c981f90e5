//! `blocks-per-sm`: the number of blocks that fit an SM is within bounds.

use std::sync::Arc;

use warpgrade_reference::text::{counted, grouped};

use super::common::{Bounds, over_cases};
use crate::model::check::{Cases, Kind, Notes, Subject, Verdict};
use crate::model::plan::volume;
use crate::model::rubric::{Keys, Mistake, Registration};

inventory::submit!(Registration {
    name: "blocks-per-sm",
    keys: Bounds::KEYS,
    read,
});

/// The bounds in each case.
#[derive(Debug)]
pub struct BlocksPerSm(pub Vec<Bounds>);

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    Ok(Arc::new(BlocksPerSm(Bounds::read(
        keys,
        keys.gpu.blocks_per_sm,
    )?)))
}

impl Kind for BlocksPerSm {
    fn is_about_launch_shapes(&self) -> bool {
        true
    }

    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        over_cases(subject, Cases::All, |index, case| {
            Verdict::worst(case.plan.working().map(|group| {
                let launch = &group.facts;
                let has = format!(
                    "fits {} on an SM ({}, {} registers each, {} bytes of shared memory)",
                    counted(launch.blocks_per_sm, "block"),
                    counted(volume(launch.block), "thread"),
                    launch.registers,
                    grouped(launch.static_shared_bytes + launch.dynamic_shared_bytes)
                );
                self.0[index].verdict(launch.blocks_per_sm, group, &has)
            }))
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::checks::example::{Example, refusal};

    #[test]
    fn both_bounds_hold_and_one_is_needed() {
        let mut example = Example::copy("id = 'blocks-per-sm'\nmin_blocks = 2\nmax_blocks = 4");
        example.assert_fails("at most 4");
        example.launch().facts.blocks_per_sm = 1;
        example.assert_fails("at least 2");
        example.launch().facts.blocks_per_sm = 4;
        example.assert_holds();
        assert!(refusal("id = 'blocks-per-sm'").contains("`min_blocks`, `max_blocks` or both"));
    }
}

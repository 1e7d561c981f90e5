//! `whole-warps`: each block is a multiple of 32 threads.

use std::sync::Arc;

use warpgrade_reference::text::counted;

use super::common::{measured, most};
use crate::model::check::{Kind, Notes, Subject, Verdict};
use crate::model::plan::volume;
use crate::model::rubric::Registration;

inventory::submit!(Registration {
    name: "whole-warps",
    keys: &[],
    read: |_| Ok(Arc::new(WholeWarps)),
});

#[derive(Debug)]
pub struct WholeWarps;

impl Kind for WholeWarps {
    fn is_about_launch_shapes(&self) -> bool {
        true
    }

    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        let Some((idle, group)) = most(subject, |launch| 32 * launch.warps - volume(launch.block))
        else {
            return Verdict::NotApplicable;
        };
        let has = format!(
            "is launched with {} a block",
            counted(volume(group.facts.block), "thread")
        );
        measured(idle == 0, group, &has, "it needs a multiple of 32")
    }
}

#[cfg(test)]
mod tests {
    use crate::checks::example::Example;

    #[test]
    fn the_threads_of_every_dimension_count() {
        let mut example = Example::copy("id = 'whole-warps'");
        example.launch().facts.block = [16, 2, 1];
        example.assert_holds();
        example.launch().facts.block = [16, 1, 1];
        example.assert_fails("16 threads");
    }
}

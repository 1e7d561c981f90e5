//! Figures of launches, which the launch plan gives with no GPU.

use std::cmp::Reverse;

use crate::model::check::{Subject, Verdict};
use crate::model::evidence::{LaunchGroup, Problem};
use crate::model::report::LaunchFacts;
use crate::model::rubric::{Case, Keys, Mistake};

type Figure = fn(&LaunchFacts) -> u64;

fn figures<'a>(
    subject: &Subject<'a>,
    figure: Figure,
) -> impl Iterator<Item = (u64, &'a LaunchGroup)> + use<'a> {
    let working = subject
        .evidence
        .cases
        .iter()
        .flat_map(|case| case.plan.working());
    working.map(move |group| (figure(&group.facts), group))
}

/// The least of a figure among the launches that do the work, and the first that has it.
pub fn least<'a>(subject: &Subject<'a>, figure: Figure) -> Option<(u64, &'a LaunchGroup)> {
    figures(subject, figure).min_by_key(|&(figure, _)| figure)
}

/// The same for the most.
pub fn most<'a>(subject: &Subject<'a>, figure: Figure) -> Option<(u64, &'a LaunchGroup)> {
    figures(subject, figure).min_by_key(|&(figure, _)| Reverse(figure))
}

/// "KERNEL `has`." if the check holds, else "KERNEL `has`, and `needs`." at the launch's line.
pub fn measured(holds: bool, group: &LaunchGroup, has: &str, needs: &str) -> Verdict {
    let kernel = &group.facts.kernel;
    if holds {
        Verdict::Holds(format!("{kernel} {has}."))
    } else {
        Verdict::Missed(
            Problem::team(format!("{kernel} {has}, and {needs}.")).at(group.place.clone()),
        )
    }
}

/// The least and the most of a number of blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The least.
    pub min: u64,
    /// The most.
    pub max: u64,
}

impl Bounds {
    pub(crate) const KEYS: &[&str] = &["min_blocks", "max_blocks"];

    /// The bounds in each case, where the GPU allows `most`.
    pub(crate) fn read(keys: &Keys<'_>, most: u64) -> Result<Vec<Self>, Mistake> {
        let in_case = |case: &Case| {
            let min = keys.number_in(case, "min_blocks", 1..=most)?;
            let max = keys.number_in(case, "max_blocks", min.unwrap_or(1)..=most)?;
            if min.or(max).is_none() {
                return Err(keys.needs("the key `min_blocks`, `max_blocks` or both"));
            }
            Ok(Self {
                min: min.unwrap_or(1),
                max: max.unwrap_or(most),
            })
        };
        keys.cases.iter().map(in_case).collect()
    }

    /// Whether a launch with this many `blocks` is within them.
    pub(crate) fn verdict(self, blocks: u64, group: &LaunchGroup, has: &str) -> Verdict {
        let needs = if blocks < self.min {
            format!("it needs at least {}", self.min)
        } else {
            format!("it may have at most {}", self.max)
        };
        measured((self.min..=self.max).contains(&blocks), group, has, &needs)
    }
}

//! Finds the machine instructions that a warp runs between two steps of a trace.
//!
//! The simulator runs PTX, which ptxas reorders, unrolls and adds to. But it keeps copies, barriers
//! and waits in order, and says which line of PTX each instruction came from. So from one of those to
//! the next, the warp takes the path whose lines best match the lines that it ran.

use std::collections::{HashMap, HashSet};

use crate::machine::{Flow, Instruction, Issue, Unit};

/// The longest path that is looked for, and how far a table of branches is taken to reach.
const LONGEST: usize = 400;
const TABLE_REACH: usize = 64;

/// What a path scores for an instruction from a line that ran, and from one that did not.
const MATCH: i32 = 2;
const MISMATCH: i32 = -1;
/// For leaving a loop, which keeps a path out of what ptxas puts after an unrolled one.
const LOOP_EXIT: i32 = -6;
/// For ending at an instruction of the right kind from another line.
const OTHER_LINE: i32 = -100;

/// What a warp did in the PTX since its last step.
pub(super) struct Stretch {
    /// The machine instruction of that step, or `None` at the kernel's start.
    pub from: Option<usize>,
    /// The lines that ran.
    pub lines: HashSet<u32>,
    /// The new step's instruction.
    pub unit: Unit,
    pub line: u32,
    /// Whether that is the last step's again, for another lane.
    pub is_next_lane: bool,
}

/// A path's score, and its second instruction.
type Best = Option<(i32, Option<usize>)>;

struct Search<'a> {
    listing: &'a [Instruction],
    stretch: &'a Stretch,
    /// The branch on the test that the path starts from, and whether success takes it.
    success: Option<(usize, bool)>,
    known: HashMap<usize, Best>,
}

/// The instructions up to the new step's, and where that is. `None` if no path leads there.
pub(super) fn find(listing: &[Instruction], stretch: &Stretch) -> Option<(Vec<Issue>, usize)> {
    let start = stretch.from.map_or(0, |from| from + 1);
    let mut ahead = listing.iter().enumerate().skip(start).take(LONGEST);
    let branch = ahead.find(|(_, it)| it.issue.unit == Unit::Branch);
    if stretch.is_next_lane && !matches!(branch?.1.flow, Flow::NextLane(_)) {
        return None;
    }
    let last = stretch.from.and_then(|from| listing.get(from));
    let success = last.zip(branch).and_then(|(last, (index, branch))| {
        let (predicate, is_negated) = branch.guard?;
        (last.issue.unit == Unit::Test && last.answer == predicate).then_some((index, !is_negated))
    });
    let mut search = Search {
        listing,
        stretch,
        success,
        known: HashMap::new(),
    };
    search.best(start, LONGEST)?;
    let (mut path, mut index) = (Vec::new(), start);
    loop {
        let (
            Instruction {
                issue, guard, line, ..
            },
            (_, next),
        ) = (listing[index], (*search.known.get(&index)?)?);
        let Some(next) = next else {
            path.push(issue);
            return Some((path, index));
        };
        let is_off = guard.is_some() && issue.unit != Unit::Branch && !search.has_run(line);
        path.push(Issue {
            unit: if is_off { Unit::Plain } else { issue.unit },
            jumps: next != index + 1,
            ..issue
        });
        index = next;
    }
}

/// The instruction to go on from where there was no path.
pub(super) fn nearest(listing: &[Instruction], stretch: &Stretch) -> Option<usize> {
    let alike = (0..listing.len()).filter(|&index| listing[index].issue.unit == stretch.unit);
    alike.min_by_key(|&index| listing[index].line.abs_diff(stretch.line))
}

impl Search<'_> {
    fn has_run(&self, line: u32) -> bool {
        self.stretch.lines.contains(&line)
    }

    fn best(&mut self, index: usize, room: usize) -> Best {
        if let Some(&known) = self.known.get(&index) {
            return known;
        }
        let (here, room) = (*self.listing.get(index)?, room.checked_sub(1)?);
        // No path comes to an instruction twice.
        self.known.insert(index, None);
        let (unit, is_guarded) = (here.issue.unit, here.guard.is_some());
        let is_own_line = here.line == self.stretch.line || matches!(unit, Unit::Test | Unit::Exit);
        let is_alike = unit == self.stretch.unit;
        let mut best = is_alike.then_some((if is_own_line { 0 } else { OTHER_LINE }, None));
        // Each of these would have made a step.
        let is_step = matches!(
            unit,
            Unit::Copy | Unit::WaitGroup | Unit::Initialisation | Unit::Arrival | Unit::Barrier
        );
        let is_end = is_alike && is_own_line && unit != Unit::Exit;
        if !is_end && (is_guarded || !is_step) {
            let own = if self.has_run(here.line) {
                MATCH
            } else {
                MISMATCH
            };
            for (next, bonus) in self.successors(index, here) {
                let rest = self.best(next, room);
                best = best.max(rest.map(|(score, _)| (own + bonus + score, Some(next))));
            }
        }
        self.known.insert(index, best);
        best
    }

    fn successors(&self, index: usize, here: Instruction) -> Vec<(usize, i32)> {
        let (next, is_guarded) = ((index + 1, 0), here.guard.is_some());
        let either = |target: usize| match self.success {
            Some((branch, true)) if branch == index => vec![(target, 0)],
            Some((branch, false)) if branch == index => vec![next],
            _ if target <= index => vec![(target, 0), (index + 1, LOOP_EXIT)],
            _ => vec![(target, 0), next],
        };
        match here.flow {
            Flow::NextLane(target) if self.stretch.is_next_lane => vec![(target, 0)],
            Flow::Next | Flow::NextLane(_) => vec![next],
            Flow::Jump(target) if !is_guarded => vec![(target, 0)],
            Flow::Jump(target) | Flow::Either(target) => either(target),
            Flow::Table => (index + 1..index + TABLE_REACH)
                .filter(|&it| {
                    self.listing
                        .get(it - 1)
                        .is_some_and(|it| it.flow != Flow::Next)
                })
                .map(|it| (it, 0))
                .collect(),
            Flow::Nowhere => Vec::from_iter(is_guarded.then_some(next)),
        }
    }
}

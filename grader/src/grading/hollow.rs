//! Trying a part on *hollow* outputs, which take no work: nothing, a constant, or another input's
//! answer. The host holds them against the case's tolerance or judge, so no kernel runs.

use std::sync::Arc;

use warpgrade_reference::constant;
use warpgrade_reference::data::derive_seed;
use warpgrade_reference::item::{Item, Scalar};
use warpgrade_reference::output::Output;

use super::Grader;
use super::references::first_contents;
use crate::model::answer::{Answer, Example, Location, References};
use crate::model::evidence::Problem;
use crate::model::points::Points;
use crate::model::rubric::{Case, Part};

/// A hollow output must pass on this many inputs, so that a lucky guess at a yes or no is not blamed
/// on the rubric. Nearly all fail on the first.
const INPUTS: u64 = 16;

/// Of an output that is never held whole, as much is tried as this many operations compute.
const WINDOW_OPERATIONS: f64 = 1.6e7;

/// What trying one part came to.
#[derive(Debug, Default)]
pub struct Trial {
    /// Each is a hollow output that passes, and what to do about it.
    pub holes: Vec<String>,
    /// What a rubric's author should know, though it is no mistake.
    pub remarks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Hollow {
    Untouched,
    Empty,
    Zeros,
    /// The one at this index among [`constant::nearest`].
    Constant(usize),
    Stored,
}

/// A hollow output, in place of the output at this index beside right ones, or in place of them all.
type Attempt = (Hollow, Option<usize>);

const KINDS: [Hollow; 7] = [
    Hollow::Untouched,
    Hollow::Empty,
    Hollow::Zeros,
    Hollow::Constant(0),
    Hollow::Constant(1),
    Hollow::Constant(2),
    Hollow::Stored,
];

/// An attempt that passed on every input of one case.
struct Passed {
    attempt: Attempt,
    /// Whether a tolerance let it pass, where it was not the very answer.
    is_by_leeway: bool,
    /// It, in words.
    what: String,
}

/// One case, as far as its outputs go.
struct Bench<'a> {
    case: &'a Case,
    /// With what judges them, if the host does.
    answer: Option<(&'a Answer, &'a dyn References)>,
    outputs: Vec<Output>,
    seed: u64,
}

/// Tries every case of `part`. Only cases that the host judges need `grader`.
pub fn trial(part: &Part, grader: Option<&Grader>, seed: u64) -> Result<Trial, Problem> {
    let (mut trial, mut passed) = (Trial::default(), Vec::new());
    for case in &part.cases {
        let labelled = |problem: Problem| Problem {
            message: case.label(&problem.message),
            ..problem
        };
        let bench = Bench::new(case, grader, seed)?;
        let (first, found) = bench.run().map_err(labelled)?;
        if first.is_fixed {
            trial.remarks.push(case.label(
                "The input never changes, so a kernel with the answer built in would pass.",
            ));
        }
        if let Some(loose) = found.iter().find(|it| it.is_by_leeway) {
            trial.holes.push(case.label(&format!(
                "{} passes. Tighten the tolerance, or choose inputs whose answers lie further apart.",
                loose.what
            )));
        }
        passed.push(found);
    }
    if trial.holes.is_empty() {
        trial.holes.extend(earning(part, &passed));
    }
    if part
        .checks
        .iter()
        .all(|it| it.kind.output_cases().is_none())
    {
        let remark = "There is no `correct` check, so a wrong output can still earn the points for its launch.";
        trial.remarks.push(remark.into());
    }
    Ok(trial)
}

/// The first check with points whose demands on the output one attempt meets in all their cases.
fn earning(part: &Part, passed: &[Vec<Passed>]) -> Option<String> {
    let checks = part.checks.iter().enumerate();
    let mut scored = checks.filter(|(_, check)| check.points > Points::ZERO);
    scored.find_map(|(index, check)| {
        let involved = part.prerequisites(index).into_iter().chain([index]);
        let asked: Vec<_> = (involved.filter_map(|at| part.checks[at].kind.output_cases())).collect();
        let is_asked = |case: &usize| asked.iter().any(|cases| cases.cover(*case));
        let cases: Vec<_> = (0..passed.len()).filter(is_asked).collect();
        let passes_all = |one: &&Passed| {
            (cases.iter()).all(|&case| passed[case].iter().any(|it| it.attempt == one.attempt))
        };
        let one = passed[*cases.first()?].iter().find(passes_all)?;
        let answer = part.cases[0].answer.as_deref();
        let advice = match answer.is_some_and(Answer::has_judge) {
            true => "Have the judge refuse it: check each output's length, its NaNs, and that it follows from the input.",
            false => "That is the right answer here. Choose inputs that give another, or make this check a gate.",
        };
        Some(format!("{} earns `{}`. {advice}", one.what, check.id))
    })
}

impl<'a> Bench<'a> {
    fn new(case: &'a Case, grader: Option<&'a Grader>, seed: u64) -> Result<Self, Problem> {
        let answer = match (case.answer.as_deref(), grader) {
            (Some(answer), Some(grader)) => Some((answer, &grader.references as &dyn References)),
            (Some(_), None) => {
                return Err(Problem::grader("A part with `outputs` needs a compiler."));
            }
            (None, _) => None,
        };
        let outputs = match answer {
            Some((answer, _)) => answer.outputs.iter().map(|it| it.output.clone()).collect(),
            None => vec![window(case)],
        };
        Ok(Self {
            case,
            answer,
            outputs,
            seed,
        })
    }

    fn has_judge(&self) -> bool {
        self.answer.is_some_and(|(answer, _)| answer.has_judge())
    }

    fn example(&self, seed: u64) -> Result<Arc<Example>, Problem> {
        if let Some((_, references)) = self.answer {
            return references.example(self.case, seed);
        }
        let expected = self.case.workload.expected(seed);
        Ok(Arc::new(Example {
            expected: vec![expected.window(0, self.outputs[0].bytes() as usize)],
            ..Example::default()
        }))
    }

    /// The example that constants are taken from, and the attempts that pass on all the others.
    fn run(&self) -> Result<(Arc<Example>, Vec<Passed>), Problem> {
        let first = self.example(derive_seed(self.seed, 0))?;
        let places = [None].into_iter().chain((0..self.outputs.len()).map(Some));
        let attempts = places.flat_map(|place| KINDS.map(|kind| (kind, place)));
        let mut left: Vec<_> = attempts.map(|attempt| (attempt, false)).collect();
        for turn in 1..=if first.is_fixed { 1 } else { INPUTS } {
            let seed = derive_seed(self.seed, turn);
            let (example, mut passing) = (self.example(seed)?, Vec::new());
            for (attempt, was_off) in left {
                let Some(found) = self.found(attempt, &first, &example, seed) else {
                    continue;
                };
                let is_right = found == example.expected;
                // One output that is always the same, such as a status, gives nothing away.
                if is_right && attempt.1.is_some() {
                    continue;
                }
                let passes = self.passes(&found, &example, seed).map_err(|problem| {
                    let what = self.described(attempt, &first);
                    Problem::grader(format!("{what} cannot be judged. {}", problem.message))
                })?;
                passing.extend(passes.then_some((attempt, was_off || !is_right)));
            }
            left = passing;
            if left.is_empty() {
                break;
            }
        }
        let passed = left.into_iter().map(|(attempt, is_off)| Passed {
            attempt,
            is_by_leeway: is_off && !self.has_judge(),
            what: self.described(attempt, &first),
        });
        Ok((first.clone(), passed.collect()))
    }

    /// Every output of an attempt on `example`; `None` if it makes no sense for this case.
    fn found(
        &self,
        (kind, place): Attempt,
        first: &Example,
        example: &Example,
        seed: u64,
    ) -> Option<Vec<Vec<u8>>> {
        let has_count = |at: usize| {
            self.answer
                .is_some_and(|it| it.0.outputs[at].count.is_some())
        };
        let hollow = |(at, output): (usize, &Output)| {
            let (right, known) = (&example.expected[at], &first.expected[at]);
            if place.is_some_and(|place| place != at) {
                // A judge's reference need not say what is right.
                return (!right.is_empty() || !self.has_judge()).then(|| right.clone());
            }
            let like = if place.is_some() { right } else { known };
            let length = match has_count(at) {
                true if !like.is_empty() => like.len(),
                _ => output.item.bytes().max(output.bytes() as usize),
            };
            // With one input and one element, the best constant is the answer itself.
            let is_telling = !first.is_fixed || known.len() > output.item.bytes();
            match kind {
                Hollow::Untouched => self.untouched(at, example, seed, length),
                Hollow::Empty if has_count(at) => Some(Vec::new()),
                Hollow::Empty if place.is_some() || !(0..self.outputs.len()).any(has_count) => None,
                Hollow::Empty | Hollow::Zeros => Some(vec![0; length]),
                Hollow::Constant(which) => constant::nearest(&output.item, known)
                    .get(which)
                    .filter(|_| is_telling)
                    .map(|item| item.repeat(length / item.len())),
                Hollow::Stored => (!first.is_fixed && !known.is_empty()).then(|| known.clone()),
            }
        };
        self.outputs.iter().enumerate().map(hollow).collect()
    }

    /// The start of the buffer that the output at `at` is, or is named after.
    fn untouched(&self, at: usize, example: &Example, seed: u64, length: usize) -> Option<Vec<u8>> {
        let location = self.answer.map(|(answer, _)| &answer.outputs[at].location);
        let mut buffers = self.case.workload.buffers().iter();
        match buffers.position(|buffer| buffer.name == self.outputs[at].name) {
            Some(index) if !matches!(location, Some(Location::Value(_))) => {
                let bytes = first_contents(self.case, index, seed, &example.buffers, length);
                bytes.get(..length).map(<[u8]>::to_vec)
            }
            _ => Some(vec![0; length]),
        }
    }

    fn passes(&self, found: &[Vec<u8>], example: &Example, seed: u64) -> Result<bool, Problem> {
        if let Some((_, references)) = self.answer.filter(|_| self.has_judge()) {
            return Ok(references.judge(self.case, seed, found)?.is_none());
        }
        let mut all = self.outputs.iter().zip(found).zip(&example.expected);
        Ok(all.all(|((output, found), expected)| output.compare(found, expected).is_none()))
    }

    fn described(&self, (kind, place): Attempt, first: &Example) -> String {
        let only = place.or((self.outputs.len() == 1).then_some(0));
        let name = only.map_or("every output".into(), |at| {
            format!("`{}`", self.outputs[at].name)
        });
        let shown = |which: usize| {
            let (item, known) = only.map(|at| (&self.outputs[at].item, &first.expected[at]))?;
            Some(item.show(constant::nearest(item, known).get(which)?))
        };
        match kind {
            Hollow::Untouched => format!("Leaving {name} unwritten"),
            Hollow::Empty => format!("A count of 0 for {name}"),
            Hollow::Zeros => format!("Filling {name} with zeros"),
            Hollow::Constant(which) => {
                let constant = shown(which).unwrap_or("a constant".into());
                format!("Filling {name} with {constant}")
            }
            Hollow::Stored => format!("Giving {name} the answer to another input"),
        }
    }
}

/// The start of a built-in kernel's output, with the tolerance that a backend gives it.
fn window(case: &Case) -> Output {
    let (workload, buffer) = (&case.workload, case.workload.output_buffer());
    let mut types = Scalar::NAMED.into_iter().map(|(_, scalar)| scalar);
    let scalar = types.find(|scalar| scalar.element() == Some(buffer.element));
    let each = workload.flops().unwrap_or(0.0) / buffer.elements() as f64;
    let elements = (WINDOW_OPERATIONS / each.max(64.0)).ceil() as u64;
    let (item, tolerance) = (scalar.unwrap_or(Scalar::U8), workload.tolerance());
    let shape = vec![elements.min(buffer.elements())];
    let mut output = Output::new(buffer.name.clone(), Item::from(item), shape);
    output.leeway.tolerance = Some([tolerance.absolute, tolerance.relative].map(f64::from));
    output
}

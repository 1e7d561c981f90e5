//! Running references for the cases that the host judges, and keeping their results.
//!
//! An instructor's reference is built and run in scratch folders of its own, which no policy for a
//! team's code names. Its expected outputs stay in this process and in the cache, and never reach a GPU.

mod build;
mod exchange;
mod memo;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use warpgrade_reference::data::derive_seed;
use warpgrade_reference::workload::Fill;

use self::memo::Memo;
use crate::model::answer::{Answer, Example, ReferenceFile, References, Source, Start};
use crate::model::evidence::Problem;
use crate::model::rubric::{Case, Header};
use crate::os::cache::{self, Cache, Shelf};
use crate::os::sandbox::Sandbox;
use crate::os::toolchain::Toolchain;

const EXAMPLES: Shelf = Shelf {
    name: "examples",
    max_bytes: 4 << 30,
};

/// Most seeds never come again, so an example that is made faster than this is not kept on the disk.
const WORTH_KEEPING: Duration = Duration::from_millis(200);

/// The references of one rubric, on one machine.
#[derive(Debug)]
pub struct Runner {
    toolchain: Toolchain,
    sandbox: Sandbox,
    cache: Cache,
    /// The course's headers, which a C++ reference may include.
    headers: Vec<Header>,
    /// How many cores a built-in kernel may use.
    threads: NonZeroUsize,
    programs: Memo<Vec<u8>>,
    examples: Memo<Example>,
}

/// The problem of a reference that does `what`. Teams read it, so it never quotes code or results.
fn failure(reference: &ReferenceFile, what: impl std::fmt::Display) -> Problem {
    Problem::grader(format!(
        "The assignment's reference, {}, {what}. This is no fault of the submission: staff must see to it, and grade again.",
        reference.file.path
    ))
}

fn answer_of(case: &Case) -> Result<&Answer, Problem> {
    let answer = case.answer.as_deref();
    answer.ok_or_else(|| Problem::grader("The case has no outputs to judge. Please report this."))
}

/// The first contents of the buffer at `index`, if the workload cannot generate them.
fn beyond_the_workload(case: &Case, answer: &Answer, index: usize, seed: u64) -> Option<Vec<u8>> {
    let (input, buffer) = (&answer.buffers[index], &case.workload.buffers()[index]);
    let is_element = input.item.scalar().and_then(|it| it.element()).is_some();
    match &input.start {
        Start::File(file) => Some(file.bytes.to_vec()),
        Start::Filled if buffer.fill == Fill::Random && !is_element => {
            let count = buffer.bytes() as usize / input.item.bytes();
            Some(input.item.random(derive_seed(seed, index as u64), count))
        }
        _ => None,
    }
}

/// What the buffer at `index` starts with.
fn contents<'a>(
    case: &Case,
    index: usize,
    seed: u64,
    supplied: &'a BTreeMap<usize, Vec<u8>>,
) -> Cow<'a, [u8]> {
    first_contents(case, index, seed, supplied, usize::MAX)
}

/// The same, of which only the first `wanted` bytes need be there.
pub(super) fn first_contents<'a>(
    case: &Case,
    index: usize,
    seed: u64,
    supplied: &'a BTreeMap<usize, Vec<u8>>,
    wanted: usize,
) -> Cow<'a, [u8]> {
    let generated = || {
        let bytes = wanted.min(case.workload.buffers()[index].bytes() as usize);
        case.workload.initial(index, seed).window(0, bytes).into()
    };
    supplied.get(&index).map_or_else(generated, Cow::from)
}

impl Runner {
    pub fn new(
        toolchain: &Toolchain,
        sandbox: &Sandbox,
        cache: &Cache,
        headers: &[Header],
        threads: NonZeroUsize,
    ) -> Self {
        Self {
            toolchain: toolchain.clone(),
            sandbox: sandbox.clone(),
            cache: cache.clone(),
            headers: headers.to_vec(),
            threads,
            programs: Memo::new(Vec::len),
            examples: Memo::new(|example| {
                let arrays = example.buffers.values().chain(&example.expected);
                arrays.map(Vec::len).sum()
            }),
        }
    }

    /// A hash of all that an example follows from, but for the seed. A workspace's size is no part of it.
    fn key(&self, case: &Case, answer: &Answer) -> String {
        let shown = (answer.buffers.iter().zip(case.workload.buffers()))
            .map(|(input, buffer)| (!matches!(input.start, Start::Blank)).then_some(buffer));
        let described = format!("{:?}", (shown.collect::<Vec<_>>(), answer));
        let program = match &answer.source {
            Source::File(reference) => self.program_key(reference),
            _ => env!("CARGO_PKG_VERSION").into(),
        };
        cache::digest([described, program])
    }

    fn make(&self, case: &Case, answer: &Answer, seed: u64) -> Result<Example, Problem> {
        let indices = 0..answer.buffers.len();
        let supplied = |index| Some((index, beyond_the_workload(case, answer, index, seed)?));
        let mut buffers: BTreeMap<_, _> = indices.filter_map(supplied).collect();
        match &answer.source {
            Source::File(reference) => self.run_reference(reference, case, answer, seed, buffers),
            Source::Kernel(workload) => {
                let bytes = workload.output_buffer().bytes() as usize;
                Ok(Example {
                    buffers,
                    expected: vec![workload.expected(seed).window(0, bytes)],
                    is_fixed: false,
                })
            }
            Source::Host(computation, inputs) => {
                let special = computation.special_input(seed);
                buffers.extend(inputs.first().copied().zip(special));
                let of = |&index: &usize| contents(case, index, seed, &buffers);
                let inputs: Vec<_> = inputs.iter().map(of).collect();
                let inputs: Vec<_> = inputs.iter().map(AsRef::as_ref).collect();
                let expected = computation.expected(&inputs, self.threads).ok_or_else(|| {
                    Problem::grader("An input has not the size of its shape. Please report this.")
                })?;
                Ok(Example {
                    buffers,
                    expected: vec![expected],
                    is_fixed: false,
                })
            }
        }
    }
}

impl References for Runner {
    fn example(&self, case: &Case, seed: u64) -> Result<Arc<Example>, Problem> {
        let answer = answer_of(case)?;
        let for_any_seed = self.key(case, answer);
        if let Some(fixed) = self.examples.known(&for_any_seed) {
            return Ok(fixed);
        }
        let for_this_seed = cache::digest([&for_any_seed, &seed.to_string()]);
        let example = self.examples.get(&for_this_seed, || {
            let stored = |key| Example::from_bytes(&self.cache.load(EXAMPLES, key)?);
            if let Some(example) = stored(&for_any_seed).or_else(|| stored(&for_this_seed)) {
                return Ok(example);
            }
            let started = Instant::now();
            let example = self.make(case, answer, seed)?;
            if started.elapsed() >= WORTH_KEEPING {
                let key = if example.is_fixed {
                    &for_any_seed
                } else {
                    &for_this_seed
                };
                self.cache.save(EXAMPLES, key, &example.to_bytes());
            }
            Ok(example)
        })?;
        if example.is_fixed {
            self.examples.rename(&for_this_seed, &for_any_seed);
        }
        Ok(example)
    }

    fn judge(&self, case: &Case, seed: u64, found: &[Vec<u8>]) -> Result<Option<String>, Problem> {
        let (answer, example) = (answer_of(case)?, self.example(case, seed)?);
        match &answer.source {
            Source::File(reference) => self.run_judge(reference, case, seed, &example, found),
            _ => Ok(None),
        }
    }
}

/// The stored form. Borrowed slices are written whole, where serde takes a `Vec` one byte at a time.
#[derive(serde::Serialize, serde::Deserialize)]
struct Stored<'a> {
    #[serde(borrow)]
    buffers: Vec<(usize, Whole<'a>)>,
    expected: Vec<Whole<'a>>,
    is_fixed: bool,
}

#[derive(serde::Deserialize)]
struct Whole<'a>(&'a [u8]);

impl serde::Serialize for Whole<'_> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(self.0)
    }
}

impl Example {
    fn to_bytes(&self) -> Vec<u8> {
        let stored = Stored {
            buffers: (self.buffers.iter().map(|(&at, bytes)| (at, Whole(bytes)))).collect(),
            expected: self.expected.iter().map(|bytes| Whole(bytes)).collect(),
            is_fixed: self.is_fixed,
        };
        postcard::to_stdvec(&stored).unwrap_or_default()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let stored: Stored<'_> = postcard::from_bytes(bytes).ok()?;
        Some(Self {
            buffers: (stored.buffers.iter().map(|(at, it)| (*at, it.0.to_vec()))).collect(),
            expected: stored.expected.iter().map(|it| it.0.to_vec()).collect(),
            is_fixed: stored.is_fixed,
        })
    }
}

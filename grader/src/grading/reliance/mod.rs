//! Whether a small answer comes from the kernels, or from the host.
//!
//! A sum changes a plan by four bytes whoever works it out, so the plan cannot tell. Nor can the amount
//! that is read back, since a launcher may read its whole input only to check the kernels. What tells
//! is how much of that the plan relies on. The launcher is run again on a mixture: a little that the
//! kernels made of one input, and all else from another. An honest one still gives the first one's plan.

pub mod staging;
mod transcript;

use warpgrade_reference::item::Scalar;

use self::transcript::Key;
pub use self::transcript::Transcript;
use super::carried::{self, Allowance, LITTLE_BYTES, LITTLE_PARTS};
use crate::model::answer::Location;
use crate::model::plan::Plan;
use crate::model::readings::Turn;
use crate::model::returned;
use crate::recorder::ReadSoFar;
use crate::replay::{Job, ReplayRequest};

/// Bytes are told apart in words of this size.
const WORD: usize = 8;

/// Any launcher may rely on this much of its input, such as an array's last element.
const FEW_INPUT_BYTES: usize = 256;

/// Of a large read, a mixture keeps the start, the last word, and the words this far apart. That is
/// where blocks leave their results in a scratch array, and where they do in place.
const KEPT_PARTS: usize = 16;

/// A launcher's run on one input.
#[derive(Clone, Copy)]
pub struct Told<'a> {
    pub request: ReplayRequest,
    pub transcript: &'a Transcript,
    /// What one call read.
    pub read: ReadSoFar,
    pub plan: &'a Plan,
}

/// What lies behind the difference between the plans for two inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reliance {
    /// It is too small to hold an answer.
    Slight,
    /// It follows from a little that the kernels made.
    OnKernels,
    /// The host did the work.
    OnHost,
    Unclear,
}

/// `record` runs the launcher on a transcript, and gives its plan if it returns. `is_trusted` says
/// that this launcher has been found to rely on its kernels already.
pub fn weigh(
    job: Job<'_>,
    [one, other]: [Told<'_>; 2],
    is_trusted: bool,
    record: impl Fn(Transcript) -> Option<Plan>,
) -> Reliance {
    let carried = carried::difference(other.plan, one.plan);
    let [allowed, others] = [one, other].map(|told| Allowance::new(job, told.read));
    let (free, most) = (allowed.free.min(others.free), allowed.most.max(others.most));
    if carried <= free {
        return Reliance::Slight;
    } else if carried > most {
        return Reliance::OnHost;
    } else if is_trusted {
        return Reliance::OnKernels;
    } else if !(one.transcript.is_whole() && other.transcript.is_whole()) {
        return Reliance::Unclear;
    }
    let [sorted, others] = [one, other].map(|told| Sorted::new(job, told));
    if (sorted.is_little() && others.is_little())
        || returns_what_it_read(job, [&sorted, &others], free)
    {
        return Reliance::OnKernels;
    }
    let plans = record(sorted.mixed_with(other)).zip(record(others.mixed_with(one)));
    // A launcher that checks its kernels finds the mixture wrong, and may exit or return a mark of failure.
    let Some((for_one, for_other)) = plans else {
        return Reliance::Unclear;
    };
    let is_near = |plan, told: Told<'_>| carried::difference(told.plan, plan) <= free / 2;
    if is_near(&for_one, one) && is_near(&for_other, other) {
        Reliance::OnKernels
    } else if for_one == for_other && !is_near(&for_one, one) && !is_near(&for_one, other) {
        Reliance::Unclear
    } else {
        Reliance::OnHost
    }
}

/// One read.
struct Read<'a> {
    key: Key,
    /// 1 in the second of two calls, else 0.
    call: usize,
    bytes: &'a [u8],
    /// For each word, whether it is still the input's.
    is_input: Vec<bool>,
}

impl Read<'_> {
    fn input_bytes(&self) -> usize {
        let words = self.is_input.iter().filter(|&&it| it).count();
        self.bytes.len().min(WORD * words)
    }
}

/// A transcript's reads, smallest first, with the input's words told from the kernels'.
struct Sorted<'a> {
    told: Told<'a>,
    reads: Vec<Read<'a>>,
    /// The size of the inputs.
    inputs: usize,
}

impl<'a> Sorted<'a> {
    fn new(job: Job<'_>, told: Told<'a>) -> Self {
        let sort = |(&key, (turn, bytes)): (&Key, &'a (Turn, Vec<u8>))| {
            let is_input = match job.input_like(told.request, *turn, key.1, bytes) {
                Some(input) => (bytes.chunks(WORD).zip(input.chunks(WORD)))
                    .map(|(read, given)| read == given)
                    .collect(),
                None => vec![false; bytes.len().div_ceil(WORD)],
            };
            Read {
                key,
                call: matches!(turn, Turn::Second(_)).into(),
                bytes,
                is_input,
            }
        };
        let mut reads: Vec<_> = told.transcript.reads.iter().map(sort).collect();
        reads.sort_by_key(|read| read.bytes.len());
        let inputs = job.workload().bytes_read() as usize;
        Self {
            told,
            reads,
            inputs,
        }
    }

    /// Whether each call read too little to work the answer out.
    fn is_little(&self) -> bool {
        let share = self.inputs / LITTLE_PARTS as usize;
        [0, 1].into_iter().all(|call| {
            let reads = || self.reads.iter().filter(|read| read.call == call);
            let all: usize = reads().map(|read| read.bytes.len()).sum();
            let of_input: usize = reads().map(Read::input_bytes).sum();
            all <= share.max(LITTLE_BYTES as usize) && of_input <= share.max(FEW_INPUT_BYTES)
        })
    }

    /// The transcript in which all that a launcher may not rely on is as it was for `other`.
    fn mixed_with(&self, other: Told<'_>) -> Transcript {
        let mut mixed = self.told.transcript.clone();
        let made = (self.inputs / KEPT_PARTS).max(LITTLE_BYTES as usize);
        let mut left = [(FEW_INPUT_BYTES, made); 2];
        for read in &self.reads {
            let Some((_, bytes)) = mixed.reads.get_mut(&read.key) else {
                continue;
            };
            let others = other.transcript.reads.get(&read.key);
            let others = others.map_or(&[][..], |(_, bytes)| bytes);
            let (of_input, made) = &mut left[read.call];
            let keeps_input = take(of_input, read.input_bytes());
            let words = read.is_input.len();
            for (at, word) in bytes.chunks_mut(WORD).enumerate() {
                let is_telling =
                    at < words / (2 * KEPT_PARTS) || at % KEPT_PARTS == 0 || at + 1 == words;
                let is_kept = match read.is_input[at] {
                    true => keeps_input,
                    false => take(made, word.len()) || (is_telling && words > KEPT_PARTS),
                };
                if !is_kept {
                    let other = others.get(at * WORD..).and_then(|it| it.get(..word.len()));
                    word.copy_from_slice(other.unwrap_or(&[0; WORD][..word.len()]));
                }
            }
        }
        mixed
    }

    /// Where `value` lies in a small read of what kernels made. A number may lie there as another type.
    fn places_of(&self, value: &[u8], scalar: Option<Scalar>) -> Vec<(Key, usize)> {
        use Scalar::{F32, F64, I32, I64, U32, U64};
        let number = |scalar: Scalar, bytes: &[u8]| {
            let mut bits = [0; 8];
            bits[..scalar.bytes()].copy_from_slice(bytes.get(..scalar.bytes())?);
            Some(scalar.value(u64::from_le_bytes(bits)))
        };
        let is_converted = |bytes: &[u8], to: Scalar| {
            let held = [I32, U32, I64, U64, F32, F64].map(|from| number(from, bytes));
            let rounded = |it: f64| if to == F32 { f64::from(it as f32) } else { it };
            (held.into_iter().flatten()).any(|it| Some(rounded(it)) == number(to, value))
        };
        let is_at = |bytes: &[u8]| {
            bytes.starts_with(value) || scalar.is_some_and(|to| is_converted(bytes, to))
        };
        let small = (self.reads.iter())
            .filter(|read| read.bytes.len() <= LITTLE_BYTES as usize && read.input_bytes() == 0);
        let places = small.flat_map(|read| (0..read.bytes.len()).map(move |at| (read, at)));
        let places = places.filter(|&(read, at)| is_at(&read.bytes[at..]));
        places.map(|(read, at)| (read.key, at)).collect()
    }
}

/// Takes `bytes` from what is `left`, if there are that many.
fn take(left: &mut usize, bytes: usize) -> bool {
    let rest = left.checked_sub(bytes);
    *left = rest.unwrap_or(*left);
    rest.is_some()
}

/// Whether the plans differ only in returned values that were read, for both inputs, from one place.
/// The kernels then had the answer, whatever else the host did.
fn returns_what_it_read(job: Job<'_>, [one, other]: [&Sorted<'_>; 2], free: u64) -> bool {
    let Some(answer) = &job.part.cases[job.case].answer else {
        return false;
    };
    let (mut plan, others) = (one.told.plan.clone(), other.told.plan);
    let results = (plan.steps.iter_mut()).filter(|step| returned::is_result(&step.action));
    let their_results = (others.steps.iter()).filter(|step| returned::is_result(&step.action));
    for (own, theirs) in results.zip(their_results) {
        for (index, wanted) in answer.outputs.iter().enumerate() {
            let value = |step| {
                let said = returned::of(std::slice::from_ref(step), index)?;
                returned::value_from_bytes(said)
            };
            let scalar = (wanted.output.item.scalar()).filter(|_| wanted.output.elements() == 1);
            if let (Location::Value(_), Some(value), Some(their_value)) =
                (&wanted.location, value(own), value(theirs))
            {
                let places = other.places_of(their_value, scalar);
                if (one.places_of(value, scalar).iter()).any(|place| places.contains(place)) {
                    own.clone_from(theirs);
                }
            }
        }
    }
    carried::difference(others, &plan) <= free
}

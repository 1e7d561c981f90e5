//! Taking a technique away from a team's kernels. An output that stays right owed nothing to it.

use std::borrow::Cow;
use std::fmt;

use warpgrade_simulator::ptx::Instruction;

use super::evidence::{Probe, has_word};
use super::image::Image;
use super::rubric::{Case, InstructionPattern};

/// The largest case that is simulated for a proof, unless the rubric names it.
const MAX_BYTES: u64 = 16 << 20;
const MAX_FLOPS: f64 = 3e8;

/// Whether a case is small enough to be simulated for a proof, beside a GPU's replays.
pub fn suits_the_simulator(case: &Case) -> bool {
    let workload = &case.workload;
    !case.is_gpu_only
        && workload.bytes_moved() <= MAX_BYTES
        && workload.flops().is_none_or(|it| it <= MAX_FLOPS)
}

/// One change, which the simulator makes. The launcher runs again on what the changed kernels give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Alteration {
    /// These instructions are left out.
    Without(InstructionPattern),
    /// So is each that moves data into or out of shared memory.
    WithoutSharedMemory,
    /// Only zeros cross between blocks' shared memory.
    ZeroRemote,
    /// A multicast to at least this many blocks arrives spoiled.
    SpoilMulticast(u32),
}

/// The technique that is taken away. Stored results have this text, so it must stay as it is.
impl fmt::Display for Alteration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Without(pattern) => pattern.fmt(f),
            Self::WithoutSharedMemory => f.write_str("shared memory"),
            Self::ZeroRemote => f.write_str("other blocks' shared memory"),
            Self::SpoilMulticast(blocks) => write!(f, "a multicast to {blocks} blocks"),
        }
    }
}

/// A copy that an mbarrier counts is left in: a wait for it would hang, whether or not its data is used.
fn moves_shared_data(mnemonic: &str) -> bool {
    let opcode = mnemonic.split('.').next().unwrap_or_default();
    let is_plain = mnemonic.contains(".shared") && !mnemonic.contains("mbarrier");
    match opcode {
        "ld" | "st" | "atom" | "red" | "cp" | "wmma" => is_plain,
        "ldmatrix" | "stmatrix" => true,
        _ => has_word(mnemonic, "mma_async"),
    }
}

impl Alteration {
    /// The change to make while the kernels run.
    pub fn probe(&self) -> Option<Probe> {
        match *self {
            Self::ZeroRemote => Some(Probe::ZeroRemote),
            Self::SpoilMulticast(min_blocks) => Some(Probe::SpoilMulticast {
                min_blocks,
                rank: None,
            }),
            _ => None,
        }
    }

    /// The code to run. Only what the simulator reads of it is changed.
    pub fn applied_to<'a>(&self, image: &'a Image) -> Cow<'a, Image> {
        let is_left_out: &dyn Fn(&str) -> bool = match self {
            Self::Without(pattern) => &|mnemonic| pattern.is_met_by(mnemonic),
            Self::WithoutSharedMemory => &moves_shared_data,
            _ => return Cow::Borrowed(image),
        };
        let mut image = image.clone();
        let functions = image.module.functions.iter_mut();
        for body in functions.flat_map(|function| &mut function.body) {
            let (mut index, mut gone) = (0, Vec::new());
            body.instructions.retain(|it: &Instruction| {
                let goes = is_left_out(&it.mnemonic());
                gone.extend(goes.then_some(index));
                index += 1;
                !goes
            });
            let scopes = body.scopes.iter_mut();
            for target in scopes.flat_map(|scope| scope.labels.values_mut()) {
                *target -= gone.partition_point(|index| index < target);
            }
        }
        Cow::Owned(image)
    }
}

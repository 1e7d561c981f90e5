//! What to try, for each cause that the grader can name.

use warpgrade_reference::mismatch::Pattern;
use warpgrade_simulator::FlawKind;

use crate::model::report::{Finding, FindingKind, Mistake};
use crate::model::symptom::{Lack, Symptom, WrongOutput};

/// How well a clue accounts for a failure, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// It comes before anything that the kernel does, and can bring any of the others about.
    Root,
    /// It is why the kernel never ended as it should.
    Ending,
    /// The check's own message names it.
    Told,
    /// The output has a pattern that one kind of mistake leaves.
    Telling,
    /// A flaw that lets data be used at the wrong time.
    Corrupting,
    /// The output has a pattern that many mistakes leave.
    Vague,
    /// A flaw that is nearly always harmless, so that working code has it too.
    Forgiven,
}

/// The advice for every finding of this sort, unless the finding brings its own.
pub(super) fn on_finding(finding: &Finding) -> Option<&'static str> {
    match finding.kind {
        _ if finding.mistake == Some(Mistake::LostUpdate) => Some(
            "Make this update with an atomic, as in atomicAdd(&x, y), or give each warp a place of its own and combine those after a barrier.",
        ),
        _ if finding.mistake == Some(Mistake::StreamOrder) => Some(
            "Put both on one stream, or record an event after the earlier one and have the other stream wait for it with cudaStreamWaitEvent. A stream made with cudaStreamNonBlocking and the default stream do not wait for each other. In a graph, add a dependency.",
        ),
        FindingKind::Hazard(kind) => on_hazard(kind),
        FindingKind::RefusedCall => Some(
            "Mend what the message names, since a refused call does nothing. To see a refusal yourself, check each call's result, and cudaGetLastError() after a launch.",
        ),
        FindingKind::Intermittent => Some(
            "Look for data that is used before its barrier or its copy is complete. `--backend sim` runs every block with the least forgiving timing.",
        ),
        _ => None,
    }
}

fn on_hazard(kind: FlawKind) -> Option<&'static str> {
    Some(match kind {
        FlawKind::Deadlock => {
            "Find who should supply what this wait lacks, and make the two agree: bytes, arrivals or threads. A loop needs a thread that sets its flag, or releases its lock."
        }
        FlawKind::ReadBeforeArrival => {
            "Wait for the load before this line, in every thread that uses its data. If a wait is there, check that it is on this buffer's barrier, and check its parity: a barrier's first phase has parity 0, and each reuse flips it."
        }
        FlawKind::OverwriteBeforeStoreRead => {
            "Reuse a buffer only once its store has read it. In the thread that issued the store, commit it, then wait until fewer groups are pending than have been committed from that one on."
        }
        FlawKind::MissingProxyFence => {
            "Put a fence.proxy.async after the ordinary access, in the thread that made it. If another thread starts the copy or the wgmma, put a __syncthreads() or another barrier after that fence too."
        }
        FlawKind::ExitWithCopiesInFlight => {
            "Finish every copy before the kernel ends: wait on a load's barrier, and commit a store and then wait for its group, in the thread that issued it."
        }
        FlawKind::UninitialisedBarrier => {
            "Initialise the barrier in one thread, then __syncthreads() before any other uses it. If other blocks use it, synchronise the cluster."
        }
        FlawKind::Misaligned => {
            "Declare the memory with the alignment that the message names, as in alignas(128), and keep every offset into it a multiple of that."
        }
        FlawKind::OutOfBounds => {
            "Check that this line's pointer is the one that you meant, and its largest index against the size of that memory. Look for bytes taken for elements, a missing bounds check, or a last tile that is not whole."
        }
        FlawKind::DataRace => {
            "Order the two lines: __syncwarp() between them within a warp, __syncthreads() within a block, a cluster barrier across a cluster, or an atomic where threads update one value."
        }
        FlawKind::UninitialisedRead => {
            "Write it before you read it: shared memory and registers start with rubbish. A thread with no data must still write a zero, and not return early. If a copy should have filled it, check that the copy covers these bytes and reaches this block."
        }
        FlawKind::ShortExpect => {
            "Before the last arrival, have the barrier expect all that the phase's copies bring. That is in bytes, not elements: the box's sides times the size of an element, for each copy."
        }
        FlawKind::PeerExited => {
            "Synchronise the cluster after the last access to another block's shared memory, so that no block exits before then."
        }
        FlawKind::AccumulatorInFlight => {
            "Commit the wgmma, and wait for its group, before you read its sums or change its registers."
        }
        FlawKind::MissingWgmmaFence => {
            "Put a wgmma.fence before the first wgmma, and again after ordinary code has changed its registers."
        }
        FlawKind::OverwriteBeforeWgmmaRead => {
            "Release a buffer only after the wgmma.wait_group that covers the last wgmma that reads it, in every warpgroup that does."
        }
        FlawKind::IncompleteWarpgroup => {
            "Let the same branch be taken by all 128 threads of a warpgroup, which starts at a multiple of four warps, or by all 32 of a warp for an mma."
        }
        FlawKind::RegisterBudget => {
            "Make the registers add up: what the warpgroups ask for with setmaxnreg must not exceed what the block was launched with."
        }
        FlawKind::UninitialisedAccumulator => {
            "Set the sums to zero before each tile. With wgmma, a scale-d of 0 in the tile's first one does that too."
        }
        FlawKind::AllocationOverrun => {
            "Hold the allocation's size against this line's largest index. cudaMalloc counts bytes, so look for a missing sizeof, then for a missing bounds check."
        }
        FlawKind::SingleTryWait => {
            "A try_wait gives up after a time limit, and then returns false. Call it in a loop until it returns true: while (!try_wait(bar, parity)) {}"
        }
        FlawKind::UseAfterFree => {
            "Free the memory after the last launch that uses it. A GPU may fault here, or have given the memory to something else."
        }
        _ => return None,
    })
}

/// The weight of a finding that no check's message names; `None` if it cannot spoil an output.
pub(super) fn weight(finding: &Finding) -> Option<Weight> {
    match finding.kind {
        // A counter that starts anywhere sends the work anywhere, or skips it.
        _ if finding.mistake == Some(Mistake::UnsetCounter) => Some(Weight::Root),
        _ if finding.mistake == Some(Mistake::MissingBarrier) => Some(Weight::Corrupting),
        FindingKind::WrongProduct => Some(Weight::Telling),
        FindingKind::Hazard(FlawKind::ShortExpect) => Some(Weight::Telling),
        FindingKind::Hazard(
            FlawKind::ExitWithCopiesInFlight
            | FlawKind::MissingProxyFence
            | FlawKind::MissingWgmmaFence
            | FlawKind::AccumulatorInFlight
            | FlawKind::OverwriteBeforeStoreRead
            | FlawKind::UninitialisedBarrier
            | FlawKind::SingleTryWait
            // No replay uses freed memory again.
            | FlawKind::UseAfterFree,
        ) => Some(Weight::Forgiven),
        FindingKind::Hazard(_) => Some(Weight::Corrupting),
        FindingKind::Intermittent => Some(Weight::Forgiven),
        _ => None,
    }
}

pub(super) fn on_symptom(symptom: &Symptom, is_puzzle: bool) -> Option<(Weight, &str)> {
    let advice = match symptom {
        Symptom::WrongOutput(wrong) => return on_wrong_output(wrong, is_puzzle),
        Symptom::Hung(Lack::Bytes) => {
            "Expect exactly the bytes that this phase's copies bring, which is the size of the box for each. If the figure is right, check that every copy is issued, names this barrier, and, in a multicast, has this block in its mask. A TMA store signals no barrier: commit it, and wait for its group."
        }
        Symptom::Hung(Lack::Arrivals) => {
            "Initialise the barrier with the number of arrivals that one phase gets: each thread that arrives counts, and so does an arrive that expects bytes. If that is right, check the wait's parity, which starts at 0 and flips on each reuse."
        }
        Symptom::Hung(Lack::AnyArrival) => {
            "Have a thread arrive at this barrier in each phase. For a load, use the call that both expects its bytes and arrives. If a thread does, check that it gets there: a __syncthreads() in a branch that other threads skip can hold it for ever."
        }
        Symptom::Hung(Lack::Expectation) => {
            "A load has signalled this phase, but no thread has expected its bytes or arrived. Do both again for every load, since each phase starts afresh."
        }
        Symptom::Hung(Lack::FirstArrival) => {
            "Nothing arrives in this phase, so check which one the wait is for: parity starts at 0 and flips on each reuse, and a first wait for a free buffer needs parity 1. If that is right, check that the thread which should arrive gets there: before its own wait, and as often as this one waits."
        }
        Symptom::Hung(Lack::Threads) => {
            "Let every thread that this barrier counts reach it, the same number of times. Move it out of any branch or loop that only some of them take."
        }
        Symptom::Hung(Lack::Change) => {
            "Check that some thread can change what this loop tests, and is not itself waiting for this one. A flag must be volatile or atomic, and must be given its first value before any thread polls it."
        }
        Symptom::Faulted(advice) => advice,
        Symptom::Stopped => {
            "The kernel stopped itself here. Print the values that the condition tests, and work back from the first that surprises you."
        }
        Symptom::IllegalInstruction => {
            "Hold this instruction's operands against the PTX manual: a copy's rank must be its map's, and counts and coordinates have limits."
        }
        Symptom::Unended => {
            "Check that each loop's counter can reach its bound, in the counter's own type, and that something changes whatever a loop polls."
        }
    };
    Some((Weight::Ending, advice))
}

/// A puzzle's wrong order is left to the rubric, which knows how much to say.
fn on_wrong_output(wrong: &WrongOutput, is_puzzle: bool) -> Option<(Weight, &'static str)> {
    match &wrong.pattern {
        _ if is_puzzle && wrong.is_reordered => None,
        _ if wrong.damage.is_some() => Some((
            Weight::Vague,
            "Write only inside the output. Check each store's pointer or tensor map, and its last index.",
        )),
        Some(pattern) => Some(on_pattern(pattern)),
        None if wrong.is_reordered => Some((
            Weight::Vague,
            "The values are right and their places are not. Check the index or the coordinates that each is written to.",
        )),
        None => None,
    }
}

fn on_pattern(pattern: &Pattern) -> (Weight, &'static str) {
    use Weight::{Telling, Vague};
    match pattern {
        Pattern::NeverWritten => (
            Telling,
            "Check that some thread reaches the store, and that the store's pointer or tensor map is the output's.",
        ),
        Pattern::TailMissing => (
            Telling,
            "Cover the whole output: round the grid up, and check each block's offset, each loop's bound and the sizes in any tensor map.",
        ),
        Pattern::Gaps => (
            Telling,
            "Work out which block and thread should write the first wrong element, and check the offset and the step that they use.",
        ),
        Pattern::Transposed => (
            Telling,
            "Check which index runs along contiguous memory, where you read and where you write. A tensor map and its coordinates list that one first.",
        ),
        Pattern::StillSwizzled(_) => (
            Telling,
            "Read the tile in the layout that it was loaded in: undo the load's swizzle, or store through a map with the same one.",
        ),
        Pattern::AddedTwice => (
            Telling,
            "Issue the reduce once, from one thread. Every thread that reaches it adds the tile again.",
        ),
        Pattern::StoredNotAdded => (
            Telling,
            "A store replaces what is there. Use a reduce with .add in its place.",
        ),
        Pattern::Zeros => (
            Vague,
            "A load outside its tensor gives zeros, so check the copy's coordinates, which count elements with the column first. Then check that the data has arrived before it is read.",
        ),
        Pattern::CountsLost => (
            Vague,
            "Look for an add that is not atomic, a counter that is too narrow, a dropped tail, or bins that are read before every add has ended.",
        ),
        Pattern::CountsGained => (
            Vague,
            "Look for bins that were not cleared, or values that are counted more than once.",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_hazard_has_advice() {
        for &kind in FlawKind::ALL {
            assert!(on_hazard(kind).is_some(), "{kind} needs advice");
        }
    }
}

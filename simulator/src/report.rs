//! What a launch reports.

use std::fmt;

use warpgrade_reference::text::grouped;

use crate::ptx::SourceLine;

/// The result of one launch. It depends on the seed, never on the number of threads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// How the launch ended. Unless it finished, global memory is left as it was before.
    pub outcome: Outcome,
    /// At most one of each kind for a source line. A deadlock is here too, as
    /// `uninitialised-barrier` if that is its cause, and so is a misaligned or out-of-bounds fault.
    /// A hang whose cause is of a later kind is only among an examination's flaws.
    pub hazards: Vec<Hazard>,
    /// The start of what `printf` wrote.
    pub printed: String,
    /// Whether `printf` wrote more than that.
    pub printed_is_cut: bool,
    /// The steps taken from the budget.
    pub steps: u64,
    /// The bytes that blocks took from, or put into, each other's shared memory. An access that
    /// carries only zeros is not counted, nor is a multicast or a barrier's signal.
    pub crossed_bytes: u64,
}

/// How a launch ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every thread exited.
    Finished,
    /// The card would raise an error.
    Fault(Fault),
    /// The card would hang.
    Deadlock(Deadlock),
    /// The simulator cannot tell. This says nothing against the program.
    Limit(Limit),
    /// The caller's flag was raised.
    Cancelled,
}

/// A place in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// The line to show: the innermost one in the author's own files, else the outermost. A function
    /// that only wraps one line of assembly is shown at its call.
    pub line: Option<SourceLine>,
    /// The innermost line first, then each call that inlined it. Empty without `-lineinfo`.
    pub chain: Vec<SourceLine>,
}

/// An error that the card would raise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Which one.
    pub kind: FaultKind,
    /// What the thread did.
    pub message: String,
    /// Where.
    pub site: Site,
}

/// The card's errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FaultKind {
    /// An access outside any allocation.
    IllegalAddress,
    /// An address that is not a multiple of what the instruction needs.
    MisalignedAddress,
    /// An instruction with operands that the hardware refuses.
    IllegalInstruction,
    /// A `trap`, or another error that the card reports only as a failed launch.
    Trap,
    /// A failed `assert`.
    Assert,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::IllegalAddress => "illegal address",
            Self::MisalignedAddress => "misaligned address",
            Self::IllegalInstruction => "illegal instruction",
            Self::Trap => "launch failure",
            Self::Assert => "failed assertion",
        })
    }
}

/// A state from which no thread can go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deadlock {
    /// The wait that is most likely the cause, and why it cannot end.
    pub message: String,
    /// Where that wait is.
    pub site: Site,
}

/// Something that the simulator cannot do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// A thread reached an instruction or a feature that is not modelled.
    #[error("the simulator does not model {what}")]
    Unsupported {
        /// Its name, such as `` `wgmma.fence.sync.aligned` ``.
        what: String,
        /// Where it is.
        site: Site,
    },
    /// PTX leaves the result open, and what the card does is not known.
    #[error("the simulator cannot tell what the card does when {what}")]
    Undefined {
        /// What happened.
        what: String,
        /// Where.
        site: Site,
    },
    /// The launch was still running.
    #[error("the kernel had not ended after {} steps, which is the simulator's limit", grouped(*budget))]
    StepBudget {
        /// The budget.
        budget: u64,
        /// Where a thread was at the time.
        site: Site,
    },
    /// The launch needs more memory than the simulator allows itself.
    #[error("the simulator has no room for {what}")]
    Memory {
        /// What did not fit.
        what: &'static str,
    },
}

/// A flaw, found from the order that the code guarantees, whether or not it did harm this time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    /// Its kind.
    pub kind: HazardKind,
    /// An explanation, in which "here" is `site`.
    pub message: String,
    /// The operation that comes too early, or that waits.
    pub site: Site,
    /// The operation that it conflicts with.
    pub other: Option<Site>,
}

/// The kinds of hazard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum HazardKind {
    /// A wait that cannot end.
    Deadlock,
    /// A buffer is used while a TMA load may be writing it.
    ReadBeforeArrival,
    /// A buffer is overwritten while a TMA store may be reading it.
    OverwriteBeforeStoreRead,
    /// The TMA follows an ordinary access with no `fence.proxy.async` in between.
    MissingProxyFence,
    /// A thread or block ends before its copies do.
    ExitWithCopiesInFlight,
    /// An mbarrier is used with nothing to ensure that it has been initialised.
    UninitialisedBarrier,
    /// An address or size breaks an alignment rule.
    Misaligned,
    /// An access lies outside its memory.
    OutOfBounds,
}

impl HazardKind {
    /// Every kind.
    pub const ALL: [Self; 8] = [
        Self::Deadlock,
        Self::ReadBeforeArrival,
        Self::OverwriteBeforeStoreRead,
        Self::MissingProxyFence,
        Self::ExitWithCopiesInFlight,
        Self::UninitialisedBarrier,
        Self::Misaligned,
        Self::OutOfBounds,
    ];

    /// The stable kebab-case name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Deadlock => "deadlock",
            Self::ReadBeforeArrival => "read-before-arrival",
            Self::OverwriteBeforeStoreRead => "overwrite-before-store-read",
            Self::MissingProxyFence => "missing-proxy-fence",
            Self::ExitWithCopiesInFlight => "exit-with-copies-in-flight",
            Self::UninitialisedBarrier => "uninitialised-barrier",
            Self::Misaligned => "misaligned",
            Self::OutOfBounds => "out-of-bounds",
        }
    }
}

impl fmt::Display for HazardKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

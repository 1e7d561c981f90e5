//! Hazards of every kind. [`Hazard`] and [`HazardKind`] are closed, and cover the first eight.

use std::fmt;

use crate::report::{Hazard, HazardKind, Site};

/// A hazard, found from the order that the code guarantees, whether or not it did harm this time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flaw {
    /// Its kind.
    pub kind: FlawKind,
    /// An explanation, in which "here" is `site`.
    pub message: String,
    /// The operation that comes too early, or that waits.
    pub site: Site,
    /// The operation that it conflicts with.
    pub other: Option<Site>,
    /// What to try, where more is known of the cause than the kind says.
    pub advice: Option<&'static str>,
    /// The mistake behind it, if it is one of those that can be told.
    pub mistake: Option<Mistake>,
}

/// A mistake that bears on a launch's output more than others of its [`FlawKind`] do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mistake {
    /// Atomics hand out numbers from a counter in shared memory that nothing has set.
    UnsetCounter,
    /// Two warps update one value without an atomic. They take turns here, so no update is lost.
    LostUpdate,
    /// A phase has all the bytes that it expects before its copies are done. It ends there, or on a card
    /// perhaps never.
    EarlyPhase,
    /// A thread arrives at a barrier whose phase still waits for a copy. A card faults, unless the copy
    /// has landed by then.
    EarlyArrival,
    /// The TMA or a `wgmma` reads what another thread writes, and lacks a barrier as well as a fence.
    MissingBarrier,
    /// Two blocks race. They take turns here, so the output may be right only in [this order](crate::Turns).
    BlockOrder,
    /// A read races with a `cp.async`, which is done at once here.
    UnawaitedCopy,
    /// Unwritten bytes are only copied to a [workspace](crate::GlobalMemory::mark_scratch). They may be a
    /// struct's padding, so this tells something only if the output is wrong.
    UnsetCopy,
}

/// What to try about an `uninitialised-read` of memory that the host allocated.
pub(crate) const UNSET_ALLOCATION: &str = "Give the memory its first values, with cudaMemset or a kernel, before this launch. If an earlier kernel should have, check that its grid and its indices reach this far. If another block should have, check that this one waits for it, on a flag that starts cleared. Neither a workspace nor memory from cudaMalloc is cleared for you.";

/// The same for a counter in shared memory, whose atomics hand out numbers.
pub(crate) const UNSET_COUNTER: &str = "Shared memory starts with rubbish. Have one thread give the counter its first value, and put a __syncthreads() between that and the first atomic.";

impl Flaw {
    pub(crate) fn as_hazard(&self) -> Option<Hazard> {
        Some(Hazard {
            kind: self.kind.as_hazard()?,
            message: self.message.clone(),
            site: self.site.clone(),
            other: self.other.clone(),
        })
    }
}

/// Writes the enum, its list and its names from one table.
macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $name:literal,)*) => {
        /// The kinds of flaw.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum FlawKind {
            $($(#[$doc])* $kind,)*
        }

        impl FlawKind {
            /// Every kind that this version knows.
            pub const ALL: &'static [Self] = &[$(Self::$kind,)*];

            /// The stable kebab-case name.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }
        }
    };
}

kinds! {
    /// A wait that cannot end.
    Deadlock = "deadlock",
    /// A buffer is used while a TMA load may be writing it.
    ReadBeforeArrival = "read-before-arrival",
    /// A buffer is overwritten while a TMA store may be reading it.
    OverwriteBeforeStoreRead = "overwrite-before-store-read",
    /// The TMA follows an ordinary access with no `fence.proxy.async` in between.
    MissingProxyFence = "missing-proxy-fence",
    /// A thread or block ends before its copies do.
    ExitWithCopiesInFlight = "exit-with-copies-in-flight",
    /// An mbarrier is used with nothing to ensure that it has been initialised.
    UninitialisedBarrier = "uninitialised-barrier",
    /// An address or size breaks an alignment rule.
    Misaligned = "misaligned",
    /// An access lies outside its memory.
    OutOfBounds = "out-of-bounds",
    /// Two threads use the same bytes, one of them writes, and nothing orders the two.
    DataRace = "data-race",
    /// A value that nothing has written decides the kernel's output or its course.
    UninitialisedRead = "uninitialised-read",
    /// An mbarrier's phase expects fewer bytes than its copies bring.
    ShortExpect = "short-expect",
    /// A block may exit while another block still uses its shared memory.
    PeerExited = "peer-exited",
    /// A thread uses a `wgmma`'s registers before a `wgmma.wait_group` that covers it.
    AccumulatorInFlight = "accumulator-in-flight",
    /// A `wgmma` follows an ordinary write to its registers with no `wgmma.fence` in between.
    MissingWgmmaFence = "missing-wgmma-fence",
    /// A buffer is overwritten while a `wgmma` may be reading it.
    OverwriteBeforeWgmmaRead = "overwrite-before-wgmma-read",
    /// Only some threads of a warpgroup, or of a warp, reach a tensor-core instruction.
    IncompleteWarpgroup = "incomplete-warpgroup",
    /// A `setmaxnreg` asks for registers that its block cannot give.
    RegisterBudget = "register-budget",
    /// A product is added to sums that nothing has set.
    UninitialisedAccumulator = "uninitialised-accumulator",
    /// An access lies outside the memory that the host allocated.
    AllocationOverrun = "allocation-overrun",
    /// A kernel uses memory that the host freed before the launch.
    UseAfterFree = "use-after-free",
    /// A thread goes on if a `try_wait` gives up, and does not try again.
    SingleTryWait = "single-try-wait",
}

impl FlawKind {
    /// The kind with this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }

    /// The same kind, if it is one of the first eight.
    pub fn as_hazard(self) -> Option<HazardKind> {
        let is_same = |kind: &HazardKind| kind.name() == self.name();
        HazardKind::ALL.into_iter().find(is_same)
    }
}

impl fmt::Display for FlawKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

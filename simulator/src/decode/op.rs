//! The operations that the engine runs. One PTX instruction becomes one or a few of them.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use super::SharedLayout;
use super::matrix_op::MatrixOp;
use super::primitive::Primitive;
use super::quick::Quick;
use super::role::Role;
use crate::lanes::{Row, WARP_SIZE};
use crate::numeric::{Operation, Reduction};
use crate::origin::Origin;
use crate::vector;

pub(crate) type Register = u32;

/// An index into [`Code::ops`].
pub(crate) type Pc = u32;

/// Holds the shared address of the block's first byte, which carries its cluster rank.
pub(crate) const SHARED_BASE: Register = 0;
/// Takes the results that are thrown away.
pub(crate) const SINK: Register = 1;
/// The carry flag of `add.cc` and its kin.
pub(crate) const CARRY: Register = 2;
pub(crate) const RESERVED_REGISTERS: u32 = 3;

/// How many named barriers PTX gives a block.
pub(crate) const NAMED_BARRIERS: usize = 16;

/// A kernel and every function that it can call.
pub(crate) struct Code {
    /// The kernel starts at 0.
    pub ops: Vec<Op>,
    /// One for each of those.
    pub quick: Vec<Quick>,
    /// Where each one's instruction starts in the PTX text.
    pub offsets: Vec<usize>,
    pub noted: NotedRegisters,
    pub registers: u32,
    /// Those that the kernel may read before it writes them.
    pub undefined: Vec<Register>,
    /// For each register, whether [its value may yet be dropped](super::tentative).
    pub is_tentative: Vec<bool>,
    /// Each function has its own fixed frame in local memory, so there is no recursion.
    pub local_bytes: u64,
    pub parameter_bytes: u64,
    pub required_cluster: Option<[u32; 3]>,
    pub shared: SharedLayout,
    /// By function address.
    pub callees: HashMap<u64, Callee>,
    /// Whether it has mbarriers, bulk copies or `wgmma`s.
    pub is_asynchronous: bool,
    /// Found when [`Self::trusted_updates`] is first asked.
    pub updates: OnceLock<BTreeMap<Pc, Update>>,
}

/// How a store changes what its address held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Update {
    /// Two threads that store the same value lose nothing.
    Repeatable,
    Other,
}

/// The registers that feed the tensor cores, or that `mov`s join to those.
#[derive(Default)]
pub(crate) struct NotedRegisters {
    pub registers: Vec<Register>,
    /// How many different lists of sums the `wgmma`s have.
    pub sets: usize,
}

pub(crate) struct Callee {
    pub entry: Pc,
    /// Holds the return address during a call, and zero otherwise.
    pub link: Register,
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// A variable in local memory.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub offset: u64,
    pub size: u64,
}

pub(crate) struct Op {
    pub action: Action,
    /// Only computations, loads, stores and branches have one; the rest are branched around.
    pub guard: Option<Guard>,
    /// Whether lanes that took different paths may be waiting for each other here.
    pub is_join: bool,
    /// Set if it is part of a `setp` or a `set`.
    pub comparison: Option<Comparison>,
    pub role: Role,
    pub origin: Origin,
}

impl Op {
    /// Its operands, if it waits for a phase of an mbarrier.
    #[inline(always)]
    pub fn wait(&self) -> Option<(&Address, &Wait)> {
        let Action::Mbarrier(address, operation) = &self.action else {
            return None;
        };
        match &**operation {
            Mbarrier::Wait(wait) => Some((address, wait)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Comparison {
    /// Of two integers, for equality.
    SameBits,
    Other,
}

#[derive(Clone, Copy)]
pub(crate) struct Guard {
    pub predicate: Register,
    pub negated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Register(Register),
    Constant(u64),
}

pub(crate) const ZERO: Source = Source::Constant(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    /// Constant memory too.
    Global,
    /// The block's own.
    Shared,
    /// The shared memory of any block of the cluster.
    Cluster,
    Local,
    /// A kernel's parameters, or a function's, which are in local memory.
    Param,
}

#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub space: Space,
    pub base: Source,
    pub offset: i64,
}

/// A pure function of up to three registers. It must accept any bits: idle lanes hold garbage.
pub(crate) trait Formula: Send + Sync {
    fn one(&self, a: u64, b: u64, c: u64) -> u64;
    fn all(&self, a: &Row, b: &Row, c: &Row, results: &mut Row);

    fn primitive(&self) -> Option<Primitive> {
        None
    }
}

impl<F: Fn(u64, u64, u64) -> u64 + Send + Sync> Formula for F {
    fn one(&self, a: u64, b: u64, c: u64) -> u64 {
        self(a, b, c)
    }

    fn all(&self, a: &Row, b: &Row, c: &Row, results: &mut Row) {
        vector::wide(
            #[inline(always)]
            move || each_lane(self, a, b, c, results),
        );
    }
}

/// As parameters the rows are known not to overlap, which lets the loop use vectors.
#[inline(always)]
pub(super) fn each_lane(
    formula: &impl Fn(u64, u64, u64) -> u64,
    a: &Row,
    b: &Row,
    c: &Row,
    results: &mut Row,
) {
    for lane in 0..WARP_SIZE {
        results[lane] = formula(a[lane], b[lane], c[lane]);
    }
}

// A tag of its own is quicker to read than one that is folded into a field.
#[repr(u8)]
pub(crate) enum Action {
    Compute {
        to: Register,
        from: [Source; 3],
        formula: Box<dyn Formula>,
    },
    Special {
        to: Register,
        which: Special,
    },
    Load(Box<Access<Register>>),
    Store(Box<Access<Source>>),
    Atomic(Box<Atomic>),
    Branch {
        target: Pc,
        /// Where both sides meet again.
        join: Option<Pc>,
    },
    Call {
        callee: Source,
        arguments: Vec<Slot>,
    },
    TakeResults {
        callee: Source,
        results: Vec<Slot>,
    },
    Return {
        link: Register,
    },
    Exit,
    Trap,
    AssertFailed {
        message: Source,
    },
    Print {
        to: Register,
        format: Source,
        arguments: Source,
    },
    Sleep(Source),
    Collective(Box<Collective>),
    NamedBarrier(Box<NamedBarrier>),
    ClusterArrive,
    ClusterWait,
    Mbarrier(Address, Box<Mbarrier>),
    Copy(Box<BulkCopy>),
    /// The per-thread `cp.async`, which copies `read` bytes and pads them with zeros to `size`.
    SmallCopy {
        addresses: Box<[Address; 2]>,
        size: usize,
        read: Source,
    },
    SmallGroup(SmallGroup),
    CommitGroup,
    WaitGroup {
        pending: usize,
    },
    ProxyFence,
    Matrix(Box<MatrixOp>),
    Unsupported(String),
}

/// `commit_group`, `wait_group` or `wait_all`, for the per-thread `cp.async`.
#[derive(Clone, Copy)]
pub(crate) struct SmallGroup {
    pub commits: bool,
    /// How many of the latest groups it does not wait for. `None` if it waits for none.
    pub leaves_pending: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Special {
    Thread(usize),
    BlockShape(usize),
    Block(usize),
    GridShape(usize),
    Cluster(usize),
    ClusterCount(usize),
    BlockInCluster(usize),
    ClusterShape(usize),
    ClusterRank,
    ClusterSize,
    IsExplicitCluster,
    Lane,
    Warp,
    Multiprocessor,
    MultiprocessorCount,
    WarpsPerMultiprocessor,
    ActiveLanes,
    Clock,
    DynamicSharedBytes,
    LibraryShared,
    /// The address of the barrier behind `this_grid().sync()`, from this bit on.
    GridBarrier(u32),
}

/// A load or a store of one element or a vector.
pub(crate) struct Access<T> {
    pub address: Address,
    pub elements: Vec<T>,
    pub element_bytes: usize,
    pub signed: bool,
    /// Volatile or atomic: threads may be using it to signal each other.
    pub signals: bool,
}

impl<T> Access<T> {
    /// Of bits, and with no part in signalling.
    pub fn plain(address: Address, elements: Vec<T>, element_bytes: usize) -> Box<Self> {
        Box::new(Self {
            address,
            elements,
            element_bytes,
            signed: false,
            signals: false,
        })
    }
}

pub(crate) struct Atomic {
    pub to: Register,
    pub address: Address,
    pub operands: [Source; 2],
    pub reduction: Reduction,
}

/// An operation for which the named lanes of a warp wait for each other.
pub(crate) struct Collective {
    pub kind: CollectiveKind,
    pub members: Source,
    pub from: [Source; 3],
    /// A value and a predicate.
    pub to: [Register; 2],
}

#[derive(Clone, Copy)]
pub(crate) enum CollectiveKind {
    Sync,
    Shuffle(Shuffle),
    Ballot,
    Vote(Vote),
    Elect,
    MatchAny { bits: u32 },
    MatchAll { bits: u32 },
    Reduce(Reduction),
}

#[derive(Clone, Copy)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy)]
pub(crate) enum Vote {
    All,
    Any,
    Uniform,
    Count,
}

impl Vote {
    pub fn result(self, in_favour: u32, voters: u32) -> u64 {
        match self {
            Self::All => (in_favour == voters).into(),
            Self::Any => (in_favour != 0).into(),
            Self::Uniform => (in_favour == 0 || in_favour == voters).into(),
            Self::Count => in_favour.into(),
        }
    }
}

pub(crate) struct NamedBarrier {
    pub id: Source,
    /// `None` for the whole block.
    pub threads: Option<Source>,
    pub waits: bool,
    pub vote: Option<(Vote, Source, Register)>,
}

pub(crate) enum Mbarrier {
    Init {
        count: Source,
    },
    Invalidate,
    /// Expects some bytes, then arrives some number of times; either may be zero.
    Arrive {
        token: Register,
        bytes: Source,
        count: Source,
        drops: bool,
    },
    CompleteBytes(Source),
    Wait(Wait),
}

#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub to: Register,
    /// A parity or a token; the lowest bit is all that counts.
    pub phase: Source,
    pub patience: Patience,
}

/// How long a wait on an unfinished phase lasts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// `test_wait`.
    None,
    /// `try_wait`, which gives up when nothing else can happen.
    Limited,
    /// The same, [with no second try](super::single_tries).
    Once,
    /// Either, in a loop that can do nothing but try again.
    Endless,
}

pub(crate) struct BulkCopy {
    /// The destination of a load, or the source of a store.
    pub shared: Address,
    pub far: Far,
    pub direction: Direction,
}

/// The end of a copy that is not the shared buffer.
pub(crate) enum Far {
    Bytes { address: Address, size: Source },
    Tensor { map: Address, corner: Vec<Source> },
}

pub(crate) enum Direction {
    Load {
        barrier: Address,
        multicast: Option<Source>,
        /// Only between the shared memories of two blocks.
        reduction: Option<Reduction>,
    },
    Store,
    Reduce(Reduction),
    /// The map gives the element type.
    TensorReduce(Operation),
}

//! The fields of one instruction. NVIDIA does not document them: they were found by comparing
//! `nvdisasm -hex` with its text.

/// A warp has this many counters with which it waits for instructions whose time is not fixed.
pub(crate) const SCOREBOARDS: usize = 6;

const NAMED_BARRIERS: u8 = 16;

/// The predicate that always holds.
const ALWAYS: u8 = 7;

/// The kinds of instruction that the model of time tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unit {
    Plain,
    /// One that works on the registers that a warp's lanes share, as every copy's operands are.
    Uniform,
    /// A conversion or a reciprocal, as in a division.
    Slow,
    /// A read of a special register, such as the block's number or where its shared memory is.
    Special,
    /// The same into a register that the lanes share.
    UniformSpecial,
    Branch,
    /// Lanes wait for each other.
    Meeting,
    Constant,
    Shared,
    Global,
    Copy,
    Commit,
    WaitGroup,
    /// What `wait_group` adds without `.read`: it empties the SM's first cache.
    Invalidation,
    Initialisation,
    Arrival,
    Test,
    Barrier,
    ProxyFence,
    BlockFence,
    /// The fences that reach global memory: in `fence.proxy.async`, and in `__threadfence`.
    ReleaseFence,
    DeviceFence,
    Exit,
}

/// How ptxas scheduled an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Issue {
    pub unit: Unit,
    /// The cycles before the warp may issue the next.
    pub stall: u8,
    /// The scoreboards that are busy until it has its result and until it has read its operands.
    /// A larger number stands for none.
    pub result: u8,
    pub operands: u8,
    /// A bit for each scoreboard that it waits for.
    pub awaits: u8,
    /// In a path: whether it is a branch that is taken.
    pub jumps: bool,
    /// Whether it is a `test_wait`, which unlike `try_wait` never sleeps.
    pub polls: bool,
}

impl Issue {
    /// Stands in for an instruction that is not known.
    pub const fn usual(unit: Unit) -> Self {
        Self {
            unit,
            stall: 4,
            result: u8::MAX,
            operands: u8::MAX,
            awaits: 0,
            polls: false,
            jumps: false,
        }
    }
}

/// Where a warp can go from an instruction whose guard holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Jump(usize),
    Either(usize),
    /// The end of a loop that runs once for each lane. ptxas puts one round a copy or an
    /// initialisation unless it can prove that the lanes agree.
    NextLane(usize),
    /// Any later instruction, by a table.
    Table,
    Nowhere,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub issue: Issue,
    pub flow: Flow,
    /// A predicate, and whether it is negated.
    pub guard: Option<(u8, bool)>,
    /// The predicate that a test of an mbarrier sets.
    pub answer: u8,
    /// The named barriers that a block must have for it: all of them, if a register says which.
    pub barriers: u8,
    /// In the PTX. A test of an mbarrier often has that of the instruction before it.
    pub line: u32,
}

impl Instruction {
    pub(super) fn new(word: u128, index: usize, line: u32) -> Self {
        let field = |low: u32, bits: u32| (word >> low) as u8 & (u8::MAX >> (8 - bits));
        let opcode = word as u16 & 0x1ff;
        let unit = match opcode {
            0x143 | 0x144 | 0x147 | 0x149 | 0x150 => Unit::Branch, // CALL, BRA, BRX, RET
            0x141 | 0x148 => Unit::Meeting,                        // BSYNC, WARPSYNC
            0x119 => Unit::Special,                                // S2R
            0x1c3 => Unit::UniformSpecial,                         // S2UR
            0x182 => Unit::Constant,                               // LDC
            0x184 | 0x188 | 0x18c => Unit::Shared,                 // LDS, STS, ATOMS
            0x180 | 0x181 | 0x185 | 0x186 | 0x18a | 0x18e | 0x1a8 => Unit::Global,
            0x1b4 | 0x1b5 | 0x1b6 | 0x1ba | 0x1bb => Unit::Copy, // UTMALDG, UTMASTG, UBLKCP
            0x1b7 => Unit::Commit,                               // UTMACMDFLUSH
            0x11a => Unit::WaitGroup,                            // DEPBAR
            0x18f => Unit::Invalidation,                         // CCTL
            0x1b2 => Unit::Initialisation,                       // SYNCS.EXCH
            0x1a7 if field(9, 3) == 2 => Unit::Test,             // SYNCS.PHASECHK
            0x1a7 => Unit::Arrival,                              // SYNCS.ARRIVE
            0x11d => Unit::Barrier,                              // BAR
            0x1c6 => Unit::ProxyFence,                           // FENCE
            0x192 if field(76, 3) == 0 => Unit::BlockFence,      // MEMBAR
            0x192 if field(79, 1) == 1 => Unit::ReleaseFence,
            0x192 => Unit::DeviceFence,
            0x14d => Unit::Exit,
            0x080..=0x0ff => Unit::Uniform,
            0x100..=0x109 => Unit::Slow,
            _ => Unit::Plain,
        };
        // In units of four bytes, from the next instruction.
        let distance = ((word >> 32) as i32 as isize >> 2 << 8) + isize::from(field(16, 8));
        let target = (index + 1).wrapping_add_signed(distance / 4);
        let flow = match (opcode, field(32, 2)) {
            // BRA.DIV is for lanes that have failed to meet again.
            (0x147, 2) => Flow::Next,
            (0x147, 1) if field(84, 1) == 1 => Flow::NextLane(target),
            (0x147, 0 | 1) if field(87, 3) == ALWAYS => Flow::Jump(target),
            (0x144 | 0x147, _) => Flow::Either(target),
            (0x149, _) => Flow::Table,
            (0x14d | 0x150, _) => Flow::Nowhere,
            _ => Flow::Next,
        };
        Self {
            issue: Issue {
                unit,
                stall: field(105, 4),
                result: field(110, 3),
                operands: field(113, 3),
                awaits: field(116, 6),
                polls: unit == Unit::Test && field(72, 1) == 0,
                jumps: false,
            },
            flow,
            guard: (field(12, 3) != ALWAYS).then_some((field(12, 3), field(15, 1) == 1)),
            answer: field(81, 3),
            barriers: match unit {
                Unit::Barrier if field(11, 1) == 1 => field(54, 4) + 1,
                Unit::Barrier => NAMED_BARRIERS,
                _ => 0,
            },
            line,
        }
    }
}

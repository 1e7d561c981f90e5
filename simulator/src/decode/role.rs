//! What an instruction means to the race search, beyond what it does.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::op::{Action, Op, SINK};
use crate::ptx::{Instruction, Operand};

/// How many instructions may lie between a fence and the access that it goes with.
const REACH: usize = 16;

/// What nvcc leaves of `x + y` when `x` has no value: an operand that is this NaN.
const FOLDED: [Operand; 2] = [Operand::Single(0x7fc0_0000), Operand::Double(0x7ff8 << 48)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// A plain access that works as a flag: the first store after a fence, or a load beside a fence
    /// whose value is tested at once.
    Flag,
    /// `cp.async`, `st.async` and their kin, whose writes are done only after a wait.
    Asynchronous,
    /// An atomic whose old value nothing reads.
    UnusedResult,
    /// Arithmetic on a variable that was never given a value.
    FoldedUndefined,
    /// A plain load [whose value some lanes may drop](super::tentative).
    Tentative,
    /// The three that can drop it: `selp`, and the logic of truth values.
    Select,
    And,
    Or,
}

/// The roles in one function.
pub(super) struct Roles<'a> {
    instructions: &'a [Instruction],
    /// How often each name occurs.
    mentions: OnceCell<HashMap<&'a str, usize>>,
}

/// Whether the first instruction to concern memory is a fence between threads.
fn starts_with_fence<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> bool {
    let concerns_memory = |it: &&Instruction| match it.opcode.as_str() {
        "ld" => !it.has("param"),
        opcode => matches!(opcode, "st" | "atom" | "red" | "fence" | "membar"),
    };
    let first = instructions.take(REACH).find(concerns_memory);
    first.is_some_and(|it| {
        matches!(it.opcode.as_str(), "fence" | "membar")
            && !it.has("proxy")
            && !it.has("mbarrier_init")
    })
}

impl Op {
    /// Whether an access is made so that it may meet others of its sort: volatile, atomic or fenced.
    #[inline]
    pub fn is_strong(&self) -> bool {
        match &self.action {
            _ if self.role == Role::Flag => true,
            Action::Load(load) => load.signals,
            Action::Store(store) => store.signals,
            action => matches!(action, Action::Atomic(_)),
        }
    }

    /// Whether it is an atomic whose result is used.
    pub fn returns_old_value(&self) -> bool {
        matches!(&self.action, Action::Atomic(atomic) if atomic.to != SINK)
            && self.role != Role::UnusedResult
    }
}

impl<'a> Roles<'a> {
    pub fn new(instructions: &'a [Instruction]) -> Self {
        Self {
            instructions,
            mentions: OnceCell::new(),
        }
    }

    pub fn of(&self, index: usize) -> Role {
        let (it, later) = (&self.instructions[index], &self.instructions[index + 1..]);
        let follows_fence = || starts_with_fence(self.instructions[..index].iter().rev());
        let is_tested = || later.first().is_some_and(|next| next.opcode == "setp");
        match it.opcode.as_str() {
            "cp" | "st" | "red" if it.has("async") && !it.has("bulk") => Role::Asynchronous,
            "st" if follows_fence() => Role::Flag,
            "ld" if is_tested() && (follows_fence() || starts_with_fence(later.iter())) => {
                Role::Flag
            }
            "atom" if it.operands.first().is_some_and(|to| self.is_unread(to)) => {
                Role::UnusedResult
            }
            "add" | "sub" | "mul" | "fma"
                if it.operands.iter().any(|from| FOLDED.contains(from)) =>
            {
                Role::FoldedUndefined
            }
            "selp" => Role::Select,
            // nvcc keeps a `bool` in 16 bits.
            "and" if it.has("pred") || it.has("b16") => Role::And,
            "or" if it.has("pred") => Role::Or,
            _ => Role::Plain,
        }
    }

    fn is_unread(&self, destination: &'a Operand) -> bool {
        let mentions = self.mentions.get_or_init(|| {
            let mut mentions = HashMap::new();
            for instruction in self.instructions {
                instruction.for_each_name(&mut |name| *mentions.entry(name).or_insert(0) += 1);
            }
            mentions
        });
        let mut is_unread = true;
        destination.for_each_name(&mut |name| is_unread &= mentions.get(name) == Some(&1));
        is_unread
    }
}

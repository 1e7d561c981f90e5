//! The read-modify-write operations of atomics and of TMA reduces.

use super::{Float, Rounding, Type, from_bytes, to_bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Add,
    Min,
    Max,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap,
}

impl Operation {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "add" => Self::Add,
            "min" => Self::Min,
            "max" => Self::Max,
            "inc" => Self::Increment,
            "dec" => Self::Decrement,
            "and" => Self::And,
            "or" => Self::Or,
            "xor" => Self::Xor,
            "exch" => Self::Exchange,
            "cas" => Self::CompareAndSwap,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reduction {
    pub operation: Operation,
    pub element: Type,
    /// Whether a floating-point addition treats subnormals as zero.
    pub flushes: bool,
}

impl Reduction {
    /// The new value of an element. Only a compare-and-swap uses `swap`.
    pub fn apply(self, old: u64, operand: u64, swap: u64) -> u64 {
        use Operation::*;
        let mask = u64::MAX >> (64 - self.element.bits());
        let (old, operand) = (old & mask, operand & mask);
        mask & match (self.operation, self.element) {
            (And, _) => old & operand,
            (Or, _) => old | operand,
            (Xor, _) => old ^ operand,
            (Exchange, _) => operand,
            (CompareAndSwap, _) if old == operand => swap,
            (CompareAndSwap, _) => old,
            (_, Type::Pair(float)) => {
                let element = Type::Float(float);
                let half = Self { element, ..self };
                half.apply(old, operand, 0) | half.apply(old >> 16, operand >> 16, 0) << 16
            }
            // The memory system passes a double's NaN on as it is, even a signalling one.
            (Add, Type::Float(Float::F64)) if f64::from_bits(operand).is_nan() => operand,
            (Add, Type::Float(Float::F64)) if f64::from_bits(old).is_nan() => old,
            (Add, Type::Float(float)) => {
                let [a, b] = [old, operand].map(|x| float.decode(float.flush(x, self.flushes)));
                float.flush(float.add(a, b, Rounding::NearestEven), self.flushes)
            }
            (Min | Max, Type::Float(float)) => float.extreme(old, operand, self.operation == Max),
            (Min, Type::Integer(integer)) => integer.value(old).min(integer.value(operand)) as u64,
            (Max, Type::Integer(integer)) => integer.value(old).max(integer.value(operand)) as u64,
            (Min | Max, Type::Predicate) => old,
            (Add, _) => old.wrapping_add(operand),
            (Increment, _) if old >= operand => 0,
            (Increment, _) => old + 1,
            (Decrement, _) if old == 0 || old > operand => operand,
            (Decrement, _) => old - 1,
        }
    }

    pub fn apply_to_all(self, targets: &mut [u8], operands: &[u8]) {
        let size = self.element.bytes();
        for (target, operand) in targets.chunks_mut(size).zip(operands.chunks(size)) {
            to_bytes(
                self.apply(from_bytes(target), from_bytes(operand), 0),
                target,
            );
        }
    }
}

//! The elements of any array that a rubric can describe: a number, or a struct of numbers.

use half::{bf16, f16};

use crate::data::{Data, Words, derive_seed};
use crate::element::Element;

/// A type of number. [`Element`] has the few that the GPU's own kernels fill and compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are Rust's type names")]
pub enum Scalar {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Scalar {
    /// Every type, with its name in a rubric.
    pub const NAMED: [(&str, Self); 12] = [
        ("u8", Self::U8),
        ("i8", Self::I8),
        ("u16", Self::U16),
        ("i16", Self::I16),
        ("u32", Self::U32),
        ("i32", Self::I32),
        ("u64", Self::U64),
        ("i64", Self::I64),
        ("f16", Self::F16),
        ("bf16", Self::Bf16),
        ("f32", Self::F32),
        ("f64", Self::F64),
    ];

    /// Its name in a rubric.
    pub fn name(self) -> &'static str {
        let named = Self::NAMED.iter().find(|(_, scalar)| *scalar == self);
        named.map_or("", |(name, _)| name)
    }

    /// Its size.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The same type as an [`Element`], if it is one.
    pub fn element(self) -> Option<Element> {
        Some(match self {
            Self::U8 => Element::U8,
            Self::I32 => Element::I32,
            Self::U32 => Element::U32,
            Self::F16 => Element::F16,
            Self::Bf16 => Element::Bf16,
            Self::F32 => Element::F32,
            _ => return None,
        })
    }

    /// The value of an integer's bits; `None` for a float.
    pub fn integer(self, bits: u64) -> Option<i128> {
        Some(match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => bits.into(),
            Self::I8 => (bits as i8).into(),
            Self::I16 => (bits as i16).into(),
            Self::I32 => (bits as i32).into(),
            Self::I64 => bits.cast_signed().into(),
            Self::F16 | Self::Bf16 | Self::F32 | Self::F64 => return None,
        })
    }

    /// The number that `bits` stands for, or the nearest to it.
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::Bf16 => bf16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            _ => self.integer(bits).unwrap_or(0) as f64,
        }
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        self.integer(0).is_none()
    }

    /// The bits of the number of this type that is nearest to `value`, which is in its range.
    pub(crate) fn nearest(self, value: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            _ => value.round() as i128 as u64,
        }
    }

    /// The bits of the number that `bytes` start with.
    pub(crate) fn read(self, bytes: &[u8]) -> u64 {
        let own = bytes.iter().take(self.bytes()).rev();
        own.fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    /// Appends the number with these bits.
    pub(crate) fn push(self, bits: u64, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&bits.to_le_bytes()[..self.bytes()]);
    }

    fn show(self, bits: u64) -> String {
        match (self.integer(bits), self) {
            (Some(integer), _) => integer.to_string(),
            (None, Self::F64) => format!("{:?}", self.value(bits)),
            (None, _) => format!("{:?}", self.value(bits) as f32),
        }
    }

    /// Random values, in the ranges of [`Words::random`].
    fn random(self, seed: u64, count: usize) -> Vec<u8> {
        let words = Words::random(self.element().unwrap_or(Element::U8), seed);
        let mut bytes = Data::Words(words).window(0, count * self.bytes());
        if self == Self::F64 {
            for word in bytes.as_chunks_mut::<8>().0 {
                let bits = u64::from_le_bytes(*word) & 0x807F_FFFF_FFFF_FFFF | 0x3F80 << 48;
                *word = bits.to_le_bytes();
            }
        }
        bytes
    }
}

/// One number of an [`Item`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Its name; empty if the item is just this number.
    pub name: String,
    /// Its type.
    pub scalar: Scalar,
    /// Where it starts in the item.
    pub offset: usize,
}

impl Field {
    /// Its bits, from the bytes of one item.
    pub fn bits(&self, item: &[u8]) -> u64 {
        (self.scalar).read(item.get(self.offset..).unwrap_or_default())
    }
}

/// The type of an array's elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    fields: Vec<Field>,
    bytes: usize,
}

impl From<Scalar> for Item {
    fn from(scalar: Scalar) -> Self {
        Self::of([(String::new(), scalar)])
    }
}

impl Item {
    /// A struct of these fields, laid out as C does it.
    pub fn of(named: impl IntoIterator<Item = (String, Scalar)>) -> Self {
        let (mut fields, mut end, mut alignment) = (Vec::new(), 0usize, 1);
        for (name, scalar) in named {
            let offset = end.next_multiple_of(scalar.bytes());
            (end, alignment) = (offset + scalar.bytes(), alignment.max(scalar.bytes()));
            fields.push(Field {
                name,
                scalar,
                offset,
            });
        }
        let bytes = end.max(1).next_multiple_of(alignment);
        Self { fields, bytes }
    }

    /// Its numbers, in order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Its size, with any padding. Never 0.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Its type, if it is a plain number.
    pub fn scalar(&self) -> Option<Scalar> {
        match self.fields.as_slice() {
            [only] if only.name.is_empty() => Some(only.scalar),
            _ => None,
        }
    }

    /// Every number of every item in `bytes`.
    pub fn numbers<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = f64> + 'a {
        bytes.chunks_exact(self.bytes).flat_map(|item| {
            let fields = self.fields.iter();
            fields.map(|field| field.scalar.value(field.bits(item)))
        })
    }

    /// One item in words, such as `1.5` or `{x = 1.5, id = 7}`.
    pub fn show(&self, item: &[u8]) -> String {
        let shown = self.fields.iter().map(|field| {
            let value = field.scalar.show(field.bits(item));
            match field.name.as_str() {
                "" => value,
                name => format!("{name} = {value}"),
            }
        });
        let shown = crate::text::joined(shown, ", ");
        match self.scalar() {
            Some(_) => shown,
            None => format!("{{{shown}}}"),
        }
    }

    /// `count` items whose numbers are random.
    pub fn random(&self, seed: u64, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count * self.bytes];
        for (index, field) in (0..).zip(&self.fields) {
            let (size, seed) = (field.scalar.bytes(), derive_seed(seed, index));
            let values = field.scalar.random(seed, count);
            for (item, value) in bytes.chunks_mut(self.bytes).zip(values.chunks(size)) {
                item[field.offset..][..size].copy_from_slice(value);
            }
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_struct_is_padded_as_in_c_and_its_floats_are_in_range() {
        let fields = [("tag", Scalar::I8), ("x", Scalar::F64), ("y", Scalar::F32)];
        let item = Item::of(fields.map(|(name, scalar)| (name.to_owned(), scalar)));
        let offsets: Vec<_> = item.fields().iter().map(|field| field.offset).collect();
        assert_eq!((offsets, item.bytes()), (vec![0, 8, 16], 24));
        let bytes = item.random(7, 500);
        let numbers: Vec<_> = item.numbers(&bytes).collect();
        for [_, x, y] in numbers.as_chunks().0 {
            assert!(
                [x, y]
                    .iter()
                    .all(|it| (1.0 / 128.0..2.0).contains(&it.abs()))
            );
        }
        assert!(numbers.iter().step_by(3).any(|&tag| tag < 0.0));
        assert_eq!(item.show(&[0; 24]), "{tag = 0, x = 0.0, y = 0.0}");
    }
}

//! A case's named values, and the numbers and texts in a rubric that refer to them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use toml::{Spanned, Value};

use super::error::{self, Mistake};
use super::formula::{self, Fault};
use super::schema::Text;
use crate::strings;

/// The size of the largest buffer.
pub const MAX_BUFFER_BYTES: u64 = 16 << 30;

/// The values of one case.
#[derive(Default)]
pub(super) struct Values {
    pub whole: BTreeMap<String, i64>,
    /// Every value, as it is put into C++.
    pub texts: BTreeMap<String, String>,
}

impl Values {
    /// Adds a value, or replaces the one of that name.
    pub fn set(&mut self, name: &Text, value: &Spanned<Value>) -> Result<(), Mistake> {
        error::distinct("value", [name])?;
        let name = name.get_ref();
        self.whole.remove(name);
        let text = match value.get_ref() {
            Value::Integer(whole) => {
                self.whole.insert(name.clone(), *whole);
                whole.to_string()
            }
            Value::Float(real) if real.is_finite() => format!("{real:?}"),
            Value::Boolean(truth) => truth.to_string(),
            Value::String(text) => text.clone(),
            _ => {
                return Err(Mistake::at(
                    value,
                    "a value is a number, true, false, or C++ in quotes.",
                ));
            }
        };
        self.texts.insert(name.clone(), text);
        Ok(())
    }

    /// `written` with its values filled in. The names of `buffers` may stand in braces too, and stay.
    pub fn fill_in(&self, written: &Text, buffers: &[&str]) -> Result<String, Mistake> {
        let text = written.get_ref();
        let values = self.texts.keys().map(String::as_str);
        let names: Vec<_> = buffers.iter().copied().chain(values).collect();
        if let Some(word) = placeholders(text).find(|word| !names.contains(word)) {
            let problem = format!("{{{word}}} is neither a buffer nor a value.");
            return Err(Mistake::at(
                written,
                format!("{problem} {}", strings::suggestion(word, names)),
            ));
        }
        Ok(self.texts.iter().fold(text.clone(), |text, (name, value)| {
            text.replace(&format!("{{{name}}}"), value)
        }))
    }

    /// The extents of a shape.
    pub fn shape(&self, written: &[Spanned<Value>]) -> Result<Vec<u64>, Mistake> {
        let extent = |extent| number(extent, &self.whole, 1..=MAX_BUFFER_BYTES.cast_signed());
        written.iter().map(extent).collect()
    }
}

/// A whole number within `range`, written as itself or as a formula.
pub(super) fn number(
    written: &Spanned<Value>,
    values: &BTreeMap<String, i64>,
    range: RangeInclusive<i64>,
) -> Result<u64, Mistake> {
    let number = match written.get_ref() {
        &Value::Integer(number) => Ok(number),
        Value::String(text) => formula::value(text, values),
        _ => Err(Fault::Syntax),
    };
    let number = number.map_err(|fault| {
        let problem = match fault {
            Fault::UnknownName(name) => format!(
                "there is no value `{name}` that is a whole number. {}",
                strings::suggestion(name, values.keys().map(String::as_str))
            ),
            Fault::Arithmetic => "this overflows, or divides by zero.".into(),
            Fault::Syntax => "write a whole number here, or a formula in quotes with the `values` in braces, such as \"{rows}\" or \"2 * ({rows} + 1)\".".into(),
        };
        Mistake::at(written, problem)
    })?;
    error::within(&Spanned::new(written.span(), number), range).map(i64::cast_unsigned)
}

/// The names in braces. Other braces, as in `dim3{1, 2}`, are C++.
pub(super) fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    let is_name = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    text.split('{')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0))
        .filter(is_name)
}

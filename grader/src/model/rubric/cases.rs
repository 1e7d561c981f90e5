//! From a part's call, values, buffers and reference kernel to its [`Case`]s.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use toml::{Spanned, Value};
use warpgrade_reference::tolerance::Tolerance;
use warpgrade_reference::workload::{Buffer, Fill, Workload};

use super::error::{self, Mistake};
use super::{Case, schema};
use crate::model::plan;
use crate::strings;

const MAX_BUFFER_BYTES: u64 = 16 << 30;
const MAX_CASES: usize = 64;

type Values = BTreeMap<String, i64>;

pub(super) fn resolve(part: &schema::Part) -> Result<Vec<Case>, Mistake> {
    let buffers = part.buffers.get_ref();
    if buffers.len() > plan::MAX_BUFFERS {
        return Err(Mistake::at(
            &part.buffers,
            format!("a part can have at most {} buffers.", plan::MAX_BUFFERS),
        ));
    }
    if let Some(surplus) = part.cases.get(MAX_CASES) {
        return Err(Mistake::at(
            &surplus.id,
            format!("a part can have at most {MAX_CASES} cases."),
        ));
    }
    error::distinct("buffer", buffers.iter().map(|buffer| &buffer.name))?;
    error::distinct("case", part.cases.iter().map(|case| &case.id))?;
    if part.cases.is_empty() {
        return Ok(vec![case(part, None)?]);
    }
    let listed = part.cases.iter().map(|written| {
        let named = |mistake: Mistake| Mistake {
            message: format!(
                "in the case `{}`, {}",
                written.id.get_ref(),
                mistake.message
            ),
            ..mistake
        };
        case(part, Some(written)).map_err(named)
    });
    listed.collect()
}

fn case(part: &schema::Part, written: Option<&schema::Case>) -> Result<Case, Mistake> {
    let names = part
        .buffers
        .get_ref()
        .iter()
        .map(|buffer| buffer.name.get_ref().as_str());
    let index = |name| error::position("buffer", name, names.clone());
    let mut values = Values::new();
    for (name, &value) in part
        .values
        .iter()
        .chain(written.into_iter().flat_map(|case| &case.values))
    {
        if index(name).is_ok() {
            return Err(Mistake::at(
                name,
                format!("`{name}` already names a buffer. Give the value another name."),
            ));
        }
        values.insert(name.get_ref().clone(), value);
    }
    let mut fills: Vec<_> = part
        .buffers
        .get_ref()
        .iter()
        .map(|buffer| &buffer.fill)
        .collect();
    for (name, fill) in written.into_iter().flat_map(|case| &case.fills) {
        fills[index(name)?] = fill;
    }
    let buffers = part.buffers.get_ref().iter().zip(fills);
    let buffers = buffers.map(|(written, fill)| buffer(written, fill, &values));
    let reference = &part.reference;
    let inputs: Result<Vec<_>, _> = reference.inputs.iter().map(index).collect();
    let workload = Workload::new(
        buffers.collect::<Result<_, _>>()?,
        *reference.kernel.get_ref(),
        &inputs?,
        index(&reference.output)?,
        reference.tolerance.as_ref().map(tolerance).transpose()?,
    )
    .map_err(|error| Mistake::at(&reference.kernel, format!("{error}.")))?;
    Ok(Case {
        id: written
            .map(|case| case.id.get_ref().clone())
            .unwrap_or_default(),
        call: call(&part.call, names, &values)?,
        values,
        workload,
    })
}

fn tolerance(written: &schema::Tolerance) -> Result<Tolerance, Mistake> {
    let term = |value: &Option<Spanned<f64>>, most| {
        error::optional_within(value.as_ref(), 0.0..=most).map(|term| term.unwrap_or(0.0) as f32)
    };
    Ok(Tolerance {
        relative: term(&written.relative, 0.5)?,
        absolute: term(&written.absolute, 1e6)?,
    })
}

/// A whole number within `range`, written as itself or as `"{name}"`.
pub(super) fn number(
    written: &Spanned<Value>,
    values: &Values,
    range: RangeInclusive<i64>,
) -> Result<u64, Mistake> {
    let name = written
        .get_ref()
        .as_str()
        .and_then(|text| text.strip_prefix('{')?.strip_suffix('}'));
    let number = match (written.get_ref(), name) {
        (&Value::Integer(number), _) => number,
        (_, Some(name)) => *values.get(name).ok_or_else(|| {
            let suggestion = strings::suggestion(name, values.keys().map(String::as_str));
            Mistake::at(written, format!("there is no value `{name}`. {suggestion}"))
        })?,
        _ => {
            return Err(Mistake::at(
                written,
                "write a whole number here, or one of the `values` in braces and quotes, such as \"{rows}\".",
            ));
        }
    };
    error::within(&Spanned::new(written.span(), number), range).map(i64::cast_unsigned)
}

fn buffer(
    written: &schema::Buffer,
    fill: &Spanned<Fill>,
    values: &Values,
) -> Result<Buffer, Mistake> {
    let extent = |extent| number(extent, values, 1..=MAX_BUFFER_BYTES.cast_signed());
    let below = written
        .below
        .as_ref()
        .map(|below| number(below, values, 1..=1 << 31));
    let buffer = Buffer {
        name: written.name.get_ref().clone(),
        element: written.element,
        shape: written
            .shape
            .get_ref()
            .iter()
            .map(extent)
            .collect::<Result<_, _>>()?,
        fill: *fill.get_ref(),
        below: below.transpose()?.map(|below| below as u32),
    };
    if buffer.shape.is_empty() || buffer.bytes() > MAX_BUFFER_BYTES {
        return Err(Mistake::at(
            &written.shape,
            "a shape lists extents, such as [64, 128], for at most 16 GiB.",
        ));
    }
    let problem = match (buffer.fill, buffer.below) {
        (Fill::Distinct, _) if buffer.element.bytes() != 1 || buffer.elements() > 255 => {
            "\"distinct\" fills at most 255 elements of type u8. Use \"random\"."
        }
        (Fill::Skewed, None) => {
            "a \"skewed\" buffer needs the key `below`, which its values stay under."
        }
        (Fill::Random | Fill::Skewed, Some(_)) if buffer.element.is_word() => return Ok(buffer),
        (_, Some(_)) => "`below` is for a \"random\" or \"skewed\" buffer of type i32 or u32.",
        (_, None) => return Ok(buffer),
    };
    Err(Mistake::at(fill, problem))
}

/// The call with its values filled in.
fn call<'a>(
    written: &schema::Text,
    buffers: impl Iterator<Item = &'a str> + Clone,
    values: &'a Values,
) -> Result<String, Mistake> {
    let call = written.get_ref();
    let names: Vec<_> = buffers
        .clone()
        .chain(values.keys().map(String::as_str))
        .collect();
    if let Some(word) = placeholders(call).find(|word| !names.contains(word)) {
        let problem = format!("{{{word}}} is neither a buffer nor a value.");
        return Err(Mistake::at(
            written,
            format!("{problem} {}", strings::suggestion(word, names)),
        ));
    }
    if let Some(name) = buffers
        .clone()
        .find(|&name| !placeholders(call).any(|word| word == name))
    {
        return Err(Mistake::at(
            written,
            format!("the call never passes the buffer `{name}`. Write it as {{{name}}}."),
        ));
    }
    Ok(values.iter().fold(call.clone(), |call, (name, value)| {
        call.replace(&format!("{{{name}}}"), &value.to_string())
    }))
}

/// The names in braces. Other braces, as in `dim3{1, 2}`, are C++.
fn placeholders(call: &str) -> impl Iterator<Item = &str> {
    let is_name = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    call.split('{')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0))
        .filter(is_name)
}

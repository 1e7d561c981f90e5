//! From a `[[part]]` table to a [`Part`]: its buffers, its reference kernel and its calls.

use std::collections::BTreeMap;
use std::time::Duration;

use warpgrade_reference::workload::{Buffer, Fill, Workload};

use super::error::{self, Mistake};
use super::{Case, Part, checks, schema};
use crate::{plan, text};

const MAX_BUFFER_BYTES: u64 = 16 << 30;

pub(super) fn resolve(part: schema::Part) -> Result<Part, Mistake> {
    let workload = workload(&part)?;
    let cases = cases(&part, &workload)?;
    Ok(Part {
        title: part.title.unwrap_or_else(|| part.id.get_ref().clone()),
        file: error::file_name(&part.file)?,
        deadline: Duration::from_secs_f64(error::within(&part.deadline_seconds, 0.1..=3600.0)?),
        checks: checks::resolve(&part.id, part.check, &workload, &cases)?,
        id: part.id.into_inner(),
        cases,
        workload,
    })
}

fn workload(part: &schema::Part) -> Result<Workload, Mistake> {
    let written = part.buffers.get_ref();
    if written.len() > plan::MAX_BUFFERS {
        return Err(Mistake::at(
            &part.buffers,
            format!("a part can have at most {} buffers.", plan::MAX_BUFFERS),
        ));
    }
    error::distinct("buffer", written.iter().map(|buffer| &buffer.name))?;
    let index = |name| {
        error::position(
            "buffer",
            name,
            written.iter().map(|buffer| buffer.name.get_ref().as_str()),
        )
    };
    let reference = &part.reference;
    let inputs = reference
        .inputs
        .iter()
        .map(index)
        .collect::<Result<Vec<_>, _>>()?;
    let buffers = written.iter().map(buffer).collect::<Result<_, _>>()?;
    Workload::new(
        buffers,
        *reference.kernel.get_ref(),
        &inputs,
        index(&reference.output)?,
    )
    .map_err(|error| Mistake::at(&reference.kernel, format!("{error}.")))
}

fn buffer(written: &schema::Buffer) -> Result<Buffer, Mistake> {
    let buffer = Buffer {
        name: written.name.get_ref().clone(),
        element: written.element,
        shape: written.shape.get_ref().clone(),
        fill: *written.fill.get_ref(),
    };
    if buffer.shape.is_empty() || !(1..=MAX_BUFFER_BYTES).contains(&buffer.bytes()) {
        return Err(Mistake::at(
            &written.shape,
            "a shape lists extents above 0, such as [64, 128], for at most 16 GiB.",
        ));
    }
    if buffer.fill == Fill::Distinct && (buffer.element.bytes() != 1 || buffer.elements() > 255) {
        return Err(Mistake::at(
            &written.fill,
            "\"distinct\" fills at most 255 elements of type u8. Use \"random\".",
        ));
    }
    Ok(buffer)
}

fn cases(part: &schema::Part, workload: &Workload) -> Result<Vec<Case>, Mistake> {
    error::distinct("case", part.cases.iter().map(|case| &case.id))?;
    let call = part.call.get_ref();
    let buffers = || workload.buffers().iter().map(|buffer| buffer.name.as_str());
    let case = |id: &str, values: &BTreeMap<String, i64>| {
        let mut names: Vec<&str> = buffers().collect();
        names.extend(values.keys().map(String::as_str));
        if let Some(word) = placeholders(call).find(|word| !names.contains(word)) {
            let problem = format!("{{{word}}} is neither a buffer nor a value of every case.");
            return Err(Mistake::at(
                &part.call,
                format!("{problem} {}", text::suggestion(word, names)),
            ));
        }
        let fill = |call: String, (name, value): (&String, &i64)| {
            call.replace(&format!("{{{name}}}"), &value.to_string())
        };
        Ok(Case {
            id: id.to_owned(),
            call: values.iter().fold(call.clone(), fill),
        })
    };
    let cases = if part.cases.is_empty() {
        vec![case("", &BTreeMap::new())?]
    } else {
        let listed = part
            .cases
            .iter()
            .map(|written| case(written.id.get_ref(), &written.values));
        listed.collect::<Result<_, _>>()?
    };
    match buffers().find(|&name| !placeholders(call).any(|word| word == name)) {
        Some(name) => Err(Mistake::at(
            &part.call,
            format!("the call never passes the buffer `{name}`. Write it as {{{name}}}."),
        )),
        None => Ok(cases),
    }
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

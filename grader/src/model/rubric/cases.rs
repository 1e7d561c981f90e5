//! From a part's call, values, buffers and reference to its [`Case`]s.

use std::sync::Arc;

use super::error::{self, Mistake};
use super::given::Given;
use super::harness::Harness;
use super::values::{Values, placeholders};
use super::{Case, buffers, reference, schema};
use crate::model::answer::{Location, Source};
use crate::model::plan;

const MAX_CASES: usize = 64;

pub(super) fn resolve(part: &schema::Part, given: &Given<'_>) -> Result<Vec<Case>, Mistake> {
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
        return Ok(vec![case(part, None, given)?]);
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
        case(part, Some(written), given).map_err(named)
    });
    let mut cases = listed.collect::<Result<Vec<_>, _>>()?;
    cases.sort_by_key(|case| case.is_gpu_only);
    if cases[0].is_gpu_only {
        return Err(Mistake::at(
            &part.cases[0].id,
            "every case of this part is `gpu_only`. Add a small one, so that a student with no GPU learns whether the output is right.",
        ));
    }
    Ok(cases)
}

fn case(
    part: &schema::Part,
    written: Option<&schema::Case>,
    given: &Given<'_>,
) -> Result<Case, Mistake> {
    let listed = part.buffers.get_ref();
    let names: Vec<_> = listed.iter().map(|it| it.name.get_ref().as_str()).collect();
    let index = |name| error::position("buffer", name, names.iter().copied());
    let mut values = Values::default();
    for (name, value) in part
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
        values.set(name, value)?;
    }
    let mut fills: Vec<_> = listed.iter().map(|buffer| buffer.fill.as_ref()).collect();
    for (name, fill) in written.into_iter().flat_map(|case| &case.fills) {
        fills[index(name)?] = Some(fill);
    }
    let buffers = listed.iter().zip(fills);
    let buffers = buffers.map(|(written, fill)| buffers::resolve(written, fill, &values, given));
    let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
    let (workload, answer) = reference::resolve(part, &buffers, &values, given)?;
    let is_gpu_only = written.is_some_and(|case| case.gpu_only);
    let is_built_in = (answer.as_ref()).is_some_and(|it| matches!(it.source, Source::Host(..)));
    if is_built_in && !is_gpu_only && workload.flops() > Some(Case::MAX_SIMULATED_FLOPS) {
        return Err(Mistake::at(
            &part.reference,
            "the simulator would take many minutes over a product this large. Make it a case with gpu_only = true, and add a small case beside it.",
        ));
    }
    let call = values.fill_in(&part.call, &names)?;
    let setup = part.setup.as_ref().map(|it| values.fill_in(it, &names));
    let setup = setup.transpose()?.unwrap_or_default();
    // A built-in kernel's output needs a buffer, even where the launcher returns the answer.
    let is_elsewhere = |name: &str| {
        let mut outputs = answer.iter().flat_map(|answer| &answer.outputs);
        outputs.any(|it| it.output.name == name && !matches!(it.location, Location::Buffer(_)))
    };
    let passed: Vec<_> = placeholders(&call).chain(placeholders(&setup)).collect();
    let is_lost = |name: &&&str| !passed.contains(name) && !is_elsewhere(name);
    if let Some(name) = names.iter().find(is_lost) {
        return Err(Mistake::at(
            &part.call,
            format!("the call never passes the buffer `{name}`. Write it as {{{name}}}."),
        ));
    }
    Ok(Case {
        id: written
            .map(|case| case.id.get_ref().clone())
            .unwrap_or_default(),
        call,
        values: values.whole,
        is_gpu_only,
        workload,
        harness: Harness {
            setup,
            arguments: buffers.into_iter().map(|it| it.argument).collect(),
        },
        answer: answer.map(Arc::new),
    })
}

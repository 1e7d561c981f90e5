//! From a part's `reference` and `outputs` to a case's work, and the way it is judged.

use std::path::Path;

use toml::Spanned;
use warpgrade_reference::workload::Workload;

use super::buffers::Described;
use super::error::{self, Mistake};
use super::given::Given;
use super::kernels::{self, BuiltIn};
use super::values::Values;
use super::{outputs, schema};
use crate::model::answer::{Answer, Language, Location, ReferenceFile, Source, Start, Wanted};
use crate::model::returned::MAX_OUTPUTS;

/// The most bytes in the buffers and outputs of a case that the host judges, since it holds them all.
const MAX_HELD_BYTES: u64 = 4 << 30;

/// The case's work, and how the host judges it. A built-in kernel's one output is compared where it
/// lies, unless the part lists `outputs`.
pub(super) fn resolve(
    part: &schema::Part,
    buffers: &[Described<'_>],
    values: &Values,
    given: &Given<'_>,
) -> Result<(Workload, Option<Answer>), Mistake> {
    let (reference, written) = (&part.reference, part.reference.get_ref());
    let indices = || 0..buffers.len();
    let mut open: Vec<_> = (indices().filter(|&at| buffers[at].argument.is_scratch)).collect();
    let mut outputs = listed_outputs(part, buffers, values)?;
    let (source, mut flops) = match (&written.kernel, &written.file) {
        (Some(name), None) => match kernels::named(reference, name)? {
            BuiltIn::Streamed(kernel) => {
                let workload = kernels::streamed(reference, (name, kernel), buffers)?;
                if outputs.is_empty() {
                    return Ok((workload.with_open(open), None));
                }
                kernels::fit_to(&mut outputs, &workload, name)?;
                let flops = workload.flops();
                (Source::Kernel(workload), flops)
            }
            BuiltIn::OnHost(kernel) => {
                let arrays = (buffers, &mut outputs);
                let (work, inputs) = kernels::on_host(reference, (name, kernel), arrays, values)?;
                let flops = work.flops();
                (Source::Host(work, inputs), flops)
            }
        },
        (None, Some(file)) => (Source::File(own(written, file, given)?), None),
        _ => {
            return Err(Mistake::at(
                reference,
                "a reference has either a built-in `kernel` or a `file` of your own.",
            ));
        }
    };
    if outputs.is_empty() {
        return Err(Mistake::at(
            reference,
            "a part with a reference of your own needs `outputs`, such as outputs = [{ name = \"dest\" }].",
        ));
    }
    if let Some(factors) = &written.flops {
        flops = Some(values.shape(factors)?.iter().map(|&it| it as f64).product());
    }
    for wanted in &outputs {
        let named = indices().find(|&at| buffers[at].buffer.name == wanted.output.name);
        open.extend(named.filter(|_| !matches!(wanted.location, Location::Value(_))));
    }
    let inputs: Vec<_> = indices().filter(|&at| buffers[at].has_data()).collect();
    let mut described: Vec<_> = buffers.iter().map(|it| it.input.clone()).collect();
    for &at in open.iter().filter(|at| !inputs.contains(at)) {
        described[at].start = Start::Blank;
    }
    let written_bytes = outputs.iter().map(|wanted| wanted.output.bytes());
    let written_bytes = written_bytes.fold(0, u64::saturating_add);
    let memory: Vec<_> = buffers.iter().map(|it| it.buffer.clone()).collect();
    let workload = Workload::without_kernel(memory, inputs, written_bytes, flops).with_open(open);
    let held = workload.buffers().iter().map(|buffer| buffer.bytes());
    if held.fold(written_bytes, u64::saturating_add) > MAX_HELD_BYTES {
        return Err(Mistake::at(
            &part.buffers,
            format!(
                "with `outputs`, a case's buffers and outputs may take {} GiB in all.",
                MAX_HELD_BYTES >> 30
            ),
        ));
    }
    let answer = Answer {
        source,
        buffers: described,
        outputs,
        values: values.texts.clone(),
    };
    Ok((workload, Some(answer)))
}

fn listed_outputs(
    part: &schema::Part,
    buffers: &[Described<'_>],
    values: &Values,
) -> Result<Vec<Wanted>, Mistake> {
    error::distinct("result", part.outputs.iter().map(|output| &output.name))?;
    if let Some(surplus) = part.outputs.get(MAX_OUTPUTS) {
        return Err(Mistake::at(
            &surplus.name,
            format!("a part can have at most {MAX_OUTPUTS} outputs."),
        ));
    }
    let outputs = part.outputs.iter();
    (outputs.map(|output| outputs::resolve(output, buffers, values))).collect()
}

fn own(
    written: &schema::Reference,
    file: &schema::Text,
    given: &Given<'_>,
) -> Result<ReferenceFile, Mistake> {
    if written.inputs.is_some() || written.output.is_some() || written.tolerance.is_some() {
        return Err(Mistake::at(
            file,
            "`inputs`, `output` and `tolerance` are for a built-in kernel. List the part's `outputs`, each with its own tolerance.",
        ));
    }
    let language = match Path::new(file.get_ref())
        .extension()
        .and_then(|it| it.to_str())
    {
        Some("cpp" | "cc" | "cxx") => Language::Cpp,
        Some("rs") => Language::Rust,
        _ => {
            return Err(Mistake::at(
                file,
                "a reference is a C++ file (.cpp) or a Rust file (.rs).",
            ));
        }
    };
    let function = |name: &Option<schema::Text>| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_:<>, ".contains(c);
        match name {
            Some(name) if name.get_ref().is_empty() || !name.get_ref().chars().all(is_plain) => {
                Err(Mistake::at(
                    name,
                    "give just the name of a function in the file.",
                ))
            }
            name => Ok(name.clone().map(Spanned::into_inner)),
        }
    };
    Ok(ReferenceFile {
        file: given.file(file.get_ref(), file)?,
        language,
        function: function(&written.function)?.unwrap_or_else(|| "reference".into()),
        judge: function(&written.judge)?,
        seconds: given.reference_seconds,
    })
}

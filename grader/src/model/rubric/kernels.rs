//! From a `reference` that names a built-in kernel to that kernel's work.

use toml::Spanned;
use warpgrade_reference::host_kernel::{Array, Computation, HostKernel};
use warpgrade_reference::item::Item;
use warpgrade_reference::kernel::Kernel;
use warpgrade_reference::output::{Leeway, Output};
use warpgrade_reference::tolerance::Tolerance;
use warpgrade_reference::workload::{Fill, Workload, WorkloadError};

use super::buffers::Described;
use super::error::{self, Mistake};
use super::outputs;
use super::schema::{self, Text};
use super::values::Values;
use crate::model::answer::{Start, Wanted};

type Reference = Spanned<schema::Reference>;

#[derive(Clone, Copy)]
pub(super) enum BuiltIn {
    /// Any stretch of its output can be had alone, so a backend compares that where it lies.
    Streamed(Kernel),
    /// The host computes and compares its whole output.
    OnHost(HostKernel),
}

const STREAMED: [(&str, Kernel); 5] = [
    ("copy", Kernel::Copy),
    ("reduce-add", Kernel::ReduceAdd),
    ("broadcast", Kernel::Broadcast),
    ("histogram", Kernel::Histogram),
    ("matmul", Kernel::Matmul),
];

pub(super) fn named(reference: &Reference, name: &Text) -> Result<BuiltIn, Mistake> {
    let written = reference.get_ref();
    if written.function.is_some() || written.judge.is_some() || written.flops.is_some() {
        return Err(Mistake::at(
            reference,
            "`function`, `judge` and `flops` are for a reference with a `file`.",
        ));
    }
    let streamed = STREAMED.map(|(name, it)| (name, BuiltIn::Streamed(it)));
    let on_host = HostKernel::NAMED.map(|(name, it)| (name, BuiltIn::OnHost(it)));
    let all = [&streamed[..], &on_host].concat();
    Ok(all[error::position("kernel", name, all.iter().map(|(name, _)| *name))?].1)
}

/// The index of the buffer that is called `name`.
fn index(name: &Text, buffers: &[Described<'_>]) -> Result<usize, Mistake> {
    let names = buffers.iter().map(|it| it.buffer.name.as_str());
    let at = error::position("buffer", name, names)?;
    match buffers[at].shape.is_empty() {
        true => Err(Mistake::at(name, "a workspace is no input or output.")),
        false => Ok(at),
    }
}

/// The indices of its inputs, and the name of its output.
fn roles<'r>(
    reference: &'r Reference,
    buffers: &[Described<'_>],
) -> Result<(Vec<usize>, &'r Text), Mistake> {
    let missing = |key| Mistake::at(reference, error::missing_key(key));
    let written = reference.get_ref();
    let inputs = written.inputs.as_ref().ok_or_else(|| missing("inputs"))?;
    let inputs = inputs.iter().map(|name| index(name, buffers));
    Ok((
        inputs.collect::<Result<_, _>>()?,
        written.output.as_ref().ok_or_else(|| missing("output"))?,
    ))
}

fn stated_tolerance(reference: &Reference) -> Result<Option<[f64; 2]>, Mistake> {
    let written = reference.get_ref().tolerance.as_ref();
    written.map(outputs::tolerance).transpose()
}

pub(super) fn streamed(
    reference: &Reference,
    (name, kernel): (&Text, Kernel),
    buffers: &[Described<'_>],
) -> Result<Workload, Mistake> {
    let is_beyond = |it: &&Described<'_>| {
        !matches!(it.input.start, Start::Filled) || it.shape != it.buffer.shape
    };
    if let Some(beyond) = buffers.iter().find(is_beyond) {
        return Err(Mistake::at(
            &beyond.written.name,
            "a built-in kernel takes buffers of type u8, i32, u32, f16, bf16 or f32, which warpgrade fills. For this one, write a reference of your own.",
        ));
    }
    let (inputs, output) = roles(reference, buffers)?;
    let output = index(output, buffers)?;
    let tolerance = stated_tolerance(reference)?.map(|[absolute, relative]| Tolerance {
        relative: relative as f32,
        absolute: absolute as f32,
    });
    let memory = buffers.iter().map(|it| it.buffer.clone()).collect();
    Workload::new(memory, kernel, &inputs, output, tolerance).map_err(|error| {
        let other = match kernel {
            Kernel::Matmul => " For f32 matrices by rows, the kernel is \"matmul-f32\".",
            _ => "",
        };
        Mistake::at(name, format!("{error}.{other}"))
    })
}

/// The one output that a kernel's part may list.
fn only<'o>(
    outputs: &'o mut [Wanted],
    (name, bytes): (&str, Option<u64>),
    kernel: &Text,
) -> Result<&'o mut Output, Mistake> {
    match outputs {
        [Wanted { output, .. }]
            if output.name == name && bytes.is_none_or(|bytes| bytes == output.bytes()) =>
        {
            Ok(output)
        }
        _ => Err(Mistake::at(
            kernel,
            format!(
                "this kernel has one output, the whole of `{name}`, so `outputs` must list just that."
            ),
        )),
    }
}

/// An output with no leeway of its own gets the kernel's.
pub(super) fn fit_to(
    outputs: &mut [Wanted],
    workload: &Workload,
    kernel: &Text,
) -> Result<(), Mistake> {
    let (buffer, own) = (workload.output_buffer(), workload.tolerance());
    let output = only(outputs, (&buffer.name, Some(buffer.bytes())), kernel)?;
    if output.leeway == Leeway::default() && !own.is_exact() {
        output.leeway.tolerance = Some([own.absolute, own.relative].map(f64::from));
    }
    Ok(())
}

/// The work and the indices of its inputs. Its output is added to `outputs` if the part lists none.
pub(super) fn on_host(
    reference: &Reference,
    (name, kernel): (&Text, HostKernel),
    (buffers, outputs): (&[Described<'_>], &mut Vec<Wanted>),
    values: &Values,
) -> Result<(Computation, Vec<usize>), Mistake> {
    let needs = |need| Mistake::at(name, format!("{}.", WorkloadError::Needs(need)));
    let array = |item: &Item, shape: &[u64]| {
        let scalar = item.scalar().ok_or_else(|| needs("numbers, not structs"));
        scalar.map(|scalar| Array::new(scalar, shape.into()))
    };
    if buffers
        .iter()
        .any(|it| matches!(it.input.start, Start::Made))
    {
        return Err(needs(
            "a `fill` other than \"reference\", which is for a reference of your own",
        ));
    }
    let (inputs, output) = roles(reference, buffers)?;
    let input = |&at: &usize| match buffers[at].buffer.fill {
        Fill::Zero | Fill::Poison => Err(needs("inputs with fill = \"random\"")),
        _ => array(&buffers[at].input.item, &buffers[at].shape),
    };
    let arrays = inputs.iter().map(input).collect::<Result<_, _>>()?;
    if outputs.is_empty() {
        let whole = schema::Output::named(output.clone());
        outputs.push(outputs::resolve(&whole, buffers, values)?);
    }
    let output = only(outputs, (output.get_ref(), None), name)?;
    let work = (kernel.on(arrays, array(&output.item, &output.shape)?)).map_err(needs)?;
    let stated = stated_tolerance(reference)?;
    if stated.is_some() || output.leeway == Leeway::default() {
        output.leeway.tolerance = output.leeway.tolerance.or(stated).or(work.tolerance());
    }
    Ok((work, inputs))
}

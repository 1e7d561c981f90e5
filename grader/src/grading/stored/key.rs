//! The key of a stored result.
//!
//! It is a hash of text, and one changed letter of that text loses every result stored so far. So
//! the text is spelled out here, where renaming a type or a field cannot move it. `{:?}` is used
//! only on the standard library's strings and numbers. Anything new must leave the text as it is
//! for a rubric that does not use it.

use warpgrade_reference::element::Element;
use warpgrade_reference::item::Item;
use warpgrade_reference::kernel::Kernel;
use warpgrade_reference::text::joined;
use warpgrade_reference::tolerance::Tolerance;
use warpgrade_reference::workload::{Buffer, Fill, Workload};

use crate::model::answer::{Answer, Input, Location, Source, Start, Wanted};
use crate::model::rubric::{Argument, CallPattern, Case, Header, Part, Rubric};
use crate::model::submission::Submission;
use crate::os::cache;

/// The name of the result of `part` for these files. Teams with the same files share it, and so
/// cannot get different verdicts.
pub fn key(rubric: &Rubric, part: &Part, submission: &Submission) -> String {
    let settings = format!(
        "({:?}, [{}], ({}, {}, {:?}, {}), {:?}, [{}], [{}])",
        rubric.flags,
        joined(rubric.headers.iter().map(header), ", "),
        rubric.compile_seconds,
        rubric.launcher_seconds,
        part.deadline,
        rubric.device.control_bytes,
        part.id,
        joined(part.cases.iter().map(case), ", "),
        joined(part.forbidden_calls.iter().map(call_pattern), ", "),
    );
    let checks = part.checks.iter();
    cache::digest(
        [settings, submission.hash_for(&part.file)]
            .into_iter()
            .chain(checks.filter_map(|check| check.kind.evidence_key()))
            .chain(part.cases.iter().filter_map(elaboration))
            .chain(rubric.stated_gpu.clone()),
    )
}

fn header(Header { name, fallback }: &Header) -> String {
    format!("Header {{ name: {name:?}, fallback: {fallback:?} }}")
}

fn call_pattern(pattern: &CallPattern) -> String {
    format!("CallPattern({:?})", pattern.as_str())
}

fn case(case: &Case) -> String {
    let Case {
        id,
        call,
        workload: work,
        values,
        harness: _,
        is_gpu_only: _,
        answer: _,
    } = case;
    let work = workload(work);
    format!("Case {{ id: {id:?}, call: {call:?}, workload: {work}, values: {values:?} }}")
}

/// What a case has beyond a plain call, if anything.
fn elaboration(case: &Case) -> Option<String> {
    let argument = |it: &Argument| {
        let flags = (it.is_on_host, it.is_scratch);
        format!("{:?}", (&it.cpp, it.item_bytes, &it.bytes, flags))
    };
    let arguments = joined(case.harness.arguments.iter().map(argument), ", ");
    let answer = case.answer.as_deref().map(answer);
    let text = format!("{:?}", (&case.id, &case.harness.setup, arguments, answer));
    let only = if case.is_gpu_only { " on a GPU" } else { "" };
    case.is_elaborate().then_some(text + only)
}

fn answer(answer: &Answer) -> String {
    let source = match &answer.source {
        Source::File(it) => format!("{:?}", (&it.file.hash, &it.function, &it.judge, it.seconds)),
        Source::Kernel(kernel) => workload(kernel),
        Source::Host(computation, inputs) => format!("{} {inputs:?}", computation.kernel().name()),
    };
    let input = |input: &Input| match &input.start {
        Start::Filled | Start::Blank => item(&input.item),
        Start::Made => item(&input.item) + " made",
        Start::File(file) => item(&input.item) + " " + &file.hash,
    };
    let output = |wanted: &Wanted| {
        let (output, it) = (&wanted.output, wanted.output.leeway);
        let location = match &wanted.location {
            Location::Buffer(index) => format!("in {index}"),
            Location::At(address) => format!("at {address}"),
            Location::Value(value) => format!("is {value}"),
        };
        let leeway = (it.tolerance, it.may_differ, it.rmse, it.relative_rmse);
        let array = (&output.name, item(&output.item), &output.shape);
        format!("{:?}", (array, location, &wanted.count, leeway))
    };
    format!(
        "{source} [{}] [{}] {:?}",
        joined(answer.buffers.iter().map(input), ", "),
        joined(answer.outputs.iter().map(output), ", "),
        answer.values
    )
}

fn item(item: &Item) -> String {
    let fields = item.fields().iter();
    joined(
        fields.map(|it| format!("{}:{}", it.name, it.scalar.name())),
        " ",
    )
}

fn workload(workload: &Workload) -> String {
    let kernel = match workload.kernel() {
        Kernel::Copy => "Copy",
        Kernel::ReduceAdd => "ReduceAdd",
        Kernel::Broadcast => "Broadcast",
        Kernel::Histogram => "Histogram",
        Kernel::Matmul => "Matmul",
    };
    let Tolerance { relative, absolute } = workload.tolerance();
    format!(
        "Workload {{ buffers: [{}], kernel: {kernel}, inputs: {:?}, output: {}, \
         tolerance: Tolerance {{ relative: {relative:?}, absolute: {absolute:?} }} }}",
        joined(workload.buffers().iter().map(buffer), ", "),
        workload.inputs(),
        workload.output(),
    )
}

fn buffer(buffer: &Buffer) -> String {
    let Buffer {
        name,
        element,
        shape,
        fill,
        below,
    } = buffer;
    let element = match element {
        Element::U8 => "U8",
        Element::I32 => "I32",
        Element::U32 => "U32",
        Element::F16 => "F16",
        Element::Bf16 => "Bf16",
        Element::F32 => "F32",
    };
    let fill = match fill {
        Fill::Random => "Random",
        Fill::Skewed => "Skewed",
        Fill::Distinct => "Distinct",
        Fill::Poison => "Poison",
        Fill::Zero => "Zero",
    };
    format!(
        "Buffer {{ name: {name:?}, element: {element}, shape: {shape:?}, fill: {fill}, below: {below:?} }}"
    )
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::grading::rubric;

    /// One way of handing in `file`.
    fn submission(way: &str, file: &str) -> Submission {
        let numbered = file.replace(".cu", "-1.cu");
        let files = match way {
            "found" => vec![(file.into(), "a"), ("util.cuh".into(), "b")],
            "renamed" => vec![(numbered, "a")],
            "ambiguous" => vec![(file.into(), "a"), (numbered, "b")],
            "backed-up" => vec![(file.into(), "a"), (format!("old/{file}"), "b")],
            "misnamed" => vec![(file.replace(".cu", "-old.cu"), "a")],
            _ => vec![("util.cuh".into(), "b")],
        };
        let files = files.into_iter().map(|(path, text)| (path, text.into()));
        let unread = (way == "unread").then(|| (file.into(), "it is larger than 4 MiB".into()));
        Submission {
            files: files.collect(),
            passed_over: unread.into_iter().collect(),
            ..Submission::default()
        }
    }

    #[test]
    fn keys_are_those_of_release_0_1_0() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let golden = include_str!("../../../tests/data/released/keys.txt");
        let lines: Vec<_> = golden
            .lines()
            .filter(|line| !line.starts_with('#'))
            .collect();
        assert!(!lines.is_empty());
        for line in lines {
            let [path, id, way, expected] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}");
            };
            let rubric = rubric::load(Some(&root.join(path))).unwrap();
            let part = rubric.parts.iter().find(|part| part.id == id).unwrap();
            assert_eq!(
                key(&rubric, part, &submission(way, &part.file)),
                expected,
                "results stored for `{id}` of {path} ({way}) would be lost"
            );
        }
    }
}

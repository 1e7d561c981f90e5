//! Kernels that apply each listed instruction to awkward operands.

use std::fmt::Write;

use crate::case::{Case, SIGNATURE};

const THREADS: usize = 512;
const PER_KERNEL: usize = 8;

fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('<') else {
        return vec![pattern.to_owned()];
    };
    let (choices, after) = rest.split_once('>').unwrap();
    let each = choices
        .split(',')
        .map(|choice| format!("{before}{choice}{after}"));
    each.flat_map(|text| expand(&text)).collect()
}

fn c_type(width: char) -> &'static str {
    match width {
        'h' => "uint16_t",
        'r' => "uint32_t",
        _ => "uint64_t",
    }
}

/// Result `n` of a kernel fills the `n`-th eighth of its output.
fn statement(slot: usize, widths: &str, instruction: &str) -> String {
    let operands: Vec<_> = (0..widths.len()).map(|index| format!("%{index}")).collect();
    let text = match instruction.contains('%') {
        true => instruction.to_owned(),
        false => format!("{instruction} {};", operands.join(", ")),
    };
    let result = widths.chars().next().unwrap();
    let inputs = widths.chars().skip(1).enumerate();
    let inputs: Vec<_> = inputs
        .map(|(index, width)| format!("\"{width}\"(({})x[{}])", c_type(width), index * THREADS))
        .collect();
    format!(
        "{{ {} r; asm volatile(\"{text}\" : \"={result}\"(r) : {}); y[{}] = r; }}",
        c_type(result),
        inputs.join(", "),
        slot * THREADS,
    )
}

pub fn cases() -> Vec<Case> {
    let lines = include_str!("instructions.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    let instructions: Vec<_> = lines
        .filter_map(|line| line.split_once(' '))
        .flat_map(|(widths, pattern)| expand(pattern).into_iter().map(move |text| (widths, text)))
        .collect();
    let kernels = instructions
        .chunks(PER_KERNEL)
        .enumerate()
        .map(|(number, batch)| {
            let name = format!("arithmetic_{number}");
            let mut source = format!(
                "KERNEL {name}{SIGNATURE} {{\n\
             const uint64_t *x = (const uint64_t *)in + threadIdx.x;\n\
             uint64_t *y = (uint64_t *)out + threadIdx.x;\n"
            );
            for (slot, (widths, instruction)) in batch.iter().enumerate() {
                writeln!(source, "{}", statement(slot, widths, instruction)).unwrap();
            }
            Case::new(name, source + "}\n", 1, THREADS as u32)
        });
    kernels.collect()
}

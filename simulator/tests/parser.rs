//! The PTX front end, on hand-written and on mangled text.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpgrade_simulator::ptx::{self, Operand, ParseError};

const MODULE: &str = r#"
.version 8.4
.target sm_90a
.address_size 64
.extern .func (.param .b32 func_retval0) vprintf (.param .b64 a, .param .b64 b);
.func helper ();
.global .align 8 .u64 table[2] = {generic(text)+4, 7};
.global .align 1 .b8 text[] = {104, 105, 0xFF00(generic(table))};
.extern .shared .align 16 .b8 dynamic[];
.func unused () { trap; }
.func helper () { wgmma.fence.sync.aligned; ret; }
.visible .entry copy(.param .u32 n, .param .align 64 .b8 map[128], .param .u64 .ptr .global .align 1 p)
.maxntid 128, 2 .explicitcluster .reqnctapercluster 2, 1, 1
{
    .reg .b32 %r<4>, extra; /* a comment */
    .loc 1 20 3
    .loc 2 7 1, function_name $L__info_string0, inlined_at 1 20 3
    .loc 2 99 5, function_name $L__info_string1+4, inlined_at 2 7 1
    { .reg .pred P; AGAIN: @!P bra.uni AGAIN; }
    {.reg .pred P;AGAIN:elect.sync _|P,-1;}
    cp.async.bulk.tensor.2d .shared::cluster.global [%r1+-4*(1<<2)], [p, {%r2,%tid.x}], [ %r3 ];
    call.uni helper, ();
}
.file 1 "/home/zo\303\253/copy.cu"
.file 2 "header.cuh", 1700000000, 12
.section .debug_str { $L__info_string0: .b8 95,0 }
"#;

fn name(text: &str, offset: i64) -> Operand {
    Operand::Name(text.to_owned(), offset)
}

#[test]
fn a_kernel_has_packed_parameters_and_launch_limits() {
    let module = ptx::parse(MODULE).unwrap();
    let kernel = module.kernel("copy").unwrap();
    let layout = kernel
        .parameters
        .iter()
        .map(|p| (p.offset, p.size, p.align));
    assert!(layout.eq([(0, 4, 4), (64, 128, 64), (192, 8, 8)]));
    assert_eq!(kernel.tuning.max_threads, Some([128, 2, 1]));
    assert_eq!(kernel.tuning.required_cluster, Some([2, 1, 1]));
    assert!(kernel.tuning.explicit_cluster);
    assert!(module.variables.iter().map(|v| v.size).eq([16, 3, 0]));
}

#[test]
fn operands_are_folded_whatever_the_spacing() {
    let module = ptx::parse(MODULE).unwrap();
    let copy = &module.kernel("copy").unwrap().instructions()[2];
    assert_eq!(
        copy.mnemonic(),
        "cp.async.bulk.tensor.2d.shared::cluster.global"
    );
    let coordinates = Operand::Vector(vec![name("%r2", 0), name("%tid.x", 0)]);
    let expected = [
        vec![name("%r1", -16)],
        vec![name("p", 0), coordinates],
        vec![name("%r3", 0)],
    ];
    assert_eq!(copy.operands, expected.map(Operand::Address));
}

#[test]
fn reachable_code_follows_calls_and_knows_its_source() {
    let module = ptx::parse(MODULE).unwrap();
    let kernel = module.kernel("copy").unwrap();
    let reached: Vec<_> = module.reachable_instructions(kernel).collect();
    let opcodes = reached.iter().map(|i| i.opcode.as_str());
    assert!(opcodes.eq(["bra", "elect", "cp", "call", "wgmma", "ret"]));
    let chain = module.source_chain(reached[0].location);
    let chain = chain.iter().map(ToString::to_string);
    assert!(chain.eq(["header.cuh:99", "header.cuh:7", "/home/zoë/copy.cu:20"]));
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let scopes = format!(".entry k() {}", "{".repeat(100_000));
    assert_eq!(ptx::parse(&scopes), Err(ParseError::TooDeep { line: 1 }));
    for opener in ["(", "[", "{", "-", "1?"] {
        let text = format!(".entry k() {{ mov.b32 a, {}; }}", opener.repeat(100_000));
        let module = ptx::parse(&text).unwrap();
        let operands = &module.functions[0].instructions()[0].operands;
        assert_eq!(operands, &[name("a", 0), Operand::Unknown]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    #[test]
    fn mangled_text_parses_or_names_one_of_its_lines(
        edits in prop::collection::vec((0..MODULE.len(), 0..6usize, "[ -~é\n]{0,3}"), 1..5),
    ) {
        let mut text: Vec<char> = MODULE.chars().collect();
        for (at, length, insert) in edits {
            let at = at.min(text.len());
            text.splice(at..(at + length).min(text.len()), insert.chars());
        }
        let text: String = text.into_iter().collect();
        match ptx::parse(&text) {
            Ok(module) => for kernel in module.kernels() {
                let reached = module.reachable_instructions(kernel).count();
                prop_assert!(reached >= kernel.instructions().len());
            },
            Err(
                ParseError::Expected { line, .. }
                | ParseError::Unterminated { line, .. }
                | ParseError::TooDeep { line },
            ) => prop_assert!(line as usize <= text.lines().count() + 1),
        }
    }

    #[test]
    fn integers_read_the_same_in_every_base(value: u64) {
        let text = format!(
            ".entry k() {{ op {value}, {value:#x}U, 0{value:o}, {value:#b}; }}"
        );
        let module = ptx::parse(&text).unwrap();
        let operands = &module.functions[0].instructions()[0].operands;
        prop_assert_eq!(operands, &vec![Operand::Integer(value as i64); 4]);
    }
}

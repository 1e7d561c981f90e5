//! The matmul reference and its tolerance, on shapes and sums that no fixture has.

use std::fs;

use crate::support::report::Status;
use crate::support::{Graded, folder, grade, root};

/// A part of the rubric, with a `correct` check for each case.
fn part(id: &str, call: &str, output: &str, tolerance: &str, cases: &[(&str, String)]) -> String {
    let listed = cases
        .iter()
        .map(|(id, values)| format!("{{ id = '{id}', values = {{ {values} }} }},"));
    let checks = cases
        .iter()
        .map(|(id, _)| format!("{{ id = '{id}', kind = 'correct', case = '{id}', points = 1 }},"));
    format!(
        "[[part]]\nid = '{id}'\nfile = 'products.cu'\ncall = '{call}'\ndeadline_seconds = 20\n\
         cases = [{}]\ncheck = [{}]\n\
         reference = {{ kernel = 'matmul', inputs = ['a', 'b'], output = 'c'{tolerance} }}\n\
         buffers = [\n\
         {{ name = 'c', type = '{output}', shape = ['{{n}}', '{{m}}'], fill = 'poison' }},\n\
         {{ name = 'b', type = 'bf16', shape = ['{{n}}', '{{k}}'], fill = 'random' }},\n\
         {{ name = 'a', type = 'bf16', shape = ['{{m}}', '{{k}}'], fill = 'random' }},\n]\n",
        listed.collect::<String>(),
        checks.collect::<String>(),
    )
}

fn grade_products(backend: &str, spoil: &str, parts: &[String]) -> Graded {
    let kernels = fs::read_to_string(root().join("grader/tests/data/products.cu")).unwrap();
    let course = folder(&[
        (
            "products.cu",
            format!("#define SPOIL(sum, m, n) ({spoil})\n{kernels}"),
        ),
        (
            "rubric.toml",
            format!("format = 1\nname = 'Products'\n{}", parts.concat()),
        ),
    ]);
    let rubric = course.path().join("rubric.toml").display().to_string();
    grade(course.path(), &["--backend", backend, "--rubric", &rubric])
}

/// The last element of the odd shape is off by a half; the other shapes do not reach it.
fn only_a_wrong_element_fails(backend: &str) {
    let cases = [
        ("tiny", "m = 1, n = 1, k = 8".into()),
        ("deep", "m = 9, n = 300, k = 520".into()),
        ("odd", "m = 131, n = 67, k = 24".into()),
    ];
    let call = |size| format!("plain({{m}}, {{n}}, {{k}}, {{a}}, {{b}}, {{c}}, {size})");
    let parts = [
        part("f32", &call(4), "f32", "", &cases),
        part("bf16", &call(2), "bf16", "", &cases),
        part(
            "lenient",
            &call(4),
            "f32",
            ", tolerance = { relative = 0.3, absolute = 0.6 }",
            &cases,
        ),
    ];
    let graded = grade_products(
        backend,
        "m == 130 && n == 66 ? sum + (sum < 0 ? -0.5f : 0.5f) : sum",
        &parts,
    );
    let scores: Vec<_> = graded
        .report
        .parts
        .iter()
        .map(|part| part.score())
        .collect();
    assert_eq!(scores, [2.0, 2.0, 3.0], "{}", graded.stdout);
    graded.assert(
        "odd",
        Status::Fail,
        "1 of 8,777 elements are wrong. The first is c[66][130]",
    );
}

#[test]
fn any_shape_is_held_to_the_tolerance_on_the_simulator() {
    only_a_wrong_element_fails("sim");
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn any_shape_is_held_to_the_tolerance_on_the_gpu() {
    only_a_wrong_element_fails("gpu");
}

fn large(parts: &[(&'static str, u32)]) -> [String; 1] {
    let case = |&(id, parts)| (id, format!("m = 8192, n = 8192, k = 8192, parts = {parts}"));
    let cases: Vec<_> = parts.iter().map(case).collect();
    [part(
        "large",
        "split({k}, {parts}, {a}, {b}, {c})",
        "bf16",
        "",
        &cases,
    )]
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn split_k_passes_on_the_gpu_and_sums_in_bf16_do_not() {
    let graded = grade_products(
        "gpu",
        "sum",
        &large(&[("whole", 1), ("sixteen", 16), ("every-tile", 128)]),
    );
    graded.assert("whole", Status::Pass, "20 of 20");
    graded.assert("sixteen", Status::Pass, "20 of 20");
    graded.assert("every-tile", Status::Fail, "Wrong in 20 of 20");
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn one_wrong_element_in_67_million_is_found_on_the_gpu() {
    let graded = grade_products(
        "gpu",
        "m == 5001 && n == 7777 ? 0 : sum",
        &large(&[("whole", 1)]),
    );
    graded.assert(
        "whole",
        Status::Fail,
        "1 of 67,108,864 elements are wrong. The first is c[7777][5001]",
    );
}

//! The built-in kernels that the host computes.

use std::fs;

use super::assert_run;
use crate::support::{folder, grade, root};

const CASES: &str = "cases = [{ id = 'right', values.lost = 0 }, { id = 'lost', values.lost = 1 }]";

/// A part whose case `right` earns 2 points, and whose case `lost` must not earn its 1.
fn part(id: &str, call: &str, buffers: &[(&str, &str, &str, &str)], rest: &str) -> String {
    let buffer = |(name, of, shape, fill): &(&str, &str, &str, &str)| match *name {
        "workspace" => format!("{{ name = '{name}', bytes = '{shape}', fill = '{fill}' }},"),
        _ => format!("{{ name = '{name}', type = '{of}', shape = [{shape}], fill = '{fill}' }},"),
    };
    format!(
        "[[part]]\nid = '{id}'\nfile = 'work.cu'\ncall = '{call}'\ndeadline_seconds = 20\n\
         {CASES}\n\
         check = [{{ id = 'right', kind = 'correct', case = 'right', points = 2 }},\n\
         {{ id = 'lost', kind = 'correct', case = 'lost', points = 1 }}]\n\
         buffers = [{}]\n{rest}\n",
        buffers.iter().map(buffer).collect::<String>()
    )
}

fn rubric([m, n, k]: [u32; 3], count: u32) -> String {
    let (mk, kn, mn, nm) = (
        format!("{m}, {k}"),
        format!("{k}, {n}"),
        format!("{m}, {n}"),
        format!("{n}, {m}"),
    );
    let all = count.to_string();
    let scan = |of| {
        part(
            &format!("scan-{of}"),
            &format!("scan({count}, {{x}}, {{workspace}}, {{lost}})"),
            &[
                ("x", of, &all, "random"),
                ("workspace", "", "1 << 20", "poison"),
            ],
            "outputs = [{ name = 'x', at = 'result' }]\n\
             reference = { kernel = 'exclusive-scan', inputs = ['x'], output = 'x' }",
        )
    };
    let parts = [
        part(
            "matmul",
            &format!("matmul({m}, {n}, {k}, {{a}}, {{b}}, {{c}}, {{lost}})"),
            &[
                ("a", "f32", &mk, "random"),
                ("b", "f32", &kn, "random"),
                ("c", "f32", &mn, "poison"),
            ],
            "reference = { kernel = 'matmul-f32', inputs = ['a', 'b'], output = 'c' }",
        ),
        part(
            "sum",
            &format!("sum({count}, {{x}}, {{total}}, {{lost}})"),
            &[("x", "f32", &all, "random"), ("total", "f32", "1", "zero")],
            "reference = { kernel = 'sum', inputs = ['x'], output = 'total' }",
        ),
        scan("f32"),
        scan("u64"),
        part(
            "transpose",
            &format!("transpose({m}, {n}, {{a}}, {{b}}, {{lost}})"),
            &[("a", "f32", &mn, "random"), ("b", "f32", &nm, "poison")],
            "reference = { kernel = 'transpose', inputs = ['a'], output = 'b' }",
        ),
    ];
    format!("format = 1\nname = 'Classics'\n{}", parts.concat())
}

/// At a course's sizes. The product is then only for a GPU, and has a shallow case beside it.
fn for_a_gpu() -> String {
    let large = rubric([2048, 1536, 3072], (1 << 22) + 3).replacen("3072", "{k}", 1);
    let large =
        (large.replacen("[2048, 3072]", "[2048, '{k}']", 1)).replacen("[3072,", "['{k}',", 1);
    let cases = "cases = [{ id = 'shallow', values = { lost = 0, k = 8 } },\n\
        { id = 'right', values = { lost = 0, k = 3072 }, gpu_only = true },\n\
        { id = 'lost', values = { lost = 1, k = 3072 }, gpu_only = true }]";
    large.replacen(CASES, cases, 1)
}

fn only_the_right_work_passes(backend: &str, rubric: String) {
    let work = fs::read_to_string(root().join("grader/tests/data/host_kernels.cu")).unwrap();
    let course = folder(&[("work.cu", work), ("rubric.toml", rubric)]);
    let rubric = course.path().display().to_string();
    let graded = grade(
        course.path(),
        &["--backend", backend, "--rubric", &rubric, "--timings"],
    );
    println!("{}", graded.stderr);
    let scores = Vec::from_iter(graded.report.parts.iter().map(|part| part.score()));
    assert_eq!(scores, [2.0; 5], "{}", graded.stdout);
    assert_eq!(
        graded.stdout.matches("FAIL lost").count(),
        5,
        "{}",
        graded.stdout
    );
}

#[test]
fn any_order_passes_and_one_lost_term_fails_on_the_simulator() {
    only_the_right_work_passes("sim", rubric([37, 50, 300], 5003));
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn any_order_passes_and_one_lost_term_fails_at_a_courses_sizes_on_the_gpu() {
    only_the_right_work_passes("gpu", for_a_gpu());
}

#[test]
fn a_product_that_would_keep_the_simulator_for_minutes_must_be_for_a_gpu() {
    let course = folder(&[
        ("all.toml", rubric([2048; 3], 9)),
        ("only.toml", for_a_gpu()),
    ]);
    assert_run(
        course.path(),
        "rubric check all.toml",
        2,
        &["gpu_only = true"],
    );
    assert_run(
        course.path(),
        "rubric check only.toml --part absent",
        2,
        &["has no part"],
    );
}

#[test]
fn buffers_that_do_not_fit_the_kernel_are_refused() {
    for (from, to, says) in [
        ("shape = [5, 3]", "shape = [3, 5]", "[M, K] and [K, N]"),
        ("'matmul-f32'", "'matmul'", "\"matmul-f32\""),
        ("'exclusive-scan'", "'scan'", "exclusive-scan"),
        ("'f32', shape = [1]", "'i32', shape = [1]", "both f32"),
        ("shape = [1]", "shape = [2]", "one element"),
        ("[9], fill = 'random'", "[9], fill = 'zero'", "\"random\""),
        ("output = 'x'", "output = 'workspace'", "one output"),
    ] {
        let text = rubric([2, 3, 5], 9);
        assert!(text.contains(from), "{from}");
        let course = folder(&[("rubric.toml", text.replacen(from, to, 1))]);
        assert_run(course.path(), "rubric check .", 2, &[says]);
    }
}

//! No shortcut of the build changes a result: each is held against plain nvcc.

use std::collections::BTreeMap;
use std::fs;

use tempfile::TempDir;

use crate::support::class::Team;
use crate::support::parity::{ALL, Subject, times};
use crate::support::report::{Report, Status};
use crate::support::{Graded, folder, grade_with, lab, nvcc, run, warpgrade};

/// Grades one small part for each pair of what comes before a launcher and what is in it, with
/// every shortcut, after checking that plain nvcc gives the same.
fn graded_both_ways(files: &[(&str, &str)]) -> Graded {
    let mut rubric =
        "format = 1\nname = \"Parts\"\n[device]\nname = \"H100\"\ndriver_names = [\"H100\"]\n\
                      control_tb_per_s = 3\ncontrol_bytes = 1048576\npeak_tb_per_s = 3.35\n"
            .to_owned();
    let header = "#pragma once\n#include <cstdio>\nint calls;\nvoid greet(int n) { printf(\"%d %d\", n, ++calls); }\n";
    let submission = folder(&[("own.cuh", header)]);
    for (index, (top, body)) in files.iter().enumerate() {
        rubric += &format!(
            "[[part]]\nid = \"p{index}\"\ntitle = \"Part\"\nfile = \"p{index}.cu\"\ncall = \"launch({{src}}, {{dest}})\"\n\
             buffers = [{{ name = \"src\", type = \"u8\", shape = [64], fill = \"random\" }}, {{ name = \"dest\", type = \"u8\", shape = [64], fill = \"poison\" }}]\n\
             reference = {{ kernel = \"copy\", inputs = [\"src\"], output = \"dest\" }}\ndeadline_seconds = 2\n\
             [[part.check]]\nid = \"correct\"\npoints = 1\n"
        );
        let source = format!(
            "{top}\n#include \"own.cuh\"\n__global__ void idle() {{}}\n\
             void launch(unsigned char *src, unsigned char *dest) {{\n{body}\nidle<<<1, 1>>>(); }}\nint main() {{}}\n"
        );
        fs::write(submission.path().join(format!("p{index}.cu")), source).unwrap();
    }
    let rubric = folder(&[("rubric.toml", rubric)]);
    let subject = Subject {
        submission: submission.path(),
        rubric: &rubric.path().join("rubric.toml"),
        parts: Vec::new(),
    };
    let simulate = files.iter().any(|(_, body)| body.contains("<<<"));
    let (differences, graded) = subject.compare(&[ALL], simulate);
    assert_eq!(differences, [""; 0]);
    graded
}

fn compiled(graded: &Graded) -> Vec<bool> {
    let parts = graded.report.parts.iter();
    parts
        .map(|part| part.checks[0].status == Status::Pass)
        .collect()
}

#[test]
fn a_real_shaped_team_is_compiled_as_one_unit_into_the_same_machine_code() {
    let class = TempDir::new().unwrap();
    let subject = Subject {
        submission: &Team(0).write(class.path()),
        rubric: &crate::support::root().join("rubric.toml"),
        parts: Vec::new(),
    };
    let (differences, graded) = subject.compare(&[ALL], false);
    assert_eq!(differences, [""; 0]);
    let stages = ["prologues", "preprocess", "cicc", "ptxas", "plain nvcc"];
    assert_eq!(stages.map(|stage| times(&graded, stage)), [6, 6, 1, 6, 0]);
}

#[test]
fn a_file_that_tells_the_device_from_the_host_is_preprocessed_for_each() {
    let with = |top: &str| {
        format!(
            "#include <cstdio>\n{top}\n__host__ __device__ int side() {{ return SIDE; }}\n\
             __global__ void show() {{ printf(\" %d\", side()); }}"
        )
    };
    let choice = |test| format!("{test}\n#define SIDE 2\n#else\n#define SIDE 1\n#endif");
    let tops = [
        choice("#ifdef __CUDA_ARCH__"),
        choice("#if __CUDA_ARCH__ >= 900"),
        choice("#define JOIN(a, b) a##b\n#if JOIN(__CUDA_, ARCH__)"),
        choice("#ifdef DEBUG\n#elif __CUDA_ARCH__ >= 900"),
        choice("#if 0\n# el\\\nif defined(__CUDA_ARCH__)"),
        choice("# include <cooperative_groups.h>\n#if 0\n#elif _CG_CUDA_ARCH"),
        "#include <nv/target>\n#define SIDE [] { NV_IF_ELSE_TARGET(NV_IS_DEVICE, return 2;, return 1;) }()".into(),
        "#if 0\n__CUDA_ARCH__\n#endif\n#define SIDE 3 // __CUDA_ARCH__".into(),
    ]
    .map(|top| with(&top));
    let body = "printf(\"%d\", side()); show<<<1, 1>>>();";
    let graded = graded_both_ways(&tops.each_ref().map(|top| (top.as_str(), body)));
    let on_host = graded.report.parts.iter().map(|part| part.output.as_str());
    assert_eq!(on_host.collect::<String>(), "11111113");
    // Six try one pass in vain, one does not try, and it serves the last.
    assert_eq!(
        [times(&graded, "preprocess"), times(&graded, "plain nvcc")],
        [6 * 3 + 2 + 1, 0]
    );
}

#[test]
fn no_shortcut_is_given_up_on_real_shaped_teams() {
    // Between them these have each list of includes, two headers of their own choice, and the starter.
    let (class, out, cache) = [(); 3].map(|()| TempDir::new().unwrap()).into();
    let teams = [2, 3, 21].map(Team);
    teams.iter().for_each(|team| drop(team.write(class.path())));
    let batch = run(warpgrade([
        "batch",
        "--backend=none",
        "--jobs=2",
        "--timings",
        "--format=json",
    ])
    .args([class.path(), "--out".as_ref(), out.path()])
    .env("WARPGRADE_NVCC", nvcc())
    .env("WARPGRADE_CACHE", cache.path()));
    let reports: BTreeMap<String, Report> = serde_json::from_str(&batch.stdout).unwrap();
    for team in teams {
        assert_eq!(team.differences(&reports[&team.name()]), [""; 0]);
    }
    let stages = &batch.stderr[batch.stderr.rfind("stage ").unwrap()..];
    assert!(
        !stages.contains(" × ") && !stages.contains("plain nvcc"),
        "{stages}"
    );
    let cicc = stages.lines().find(|line| line.starts_with("cicc"));
    assert_eq!(
        cicc.unwrap().split_whitespace().nth(1),
        Some(&*teams.len().to_string())
    );
}

#[test]
fn parts_of_one_unit_keep_their_own_macros_names_and_shared_memory() {
    let top = |size, element, alignment, more| {
        format!(
            "#include <cassert>\n#include <cstdio>\n#define SIZE {size}\ntypedef {element} item;\n\
             #define SHOW(array) printf(\"%d \", (int)__cvta_generic_to_shared(array))\n\
             extern __shared__ __align__({alignment}) item dynamic[];\n__shared__ item global[33];\n\
             struct Helper {{ static __device__ void in_class() {{ __shared__ item a[9]; SHOW(a); }} }};\n\
             __device__ void in_function() {{ __shared__ item b[17]; SHOW(b); }}\n\
             template <int n> __global__ void show() {{ __shared__ item z[SIZE]; {{ __shared__ item z[11]; SHOW(z); }}\n\
             __shared__ item y[n]; SHOW(y); SHOW(z); SHOW(dynamic); {more} assert(SIZE != 3); }}"
        )
    };
    let body = "greet(max(SIZE, 1) * sizeof(item)); show<2><<<1, 1, 999>>>();";
    let graded = graded_both_ways(&[
        (&top(3, "char", 4, ""), body),
        (&top(5, "double", 1024, ""), body),
        (&top(7, "int", 16, "SHOW(global);"), body),
        (
            &top(9, "int", 16, "in_function(); Helper::in_class();"),
            body,
        ),
        (
            "int SIZE = 7; struct item { short a; };",
            "greet(SIZE); *src = 1;",
        ),
    ]);
    let outputs = graded.report.parts.iter().map(|part| part.output.as_str());
    assert_eq!(outputs.take(2).collect::<Vec<_>>(), ["3 1", "40 1"]);
    // A namespace would reorder the shared memory of two of them.
    assert_eq!(
        [times(&graded, "cicc"), times(&graded, "plain nvcc")],
        [1, 2],
        "{}",
        graded.stderr
    );
}

#[test]
fn a_part_that_fails_alone_fails_beside_others_and_they_do_not() {
    let graded = graded_both_ways(&[
        (
            "#include <algorithm>\n#include <sstream>\n#include <unistd.h>",
            "std::stringstream text; greet(std::max({1, 2}));",
        ),
        ("#include <iosfwd>", "std::stringstream text;"),
        ("", "greet(std::max({1, 2}));"),
        ("", "usleep(1);"),
        ("#define N 64\n#include <cuda.h>", ""),
        ("float y1;", ""),
        ("", "undefined();"),
        ("void absent();", "absent();"),
        ("__global__ void bad() { asm(\"nonsense;\"); }", ""),
        ("void harness() { goto end; int skipped = 1; end:; }", ""),
        ("", "greet(2);"),
    ]);
    let good = |index| matches!(index, 0 | 10);
    assert_eq!(compiled(&graded), (0..11).map(good).collect::<Vec<_>>());
    // Once for each bad part, and again for the one whose failure no shortcut had shown first.
    assert_eq!(times(&graded, "plain nvcc"), 9 + 1, "{}", graded.stderr);
}

#[test]
fn what_one_part_does_outside_its_launcher_touches_no_other() {
    let bystander = ("#include <iostream>", "std::cout << 1 << std::flush;");
    for top in [
        "#include <cstdlib>\nint early = (abort(), 0);",
        "char huge[1 << 30], *used = huge; __device__ char more[1 << 30];",
    ] {
        let graded = graded_both_ways(&[bystander, (top, "")]);
        assert_eq!(graded.part().output, "1");
    }
}

#[test]
fn a_macro_or_a_header_of_the_teams_comes_before_the_systems_as_it_would_alone() {
    let graded = graded_both_ways(&[
        ("#include <cassert>", "assert((greet(1), true));"),
        (
            "#include <cassert>\n#define NDEBUG\n#include <cassert>",
            "assert((greet(2), true));",
        ),
        (
            "#define NDEBUG\n#include <cassert>",
            "assert((greet(3), true));",
        ),
    ]);
    let outputs = graded.report.parts.iter().map(|part| part.output.as_str());
    assert_eq!(outputs.collect::<Vec<_>>(), ["1 1", "", ""]);
}

#[test]
fn a_template_finds_a_later_overload_as_it_would_alone() {
    let top = "template <class T> int size_of(T) { return 1; }\n\
               template <class T> int ask(T value) { return size_of(value); }\n\
               int size_of(dim3) { return 2; }";
    let graded = graded_both_ways(&[(top, "greet(ask(dim3()));"), ("", "")]);
    assert_eq!(graded.part().output, "2 1");
}

#[test]
fn what_nvcc_uses_without_the_source_naming_it_survives_pruning() {
    let top = "// TL+ {\"compile_flags\": [\"--extended-lambda\"]}\n#include <cooperative_groups.h>\n\
               template <class F> __global__ void apply(F f) { delete new int(f()); }\n\
               void harness() { apply<<<1, 1>>>([] __device__() { return 1; }); }";
    let graded = graded_both_ways(&[(top, "greet(rsqrt(0.25));")]);
    assert_eq!(
        (graded.part().output.as_str(), times(&graded, "plain nvcc")),
        ("2 1", 0)
    );
}

#[test]
fn the_standard_library_behaves_the_same_with_its_members_pruned() {
    let top = "#include <cuda_bf16.h>\n#include <iomanip>\n#include <map>\n#include <sstream>\n#include <stdexcept>\n\
               struct Refusal : std::runtime_error { using std::runtime_error::runtime_error; };";
    let body = r#"std::map<std::string, __nv_bfloat16> sizes{{"b", 2.5f}, {"a", 1}};
        std::stringstream text;
        for (auto [name, size] : sizes) text << name + "=" << std::setw(4) << float(size * size) << ' ';
        std::string word;
        text >> word;
        try { throw Refusal(word + text.str()); } catch (const std::exception &e) { printf("%s", e.what()); }"#;
    let graded = graded_both_ways(&[(top, body)]);
    assert_eq!(
        (graded.part().output.trim(), times(&graded, "plain nvcc")),
        ("a=a=   1 b=6.25", 0)
    );
}

#[test]
fn an_unknown_shortcut_is_a_wrong_call() {
    let finished = run(warpgrade(["check"])
        .arg(lab("solution"))
        .env("WARPGRADE_SHORTCUTS", "prun"));
    assert!(finished.status == 2 && finished.stderr.contains("\"prun\""));
}

#[test]
fn an_edited_file_starts_from_the_cached_prologue() {
    let (submission, cache) = (folder::<&str>(&[]), TempDir::new().unwrap());
    let prologues = |top: &str| {
        let source = format!(
            "{top}\ntemplate <int M, int N, int OFFSET>\n\
             void launch_tma_swizzle(unsigned char *, unsigned char *) {{ printf(\"%d\", EDIT); }}\n"
        );
        fs::write(submission.path().join("5-tma-swizzle.cu"), source).unwrap();
        let arguments = ["--part=swizzle", "--backend=none", "--timings"];
        let graded = grade_with(submission.path(), &arguments, |command| {
            command
                .env("WARPGRADE_CACHE", cache.path())
                .env("WARPGRADE_NVCC", nvcc());
        });
        assert_eq!(times(&graded, "plain nvcc"), 0);
        let printed = graded.part().output.chars().next();
        (times(&graded, "prologues"), printed.unwrap())
    };
    assert_eq!(prologues("#include <stdio.h>\n#define EDIT 1"), (2, '1'));
    assert_eq!(prologues("#include <stdio.h>\n#define EDIT 2"), (0, '2'));
    assert_eq!(prologues("#include <cstdio>\n#define EDIT 2"), (2, '2'));
}

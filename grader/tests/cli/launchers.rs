//! The recording runtime, and the `launch` check.

use std::fs;

use crate::support::report::Status;
use crate::support::{LOAD, folder, grade, launcher, line, record, root};

#[test]
fn calls_are_answered_as_a_real_h100_answers_them() {
    let read = |name| fs::read_to_string(root().join("grader/tests/data").join(name)).unwrap();
    let (graded, expected) = (
        record(&read("runtime_answers.cu")),
        read("runtime_answers.txt"),
    );
    graded.assert("launch", Status::Pass, "");
    let differing: Vec<_> = graded
        .part()
        .output
        .lines()
        .zip(expected.lines())
        .filter(|(ours, cards)| ours != cards)
        .collect();
    assert_eq!(
        (differing, graded.part().output.len()),
        (Vec::new(), expected.len())
    );
}

#[test]
fn a_refusal_is_named_at_its_line_whether_or_not_the_launcher_checks() {
    let ignored = record(&launcher("kernel<<<1, 1>>>();\nkernel<<<1, 2048>>>();"));
    assert_eq!(
        line(ignored.assert(
            "launch",
            Status::Fail,
            "the block of kernel is (2048, 1, 1)"
        )),
        Some(8)
    );
    let checked = launcher("\nCUDA_CHECK(cudaMemset(dest, 0, 1 << 20));") + "\n";
    let checked = record(&checked.replace("<unistd.h>", "\"tma-interface.cuh\""));
    assert_eq!(
        line(checked.assert(
            "launch",
            Status::Fail,
            "count is 1,048,576 bytes, but devPtr has 16,384 left"
        )),
        Some(8)
    );
    assert!(checked.part().output.contains("invalid argument"));
}

#[test]
fn a_crash_is_the_teams_unless_it_follows_placeholders() {
    let crashed = record(&launcher(
        "kernel<<<1, 1>>>();\nprintf(\"%d\", *(volatile char *)src);",
    ));
    assert_eq!(
        line(crashed.assert("launch", Status::Fail, "segmentation fault")),
        Some(8)
    );
    let misled = record(&launcher(
        "kernel<<<1, 1>>>(); int first; cudaMemcpy(&first, dest, 4, cudaMemcpyDeviceToHost); if (!first) abort();",
    ));
    assert!(
        misled
            .assert("launch", Status::Error, "placeholders")
            .undecided
    );
    assert_eq!((misled.status, misled.report.undecided), (3, 10.0));
}

#[test]
fn a_wrong_output_is_ours_only_if_the_plan_depends_on_a_read_back() {
    let read_back = "char count; cudaMemcpy(&count, src, 1, cudaMemcpyDeviceToHost);";
    for (launch, status) in [
        ("kernel<<<1, 1>>>();", Status::Fail),
        ("kernel<<<1, 1 + count>>>();", Status::Skipped),
    ] {
        let source = launcher(&format!("{read_back} {launch}"));
        let graded = grade(
            folder(&[(LOAD, source)]).path(),
            &["--part", "load", "--backend", "sim"],
        );
        // Excused, the output leaves the kernel's lack of any TMA instruction as the one failure.
        graded.assert("correct", status, "");
    }
}

#[test]
fn what_the_grader_cannot_model_or_hold_is_an_error() {
    let unused = "void never_called() { cudaGraph_t graph; cudaGraphCreate(&graph, 0); }\n__managed__ int counter;\n";
    record(&(launcher("kernel<<<1, 1>>>();") + unused)).assert("launch", Status::Pass, "");
    record(&launcher("CUmodule module; cuModuleLoad(&module, \"x\");")).assert(
        "launch",
        Status::Error,
        "cuModuleLoad",
    );
    record(&format!(
        "__managed__ int counter;\n{}",
        launcher("counter = 0;")
    ))
    .assert("launch", Status::Error, "__managed__");
    let uploads = "void *scratch; cudaMalloc(&scratch, 32 << 20); static char host[32 << 20];
        for (int i = 0; i < 5; i++) cudaMemcpy(scratch, host, sizeof host, cudaMemcpyDefault); kernel<<<1, 1>>>();";
    record(&launcher(uploads)).assert("launch", Status::Error, "more than the grader can record");
}

#[test]
fn the_driver_can_be_reached_by_dlopen_and_from_a_static_constructor() {
    let early = "#include <dlfcn.h>\n#include <thread>\nstatic cudaStream_t stream = [] { cudaStream_t s; cudaStreamCreate(&s); return s; }();\n";
    let body = r#"auto init = (CUresult (*)(unsigned))dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuInit");
        printf("%d %d", init(0), init(1)); std::thread([] { kernel<<<1, 1, 0, stream>>>(); }).join();"#;
    let graded = record(&format!("{early}{}", launcher(body)));
    graded.assert("launch", Status::Pass, "");
    assert_eq!(graded.part().output, "0 1");
}

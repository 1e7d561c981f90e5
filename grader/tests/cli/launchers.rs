//! The recording runtime, and the `launch` check.

use std::fs;

use crate::support::report::Status;
use crate::support::{Graded, LOAD, folder, grade, launcher, line, record, root};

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

/// Grades the first part on the simulator.
fn simulate(source: String) -> Graded {
    let arguments = ["--part", "load", "--backend", "sim"];
    grade(folder(&[(LOAD, source)]).path(), &arguments)
}

#[test]
fn a_limit_that_the_card_cannot_raise_is_not_advised_to_be_raised() {
    for (bytes, says) in [("100 << 10", "Raise that first"), ("1 << 20", "Use less")] {
        let graded = record(&launcher(&format!("kernel<<<1, 1, {bytes}>>>();")));
        graded.assert("launch", Status::Fail, says);
    }
}

#[test]
fn a_crash_is_the_teams_unless_no_backend_could_answer_a_read_back() {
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
            .assert("launch", Status::Skipped, "--backend sim")
            .undecided
    );
    assert_eq!(misled.report.undecided, 10.0);
}

#[test]
fn a_large_copy_holds_what_the_device_had_then_however_late_it_is_touched() {
    let body = r#"const size_t size = 40 << 20; char *scratch, *host = (char *)malloc(size);
        cudaMalloc(&scratch, size); cudaMemset(scratch, 7, size); kernel<<<1, 1>>>();
        cudaMemcpy(host, scratch, size, cudaMemcpyDeviceToHost);
        cudaMemset(scratch, 9, size); cudaMemcpy(host + (9 << 20), scratch, 1, cudaMemcpyDeviceToHost); cudaFree(scratch);
        printf("%d %d %d %d %d", host[0], host[9 << 20], host[(9 << 20) + 1], host[size / 2], host[size - 1]);"#;
    let graded = simulate(launcher(body));
    graded.assert("launch", Status::Pass, "");
    assert_eq!(graded.part().output, "7 9 7 7 7");
}

#[test]
fn a_graph_runs_its_latest_arguments_and_a_misused_capture_is_refused() {
    let body = r#"cudaStream_t stream; cudaGraph_t graph; cudaGraphExec_t ready; cudaGraphNode_t node;
        int step = 1; void *arguments[] = {&step};
        cudaKernelNodeParams add_step = {(void *)add, 1, 1, 0, arguments, nullptr};
        cudaGraphCreate(&graph, 0); cudaGraphAddKernelNode(&node, graph, nullptr, 0, &add_step);
        cudaGraphInstantiate(&ready, graph, 0); step = 20; cudaGraphLaunch(ready, 0);
        cudaGraphExecKernelNodeSetParams(ready, node, &add_step); cudaGraphLaunch(ready, 0);
        int sum; cudaMemcpyFromSymbol(&sum, total, sizeof sum);
        cudaStreamCreate(&stream); cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        printf("%d %d", sum, cudaStreamSynchronize(stream));"#;
    let add = "__device__ int total = 300;\n__global__ void add(int step) { total += step; }\n";
    let graded = simulate(format!("{add}{}", launcher(body)));
    graded.assert("launch", Status::Fail, "cannot wait");
    assert_eq!(graded.part().output, "321 900");
}

#[test]
fn what_the_grader_cannot_model_or_hold_is_an_error() {
    let unused = "void never_called() { cudaArray_t array; cudaFreeArray(array); }\n__managed__ int counter;\n";
    record(&(launcher("kernel<<<1, 1>>>();") + unused)).assert("launch", Status::Pass, "");
    record(&launcher("CUmodule module; cuModuleLoad(&module, \"x\");")).assert(
        "launch",
        Status::Error,
        "cuModuleLoad",
    );
    let uploads = "void *scratch; cudaMalloc(&scratch, 32 << 20); static char host[32 << 20];
        for (int i = 0; i < 5; i++) cudaMemcpy(scratch, host, sizeof host, cudaMemcpyDefault); kernel<<<1, 1>>>();";
    record(&launcher(uploads)).assert("launch", Status::Error, "more than the grader can record");
}

#[test]
fn the_drivers_copies_and_fills_move_what_the_runtimes_do() {
    let body = r#"CUdeviceptr a, b; CUstream stream; unsigned words[3] = {};
        cuMemAlloc(&a, 12); cuStreamCreate(&stream, 0); cuMemAllocAsync(&b, 12, stream); kernel<<<1, 1>>>();
        cuMemsetD32Async(a, 0x01020304, 3, stream); cuMemsetD16(a + 4, 0x0506, 2); cuMemsetD8(a + 8, 7, 4);
        cuMemcpyDtoDAsync(b, a, 12, stream); cuMemcpyDtoH(words, b, 12);
        printf("%x %x %x", words[0], words[1], words[2]);"#;
    assert_eq!(
        simulate(launcher(body)).part().output,
        "1020304 5060506 7070707"
    );
}

#[test]
fn rarer_calls_move_what_they_move_on_a_card() {
    let read = |name| fs::read_to_string(root().join("grader/tests/data").join(name)).unwrap();
    assert_eq!(
        simulate(read("rarer_calls.cu")).part().output,
        read("rarer_calls.txt")
    );
}

#[test]
fn a_second_call_that_cannot_be_recorded_is_flagged_for_staff() {
    let source = "#include <cuda.h>\n#include <cuda_bf16.h>\n__global__ void kernel() {}
        void launch_tma_copy(__nv_bfloat16 *, __nv_bfloat16 *, int) {
            static int calls; CUmodule module; if (calls++) cuModuleLoad(&module, \"x\"); kernel<<<1, 1>>>(); }";
    let graded = grade(
        folder(&[("3-tma-memcpy.cu", source)]).path(),
        &["--part", "memcpy", "--backend", "none"],
    );
    graded.assert("launch", Status::Pass, "");
    let mut findings = graded.part().findings.iter();
    assert!(findings.any(|finding| finding.for_staff && finding.message.contains("cuModuleLoad")));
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

#[test]
fn a_forbidden_call_counts_before_the_launcher_is_entered() {
    let rubric = fs::read_to_string(root().join("rubric.toml")).unwrap();
    let early = "static int early = cudaMemset(nullptr, 0, 0);\n";
    let files = folder(&[
        (LOAD, launcher("kernel<<<1, 1>>>();") + early),
        (
            "rules.toml",
            format!("forbidden_calls = ['cudaMemset']\n{rubric}"),
        ),
    ]);
    let rubric = files.path().join("rules.toml");
    let arguments = [
        "--part",
        "load",
        "--backend",
        "none",
        "--rubric",
        rubric.to_str().unwrap(),
    ];
    grade(files.path(), &arguments).assert("launch", Status::Fail, "cudaMemset");
}

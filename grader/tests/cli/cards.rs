//! Rubrics for cards other than the H100, and speed relative to the staff's solution.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::assignment::Assignment;
use crate::support::report::Status;
use crate::support::server::{Server, zip};
use crate::support::{Graded, folder, grade, run, warpgrade};

const PART: &str = "[[part]]
id = 'copy'
file = 'copy.cu'
call = 'launch({src}, {dest})'
buffers = [
  { name = 'src', type = 'i32', shape = [32], fill = 'random' },
  { name = 'dest', type = 'i32', shape = [32], fill = 'poison' },
]
reference = { kernel = 'copy', inputs = ['src'], output = 'dest' }
deadline_seconds = 2
check = [{ id = 'correct', points = 1 }]";

/// A right copy, which prints what it is told of the card and then does `more`.
fn asking(more: &str) -> String {
    format!(
        r#"#include <cuda.h>
#include <stdio.h>
__global__ void copy(const int *src, int *dest) {{
    __shared__ int tile[32];
    tile[threadIdx.x] = src[threadIdx.x];
    __syncthreads();
    dest[31 - threadIdx.x] = tile[31 - threadIdx.x];
#ifdef __CUDA_ARCH__
    if (threadIdx.x == 0) printf("compiled for %d\n", __CUDA_ARCH__);
#endif
}}
void launch(const int *src, int *dest) {{
    cudaDeviceProp p; cudaGetDeviceProperties(&p, 0);
    cudaFuncAttributes a; cudaFuncGetAttributes(&a, copy);
    int blocks; cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, copy, 32, 0);
    printf("%s: %d.%d, %d SMs, %zu shared, %d threads, %d blocks, clusters %d, PTX %d, %zu static\n", p.name, p.major, p.minor,
        p.multiProcessorCount, p.sharedMemPerBlockOptin, p.maxThreadsPerMultiProcessor, blocks, p.clusterLaunch, a.ptxVersion, a.sharedSizeBytes);
    copy<<<1, 32>>>(src, dest);
    {more}
}}"#
    )
}

fn grade_for(device: &str, source: &str, backend: &str) -> Graded {
    let rubric = format!("format = 1\nname = 'Copy'\n{device}\n{PART}");
    let files = folder(&[("rubric.toml", rubric.as_str()), ("team/copy.cu", source)]);
    let rubric = files.path().join("rubric.toml");
    let arguments = ["--backend", backend, "--rubric", rubric.to_str().unwrap()];
    grade(&files.path().join("team"), &arguments)
}

const ADA: &str = "device.card = 'RTX 6000 Ada'";

#[test]
fn a_launcher_is_told_of_the_rubrics_card_and_its_code_is_compiled_for_that() {
    for (device, told, compiled) in [
        (
            ADA,
            "NVIDIA RTX 6000 Ada Generation: 8.9, 142 SMs, 101376 shared, 1536 threads, 24 blocks, clusters 0, PTX 89, 128 static",
            "compiled for 890",
        ),
        (
            "[device]\nname = 'Ours'\ndriver_names = ['Our card']\ncompute_capability = '7.5'\nsms = 30",
            "Our card: 7.5, 30 SMs, 65536 shared, 1024 threads, 16 blocks, clusters 0, PTX 75, 128 static",
            "compiled for 750",
        ),
    ] {
        let graded = grade_for(device, &asking(""), "sim");
        graded.assert("correct", Status::Pass, "");
        let output = &graded.part().output;
        assert!(
            output.contains(told) && output.contains(compiled),
            "{output}"
        );
    }
}

#[test]
fn what_came_with_hopper_is_refused_on_an_ada_card() {
    let more = r#"
        printf("%d ", cudaFuncSetAttribute(copy, cudaFuncAttributeMaxDynamicSharedMemorySize, 101376 - 128));
        printf("%d ", cudaFuncSetAttribute(copy, cudaFuncAttributeMaxDynamicSharedMemorySize, 101376 - 127));
        cudaGetLastError();
        CUtensorMap map; cuuint64_t size = 32; cuuint32_t box = 32, step = 1;
        printf("%d.\n", cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 1, dest, &size, &size, &box, &step, {}, {}, {}, {}));
        cudaLaunchAttribute pair = {cudaLaunchAttributeClusterDimension}; pair.val.clusterDim = {2, 1, 1};
        cudaLaunchConfig_t config = {2, 32, 0, 0, &pair, 1};
        cudaLaunchKernelEx(&config, copy, src, dest);"#;
    let graded = grade_for(ADA, &asking(more), "none");
    graded.assert("launch", Status::Fail, "has no clusters");
    assert!(
        graded.part().output.contains("0 1 801."),
        "{}",
        graded.stdout
    );

    let bulk = asking("").replace("__syncthreads();", r#"asm("cp.async.bulk.commit_group;");"#);
    grade_for(ADA, &bulk, "none").assert("compiles", Status::Fail, "sm_90");
}

#[test]
fn the_blackwell_examples_gates_are_decided_and_its_output_is_not() {
    let pairs = Assignment::named("pairs");
    let graded = pairs.grade_own("solution", &["--backend", "sim"]);
    for gate in ["compiles", "launch", "cluster", "instructions"] {
        graded.assert(gate, Status::Pass, "");
    }
    graded.assert("correct", Status::Skipped, "tcgen05");
    let report = &graded.report;
    assert_eq!(
        (graded.status, report.score, report.undecided),
        (0, 0.0, 100.0)
    );

    let source = fs::read_to_string(pairs.path("solution/pairs.cu")).unwrap();
    let alone = source
        .replace("cta_group::2", "cta_group::1")
        .replace("__cluster_dims__(2)", "");
    let graded = pairs.grade(
        folder(&[("pairs.cu", alone)]).path(),
        &["--backend", "sim"],
        &[],
    );
    graded.assert("cluster", Status::Fail, "at least 2");
    graded.assert("instructions", Status::Fail, "cta_group::2");
    assert_eq!(graded.report.undecided, 0.0);
}

#[test]
fn with_no_gpu_the_small_cases_decide_the_output_and_speed_stays_open() {
    let graded =
        Assignment::named("scan").grade_own("solution", &["--backend", "sim", "--part", "sum"]);
    graded.assert("correct", Status::Pass, "A GPU also checks larger cases");
    assert!(graded.part().findings.is_empty(), "{}", graded.stdout);
    graded.assert("speed", Status::Skipped, "also times the staff's solution");
    let report = &graded.report;
    assert_eq!(
        (report.score, report.undecided, report.provisional),
        (30.0, 20.0, true)
    );
}

/// The scan's rubric in a new folder, with this text as its solution.
fn scan_beside(solution: Option<&str>) -> (TempDir, PathBuf) {
    let scan = Assignment::named("scan");
    let read = |name| (name, fs::read_to_string(scan.path(name)).unwrap());
    let mut files = vec![read("rubric.toml"), read("reference.cpp")];
    files.extend(solution.map(|text| ("solution/scan.cu", text.into())));
    let files = folder(&files);
    let rubric = files.path().join("rubric.toml");
    (files, rubric)
}

fn scan_solution() -> String {
    fs::read_to_string(Assignment::named("scan").path("solution/scan.cu")).unwrap()
}

#[test]
#[ignore = "needs a GPU, Ada or later"]
fn gpu_a_solution_that_is_absent_or_fails_costs_nothing_and_shows_nothing() {
    let edited = |from, to| Some(scan_solution().replace(from, to));
    let prints = r#"printf("SECRET"); return from;"#;
    for (solution, status, says) in [
        (None, Status::Skipped, "not on this machine"),
        (
            edited("return from;", "SECRET;"),
            Status::Error,
            "does not compile",
        ),
        (
            edited("return from;", "return to; // SECRET"),
            Status::Error,
            "wrong output",
        ),
        (
            edited("return from;", prints),
            Status::Pass,
            "staff's solution",
        ),
    ] {
        let (_files, rubric) = scan_beside(solution.as_deref());
        let arguments = [
            "--backend",
            "gpu",
            "--part",
            "sum",
            "--rubric",
            rubric.to_str().unwrap(),
        ];
        let graded = grade(&Assignment::named("scan").path("solution"), &arguments);
        graded.assert("correct", Status::Pass, "");
        let is_open = graded.assert("speed", status, says).undecided;
        assert_eq!(
            [is_open, graded.report.provisional],
            [status != Status::Pass; 2]
        );
        for text in [&graded.stdout, &graded.stderr, &graded.json] {
            assert!(!text.contains("SECRET"), "{text}");
        }
    }
}

#[test]
#[ignore = "needs a GPU, Ada or later"]
fn gpu_a_batch_gives_final_grades_and_times_again_beside_a_new_solution() {
    let (fast, slow) = (
        scan_solution(),
        scan_solution().replace("(n + 255) / 256, 256", "(n + 31) / 32, 32"),
    );
    let (files, rubric) = scan_beside(Some(&fast));
    let class = folder(&[("fast/scan.cu", &fast), ("slow/scan.cu", &slow)]);
    let batch = |out: &Path, totals: [&str; 2], says: &str| {
        let mut command = warpgrade(["batch", "--backend", "gpu", "--rubric"]);
        let ran = run(command.arg(&rubric).arg(class.path()).arg("--out").arg(out));
        let (said, grades) = (
            ran.stdout + &ran.stderr,
            fs::read_to_string(out.join("grades.csv")),
        );
        assert!(said.contains(says), "{said}");
        let grades = grades.unwrap();
        for (line, total) in grades.lines().skip(1).zip(totals) {
            let cells: Vec<_> = line.split(',').collect();
            assert!(
                cells.contains(&"final") && cells.contains(&total),
                "{grades}"
            );
        }
    };
    let (out, solution) = (files.path().join("out"), files.path().join("solution"));
    batch(&out, ["100", "80"], "4 parts to grade");
    fs::write(solution.join("scan.cu"), &slow).unwrap();
    batch(&out, ["100", "100"], "2 parts to grade");
    fs::remove_dir_all(solution).unwrap();
    batch(&out, ["100", "100"], "nothing to grade");
}

#[test]
#[ignore = "needs a GPU, Ada or later"]
fn gpu_a_server_times_the_solution_beside_each_job() {
    let (_files, rubric) = scan_beside(Some(&scan_solution()));
    let server = Server::start(&["--backend", "gpu", "--rubric", rubric.to_str().unwrap()]);
    let team = server.team("owls");
    let slow = scan_solution().replace("(n + 255) / 256, 256", "(n + 31) / 32, 32");
    for (source, score) in [(scan_solution(), 50.0), (slow, 30.0)] {
        let report = team.grade("?part=sum", &zip(&[("scan.cu", source)]));
        let time = &report["parts"][0]["facts"]["times"][0];
        let is_final = report["provisional"] == false && time["solution_ms"].is_f64();
        assert!(is_final && report["score"] == score, "{report}");
    }
}

#[test]
#[ignore = "needs a GPU, Turing or later"]
fn gpu_the_graders_own_kernels_work_as_they_are_compiled_for_a_t4() {
    let source = r#"#include <cuda_bf16.h>
        __global__ void multiply(const __nv_bfloat16 *a, const __nv_bfloat16 *b, __nv_bfloat16 *c) {
            float sum = 0;
            for (int k = 0; k < 64; k++) sum += float(a[threadIdx.x * 64 + k]) * float(b[blockIdx.x * 64 + k]);
            c[blockIdx.x * 128 + threadIdx.x] = sum;
        }
        void launch(__nv_bfloat16 *a, __nv_bfloat16 *b, __nv_bfloat16 *c) { multiply<<<96, 128>>>(a, b, c); }"#;
    let rubric = "format = 1\nname = 'Product'\ndevice.card = 'T4'
        [[part]]
        id = 'product'\nfile = 'product.cu'\ncall = 'launch({a}, {b}, {c})'\ndeadline_seconds = 2
        buffers = [
          { name = 'a', type = 'bf16', shape = [128, 64], fill = 'random' },
          { name = 'b', type = 'bf16', shape = [96, 64], fill = 'random' },
          { name = 'c', type = 'bf16', shape = [96, 128], fill = 'poison' },
        ]
        reference = { kernel = 'matmul', inputs = ['a', 'b'], output = 'c' }
        check = [{ id = 'correct', points = 1 }]";
    for (source, status) in [
        (source.into(), Status::Pass),
        (source.replace("k < 64", "k < 56"), Status::Fail),
    ] {
        let files = folder::<&str>(&[("rubric.toml", rubric), ("product.cu", &source)]);
        let rubric = files.path().join("rubric.toml");
        let graded = grade(
            files.path(),
            &["--backend", "gpu", "--rubric", rubric.to_str().unwrap()],
        );
        graded.assert("correct", status, "20 of 20");
    }
}

#[test]
#[ignore = "needs a GPU that is no T4"]
fn gpu_the_table_that_doctor_prints_makes_this_card_the_rubrics() {
    let fractal = Assignment::named("fractal").rubric();
    let said = run(warpgrade(["doctor", "--rubric"]).arg(fractal)).stdout;
    println!("{said}");
    let table = &said[said.find("[device]").unwrap()..];
    assert!(table.contains("control_tb_per_s"), "{said}");
    let graded = grade_for(table, &asking(""), "gpu");
    assert!(
        !graded.report.provisional && graded.report.score == 1.0,
        "{}",
        graded.stdout
    );

    let graded = grade_for("device.card = 'T4'", &asking(""), "gpu");
    assert!(
        graded.report.provisional && graded.report.score == 1.0,
        "{}",
        graded.stdout
    );
    assert!(
        graded.part().output.contains("40 SMs") && graded.stdout.contains("PTX ran on"),
        "{}",
        graded.stdout
    );
}

//! The usual mistakes, written as a student would write them. Each must be told its own cause.

mod luck;
mod orders;

use std::fs;

use serde_json::Value;

use crate::support::assignment::Assignment;
use crate::support::puzzle::giveaways;
use crate::support::report::Status;
use crate::support::{edited_rubric, folder, grade, lab};

pub type Edits<'a> = &'a [(&'a str, &'a str)];

/// The report on one part of a solution, in which the first of each text is replaced.
fn graded(assignment: &str, id: &str, edits: Edits<'_>) -> Value {
    graded_and_printed(assignment, id, edits).0
}

pub fn graded_and_printed(assignment: &str, id: &str, edits: Edits<'_>) -> (Value, String) {
    let assignment = Assignment::named(assignment);
    let rubric = fs::read_to_string(assignment.rubric()).unwrap();
    let rubric: toml::Table = rubric.parse().unwrap();
    let mut parts = rubric["part"].as_array().unwrap().iter();
    let part = parts.find(|part| part["id"].as_str() == Some(id)).unwrap();
    let file = part["file"].as_str().unwrap();
    let mut text = fs::read_to_string(assignment.path("solution").join(file)).unwrap();
    for (from, to) in edits {
        assert!(text.contains(from), "{from}");
        text = text.replacen(from, to, 1);
    }
    let arguments = ["--backend", "sim", "--seed", "1", "--part", id];
    let graded = assignment.grade(folder(&[(file, text)]).path(), &arguments, &[]);
    if id == "swizzle" {
        assert_eq!(giveaways(&graded.json), [""; 0]);
    }
    let mut report: Value = serde_json::from_str(&graded.json).unwrap();
    (report["parts"][0].take(), graded.stdout)
}

/// A check's message, line and advice, and those of its causes.
fn told(part: &Value, id: &str) -> String {
    let [checks, findings] = ["checks", "findings"].map(|key| part[key].as_array().unwrap());
    let check = checks.iter().find(|check| check["id"] == id).unwrap();
    let explains =
        |it: &&Value| (it["explains"].as_array()).is_some_and(|ids| ids.contains(&id.into()));
    let causes = findings.iter().filter(explains);
    let said = [check].into_iter().chain(causes);
    let lines: String = said
        .map(|it| format!("{} at {}\n", it["message"], it["source"]))
        .collect();
    format!("{lines}try: {}", check["hint"])
}

#[track_caller]
fn assert_told(assignment: &str, part: &str, edits: Edits<'_>, says: &[&str], advises: &str) {
    let told = told(&graded(assignment, part, edits), "correct");
    let (said, advice) = told.split_once("try: ").unwrap();
    let is_right = says.iter().all(|words| said.contains(words)) && advice.contains(advises);
    assert!(is_right, "{told}");
}

const LOAD: &str = "cp_async_bulk_tensor_2d_global_to_shared(tile, &src_map, 0, 0, &bar);";

/// Part 0, in four boxes of 16 rows, of which `t` is loaded from these coordinates.
fn assert_coordinates(coordinates: &str, says: &str, advises: &str) {
    let loads = format!(
        "for (int t = 0; t < 4; t++) cp_async_bulk_tensor_2d_global_to_shared(tile + 2048 * t, &src_map, {coordinates}, &bar);"
    );
    let edits = [
        ("box[] = {columns, rows}", "box[] = {columns, 16}"),
        (LOAD, &loads),
    ];
    assert_told("lab9", "load", &edits, &[says, coordinates], advises);
}

#[test]
fn wrong_coordinates_are_named_at_their_copy() {
    assert_coordinates("0, t", "numbers of tiles", "not tiles");
    assert_coordinates("t, 0", "element 1 of a row", "not tiles");
    assert_coordinates("0, 2048 * t", "128 times too large", "along each dimension");
    assert_coordinates("16 * t, 0", "swapped", "the column, and then the row");
}

#[test]
fn two_maps_that_do_not_go_together_are_named() {
    let swapped = [("(src_map, dest_map);", "(dest_map, src_map);")];
    assert_told(
        "lab9",
        "store",
        &swapped,
        &["which is the input"],
        "Swap the two maps",
    );
    for (edit, says) in [
        (
            ("shared_to_global(&dest", "shared_to_global(&src"),
            "a map of src",
        ),
        (("(tile, &src_map", "(tile, &dest_map"), "a map of dest"),
    ] {
        assert_told("lab9", "store", &[edit], &[says], "a map of the input");
    }
    let one_swizzled = [
        (
            "uint32_t columns) {",
            "uint32_t columns, int swizzle = 0) {",
        ),
        ("CU_TENSOR_MAP_SWIZZLE_NONE", "CUtensorMapSwizzle(swizzle)"),
        ("(src, TILE_M, TILE_N)", "(src, 128, 64)"),
        (
            "(dest, TILE_M, TILE_N)",
            "(dest, 128, 64, CU_TENSOR_MAP_SWIZZLE_128B)",
        ),
    ];
    let says = [
        "reads it here with CU_TENSOR_MAP_SWIZZLE_128B",
        "reduce_add_2d(&dest_map",
    ];
    assert_told("lab9", "reduce", &one_swizzled, &says, "same swizzle");
}

#[test]
fn a_map_that_is_made_among_the_arguments_of_a_launch_is_blamed_at_its_own_call() {
    let edits = [
        ("TYPE_BFLOAT16", "TYPE_UINT8"),
        ("CUtensorMap src_map = tile_map(src, TILE_M, TILE_N);", ""),
        (">>>(src_map", ">>>(tile_map(src, TILE_M, TILE_N)"),
    ];
    let says = ["elements of u8", "cuTensorMapEncodeTiled("];
    assert_told("lab9", "load", &edits, &says, "tensorDataType");
}

#[test]
fn a_whole_row_under_too_wide_a_swizzle_is_not_called_a_piece() {
    let edits = [("SWIZZLE_64B", "SWIZZLE_128B"), ("/ 128 % 4", "/ 128 % 8")];
    let part = graded("lab9", "swizzle", &edits);
    assert!(
        told(&part, "swizzle-mode").contains("SWIZZLE_128B"),
        "{part}"
    );
    assert!(
        !part["findings"].to_string().contains("in pieces"),
        "{part}"
    );
}

#[test]
fn half_a_warpgroup_is_told_to_launch_a_whole_one() {
    let edits = [("<<<1, 128>>>", "<<<1, 64>>>")];
    assert_told(
        "lab10",
        "m64n8k16",
        &edits,
        &["has 64 threads"],
        "multiple of 128",
    );
}

#[test]
fn a_struct_that_nvcc_splits_keeps_its_name() {
    let raced = "__shared__ struct { int first, count; } span;
        if (threadIdx.x == 0) span.first = blockIdx.y, span.count = gridDim.y;
        float sum = span.first > span.count;";
    let (_, printed) = graded_and_printed("sgemm", "f32", &[("float sum = 0;", raced)]);
    assert!(printed.contains("reads a member of span"), "{printed}");
}

#[test]
fn an_index_counts_the_buffers_own_elements_whatever_their_type() {
    let unbounded = [("if (i < n) {\n        to", "if (i <= n) {\n        to")];
    for part in ["sum", "compose"] {
        let says = ["x[100] here, but x has 100 elements"];
        assert_told("scan", part, &unbounded, &says, "largest index");
    }
}

#[test]
fn each_mistake_in_a_ring_gets_its_own_advice() {
    let in_branch = ("    }\n    __syncthreads();", "__syncthreads();\n}");
    #[rustfmt::skip]
    let mistakes = [
        (in_branch, "part of warp 0 waits for this warp at the block barrier", "in a branch"),
        (("&ring.full[stage]);", "&ring.full[0]);"), "14 copies signal it", "own buffer's barrier"),
        (("(ring.tile[stage]", "(ring.tile[0] + stage * TILE_BYTES"), "232,448 bytes", "bytes taken for elements"),
        (("threadIdx.x == 32", "threadIdx.x >= 32"), "32 arrivals", "lane 0 of a warp"),
        (("    expect_bytes_and", "if (lap == 0) expect_bytes_and"), "expects 0 bytes", "again for every load"),
    ];
    for (edit, says, advises) in mistakes {
        assert_told("lab9", "scheduler", &[edit], &[says], advises);
    }
}

#[test]
fn a_reduce_that_is_repeated_is_named_however_often() {
    for times in [3, 32, 256] {
        let repeated = format!("for (int k = 0; k < {times}; k++) reduce_add_2d(&");
        let edits = [("reduce_add_2d(&", &*repeated)];
        assert_told("lab9", "reduce", &edits, &["twice or more"], "once");
    }
}

#[test]
fn a_map_of_the_wrong_rank_is_not_called_too_small() {
    let part = graded("lab9", "store", &[("BFLOAT16, 2,", "BFLOAT16, 1,")]);
    let told = told(&part, "correct");
    assert!(
        told.contains("tensorRank") && !told.contains("covers"),
        "{told}"
    );
}

#[test]
fn a_grid_that_is_a_negative_int_is_said_to_be_one() {
    let part = graded("lab9", "load", &[("<<<1, 1>>>", "<<<TILE_M - 71, 1>>>")]);
    assert!(
        told(&part, "launch").contains("as an int that is -7"),
        "{part}"
    );
}

#[test]
fn a_copy_that_is_too_much_work_still_gets_its_estimate_and_is_not_called_endless() {
    let (call, shape) = (
        ("692060160)", "33554432)"),
        ("[692_060_160]", "[33_554_432]"),
    );
    let (_folder, rubric) = edited_rubric(&[call, shape, shape]);
    let solution = fs::read_to_string(lab("solution/3-tma-memcpy.cu")).unwrap();
    let crowded = solution
        .replace("TILE_ROWS = 32", "TILE_ROWS = 1")
        .replace(
            "    init_barrier(",
            "for (int i = 0; i < 4; i++) __syncthreads();\nif (threadIdx.x) return;\ninit_barrier(",
        )
        .replace("<<<tiles, 1>>>", "<<<tiles, 1024>>>");
    let arguments = ["--backend", "sim", "--part", "memcpy", "--rubric", &rubric];
    let graded = grade(folder(&[("3-tma-memcpy.cu", crowded)]).path(), &arguments);
    graded.assert("correct", Status::Skipped, "blocks were finishing");
    graded.assert("bandwidth", Status::Skipped, "Expect about");
    assert!(graded.stdout.contains("0 / 20, 20 undecided"));
}

#[test]
fn a_store_of_what_other_warps_have_yet_to_write_is_told_its_missing_barrier() {
    let edits = [
        (
            "    init_barrier",
            "__shared__ alignas(128) bf16 staged[8192];\nif (threadIdx.x == 0) { init_barrier",
        ),
        (
            "wait(&bar, 0);",
            "}\n__syncthreads(); wait(&bar, 0);
            for (int i = threadIdx.x; i < 8192; i += 128) staged[i] = tile[i];
            async_proxy_fence(); if (threadIdx.x == 0)",
        ),
        ("0, 0, tile);", "0, 0, staged);"),
        ("<<<1, 1>>>", "<<<1, 128>>>"),
    ];
    assert_told(
        "lab9",
        "store",
        &edits,
        &["both a barrier"],
        "__syncthreads()",
    );
}

#[test]
fn a_sum_into_an_unset_workspace_or_by_too_many_threads_is_named() {
    let unset = [("size_j + j] = sum;", "size_j + j] += sum;")];
    let says = ["reads workspace[", "which nothing has written"];
    assert_told("sgemm", "f32", &unset, &says, "cudaMemset");
    let by_all = [("c[index] = sum;", "c[index] = blockDim.x * sum;")];
    assert_told("sgemm", "f32", &by_all, &["128 times too much"], "");
}

#[test]
fn every_block_of_a_grid_is_named_with_as_many_coordinates() {
    let unguarded = [("if (i < size_i && j < size_j) {", "{")];
    let says = ["of block (0, 0) writes", "of block (2, 0) writes"];
    assert_told("sgemm", "f32", &unguarded, &says, "bounds check");
}

#[test]
fn a_whole_grid_can_be_synchronised_only_in_a_cooperative_launch() {
    let synchronised = [
        ("#include <math.h>", "#include <cooperative_groups.h>"),
        (
            "c[index] = sum;\n    }",
            "((float *)partial)[index] = sum;\n}\ncooperative_groups::this_grid().sync();
            if (index < count) c[count - 1 - index] = ((volatile float *)partial)[count - 1 - index];",
        ),
        (
            "add_slices<<<",
            "int count = size_i * size_j; void *all[] = {&workspace, &grid.z, &count, &c};
            cudaLaunchCooperativeKernel((void *)add_slices, pieces(count, 128), 128, all); // ",
        ),
    ];
    let part = graded("sgemm", "f32", &synchronised);
    assert!(told(&part, "correct").contains("is right"), "{part}");
    assert_eq!(part["findings"], serde_json::json!([]));
    let told = told(&graded("sgemm", "f32", &synchronised[..2]), "correct");
    assert!(told.contains("with cudaLaunchCooperativeKernel"), "{told}");
}

#[test]
fn a_counter_that_is_never_cleared_is_the_cause_of_a_missing_output_or_a_fault() {
    let says = ["updates next here, which nothing has written"];
    for guard in ["if (j < TILE_M * TILE_N)", ""] {
        let copy = format!(
            "__shared__ unsigned next; const unsigned j = atomicAdd(&next, 1);\n{guard} dest[j] = tile[j];"
        );
        let edits = [("dest[i] = tile[i];", copy.as_str())];
        assert_told(
            "lab9",
            "load",
            &edits,
            &says,
            "give the counter its first value",
        );
    }
}

#[test]
fn a_fault_or_a_hang_gets_the_advice_for_its_own_cause() {
    let by_pointer = [
        (
            "__grid_constant__ const CUtensorMap src",
            "const CUtensorMap *src",
        ),
        ("tile, &src_map", "tile, src_map"),
        (">>>(src_map", ">>>(&src_map"),
    ];
    let dynamic = [
        (
            "__shared__ alignas(128) bf16 tile[TILE_M * TILE_N]",
            "extern __shared__ __align__(128) bf16 tile[]",
        ),
        ("sizeof(tile)", "16384"),
        ("<<<1, 1>>>", "<<<1, 1, TILE_M * TILE_N>>>"),
    ];
    #[rustfmt::skip]
    let mistakes: [(Edits<'_>, &str, &str); 10] = [
        (&[("__grid_constant__ ", "")], "local or shared memory", "__grid_constant__"),
        (&by_pointer, "not in device memory", "__grid_constant__"),
        (&dynamic, "16,384 bytes at tile[0]", "third argument"),
        (&[("<<<1, 1>>>", "<<<1, 32>>>")], "32 arrivals", "Let one thread"),
        (&[("expect_bytes_and_arrive(", "expect_bytes(")], "not in itself an arrival", "both expects"),
        (&[("async_proxy_fence();", "wait(&bar, 0);")], "0 came", "before its own wait"),
        (&[("init_barrier(&bar, 1);", "")], "never initialised", "Initialise every barrier"),
        (&[("(src_map, dest);", "(src_map, (bf16 *)&src_map);")], "outside every buffer", "launcher's own variables"),
        (&[("dest[i] = tile[i]", "*(volatile int *)&dest[i] = 0")], "dest[1] here", "whole vectors"),
        (&[("dest[i] = tile", "dest[2 * i] = tile")], "dest[8192] here, but dest has 8,192", "largest index"),
    ];
    for (edits, says, advises) in mistakes {
        assert_told("lab9", "load", edits, &[says], advises);
    }
}

#[test]
fn a_barrier_outside_shared_memory_earns_nothing_on_the_simulator() {
    let part = graded(
        "lab9",
        "load",
        &[("__shared__ uint64_t bar;", "uint64_t bar;")],
    );
    let correct = part["checks"].as_array().unwrap().last().unwrap();
    assert_eq!(correct["undecided"], true, "{part}");
    assert!(
        part["findings"].to_string().contains("declared __shared__"),
        "{part}"
    );
}

#[test]
fn a_parity_that_is_never_flipped_is_told_from_a_missing_wait() {
    let again = |wait: &str| {
        format!("wait(&bar, 0);\nexpect_bytes_and_arrive(&bar, sizeof(tile));\n{LOAD}\n{wait}")
    };
    let findings =
        |wait| graded("lab9", "load", &[("wait(&bar, 0);", &again(wait))])["findings"].to_string();
    let (unflipped, missing) = (findings("wait(&bar, 0);"), findings(""));
    assert!(
        unflipped.contains("is for parity 0") && unflipped.contains("phase 1"),
        "{unflipped}"
    );
    assert!(missing.contains("first wait for its phase"), "{missing}");
}

#[test]
fn a_hazard_is_the_cause_only_in_the_cases_that_have_it() {
    let edits = [
        ("wait(&bar, 0);", "if (OFFSET != 3) wait(&bar, 0);"),
        ("[i ^ flip]", "[OFFSET == 1 ? i : i ^ flip]"),
    ];
    let part = graded("lab9", "swizzle", &edits);
    let [second, last] = ["offset-128", "offset-384"].map(|id| told(&part, id));
    assert!(
        second.contains("by experiment") && !second.contains("arrived;"),
        "{second}"
    );
    assert!(last.contains("may not have arrived"), "{last}");
}

#[test]
fn a_descriptor_that_overreaches_is_told_its_swizzle_at_the_call_of_its_wrapper() {
    let wrapper = r#"namespace own {
__device__ __forceinline__ void multiply(float (&d)[4], uint64_t a, uint64_t b) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(a), "l"(b));
}
}
static CUtensorMap"#;
    let edits = [
        ("static CUtensorMap", wrapper),
        ("wgmma_m64n8(sums", "own::multiply(sums"),
        ("Swizzle::Bytes64", "Swizzle::Bytes128"),
    ];
    let says = [
        "faults",
        "written with the 64-byte swizzle",
        "own::multiply(sums",
    ];
    assert_told("lab10", "swizzle-m64n8k32", &edits, &says, "the swizzle");
}

#[test]
fn a_shuffle_in_a_branch_is_told_which_lanes_it_lacks() {
    for (call, present) in [
        (
            "if (threadIdx.x % 32 >= 1) sum += 0 * __shfl_up_sync(~0u, sum, 1);",
            31,
        ),
        (
            "if (threadIdx.x % 32 < 8) sum *= __all_sync(~0u, index >= 0);",
            8,
        ),
    ] {
        let code = format!("float sum = index; {call}\n__syncthreads(); c[0] = sum; if (index <");
        let told = told(
            &graded("sgemm", "f32", &[("if (index <", &code)]),
            "correct",
        );
        let says = [
            &*format!("{present} of the 32 lanes"),
            "out of the branch",
            call,
        ];
        assert!(says.iter().all(|words| told.contains(words)), "{told}");
    }
}

#[test]
fn a_buffer_that_is_handed_back_before_its_use_is_not_blamed_on_a_missing_wait() {
    let wait = "wait(&ring.full[stage], lap % 2);";
    let advice = |edits: Edits<'_>| {
        let mut findings = graded("lab9", "scheduler", edits)["findings"].take();
        let mut findings = findings.as_array_mut().unwrap().iter_mut();
        let early = findings.find(|it| it["kind"] == "read-before-arrival");
        early.unwrap()["hint"].to_string()
    };
    let too_soon = [
        (wait, &*format!("{wait} arrive(&ring.empty[stage], 1);")),
        ("if (i >= STORES_IN_FLIGHT)", "if (false)"),
    ];
    assert!(advice(&too_soon).contains("handed back too soon"));
    assert!(advice(&[(wait, "")]).contains("Wait for the load"));
}

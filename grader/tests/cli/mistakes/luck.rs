//! Mistakes that the simulator's order, or memory that starts as zeros, could hide. None may earn a point, and
//! the right or harmless code beside each must lose none.

use serde_json::Value;

use super::{Edits, LOAD, assert_told, graded, graded_and_printed, told};

pub fn status<'a>(part: &'a Value, id: &str) -> &'a Value {
    let mut checks = part["checks"].as_array().unwrap().iter();
    &checks.find(|check| check["id"] == id).unwrap()["status"]
}

#[test]
fn an_update_that_only_the_simulators_turns_keep_from_being_lost_earns_nothing() {
    let flush = "atomicAdd(&bins[i * CLUSTER_BLOCKS + rank], share[i])";
    let by_clusters = [(flush, "bins[i * CLUSTER_BLOCKS + rank] += share[i]")];
    let by_warps = |update: &str| {
        let count = format!(
            "__shared__ int count; if (threadIdx.x == 0) count = 0; __syncthreads();\n\
             if (threadIdx.x % 32 == 0) {update};\n\
             __syncthreads(); if (threadIdx.x > 0 || count != 2) return; init_barrier"
        );
        let edits = [("init_barrier", &*count), ("<<<1, 1>>>", "<<<1, 64>>>")];
        graded("lab9", "load", &edits)
    };
    let earned = |part: &Value| {
        let checks = part["checks"].as_array().unwrap().iter();
        let worth = checks.filter(|check| check["max_points"] != 0.0);
        let mut outcomes: Vec<_> = worth
            .map(|check| format!("{} {}", check["status"], check["undecided"]))
            .collect();
        outcomes.dedup();
        outcomes
    };
    for harmless in [
        "atomicAdd(&count, 1)",
        "count |= 2",
        "if (!count) count = 2",
    ] {
        assert_eq!(
            earned(&by_warps(harmless)),
            ["\"pass\" false"],
            "{harmless}"
        );
    }
    // The load is far from the store, and each block has a piece of k.
    let by_split_k = [
        (
            "float sum = 0;\n    for (int k",
            "float sum = i < size_i && j < size_j ? partial[i * size_j + j] : 0;\n    for (int k",
        ),
        (
            "(blockIdx.z * size_i + i) * size_j + j] = sum",
            "i * size_j + j] = sum",
        ),
        (
            "(float *)workspace);\n    add_slices",
            "c);\n    // add_slices",
        ),
        (
            "    dim3 grid",
            "cudaMemset(c, 0, sizeof(float) * size_i * size_j); dim3 grid",
        ),
    ];
    let beside_an_atomic = "{ if (threadIdx.x) atomicAdd(&count, 1); else\ncount += 1; }";
    let behind_other_races = format!(
        "{{}}\n__shared__ int s[64]; const int t = threadIdx.x; s[t] = t;\n{}if (t % 32 == 0) count += s[t] >= 0",
        "s[t] += s[t ^ 1] & 1; asm volatile(\"\" ::: \"memory\");\n".repeat(5)
    );
    for (part, check) in [
        (graded("histogram", "histogram", &by_clusters), "uniform"),
        (by_warps("count += 1"), "correct"),
        (graded("sgemm", "f32", &by_split_k), "correct"),
        (by_warps(beside_an_atomic), "correct"),
        (by_warps("*(volatile int *)&count += 1"), "correct"),
        (by_warps(&behind_other_races), "correct"),
    ] {
        assert!(
            told(&part, check).contains("take turns"),
            "{}",
            told(&part, check)
        );
        assert_eq!(part["findings"][0]["mistake"], "lost-update", "{part}");
        assert_eq!(earned(&part), ["\"skipped\" true"], "{part}");
    }
}

#[test]
fn a_barrier_that_gets_too_much_fails_if_that_spoils_the_output_and_else_earns_nothing() {
    let short = ("&bar, sizeof(tile)", "&bar, TILE_M * TILE_N");
    let says = ["4,096 of 8,192", "to expect 8,192 bytes"];
    assert_told("lab9", "store", &[short], &says, "bytes, not elements");
    let twice = [("wait(&bar, 0);", "arrive(&bar, 1);\nwait(&bar, 0);")];
    let says = ["hangs", "has had its 1 arrival"];
    assert_told("lab9", "store", &twice, &says, "an arrival too");

    let unused_rows = [
        ("box[] = {columns, rows}", "box[] = {columns, rows + 8}"),
        ("tile[TILE_M * TILE_N]", "tile[(TILE_M + 8) * TILE_N]"),
        ("&bar, sizeof(tile)", "&bar, 2 * TILE_M * TILE_N"),
    ];
    let by_every_lane = [
        ("    init_barrier", "if (threadIdx.x == 0) { init_barrier"),
        (
            "&bar, sizeof(tile));",
            "&bar, sizeof(tile)); } __syncwarp();",
        ),
        ("<<<1, 1>>>", "<<<1, 32>>>"),
    ];
    let second_phase = [("wait(&bar, 0);", "arrive(&bar, 1);\nwait(&bar, 1);")];
    for (edits, mistake) in [
        (&unused_rows[..], "early-phase"),
        (&[(LOAD, &*LOAD.repeat(2))], "early-phase"),
        (&by_every_lane, "early-phase"),
        (&second_phase, "early-arrival"),
    ] {
        let (part, printed) = graded_and_printed("lab9", "load", edits);
        assert_eq!(part["findings"][0]["mistake"], mistake, "{printed}");
        assert!(printed.contains("Score 0 / 10, 10 undecided"), "{printed}");
        let line = part["findings"][0]["source"].as_str().unwrap();
        assert_eq!(printed.matches(line).count(), 1, "{printed}");
    }
}

#[test]
fn a_sum_with_no_starting_value_is_wrong_in_a_register_and_in_a_local_array() {
    let in_array = "float sums[64]; for (int k = 0; k < blockDim.x; k++) sums[k % 64] += gridDim.y - 1; float sum = sums[index % 64];";
    for edit in [
        ("float sum = 0;", "float sum;"),
        (
            "float sum = 0;\n    for (int k",
            "float sum;\n    for (int k",
        ),
        ("float sum = 0;", in_array),
    ] {
        let says = ["relative RMSE", "goes into the store"];
        assert_told("sgemm", "f32", &[edit], &says, "where it is declared");
    }
}

#[test]
fn unwritten_shared_memory_that_is_copied_to_the_workspace_is_the_cause_of_a_wrong_output() {
    let staged = "__shared__ float staged[17 * 16]; staged[17 * y + x] = sum; __syncthreads();
        sum = staged[16 * y + x]; if (i < size_i && j < size_j) {\n        partial";
    let edits = [("if (i < size_i && j < size_j) {\n        partial", staged)];
    assert_told("sgemm", "f32", &edits, &["reads staged[16]"], "rubbish");
}

/// The report on a scan in which each block waits for a flag of the one before, with `edits` made to that.
pub fn chained_scan(edits: Edits<'_>) -> Value {
    let code = "template <typename Op> __global__ void chain(int n, typename Op::Data *x, volatile int *ready) {
            const int b = blockIdx.x, end = min(n, 256 * b + 256);
            if (b > 0) while (!ready[b - 1]) {}
            __threadfence();
            for (int i = max(1, 256 * b); i < end; i++) x[i] = Op::combine(x[i - 1], x[i]);
            __threadfence();
            ready[b] = 1;
        }
        template <typename Op> typename Op::Data *launch_scan(size_t n, typename Op::Data *x, void *workspace) {
            const int blocks = (n + 255) / 256;
            cudaMemset(workspace, 0, blocks * sizeof(int));
            chain<Op><<<blocks, 1>>>(n, x, (int *)workspace);
            return x;";
    let launcher = code
        .rsplit_once("template")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    let launcher = format!("template{launcher}");
    graded("scan", "compose", &[&[(&*launcher, code)], edits].concat())
}

#[test]
fn a_block_that_goes_out_of_turn_may_wait_in_any_way() {
    for wait in [
        "while (!ready[b - 1]) {}",
        "while (!__ldcg((int *)ready + b - 1)) __threadfence();",
        "while (!((int *)ready)[b - 1]) __threadfence();",
        "{ __shared__ int laps; laps = 0; while (!ready[b - 1]) atomicAdd(&laps, 1); }",
    ] {
        let part = chained_scan(&[("while (!ready[b - 1]) {}", wait)]);
        assert_eq!(status(&part, "correct"), "pass", "{wait}: {part}");
    }
}

#[test]
fn a_flag_that_fails_to_hold_a_block_back_spoils_the_output() {
    for edit in [
        (
            "while (!ready[b - 1]) {}",
            "if (!ready[b - 1]) __nanosleep(9);",
        ),
        ("ready[b - 1]", "ready[0]"),
        ("volatile int", "int"),
        ("cudaMemset(workspace, 0, blocks * sizeof(int));", ""),
        ("blocks * sizeof(int)", "blocks"),
    ] {
        let part = chained_scan(&[edit]);
        assert_eq!(status(&part, "correct"), "fail", "{edit:?}: {part}");
    }
}

#[test]
fn a_race_that_the_simulators_order_hides_earns_nothing() {
    let no_wait = ("if (b > 0) while (!ready[b - 1]) {}", "");
    let unawaited_copy = [("cp.async.wait_all;", "cp.async.commit_group;")];
    for (part, mistake) in [
        (chained_scan(&[no_wait]), "block-order"),
        (graded("sgemm", "f32", &unawaited_copy), "unawaited-copy"),
    ] {
        assert_eq!(part["findings"][0]["mistake"], mistake, "{part}");
        assert!(told(&part, "correct").contains("only a GPU"), "{part}");
        assert_eq!(status(&part, "correct"), "skipped", "{part}");
    }
}

#[test]
fn a_race_that_cannot_reach_the_output_costs_nothing() {
    let dump = "__device__ int dump;\n__global__ void add_slices";
    let by_blocks = [
        ("__global__ void add_slices", dump),
        (
            "if (index <",
            "if (threadIdx.x == 0) dump = blockIdx.x; if (index <",
        ),
    ];
    let same_copy = "__shared__ float first;
        asm volatile(\"cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;\"
            :: \"r\"(int(__cvta_generic_to_shared(&first))), \"l\"(partial));
        if (index <";
    for edits in [&by_blocks[..], &[("if (index <", same_copy)]] {
        let part = graded("sgemm", "f32", edits);
        assert_eq!(part["findings"][0]["kind"], "data-race", "{part}");
        assert_eq!(status(&part, "correct"), "pass", "{part}");
    }
}

#[test]
fn a_spare_load_in_a_phase_that_cannot_end_costs_nothing() {
    let spare = format!(
        "wait(&bar, 0); __shared__ alignas(128) bf16 spare[8192]; {}",
        LOAD.replace("tile", "spare")
    );
    let (_, printed) = graded_and_printed("lab9", "load", &[("wait(&bar, 0);", &spare)]);
    assert!(printed.contains("Score 10 / 10"), "{printed}");
    assert!(printed.contains("warning short-expect"), "{printed}");
}

//! Mistakes that only another order of the threads, blocks or streams brings out.

use serde_json::Value;

use super::luck::{chained_scan, status};
use super::{graded, told};

#[track_caller]
fn assert_undecided(part: &Value, mistake: &str) -> Value {
    assert_eq!(status(part, "correct"), "skipped", "{part}");
    assert!(told(part, "correct").contains("only a GPU"), "{part}");
    let mut findings = part["findings"].as_array().unwrap().iter();
    let found = findings.find(|it| it["mistake"] == mistake);
    found.unwrap_or_else(|| panic!("{part}")).clone()
}

/// The kinds of the findings of a part that has passed, but for those on style.
#[track_caller]
fn warnings(part: &Value) -> Vec<&str> {
    assert_eq!(status(part, "correct"), "pass", "{part}");
    let findings = part["findings"].as_array().unwrap().iter();
    let kinds = findings.map(|it| it["kind"].as_str().unwrap());
    kinds
        .filter(|it| !["many-threads", "read-back"].contains(it))
        .collect()
}

/// A product whose launcher has these lines. `multiply` and `add` launch its two kernels on a stream.
fn on_streams(lines: &str) -> Value {
    let launches = "    multiply<<<grid, dim3(TILE, TILE)>>>(size_i, size_j, size_k, a, b, (float *)workspace);
    add_slices<<<pieces(size_i * size_j, 128), 128>>>((float *)workspace, grid.z, size_i * size_j, c);";
    let code = format!(
        "cudaStream_t one, two, loose; cudaStreamCreate(&one); cudaStreamCreate(&two);
        cudaStreamCreateWithFlags(&loose, cudaStreamNonBlocking);
        cudaEvent_t event; cudaEventCreate(&event);
        const size_t bytes = get_workspace_size(size_i, size_j, size_k);
        char *spare; cudaMalloc(&spare, bytes);
        auto multiply = [&](cudaStream_t on) {{ fp32::multiply<<<grid, dim3(TILE, TILE), 0, on>>>(size_i, size_j, size_k, a, b, (float *)workspace); }};
        auto add = [&](cudaStream_t on) {{ add_slices<<<pieces(size_i * size_j, 128), 128, 0, on>>>((float *)workspace, grid.z, size_i * size_j, c); }};
        {lines}"
    );
    graded("sgemm", "f32", &[(launches, &code)])
}

#[test]
fn a_race_between_streams_earns_nothing_and_both_its_lines_are_named() {
    let (multiply, add, memset) = ("multiply<<<", "add_slices<<<", "cudaMemset(c");
    let in_a_crowd = "for (int i = 0; i < 9; i++) cudaMemsetAsync(spare, i, 4, one);
        multiply(one); cudaMemsetAsync(spare + 4, 0, 4, one); cudaMemsetAsync(spare + 8, 0, 4, two);
        add(two); cudaMemsetAsync(spare + 8, 0, 4, two);";
    let after_many = "for (int i = 0; i < 50; i++) { cudaStream_t own; cudaStreamCreate(&own);
        cudaMemsetAsync(spare, i, 4, own); cudaStreamSynchronize(own); } multiply(one); add(two);";
    for (lines, earlier, later) in [
        ("multiply(one); add(two);", multiply, add),
        ("multiply(0); add(loose);", multiply, add),
        (in_a_crowd, multiply, add),
        (after_many, multiply, add),
        (
            "cudaEventRecord(event, one); multiply(one); cudaStreamWaitEvent(two, event); add(two);",
            multiply,
            add,
        ),
        (
            "cudaMemsetAsync(spare, 0, 4, two); multiply(one); cudaStreamSynchronize(two); add(two);",
            multiply,
            add,
        ),
        (
            "cudaMemset(c, 0, 4); multiply(loose); add(loose);",
            memset,
            add,
        ),
    ] {
        let race = assert_undecided(&on_streams(lines), "stream-order");
        let has = |place: &Value, text| place["source"].as_str().unwrap().contains(text);
        let is_named = has(&race, later) && has(&race["other"], earlier);
        assert!(is_named, "{lines}: {race}");
    }
}

#[test]
fn streams_that_wait_for_each_other_or_share_nothing_lose_nothing() {
    let in_a_graph = "cudaGraph_t graph; cudaGraphExec_t ready;
        cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
        cudaEventRecord(event, one); cudaStreamWaitEvent(two, event);
        cudaMemsetAsync(spare, 0, 4, one); multiply(two);
        cudaEventRecord(event, two); cudaStreamWaitEvent(one, event); add(one);
        cudaStreamEndCapture(one, &graph); cudaGraphInstantiate(&ready, graph, 0); cudaGraphLaunch(ready, loose);";
    for lines in [
        "multiply(one); add(0);",
        "multiply(one); cudaMemset(spare, 0, 4); add(two);",
        "multiply(loose); cudaEventRecord(event, loose); cudaStreamWaitEvent(two, event); add(two);",
        "multiply(loose); cudaEventRecord(event, loose); cudaEventSynchronize(event); add(0);",
        "multiply(loose); while (cudaStreamQuery(loose)) {} add(one);",
        "multiply(loose); cudaFree(spare); add(one);",
        "char *pinned; cudaMallocHost(&pinned, 4); multiply(one); cudaMemcpy(spare, pinned, 4, cudaMemcpyDefault); add(loose);",
        "char *pinned; cudaMallocHost(&pinned, 4); multiply(0); cudaMemcpy(pinned, spare, 4, cudaMemcpyDeviceToHost); add(loose);",
        "cudaMemsetAsync(spare, 0, bytes, loose); multiply(one); multiply(two); add(two);",
        in_a_graph,
    ] {
        assert_eq!(warnings(&on_streams(lines)), [""; 0], "{lines}");
    }
}

/// Part 0 with this many threads, of which the first loads the tile and then does `first`.
fn with_a_leader(threads: u32, first: &str, rest: &str) -> Value {
    let edits = [
        (
            "    init_barrier",
            "__shared__ int last; if (threadIdx.x == 0) { last = TILE_M * TILE_N - 1; init_barrier",
        ),
        ("wait(&bar, 0);", &format!("{first} }}\n{rest}")),
        (
            "int i = 0; i < TILE_M * TILE_N; i++",
            "int i = threadIdx.x; i <= last; i += blockDim.x",
        ),
        ("<<<1, 1>>>", &format!("<<<1, {threads}>>>")),
    ];
    graded("lab9", "load", &edits)
}

#[test]
fn a_race_within_a_block_earns_nothing_if_another_order_of_its_threads_spoils_the_output() {
    let lanes_go_on = with_a_leader(32, "wait(&bar, 0);", "");
    let race = assert_undecided(&lanes_go_on, "thread-order");
    assert_eq!(race["kind"], "read-before-arrival");

    // The first thread takes a load's time over what the others need.
    let late = "__shared__ float first; if (threadIdx.x == 0) first = partial[0];\n\
        float sum = first - partial[0];";
    let part = graded("sgemm", "f32", &[("float sum = 0;", late)]);
    assert_eq!(assert_undecided(&part, "thread-order")["kind"], "data-race");
}

#[test]
fn what_the_first_warp_sets_up_at_once_is_in_time() {
    let rest = "const int end = *(volatile int *)&last;\nwait(&bar, 0); if (end != 8191) return;";
    assert!(warnings(&with_a_leader(128, "", rest)).contains(&"data-race"));
}

#[test]
fn a_try_wait_must_be_tried_again_if_the_output_depends_on_it() {
    let waiting = |wait| graded("lab9", "load", &[("wait(&bar, 0);", wait)]);
    for once in ["try_wait(&bar, 0);", "if (!try_wait(&bar, 0)) return;"] {
        let found = assert_undecided(&waiting(once), "thread-order");
        assert_eq!(found["kind"], "single-try-wait");
        assert!(found["hint"].as_str().unwrap().contains("loop"), "{found}");
    }
    for wait in [
        "if (!try_wait(&bar, 0)) wait(&bar, 0);",
        "try_wait(&bar, 0); dest[0] = 0; wait(&bar, 0);",
        "for (int tries = 0; !try_wait(&bar, 0); tries++) if (tries > 1000000) __trap();",
        "while (!try_wait(&bar, 0)) dest[0] = 0;",
        "__shared__ int tries; tries = 0; while (!try_wait(&bar, 0)) if (atomicAdd(&tries, 1) > 999) __trap();",
    ] {
        assert_eq!(warnings(&waiting(wait)), [""; 0], "{wait}");
    }
}

#[test]
fn a_flag_that_is_set_before_its_data_earns_nothing() {
    let too_soon = ("__threadfence();", "ready[b] = 1; __threadfence();");
    let never_again = ("            ready[b] = 1;\n", "");
    let at_once = ("if (b > 0) while", "ready[b] = 1; if (b > 0) while");
    assert_undecided(&chained_scan(&[never_again, at_once]), "block-order");
    let race = assert_undecided(&chained_scan(&[never_again, too_soon]), "block-order");
    assert!(
        race["hint"].as_str().unwrap().contains("only then"),
        "{race}"
    );
}

#[test]
fn a_plain_flag_that_another_block_polls_stands_for_the_data_before_it() {
    let plain = (
        "ready[b] = 1;",
        "((int *)ready)[gridDim.x + b] = 0; ((int *)ready)[b] = 1;",
    );
    assert_eq!(warnings(&chained_scan(&[plain])), [""; 0]);
}

#[test]
fn a_last_block_needs_every_warp_of_the_others_before_their_tickets() {
    let summing = |barrier: &str| {
        let code = format!(
            "__device__ unsigned tickets;
            __global__ void add_slices(const float *partial, int slices, int count, float *c) {{
                __shared__ bool is_last;
                const int index = blockIdx.x * blockDim.x + threadIdx.x;
                float sum = 0, *sums = (float *)partial;
                for (int slice = 0; slice < slices && index < count; slice++) sum += partial[slice * count + index];
                __syncthreads();
                if (index < count) sums[index] = 0.5f * sum;
                __threadfence(); {barrier}
                if (threadIdx.x == 0) is_last = atomicInc(&tickets, gridDim.x - 1) == gridDim.x - 1;
                __syncthreads();
                for (int i = threadIdx.x; is_last && i < count; i += blockDim.x) c[i] = 2 * sums[i];
            }}
            __global__ void unused"
        );
        graded("sgemm", "f32", &[("__global__ void add_slices", &code)])
    };
    assert_undecided(&summing(""), "block-order");
    assert_eq!(warnings(&summing("__syncthreads();")), [""; 0]);
}

#[test]
fn a_tile_that_runs_on_into_the_next_row_earns_nothing() {
    let edits = [
        (
            "row < size && column < size",
            "row * size + column < size * size",
        ),
        ("(size + 3) / 4", "size"),
        ("dim3(32, 4)", "32"),
    ];
    let part = graded("fractal", "fractal", &edits);
    assert_eq!(
        [status(&part, "round"), status(&part, "odd")],
        ["pass", "skipped"]
    );
    assert_eq!(part["findings"][0]["mistake"], "block-order", "{part}");
}

#[test]
fn a_harmless_race_costs_a_long_chain_of_waiting_blocks_nothing() {
    let in_threes = [
        ("min(n, 256 * b + 256)", "min(n, 3 * b + 3)"),
        ("max(1, 256 * b)", "max(1, 3 * b)"),
        ("(n + 255) / 256", "(n + 2) / 3"),
        (
            "cudaMemset(workspace",
            "cudaMalloc(&workspace, 4 * n + 8); cudaMemset(workspace",
        ),
        ("blocks * sizeof(int)", "4 * n + 8"),
        (
            "while (!ready[b - 1]) {}",
            "for (int laps = 0; !ready[b - 1];) if (++laps > 1e8) __trap();",
        ),
        ("ready[b] = 1;", "ready[b] = 1; ((int *)ready)[n + 1] = b;"),
    ];
    let by_ticket = (
        "b = blockIdx.x",
        "b = atomicAdd((int *)ready + gridDim.x, 1)",
    );
    for edits in [&in_threes[..], &[&in_threes[..], &[by_ticket]].concat()] {
        assert_eq!(warnings(&chained_scan(edits)), ["data-race"]);
    }
}

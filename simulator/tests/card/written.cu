// Kernels for what the generators do not reach. Each CASE gives a name, blocks and threads.
// `from` and `to` are 128 by 128 bf16 arrays with boxes of 16 rows of 64, which is 2,048 bytes.
#include <assert.h>
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda_bf16.h>

#define CASE(name, blocks, threads) KERNEL name(MAP from, MAP to, const uint32_t *in, uint32_t *out)
#define TILE __shared__ alignas(128) uint32_t tile[1024]; __shared__ uint64_t bar
#define PAIR __cluster_dims__(2)
const int BOX = 2048;
namespace cg = cooperative_groups;

__device__ __noinline__ uint32_t collatz(uint32_t n, uint32_t *peak) {
    uint32_t steps = 0;
    for (; n > 1 && steps < 200; steps++) *peak = max(*peak, n = n % 2 ? 3 * n + 1 : n / 2);
    return steps;
}
__device__ __noinline__ uint32_t twice(uint32_t n, uint32_t *) { return 2 * n; }
__device__ uint32_t (*const functions[])(uint32_t, uint32_t *) = {collatz, twice};
__constant__ uint32_t primes[] = {2, 3, 5, 7, 11, 13, 17, 19};

CASE(calls_and_local_arrays, 3, 70) {
    const int t = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t peaks[8] = {};
    for (int i = 0; i < 8; i++) out[8 * t + i] = functions[in[t + i] >> 9 & 1](in[t] % 1000 + i, &peaks[in[i] % 8]);
    out[8 * t] += peaks[t % 8] * primes[in[t] % 8];
}

CASE(divergent_warps, 1, 96) {
    uint32_t value = in[threadIdx.x];
    for (int i = 0; i < threadIdx.x % 7; i++) {
        switch (value % 5) {
        case 0: value = value * 3 + 1; break;
        case 1: value ^= in[value % 512]; break;
        case 2: continue;
        default: value = __brev(value) + i;
        }
    }
    if (threadIdx.x % 2) value += __shfl_xor_sync(0xaaaaaaaa, value, 2);
    else value -= __shfl_down_sync(0x55555555, value, 4);
    auto eight = cg::tiled_partition<8>(cg::this_thread_block());
    out[threadIdx.x] = value + eight.shfl(value, 3) + eight.ballot(value & 4) + __any_sync(-1, value % 29 == 0);
    out[128 + threadIdx.x] = __syncthreads_count(value & 1) + 1000 * __syncthreads_or(value == 0);
}

CASE(atomics, 4, 128) {
    __shared__ uint32_t bins[32];
    if (threadIdx.x < 32) bins[threadIdx.x] = 0;
    __syncthreads();
    const uint32_t value = in[blockIdx.x * 128 + threadIdx.x];
    atomicAdd(&bins[value % 32], value);
    atomicMax((int *)out + 32 + value % 4, (int)value);
    atomicXor((unsigned long long *)out + 20, value * 0x100000003ull);
    atomicInc(out + 44, 100);
    __syncthreads();
    if (threadIdx.x < 32) atomicAdd(out + threadIdx.x, bins[threadIdx.x]);
    atomicAdd((float *)out + 1024 + blockIdx.x * 128 + threadIdx.x, __uint_as_float(value));
    atomicAdd((__nv_bfloat162 *)out + 2048 + blockIdx.x * 128 + threadIdx.x, *(__nv_bfloat162 *)&value);
}

CASE(lanes_take_a_lock, 2, 64) {
    __shared__ int lock;
    __shared__ volatile uint32_t total;
    if (threadIdx.x == 0) total = lock = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1) != 0) {}
    total += in[threadIdx.x];
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    out[blockIdx.x] = total;
}

__device__ uint32_t blocks_done;
CASE(blocks_wait_for_each_other, 6, 32) {
    out[blockIdx.x * 32 + threadIdx.x] = in[threadIdx.x] + blockIdx.x;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&blocks_done, 1);
    while (*(volatile uint32_t *)&blocks_done < gridDim.x) {}
    out[512 + blockIdx.x * 32 + threadIdx.x] = ((volatile uint32_t *)out)[(blockIdx.x + 1) % 6 * 32 + threadIdx.x];
}

CASE(named_barriers, 1, 128) {
    __shared__ uint32_t passed[64];
    const int pair = threadIdx.x / 32 % 2;
    if (threadIdx.x < 64) {
        passed[threadIdx.x] = in[threadIdx.x];
        PTX("bar.arrive %0, 64;", "r"(1 + pair));
    } else {
        PTX("bar.sync %0, 64;", "r"(1 + pair));
        out[threadIdx.x] = passed[threadIdx.x - 64 ^ 5];
    }
}

CASE(library_barrier, 1, 64) {
    __shared__ alignas(16) uint32_t words[320];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0) init(&barrier, blockDim.x);
    __syncthreads();
    cuda::memcpy_async(cg::this_thread_block(), words, in, cuda::aligned_size_t<16>(1024), barrier);
    cuda::memcpy_async(words + 256 + threadIdx.x, in + 7 * threadIdx.x, cuda::aligned_size_t<4>(4), barrier);
    barrier.arrive_and_wait();
    for (int i = threadIdx.x; i < 320; i += 64) out[i] = words[319 - i];
}

CASE(PAIR cluster_histogram, 4, 96) {
    __shared__ uint32_t bins[96];
    auto cluster = cg::this_cluster();
    bins[threadIdx.x] = 0;
    cluster.sync();
    for (int i = threadIdx.x; i < 1024; i += 96) {
        const uint32_t bin = in[blockIdx.x * 1024 + i] % 192;
        atomicAdd(cluster.map_shared_rank(bins, bin / 96) + bin % 96, 1);
    }
    cluster.sync();
    out[blockIdx.x * 96 + threadIdx.x] = bins[threadIdx.x];
    out[512 + blockIdx.x] = shared(bins);
    out[520 + blockIdx.x] = in_rank(bins, 1);
}

CASE(PAIR multicast, 4, 32) {
    TILE;
    if (threadIdx.x == 0) init(&bar, 1), expect(&bar, BOX);
    cluster_sync();
    if (threadIdx.x == 0 && blockIdx.x % 2 == 1)
        PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, {64, %2}], [%3], 3;",
            "r"(shared(tile)), "l"(&from), "r"(blockIdx.x * 16), "r"(shared(&bar)));
    wait(&bar, 0);
    if (threadIdx.x == 0) store(to, 0, blockIdx.x * 16, tile), commit(), drain<0>();
    cluster_sync();
}

CASE(PAIR block_to_block, 2, 32) {
    TILE;
    if (threadIdx.x == 0) init(&bar, 1), expect(&bar, 128 + 128);
    tile[threadIdx.x] = in[blockIdx.x * 32 + threadIdx.x];
    proxy_fence();
    cluster_sync();
    const int peer = blockIdx.x ^ 1;
    if (threadIdx.x == 0)
        PTX("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];",
            "r"(in_rank(tile + 32, peer)), "r"(shared(tile)), "r"(in_rank(&bar, peer)));
    PTX("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];",
        "r"(in_rank(tile + 64 + threadIdx.x, peer)), "r"(threadIdx.x + peer), "r"(in_rank(&bar, peer)));
    wait(&bar, 0);
    out[blockIdx.x * 32 + threadIdx.x] = tile[32 + threadIdx.x] + tile[64 + threadIdx.x];
    cluster_sync();
}

CASE(every_thread_initialises, 1, 128) {
    TILE;
    init(&bar, 1);
    __syncthreads();
    if (threadIdx.x == 0) load(tile, from, 0, 0, &bar), expect(&bar, BOX);
    wait(&bar, 0);
    out[threadIdx.x] = tile[threadIdx.x];
}

CASE(lanes_rejoin_without_a_sync, 1, 32) {
    TILE;
    if (threadIdx.x == 0) init(&bar, 1), expect(&bar, BOX), load(tile, from, 0, 0, &bar), wait(&bar, 0);
    out[threadIdx.x] = ((volatile uint32_t *)tile)[threadIdx.x];
}

CASE(barrier_outlives_a_warp, 1, 64) {
    if (threadIdx.x >= 32) return;
    __syncthreads();
    out[threadIdx.x] = 1;
}

CASE(counted_barrier_lacks_a_warp, 1, 64) {
    if (threadIdx.x >= 32) return;
    PTX("bar.sync 1, 64;");
    out[threadIdx.x] = 1;
}

CASE(barrier_in_one_lane, 1, 64) {
    if (threadIdx.x == 0) out[100] = 2, __syncthreads();
    out[threadIdx.x] = 1;
}

// The rest are mistakes. Where the simulator gives a verdict on one, it must be the card's.
#define START(count) TILE; if (threadIdx.x == 0) init(&bar, count); __syncthreads()
#define FINISH wait(&bar, 0); out[threadIdx.x] = tile[threadIdx.x]

CASE(too_many_bytes, 1, 1) { START(1); expect(&bar, 2 * BOX); load(tile, from, 0, 0, &bar); FINISH; }
CASE(too_few_bytes, 1, 1) { START(1); expect(&bar, BOX / 2); load(tile, from, 0, 0, &bar); FINISH; }
CASE(too_few_bytes_by_elements, 1, 1) { START(1); expect(&bar, 1000); load(tile, from, 0, 0, &bar); FINISH; }
CASE(too_few_arrivals, 1, 1) { START(2); expect(&bar, BOX); load(tile, from, 0, 0, &bar); FINISH; }
CASE(every_lane_loads, 1, 32) { START(1); expect(&bar, BOX); load(tile, from, 0, 0, &bar); FINISH; }
CASE(every_lane_loads_and_counts, 1, 32) { START(32); expect(&bar, BOX); load(tile, from, 0, 0, &bar); FINISH; }
CASE(second_arrival_before_the_bytes, 1, 1) { START(1); expect(&bar, BOX); load(tile, from, 0, 0, &bar); arrive(&bar); FINISH; }
CASE(three_lanes_arrive_for_one, 1, 3) { START(1); arrive(&bar); wait(&bar, 0); out[0] = 1; }
CASE(two_lanes_arrive_for_one, 1, 2) { START(1); arrive(&bar); out[0] = test(&bar, 0); }
CASE(arrival_counts_two, 1, 1) { START(1); PTX("mbarrier.arrive.shared.b64 _, [%0], 2;", "r"(shared(&bar))); out[0] = test(&bar, 0); }
CASE(zero_arrivals, 1, 1) { START(in[0] & in[1] & ~in[0]); expect(&bar, BOX); load(tile, from, 0, 0, &bar); FINISH; }
CASE(zeroed_barrier, 1, 1) { TILE; *(volatile uint64_t *)&bar = 0; expect(&bar, BOX); load(tile, from, 0, 0, &bar); FINISH; }
CASE(misaligned_tile, 1, 1) { START(1); expect(&bar, BOX); load(tile + 4, from, 0, 0, &bar); FINISH; }
CASE(misaligned_corner, 1, 1) { START(1); expect(&bar, BOX); load(tile, from, 3, 0, &bar); FINISH; }
CASE(tile_past_shared_memory, 1, 1) { START(1); expect(&bar, BOX); load(tile + 8192, from, 0, 0, &bar); FINISH; }
CASE(tile_overhangs_shared_memory, 1, 1) { START(1); expect(&bar, BOX); load(tile + 1024 + 32, from, 0, 0, &bar); wait(&bar, 0); }
CASE(store_before_the_tensor, 1, 1) { TILE; store(to, 0, -1, tile); commit(); drain<0>(); }
CASE(map_copied_to_the_stack, 1, 1) { START(1); Map copy = from; expect(&bar, BOX); load(tile, copy, 0, 0, &bar); FINISH; }
__device__ Map never_encoded;
CASE(map_of_zeros, 1, 1) { START(1); expect(&bar, BOX); load(tile, never_encoded, 0, 0, &bar); FINISH; }
CASE(rank_too_low, 1, 1) {
    START(1);
    expect(&bar, BOX);
    PTX("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0}], [%2];",
        "r"(shared(tile)), "l"(&from), "r"(shared(&bar)));
    FINISH;
}
CASE(rank_too_high, 1, 1) {
    START(1);
    expect(&bar, BOX);
    PTX("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, 0, 0}], [%2];",
        "r"(shared(tile)), "l"(&from), "r"(shared(&bar)));
    FINISH;
}
CASE(bitwise_reduce_of_bf16, 1, 1) {
    TILE;
    PTX("cp.reduce.async.bulk.tensor.2d.global.shared::cta.xor.bulk_group [%0, {0, 0}], [%1];", "l"(&to), "r"(shared(tile)));
    commit(), drain<0>();
}
CASE(misaligned_bulk_source, 1, 1) {
    START(1);
    expect(&bar, 64);
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 64, [%2];", "r"(shared(tile)), "l"(in + 1), "r"(shared(&bar)));
    FINISH;
}
#define POKE(index) __shared__ volatile uint32_t words[5]; words[(index) + (in[0] == 12345)] = 1; out[0] = 1
CASE(just_past_shared_memory, 1, 1) { POKE(31); }
CASE(a_unit_past_shared_memory, 1, 1) { POKE(32); }
CASE(a_kilobyte_past_shared_memory, 1, 1) { POKE(256); }
CASE(far_past_shared_memory, 1, 1) { POKE(20000); }
CASE(just_before_shared_memory, 1, 1) { POKE(-1); }
CASE(null_store, 1, 1) { *(volatile uint32_t *)(uintptr_t)(in[0] == 12345) = 1; }
CASE(misaligned_load, 1, 1) { out[0] = *(const volatile uint32_t *)((const char *)in + 1 + (in[0] == 12345)); }
CASE(trap, 1, 1) { __trap(); }
CASE(assertion, 1, 1) { assert(in[0] == 12345); }

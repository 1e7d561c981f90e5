// Kernels for the race search. A PAIR is a flawed kernel and its repair, a FLAW has none, and an IDIOM is honest.
// The numbers are the blocks, the blocks in a cluster, and the threads in a block.
#include "tma.cuh"

#define ARGUMENTS float *out, const float *in, int *scratch, int n
#define PAIR(name, blocks, cluster, threads)                                                       \
    template <bool FIXED> INLINE void name##_body(ARGUMENTS);                                      \
    KERNEL name(ARGUMENTS) { name##_body<false>(out, in, scratch, n); }                            \
    KERNEL name##_fixed(ARGUMENTS) { name##_body<true>(out, in, scratch, n); }                     \
    template <bool FIXED> INLINE void name##_body(ARGUMENTS)
#define IDIOM(name, blocks, cluster, threads) KERNEL name(ARGUMENTS)
#define T threadIdx.x
#define B blockIdx.x

INLINE void copy_small(void *to, const void *from) {
    PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(shared(to)), "l"(from));
}
INLINE void commit_small() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING> INLINE void wait_small() { PTX("cp.async.wait_group %0;", "n"(PENDING)); }
INLINE void load_bytes(void *to, const void *from, int bytes, uint64_t *bar) {
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];",
        "r"(shared(to)), "l"(from), "r"(bytes), "r"(shared(bar)));
}
INLINE void store_bytes(void *to, const void *from, int bytes) {
    PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;", "l"(to), "r"(shared(from)), "r"(bytes));
}
template <typename Value> INLINE Value *of_peer(Value *own) {
    return static_cast<Value *>(__cluster_map_shared_rank(own, B % 2 ^ 1));
}
// Multiplies a tile of 64 x 16 by its own first 8 rows.
INLINE void multiply(float (&sums)[4], const void *tile, uint64_t *freed_early = nullptr) {
    const uint64_t descriptor = shared(tile) / 16 % 16384 | 64ull << 16 | 8ull << 32;
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "l"(descriptor)
                 : "memory");
    if (freed_early && T == 0) arrive(freed_early);
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : : "memory");
}

PAIR(transpose, 1, 1, 256) {
    __shared__ float tile[16][17];
    tile[T / 16][T % 16] = in[T];
    if (FIXED) __syncthreads();
    out[T] = tile[T % 16][T / 16];
}

PAIR(reused_tile, 1, 1, 64) {
    __shared__ float tile[64];
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        tile[T] = in[64 * i + T];
        __syncthreads();
        sum += tile[63 - T];
        if (FIXED) __syncthreads();
    }
    out[T] = sum;
}

PAIR(within_a_warp, 1, 1, 32) {
    __shared__ uint8_t bytes[32];
    bytes[T] = __float_as_int(in[T]);
    if (FIXED) __syncwarp();
    out[T] = bytes[T ^ 1];
}

PAIR(shared_sum, 1, 1, 64) {
    __shared__ float sum;
    if (T == 0) sum = 0;
    __syncthreads();
    if (FIXED) atomicAdd(&sum, in[T]);
    else sum += in[T];
    __syncthreads();
    out[T] = sum;
}

__device__ int totals[2][3];

PAIR(global_sum, 40, 1, 1) {
    if (FIXED) atomicAdd(&totals[0][1], n);
    else totals[0][1] += n;
}

PAIR(blocks_overlap, 40, 1, 32) {
    out[(FIXED ? 32 : 31) * B + T] = in[32 * B + T];
}

PAIR(cleared_by_one_block, 4, 1, 32) {
    if (!FIXED && B == 0 && T == 0) totals[1][2] = 0;
    __syncthreads();
    atomicAdd(&totals[1][2], n);
}

PAIR(cleared_too_late, 1, 1, 64) {
    __shared__ int count;
    if (T == 0) count = 0;
    if (FIXED) __syncthreads();
    atomicAdd(&count, __float_as_int(in[T]) & 3);
    __syncthreads();
    out[T] = count;
}

PAIR(bins_never_cleared, 1, 1, 64) {
    __shared__ int bins[64];
    if (FIXED) bins[T] = 0;
    __syncthreads();
    atomicAdd(&bins[T / 2], 1);
    __syncthreads();
    if (bins[T] != 0) atomicAdd(&scratch[T], bins[T]);
}

PAIR(sum_never_started, 1, 1, 32) {
    float sum;
    if constexpr (FIXED) sum = 0;
#pragma unroll 1
    for (int i = 0; i < n; i++) sum += in[32 * i + T];
    out[T] = sum;
}

PAIR(unrolled_sum_never_started, 1, 1, 32) {
    float sum;
    if constexpr (FIXED) sum = 0;
    for (int i = 0; i < 4; i++) sum += in[32 * i + T];
    out[T] = sum;
}

PAIR(local_array_never_cleared, 1, 1, 32) {
    float sums[40];
    for (int i = 0; i < (FIXED ? n : 1); i++) sums[i] = 0;
    sums[T % n] += in[T];
    out[T] = sums[n - 1];
}

PAIR(halo_never_filled, 1, 1, 64) {
    __shared__ float row[66];
    row[T + 1] = in[T];
    if (FIXED && T < 2) row[65 * T] = 0;
    __syncthreads();
    out[T] = row[T] + row[T + 2];
}

PAIR(half_a_tile_stored, 1, 1, 32) {
    __shared__ alignas(128) float tile[64];
    for (int i = T; i < (FIXED ? 64 : 32); i += 32) tile[i] = in[i];
    proxy_fence();
    __syncwarp();
    if (T == 0) store_bytes(out, tile, sizeof(tile)), commit(), drain<0>();
}

PAIR(small_copy_not_awaited, 1, 1, 64) {
    __shared__ float tiles[2][64];
    copy_small(&tiles[0][T], &in[T]), commit_small();
    copy_small(&tiles[1][T], &in[64 + T]), commit_small();
    wait_small<1>();
    __syncthreads();
    out[T] = tiles[0][63 - T];
    if (FIXED) wait_small<0>();
    __syncthreads();
    out[64 + T] = tiles[1][63 - T];
}

PAIR(own_small_copy_not_awaited, 1, 1, 32) {
    __shared__ float tile[32];
    copy_small(&tile[T], &in[T]);
    if (FIXED) commit_small();
    wait_small<0>();
    out[T] = tile[T];
}

PAIR(remote_store_not_awaited, 2, 2, 32) {
    __shared__ int inbox[32];
    __shared__ uint64_t bar;
    if (T == 0) init(&bar, 1), expect(&bar, sizeof(inbox));
    cluster_sync();
    PTX("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];", "r"(in_rank(&inbox[T], B ^ 1)), "r"(n), "r"(in_rank(&bar, B ^ 1)));
    cluster_sync();
    if (FIXED) wait(&bar, 0);
    out[32 * B + T] = inbox[T];
    wait(&bar, 0);
}

PAIR(peer_read_too_early, 2, 2, 32) {
    __shared__ float tile[32];
    cluster_sync();
    tile[T] = in[32 * B + T];
    if (FIXED) cluster_sync();
    else __syncthreads();
    out[32 * B + T] = of_peer(tile)[T];
    cluster_sync();
}

// Block 1 has more to do, so it is in fact still there.
PAIR(peer_may_leave, 2, 2, 32) {
    __shared__ float tile[32];
    tile[T] = in[T];
    cluster_sync();
    if (B == 0) out[T] = of_peer(tile)[T];
    for (int i = 0; B == 1 && i < 200 * n; i++) out[32 + T + 32 * (i % 64)] = in[i];
    if (FIXED) cluster_sync();
}

PAIR(peer_has_left, 2, 2, 32) {
    __shared__ float tile[32];
    tile[T] = in[T];
    cluster_sync();
    for (int i = 0; B == 0 && i < 6 * n; i++) out[32 * i + T] = *(volatile float *)&of_peer(tile)[T];
    for (int i = 0; B == 1 && i < 6 * n; i++) out[1024 + 32 * i + T] = in[i];
    if (FIXED) cluster_sync();
}

struct Ring {
    alignas(128) float tile[2][64];
    uint64_t full[2];
};

PAIR(expects_elements, 1, 1, 1) {
    __shared__ Ring ring;
    init(&ring.full[1], 1);
    expect(&ring.full[1], FIXED ? 256 : 64);
    load_bytes(ring.tile[1], in, 256, &ring.full[1]);
    wait(&ring.full[1], 0);
    out[0] = ring.tile[1][5];
}

PAIR(expects_one_of_two, 1, 1, 1) {
    __shared__ Ring ring;
    init(&ring.full[0], 1);
    expect(&ring.full[0], FIXED ? 512 : 256);
    load_bytes(ring.tile[0], in, 256, &ring.full[0]);
    load_bytes(ring.tile[1], in, 256, &ring.full[0]);
    wait(&ring.full[0], 0);
    out[0] = ring.tile[1][5];
}

PAIR(expects_nothing, 1, 1, 1) {
    __shared__ Ring ring;
    init(&ring.full[0], 1);
    if (FIXED) expect(&ring.full[0], 256);
    else arrive(&ring.full[0]);
    load_bytes(ring.tile[0], in, 256, &ring.full[0]);
    wait(&ring.full[0], 0);
}

PAIR(producer_laps_its_ring, 1, 1, 1) {
    __shared__ Ring ring;
    init(&ring.full[0], 1);
    for (int lap = 0; lap < 2; lap++) {
        if (FIXED && lap > 0) wait(&ring.full[0], 0);
        expect(&ring.full[0], 256);
        load_bytes(ring.tile[0], in, 256, &ring.full[0]);
    }
    wait(&ring.full[0], 1);
}

PAIR(wgmma_without_fence, 1, 1, 128) {
    __shared__ alignas(128) float tile[512];
    float sums[4] = {};
    for (int i = T; i < 512; i += 128) tile[i] = in[i];
    if (FIXED) proxy_fence();
    __syncthreads();
    multiply(sums, tile);
    out[T] = sums[0];
}

PAIR(wgmma_before_arrival, 1, 1, 128) {
    __shared__ alignas(128) float tile[512];
    __shared__ uint64_t bar;
    float sums[4] = {};
    if (T == 0) init(&bar, 1), expect(&bar, sizeof(tile)), load_bytes(tile, in, sizeof(tile), &bar);
    __syncthreads();
    if (FIXED || T < 64) wait(&bar, 0);
    multiply(sums, tile);
    out[T] = sums[0];
}

PAIR(reload_under_wgmma, 1, 1, 256) {
    __shared__ alignas(128) float tile[512];
    __shared__ uint64_t full, empty;
    float sums[4] = {};
    if (T == 0) init(&full, 1), init(&empty, 1);
    __syncthreads();
    for (int i = 0; i < 2; i++) {
        if (T == 128) {
            wait(&empty, i ^ 1);
            expect(&full, sizeof(tile)), load_bytes(tile, in + 512 * i, sizeof(tile), &full);
        } else if (T < 128) {
            wait(&full, i);
            asm volatile("bar.sync 1, 128;" ::: "memory");
            multiply(sums, tile, FIXED ? nullptr : &empty);
            if (FIXED && T == 0) arrive(&empty);
        }
    }
    out[T] = sums[0];
}

IDIOM(volatile_hand_over, 1, 1, 64) {
    __shared__ float tile[32];
    __shared__ volatile int filled, emptied;
    if (T == 0) filled = emptied = 0;
    __syncthreads();
    for (int i = 0; i < n; i++) {
        if (T < 32) {
            while (emptied != i) {}
            tile[T] = in[32 * i + T];
            __threadfence_block();
            if (T == 0) filled = i + 1;
        } else {
            while (filled != i + 1) {}
            out[32 * i + T % 32] = tile[63 - T];
            __threadfence_block();
            if (T == 32) emptied = i + 1;
        }
    }
}

IDIOM(everyone_writes_the_same, 6, 1, 96) {
    __shared__ float scale;
    __shared__ int any;
    if (T == 0) any = 0;
    scale = in[0];
    out[96 * B + T] = scale;
    __syncthreads();
    if (T % 3 == 0) any = 1;
    __syncthreads();
    scratch[0] = any;
}

IDIOM(volatile_last_warp, 1, 1, 64) {
    __shared__ float sums[64];
    sums[T] = in[T];
    __syncthreads();
    volatile float *seen = sums;
    for (int step = 32; T < 32 && step > 0; step /= 2) seen[T] += seen[T + step];
    if (T == 0) out[0] = sums[0];
}

IDIOM(tree_with_syncwarp, 1, 1, 32) {
    __shared__ float sums[32];
    sums[T] = in[T];
    for (int step = 16; step > 0; step /= 2) {
        __syncwarp();
        if (T < step) sums[T] += sums[T + step];
    }
    if (T == 0) out[0] = sums[0];
}

IDIOM(last_block_done, 20, 1, 64) {
    __shared__ bool is_last;
    if (T == 0) {
        scratch[1 + B] = __float_as_int(in[B]);
        __threadfence();
        is_last = atomicAdd(&scratch[0], 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && T < gridDim.x) out[T] = __int_as_float(scratch[1 + T]);
    if (is_last && T == 0) scratch[0] = 0;
}

IDIOM(chain_of_blocks, 20, 1, 32) {
    if (T == 0) {
        while (B > 0 && *(volatile int *)&scratch[B - 1] == 0) {}
        out[B] = in[B] + (B > 0 ? out[B - 1] + out[0] : 0);
        __threadfence();
        scratch[B] = 1;
    }
}

IDIOM(lock, 4, 1, 64) {
    if (T % 32 == 0) {
        while (atomicCAS(&scratch[0], 0, 1) != 0) {}
        __threadfence();
        scratch[1] += n;
        __threadfence();
        atomicExch(&scratch[0], 0);
    }
}

IDIOM(first_looks, 4, 1, 64) {
    __shared__ int largest;
    if (T == 0) largest = 0;
    __syncthreads();
    const int value = __float_as_int(in[64 * B + T]);
    if (value > largest) atomicMax(&largest, value);
    for (int old = scratch[0], seen = ~old; seen != old;) {
        seen = old;
        old = atomicCAS(&scratch[0], seen, seen ^ value);
    }
    __syncthreads();
    out[64 * B + T] = largest;
}

IDIOM(queue_by_atomics, 4, 1, 64) {
    __shared__ float kept[64];
    __shared__ int count, start;
    if (T == 0) count = 0;
    __syncthreads();
    if (T % 3 == 0) kept[atomicAdd(&count, 1)] = in[T];
    __syncthreads();
    if (T == 0) start = atomicAdd(&scratch[0], count);
    __syncthreads();
    if (T < count) out[start + T] = kept[T];
}

IDIOM(garbage_is_dropped, 1, 1, 64) {
    __shared__ float tile[64];
    __shared__ uint16_t halves[64][2];
    if (T < 8 * n) tile[T] = in[T];
    halves[T][0] = T;
    __syncthreads();
    const float garbage = *(volatile float *)&tile[T], wave = sinf(garbage);
    out[T] = T < 8 * n ? wave : 0;
    out[64 + T] = garbage * (T < 8 * n);
    out[128 + T] = *(volatile uint32_t *)halves[T] & 0xffff;
    scratch[T] = *(volatile int *)halves[T];
}

IDIOM(set_in_one_lane, 1, 1, 64) {
    float first, maybe;
    if (T % 32 == 0) first = in[T];
    if (T < n) maybe = in[T];
    out[T] = __shfl_sync(~0u, first, 0);
    if (T + 1 < n) out[64 + T] = maybe;
}

IDIOM(small_copies_on_an_mbarrier, 1, 1, 64) {
    __shared__ float tile[32];
    __shared__ uint64_t bar;
    if (T == 0) init(&bar, 32);
    __syncthreads();
    if (T < 32) {
        copy_small(&tile[T], &in[T]);
        PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(shared(&bar)));
    }
    wait(&bar, 0);
    out[T] = tile[T / 2];
}

IDIOM(ragged_small_copies, 1, 1, 64) {
    __shared__ float tile[5][64];
    for (int i = 0; i <= T % 5; i++) copy_small(&tile[i][T], &in[T]), commit_small();
    wait_small<1>();
    if (T % 5 > 0) out[T] = tile[T % 5 - 1][T];
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    out[64 + T] = tile[0][63 - T];
}

// Nearly every instruction touches shared memory.
IDIOM(tiled_product, 2, 1, 256) {
    __shared__ float left[16][16], right[16][16];
    float sum = 0;
    for (int step = 0; step < 4 * n; step++) {
        left[T / 16][T % 16] = in[(256 * step + T) % 4096];
        right[T / 16][T % 16] = in[(256 * B + step + T) % 4096];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[T / 16][k] * right[k][T % 16];
        __syncthreads();
    }
    if (B < 16) out[256 * B + T] = sum;
}

// Of the lanes that read one word, all but the first race with its write.
PAIR(one_word_for_many_lanes, 1, 1, 32) {
    __shared__ float words[2];
    if (T < 2) words[T] = in[T];
    __syncthreads();
    out[T] = words[T / 16];
    if (FIXED) __syncwarp();
    if (T == 0) words[0] = in[2];
    __syncthreads();
    out[32 + T] = words[0];
}

// Each of these is flawed only where a short path could pass over it.
#define FLAW IDIOM

FLAW(one_lane_copies_twice, 1, 1, 32) {
    __shared__ float tile[32];
    copy_small(&tile[T], &in[T]);
    copy_small(&tile[T], &in[32 + T]);
    asm volatile("cp.async.wait_all;" ::: "memory");
    out[T] = tile[T];
}

FLAW(later_lanes_still_add, 1, 1, 32) {
    __shared__ int count;
    if (T == 0) count = 0;
    __syncwarp();
    atomicAdd(&count, __float_as_int(in[T]));
    if (T < 8) __syncwarp(0xff);
    if (T == 0) out[0] = count;
}

FLAW(later_lanes_miss_the_clearing, 1, 1, 32) {
    __shared__ int count;
    if (T < 8) count = 0;
    asm volatile("" ::: "memory");
    atomicAdd(&count, __float_as_int(in[T]));
    __syncwarp();
    out[T] = count;
}

FLAW(last_lanes_overlap, 1, 1, 64) {
    out[T < 32 ? 5 + T : 2 + T] = in[T];
}

// In each of these nvcc makes every thread load a variable that the source lets only one read.
// The flaws let a second thread read it.
INLINE void keep_order() { asm volatile("" ::: "memory"); }

PAIR(lifted_into_a_condition, 1, 1, 96) {
    __shared__ int polls;
    if (T == 0) polls = __float_as_int(in[0]);
    keep_order();
    if (T == (FIXED ? 0 : 40) && polls > 1000) out[n] = 1;
}

PAIR(lifted_into_an_address, 1, 1, 96) {
    __shared__ int row;
    if (T == 0) row = 0;
#pragma unroll 1
    for (int i = T; i < 96 * n; i += 96) {
        keep_order();
        const int j = T == (FIXED ? 0 : 7) ? row : i;
        out[j] = in[j];
        if (T == 0) row = j + 96;
    }
}

// The write comes last, after warps on both sides of the reader's have loaded too.
PAIR(lifted_before_a_write, 1, 1, 160) {
    __shared__ float scale;
    if (T == 0) scale = in[0];
    __syncthreads();
    float value = in[T];
    if (T == (FIXED ? 159 : 70)) value += scale;
    out[T] = value;
    keep_order();
    if (T == 159) scale = in[1];
    __syncthreads();
    out[160 + T] = scale;
}

PAIR(lifted_out_of_a_loop, 1, 1, 64) {
    __shared__ int limit;
    if (T == 0) limit = n;
    keep_order();
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        if (T == (FIXED ? 0 : 33)) out[i] = in[i] * limit;
    }
}

PAIR(lifted_beside_a_neighbour, 1, 1, 64) {
    __shared__ float2 pair;
    if (T == 0) pair.x = in[0];
    __syncthreads();
    if (T == 0) pair.y = in[1];
    keep_order();
    const float2 both = pair;
    out[T] = T == (FIXED ? 0 : 1) ? both.x + both.y : both.x;
}

PAIR(lifted_across_blocks, 3, 1, 32) {
    if (B == 0 && T == 0) totals[0][0] = n;
    keep_order();
    out[32 * B + T] = B == (FIXED ? 0 : 2) && T == 0 ? totals[0][0] : 0;
}

PAIR(used_after_a_barrier, 1, 1, 64) {
    __shared__ float total;
    if (T == 0) total = in[0];
    __syncthreads();
    const float old = total;
    if (FIXED) __syncthreads();
    keep_order();
    if (T == 63) total = in[1];
    __syncthreads();
    if (T < 8 * n) out[T] = old + total;
}

IDIOM(owners_take_turns, 1, 1, 64) {
    __shared__ float carry;
    if (T == 0) carry = 0;
    float sum = in[T];
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        __syncthreads();
        if (T == 20 * i) sum += carry;
        keep_order();
        if (T == 20 * i) carry = sum;
    }
    out[T] = sum;
}

// The second block spends its allowance on shared memory, the input and an output.
__device__ float staged[2][1 << 17];
__device__ int bins[4096];

INLINE void long_work(const float *in) {
    __shared__ float tile[256];
    float sum = 0;
    for (int i = 0; i < 300; i++) {
        sum += in[(256 * i + T) % 4096];
        *(volatile float *)&tile[T] = sum;
        staged[B][256 * i + T] = sum;
    }
}

PAIR(flush_after_long_work, 2, 1, 256) {
    long_work(in);
    for (int i = T; i < 4096; i += 256) {
        if (i % (7 + 4 * B) == 0 && FIXED) atomicAdd(&bins[i], n);
        if (i % (7 + 4 * B) == 0 && !FIXED) bins[i] += n;
    }
}

PAIR(read_after_long_work, 2, 1, 256) {
    if (T == 0) scratch[B] = n + B;
    long_work(in);
    if (T == 0) out[B] = scratch[FIXED ? B : 0];
}

IDIOM(flag_after_long_work, 2, 1, 256) {
    long_work(in);
    if (T == 0) {
        while (atomicCAS(&scratch[0], 0, 1) != 0) {}
        scratch[1] += n;
        __threadfence();
        atomicExch(&scratch[0], 0);
    }
}

IDIOM(same_table_after_long_work, 2, 1, 256) {
    long_work(in);
#pragma unroll 1
    for (int i = T; i < 1024 * n; i += 256) bins[i] = i;
    __syncthreads();
    out[256 * B + T] = bins[4095 - T];
}

PAIR(ticket_as_an_address, 1, 1, 32) {
    __shared__ unsigned next;
    if (FIXED) next = 0;
    __syncwarp();
    const unsigned ticket = atomicAdd(&next, 1);
    if (T == 9) out[ticket % 64] = in[0];
}

PAIR(tile_counter_never_cleared, 1, 1, 64) {
    __shared__ int next, taken;
    if (FIXED && T == 0) next = 0;
    for (;;) {
        __syncthreads();
        if (T == 0) taken = atomicAdd(&next, 1);
        __syncthreads();
        if (taken >= n) break;
        out[64 * taken + T] = in[T];
    }
}

PAIR(last_thread_never_found, 1, 1, 64) {
    __shared__ int done;
    if (FIXED) done = 0;
    __syncthreads();
    if (atomicAdd(&done, 1) == 63) out[0] = in[0];
}

IDIOM(tickets_that_do_not_matter, 1, 1, 64) {
    __shared__ unsigned counts[3], halves[1];
    if (T < 2) counts[T] = 0;
    if (T == 0) *(uint16_t *)halves = 0;
    __syncthreads();
    // The third count is for the threads that have nothing to count.
    const unsigned rank = atomicAdd(&counts[T % 3], 1);
    if (T % 3 < 2) out[32 * (T % 3) + rank] = in[T];
    if ((atomicAdd(halves, 1) & 0xffff) == 63) out[64] = 1;
}

PAIR(ticket_leads_out_of_bounds, 1, 1, 1) {
    __shared__ unsigned next;
    if (FIXED) next = 0;
    out[0] = in[atomicAdd(&next, 1) < 9 ? n : 1 << 28];
}

PAIR(volatile_sum, 1, 1, 128) {
    __shared__ int sum;
    if (T == 0) sum = 0;
    __syncthreads();
    if (T % 32 == 0 && FIXED) atomicAdd(&sum, n);
    if (T % 32 == 0 && !FIXED) *(volatile int *)&sum += n;
    __syncthreads();
    out[T] = sum;
}

PAIR(volatile_sum_of_blocks, 40, 1, 1) {
    if (FIXED) atomicAdd(&totals[0][1], n);
    else *(volatile int *)&totals[0][1] += n;
}

// Each update lies between two atomics on one counter, as it would under a lock.
PAIR(sum_between_tickets, 4, 1, 1) {
    for (int i; (i = atomicAdd(&scratch[0], 1)) < 3 * n;) {
        if (FIXED) atomicAdd(&totals[1][0], i + 1);
        else totals[1][0] += i + 1;
    }
}

IDIOM(volatile_turns, 1, 1, 96) {
    __shared__ volatile int turn, sum;
    if (T == 0) turn = sum = 0;
    __syncthreads();
    if (T % 32 == 0) {
        while (turn != T / 32) {}
        sum += n;
        turn++;
    }
}

IDIOM(volatile_bit_set_by_all, 1, 1, 96) {
    __shared__ volatile int any;
    if (T == 0) any = 0;
    __syncthreads();
    any |= n;
}

PAIR(shuffle_after_return, 1, 1, 32) {
    if (!FIXED && T >= 5 * n) return;
    float sum = T < 5 * n ? in[T] : 0;
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (T == 0) out[0] = sum;
}

IDIOM(absent_lanes_are_dropped, 1, 1, 20) {
    const float next = __shfl_down_sync(0xfffff, in[T], 1);
    out[T] = T < 19 ? next : 0;
}

FLAW(volatile_bits_of_each_warp, 1, 1, 96) {
    __shared__ volatile int seen;
    if (T == 0) seen = 0;
    __syncthreads();
    seen |= 1 << T / 32;
}

PAIR(lock_without_an_atomic, 4, 1, 1) {
    while (FIXED ? atomicExch(&scratch[0], 1) : *(volatile int *)&scratch[0]) {}
    *(volatile int *)&scratch[0] = 1;
    totals[0][0] += n;
    __threadfence();
    *(volatile int *)&scratch[0] = 0;
}

PAIR(warp_sum_of_unwritten_slots, 1, 1, 32) {
    __shared__ int sums[32];
    if (FIXED || T < n) sums[T] = T;
    __syncwarp();
    scratch[T] = __reduce_add_sync(~0u, *(volatile int *)&sums[T]);
}

PAIR(small_copies_never_committed, 1, 1, 32) {
    __shared__ float tile[32];
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        copy_small(&tile[T], &in[32 * i + T]);
        if (FIXED) commit_small();
        wait_small<0>();
        out[32 * i + T] = tile[T];
    }
}

IDIOM(total_advanced_by_all, 1, 1, 96) {
    __shared__ volatile int total;
    if (T == 0) total = 0;
    __syncthreads();
    const int before = total;
    __syncthreads();
    total = before + n;
}

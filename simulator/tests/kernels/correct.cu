// Correct pipelines, each built differently. All copy `tiles` tiles of 2 KB with 96 threads a block.
#include <cuda/barrier>

#include "tma.cuh"

#define PIPELINE(name) KERNEL name(MAP from, MAP to, uint32_t *out, int tiles)
#define FOR_TILES for (int i = 0, t = blockIdx.x; t < tiles; i++, t += gridDim.x)
#define RING __shared__ alignas(128) uint32_t ring[STAGES][WORDS]
const int BYTES = 2048, WORDS = BYTES / 4, ROWS = 4, STAGES = 3;

INLINE void set_up(uint64_t *bars, int count) {
    if (threadIdx.x < STAGES) init(bars + threadIdx.x, count);
    __syncthreads();
}

template <int CONSUMER> INLINE void produce_and_consume(const Map &from, const Map &to, int tiles) {
    RING;
    __shared__ uint64_t full[STAGES], empty[STAGES];
    set_up(full, 1), set_up(empty, 1);
    if (threadIdx.x == 0) FOR_TILES {
        wait(empty + i % STAGES, ~(i / STAGES) & 1);
        load(ring[i % STAGES], from, 0, t * ROWS, full + i % STAGES);
        expect(full + i % STAGES, BYTES);
    }
    if (threadIdx.x == CONSUMER) FOR_TILES {
        wait(full + i % STAGES, i / STAGES & 1);
        store(to, 0, t * ROWS, ring[i % STAGES]), commit(), drain<1>();
        if (i > 0) arrive(empty + (i - 1) % STAGES);
    }
    drain<0>();
}

PIPELINE(two_warps) { produce_and_consume<32>(from, to, tiles); }
PIPELINE(two_lanes_of_one_warp) { produce_and_consume<1>(from, to, tiles); }

PIPELINE(ordinary_consumers) {
    RING;
    __shared__ uint64_t full[STAGES], empty[STAGES];
    set_up(full, 1), set_up(empty, 2);
    FOR_TILES {
        const int s = i % STAGES, lap = i / STAGES;
        if (threadIdx.x == 64) {
            wait(empty + s, ~lap & 1), proxy_fence();
            expect(full + s, BYTES), load(ring[s], from, 0, t * ROWS, full + s);
        } else if (threadIdx.x < 64) {
            wait(full + s, lap & 1);
            for (int w = threadIdx.x; w < WORDS; w += 64) out[t * WORDS + w] = ring[s][w];
            __syncwarp();
            if (threadIdx.x % 32 == 0) arrive(empty + s);
        }
    }
}

PIPELINE(volatile_flags) {
    RING;
    __shared__ uint64_t full[STAGES];
    __shared__ volatile int landed, stored;
    if (threadIdx.x == 0) landed = stored = 0;
    set_up(full, 1);
    if (threadIdx.x % 32 == 0) FOR_TILES {
        if (threadIdx.x == 0) {
            while (stored <= i - STAGES) __nanosleep(20);
            expect(full + i % STAGES, BYTES), load(ring[i % STAGES], from, 0, t * ROWS, full + i % STAGES);
        } else if (threadIdx.x == 32) {
            while (!test(full + i % STAGES, i / STAGES & 1)) {}
            __threadfence_block();
            landed = i + 1;
        } else {
            while (landed <= i) {}
            store(to, 0, t * ROWS, ring[i % STAGES]), commit(), drain<0>();
            __threadfence_block();
            stored = i + 1;
        }
    }
}

PIPELINE(library_barrier) {
    RING;
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0) init(&barrier, blockDim.x);
    __syncthreads();
    FOR_TILES {
        if (threadIdx.x == 0) load(ring[0], from, 0, t * ROWS, cuda::device::barrier_native_handle(barrier));
        barrier.wait(threadIdx.x == 0 ? cuda::device::barrier_arrive_tx(barrier, 1, BYTES) : barrier.arrive());
        for (int w = threadIdx.x; w < WORDS; w += blockDim.x) ring[1][w] = ring[0][w];
        proxy_fence();
        __syncthreads();
        if (threadIdx.x == 0) store(to, 0, t * ROWS, ring[1]), commit(), drain<0>();
    }
}

__device__ int next_tile;
PIPELINE(atomic_tile_counter) {
    RING;
    __shared__ uint64_t full[STAGES];
    set_up(full, 1);
    const int warp = threadIdx.x / 32;
    for (int parity = 0;; parity ^= 1) {
        int t, is_leader;
        asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p; }" : "=r"(is_leader));
        if (is_leader) t = atomicAdd(&next_tile, 1);
        if ((t = __shfl_sync(-1, t, 0)) >= tiles) return;
        if (is_leader) {
            expect(full + warp, BYTES), load(ring[warp], from, 0, t * ROWS, full + warp), wait(full + warp, parity);
            store(to, 0, t * ROWS, ring[warp]), commit(), drain<0>();
        }
    }
}

// Rank 0 loads each tile into both blocks, and they take turns to store it.
PIPELINE(__cluster_dims__(2) multicast) {
    RING;
    __shared__ uint64_t full[STAGES];
    set_up(full, 1);
    for (int i = 0, t = blockIdx.x / 2; t < tiles; i++, t += gridDim.x / 2) {
        if (threadIdx.x == 0) expect(full, BYTES);
        cluster_sync();
        if (threadIdx.x == 0 && blockIdx.x % 2 == 0)
            PTX("cp.async.bulk.tensor.2d.multicast::cluster.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, %2}], [%3], 3;",
                "r"(shared(ring)), "l"(&from), "r"(t * ROWS), "r"(shared(full)));
        wait(full, i & 1);
        if (threadIdx.x == 5 && blockIdx.x % 2 == i % 2) store(to, 0, t * ROWS, ring), commit(), drain<0>();
    }
    cluster_sync();
}

// libcu++'s wait counts its attempts and reads a timer, so its state never repeats.
PIPELINE(library_barrier_that_hangs) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0) init(&barrier, blockDim.x + 1);
    __syncthreads();
    barrier.arrive_and_wait();
}

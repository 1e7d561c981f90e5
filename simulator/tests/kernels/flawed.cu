// One flaw a kernel. Each should copy two tiles of 16 KB from `from` to `to` or to `out`.
#include "tma.cuh"

#define FLAWED(name) KERNEL name(MAP from, MAP to, uint32_t *out)
const int BYTES = 16384, WORDS = BYTES / 4, ROWS = 32;
#define BUFFER __shared__ alignas(128) uint32_t tile[WORDS]; __shared__ uint64_t bar

INLINE void set_up(uint64_t *bar, int count) {
    if (threadIdx.x == 0) init(bar, count);
    __syncthreads();
}

FLAWED(too_many_bytes) {
    BUFFER;
    set_up(&bar, 1);
    if (threadIdx.x == 0) {
        expect(&bar, 2 * BYTES);
        load(tile, from, 0, 0, &bar);
    }
    if (threadIdx.x == 32) wait(&bar, 0);
    __syncthreads();
}

FLAWED(too_few_bytes) {
    BUFFER;
    set_up(&bar, 1);
    if (threadIdx.x == 0) expect(&bar, BYTES / 2), load(tile, from, 0, 0, &bar);
    wait(&bar, 0);
}

FLAWED(every_thread_loads) {
    BUFFER;
    set_up(&bar, 1);
    expect(&bar, BYTES), load(tile, from, 0, 0, &bar);
}

FLAWED(too_few_arrivals) {
    BUFFER;
    set_up(&bar, 64);
    if (threadIdx.x < 32) arrive(&bar);
    while (!test(&bar, 0)) {}
}

FLAWED(flag_never_set) {
    __shared__ volatile int flags[2];
    flags[threadIdx.x / 32] = 0;
    __syncthreads();
    if (threadIdx.x == 0) flags[0] = 1;
    while (flags[1] == 0) {}
}

FLAWED(never_initialised) {
    BUFFER;
    wait(&bar, 0);
    out[0] = tile[0];
}

FLAWED(stale_parity) {
    BUFFER;
    set_up(&bar, 1);
    for (int t = 0; t < 2 && threadIdx.x == 0; t++) {
        expect(&bar, BYTES);
        load(tile, from, 0, t * ROWS, &bar);
        wait(&bar, 0);
        store(to, 0, t * ROWS, tile);
        commit(), drain<0>();
    }
}

FLAWED(only_one_lane_waits) {
    __shared__ alignas(128) uint32_t tiles[2 * WORDS];
    __shared__ uint64_t bar;
    if (threadIdx.x >= 32) return;
    if (threadIdx.x == 0) {
        init(&bar, 1), expect(&bar, 2 * BYTES);
        for (int t = 0; t < 2; t++) load(tiles + t * WORDS, from, 0, t * ROWS, &bar);
        wait(&bar, 0);
    }
    for (int i = threadIdx.x; i < 2 * WORDS; i += 32) out[i] = tiles[i];
}

FLAWED(shallow_wait_group) {
    BUFFER;
    set_up(&bar, 1);
    for (int t = 0; t < 2 && threadIdx.x == 0; t++) {
        expect(&bar, BYTES);
        load(tile, from, 0, t * ROWS, &bar);
        wait(&bar, t);
        store(to, 0, t * ROWS, tile);
        commit(), drain<1>();
    }
    drain<0>();
}

FLAWED(loader_ignores_storer) {
    BUFFER;
    set_up(&bar, 1);
    for (int t = 0; t < 2; t++) {
        if (threadIdx.x == 32) {
            expect(&bar, BYTES);
            load(tile, from, 0, t * ROWS, &bar);
        }
        if (threadIdx.x == 0) {
            wait(&bar, t);
            store(to, 0, t * ROWS, tile);
        }
        __syncthreads();
        if (threadIdx.x == 0) commit(), drain<0>();
    }
}

FLAWED(store_without_fence) {
    __shared__ alignas(128) uint32_t copy[WORDS];
    BUFFER;
    set_up(&bar, 1);
    for (int t = 0; t < 2; t++) {
        if (threadIdx.x == 0) proxy_fence(), expect(&bar, BYTES), load(tile, from, 0, t * ROWS, &bar);
        wait(&bar, t);
        for (int i = threadIdx.x; i < WORDS; i += 64) copy[i] = tile[i];
        __syncthreads();
        if (threadIdx.x == 0) store(to, 0, t * ROWS, copy), commit(), drain<0>();
        __syncthreads();
    }
}

FLAWED(one_lane_commits) {
    __shared__ alignas(128) uint32_t tiles[2][WORDS];
    __shared__ uint64_t bar;
    set_up(&bar, 2);
    if (threadIdx.x >= 2) return;
    expect(&bar, BYTES), load(tiles[threadIdx.x], from, 0, threadIdx.x * ROWS, &bar);
    wait(&bar, 0);
    store(to, 0, threadIdx.x * ROWS, tiles[threadIdx.x]);
    if (threadIdx.x == 0) commit(), drain<0>();
}

FLAWED(surplus_load) {
    BUFFER;
    set_up(&bar, 1);
    for (int t = 0; t < 3 && threadIdx.x == 0; t++) {
        expect(&bar, BYTES);
        load(tile, from, 0, t * ROWS, &bar);
        if (t < 2) wait(&bar, t), store(to, 0, t * ROWS, tile), commit(), drain<0>();
    }
}

FLAWED(syncwarp_after_init) {
    __shared__ alignas(128) uint32_t tiles[2][WORDS];
    __shared__ uint64_t bars[2];
    const int warp = threadIdx.x / 32;
    if (threadIdx.x == 32) init(&bars[0], 1), init(&bars[1], 1);
    __syncwarp();
    if (threadIdx.x % 32 != 0) return;
    expect(&bars[warp], BYTES), load(tiles[warp], from, 0, warp * ROWS, &bars[warp]), wait(&bars[warp], 0);
    store(to, 0, warp * ROWS, tiles[warp]), commit(), drain<0>();
}

FLAWED(misaligned_tile) {
    BUFFER;
    set_up(&bar, 1);
    load(tile + 4, from, 0, 0, &bar);
}

FLAWED(past_shared_memory) {
    extern __shared__ uint32_t unrequested[];
    unrequested[threadIdx.x] = 1;
}

FLAWED(past_the_output) {
    out[2 * WORDS + threadIdx.x] = 1;
}

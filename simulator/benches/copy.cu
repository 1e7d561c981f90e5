// Copies in the shapes that teams really launch. Tiles are numbered along a row of tiles first.
#include "tma.cuh"

struct Tiling {
    int count, across, width, height;
    // The destination is this many tiles on, which makes every byte wrong.
    int shift;

    INLINE int bytes() const { return 2 * width * height; }
    INLINE void load(void *tile, const Map &map, int t, uint64_t *bar) const {
        expect(bar, bytes());
        ::load(tile, map, t % across * width, t / across * height, bar);
    }
    INLINE void store(const Map &map, int t, void *tile) const {
        t = (t + shift) % count;
        ::store(map, t % across * width, t / across * height, tile);
        commit();
    }
};

extern __shared__ __align__(128) char tiles[];

// Warp 0 loads and warp 1 stores, through a ring of buffers.
KERNEL ring(MAP from, MAP to, Tiling tiling, int stages) {
    uint64_t *full = (uint64_t *)(tiles + stages * tiling.bytes()), *empty = full + stages;
    for (int s = threadIdx.x; s < 2 * stages; s += blockDim.x) init(full + s, 1);
    __syncthreads();
    for (int i = 0, t = blockIdx.x; t < tiling.count; i++, t += gridDim.x) {
        const int s = i % stages, lap = i / stages;
        if (threadIdx.x == 0) {
            wait(empty + s, ~lap & 1);
            tiling.load(tiles + s * tiling.bytes(), from, t, full + s);
        } else if (threadIdx.x == 32) {
            wait(full + s, lap & 1);
            tiling.store(to, t, tiles + s * tiling.bytes());
            drain<2>();
            if (i >= 2) arrive(empty + (i - 2) % stages);
        }
    }
    drain<0>();
}

// Every thread waits for every tile, and the block synchronises after each.
KERNEL lockstep(MAP from, MAP to, Tiling tiling) {
    __shared__ uint64_t bar;
    if (threadIdx.x == 0) init(&bar, 1);
    __syncthreads();
    for (int i = 0, t = blockIdx.x; t < tiling.count; i++, t += gridDim.x) {
        if (threadIdx.x == 0) tiling.load(tiles, from, t, &bar);
        wait(&bar, i & 1);
        if (threadIdx.x == 0) {
            tiling.store(to, t, tiles);
            drain<0>();
        }
        __syncthreads();
    }
}

// Two warps hand buffers over through volatile counters.
KERNEL flags(MAP from, MAP to, Tiling tiling, int stages) {
    __shared__ volatile int issued, stored;
    uint64_t *full = (uint64_t *)(tiles + stages * tiling.bytes());
    for (int s = threadIdx.x; s < stages; s += blockDim.x) init(full + s, 1);
    if (threadIdx.x == 0) issued = stored = 0;
    __syncthreads();
    if (threadIdx.x % 32 != 0) return;
    for (int i = 0, t = blockIdx.x; t < tiling.count; i++, t += gridDim.x) {
        const int s = i % stages;
        if (threadIdx.x == 0) {
            while (stored <= i - stages) {}
            tiling.load(tiles + s * tiling.bytes(), from, t, full + s);
            issued = i + 1;
        } else {
            while (issued <= i) {}
            wait(full + s, i / stages & 1);
            tiling.store(to, t, tiles + s * tiling.bytes());
            drain<0>();
            stored = i + 1;
        }
    }
}

// A short-lived block of 32 by 2 threads for every few tiles.
KERNEL many_blocks(MAP from, MAP to, Tiling tiling, int stages) {
    __shared__ uint64_t full[8];
    if (threadIdx.y == 0 && threadIdx.x < stages) init(full + threadIdx.x, 1);
    __syncthreads();
    for (int s = 0; s < stages && threadIdx.x == 0; s++) {
        const int t = blockIdx.x * stages + s;
        if (threadIdx.y == 0) {
            tiling.load(tiles + s * tiling.bytes(), from, t, full + s);
        } else {
            wait(full + s, 0);
            tiling.store(to, t, tiles + s * tiling.bytes());
        }
    }
    drain<0>();
}

// One thread loads one tile and writes it out an element at a time.
KERNEL one_tile(MAP from, MAP, Tiling tiling, int, uint16_t *out) {
    __shared__ uint64_t bar;
    init(&bar, 1);
    tiling.load(tiles, from, 0, &bar);
    wait(&bar, 0);
    for (int i = 0; i < tiling.bytes() / 2; i++) out[i] = ((uint16_t *)tiles)[i];
}

// What a course's baseline does: a block for each tile, and ordinary loads and stores.
KERNEL ordinary(MAP, MAP, Tiling tiling, int, uint16_t *out, const uint16_t *in) {
    const int size = tiling.width * tiling.height, first = blockIdx.x * size;
    for (int i = first + threadIdx.x; i < first + size; i += blockDim.x) out[i] = in[i];
}

// Styles to which no constant is fitted. A name ends in a tile's row, its rows, the tiles across and the buffers.
#include "boxes.cuh"

// One tile a block, as in the programming guide: every thread arrives and waits.
STYLE(textbook) {
    t.set_up(t.bars(1), 1, blockDim.x);
    if (threadIdx.x == 0) t.in(0, blockIdx.x, t.bars(1)), expect(t.bars(1), T::BYTES);
    else arrive(t.bars(1));
    wait(t.bars(1), 0);
    t.fence();
    __syncthreads();
    if (threadIdx.x == 0) t.out(0, blockIdx.x), commit(), drain<0>();
}

// A serial loop over the grid, in which the whole block waits for the load.
STYLE(plodding) {
    t.set_up(t.bars(1), 1);
    for (int tile = blockIdx.x, phase = 0; tile < t.tiles; tile += gridDim.x, phase ^= 1) {
        if (threadIdx.x == 0) expect(t.bars(1), T::BYTES), t.in(0, tile, t.bars(1));
        wait(t.bars(1), phase);
        if (threadIdx.x == 0) t.fence(), t.out(0, tile), commit(), finish<0>();
        __syncthreads();
    }
}

// One thread fills all its buffers from the block's stretch, stores each as it lands, and waits for them all.
STYLE(chunked) {
    t.set_up(t.bars(T::N), T::N);
    if (threadIdx.x != 0) return;
    const int each = (t.tiles + gridDim.x - 1) / gridDim.x, end = min(t.tiles, int(blockIdx.x + 1) * each);
    for (int first = blockIdx.x * each, phase = 0; first < end; first += T::N, phase ^= 1) {
        const int count = min(T::N, end - first);
        for (int k = 0; k < count; k++) expect(t.bars(T::N) + k, T::BYTES), t.in(k, first + k, t.bars(T::N) + k);
        for (int k = 0; k < count; k++) wait(t.bars(T::N) + k, phase), t.out(k, first + k), commit();
        finish<0>();
    }
}

// A producer and a consumer, which keeps half of the ring's stores in flight.
STYLE(handshake) {
    constexpr int LAG = (T::N - 1) / 2;
    uint64_t *full = t.bars(T::N), *empty = full + T::N;
    t.set_up(full, 2 * T::N);
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, count = t.own_tiles();
    if (warp == 0 && lane == 0) {
        for (int i = 0, stage = 0, phase = 1; i < count; i++) {
            wait(empty + stage, phase);
            expect(full + stage, T::BYTES), t.in(stage, t.own_tile(i), full + stage);
            if (++stage == T::N) stage = 0, phase ^= 1;
        }
    }
    if (warp == 1 && lane == 0) {
        for (int i = 0; i < count; i++) {
            wait(full + i % T::N, i / T::N % 2);
            t.out(i % T::N, t.own_tile(i)), commit(), finish<LAG>();
            if (i >= LAG) arrive(empty + (i - LAG) % T::N);
        }
        finish<0>();
    }
}

// Each whole warp has two buffers, and starts the next load before it waits.
STYLE(twins) {
    const int warp = threadIdx.x / 32, warps = blockDim.x / 32, step = gridDim.x * warps;
    const bool leads = threadIdx.x % 32 == 0;
    uint64_t *bars = t.bars(2 * warps) + 2 * warp;
    t.set_up(t.bars(2 * warps), 2 * warps);
    int tile = blockIdx.x * warps + warp;
    if (leads && tile < t.tiles) expect(bars, T::BYTES), t.in(2 * warp, tile, bars);
    for (int i = 0; tile < t.tiles; i++, tile += step) {
        const int now = i & 1, next = now ^ 1;
        if (leads && tile + step < t.tiles) {
            drain<0>();
            expect(bars + next, T::BYTES), t.in(2 * warp + next, tile + step, bars + next);
        }
        wait(bars + now, i >> 1 & 1);
        __syncwarp();
        if (leads) t.out(2 * warp + now, tile), commit();
    }
    finish<0>();
}

// The last warp fills a ring, and the two before it take turns to empty it. N is even.
STYLE(dealer) {
    uint64_t *full = t.bars(T::N), *empty = full + T::N;
    t.set_up(full, 2 * T::N);
    const int role = blockDim.x / 32 - 1 - threadIdx.x / 32, count = t.own_tiles();
    if (role > 2 || threadIdx.x % 32 != 0) return;
    for (int i = role == 2; i < count; i += role ? 2 : 1) {
        const int stage = i % T::N, lap = i / T::N;
        if (role == 0) {
            while (lap > 0 && !try_wait(empty + stage, (lap - 1) & 1)) {}
            t.in(stage, t.own_tile(i), full + stage), expect(full + stage, T::BYTES);
        } else {
            while (!try_wait(full + stage, lap & 1)) {}
            t.out(stage, t.own_tile(i)), commit(), finish<0>(), arrive(empty + stage);
        }
    }
}

// Warp 0 loads half of the buffers while warp 1 stores the other half, and then the block meets. N is even.
STYLE(seesaw) {
    constexpr int HALF = T::N / 2;
    uint64_t *bars = t.bars(T::N);
    t.set_up(bars, 2);
    const int count = t.own_tiles(), rounds = (count + HALF - 1) / HALF;
    for (int round = 0; round <= rounds; round++) {
        const int side = round & 1, first = round * HALF;
        if (threadIdx.x == 0 && round < rounds) {
            expect(bars + side, min(HALF, count - first) * T::BYTES);
            for (int k = 0; k < HALF && first + k < count; k++) t.in(side * HALF + k, t.own_tile(first + k), bars + side);
        }
        if (threadIdx.x == 32 && round > 0) {
            wait(bars + !side, (round - 1) >> 1 & 1);
            for (int k = 0; k < HALF && first - HALF + k < count; k++) t.out(!side * HALF + k, t.own_tile(first - HALF + k));
            commit(), finish<0>();
        }
        __syncthreads();
    }
}

BOXES(textbook, 256, 2, 8, 1) BOXES(textbook, 64, 32, 1, 1)
BOXES(textbook, 128, 32, 1, 1) BOXES(textbook, 64, 256, 128, 1)
BOXES(plodding, 128, 4, 1, 1) BOXES(plodding, 64, 32, 256, 1)
BOXES(plodding, 256, 32, 2, 1) BOXES(plodding, 512, 64, 1, 1)
BOXES(chunked, 256, 2, 1, 12) BOXES(chunked, 128, 8, 1, 12)
BOXES(chunked, 32, 256, 1, 8) BOXES(chunked, 256, 64, 1, 8)
BOXES(handshake, 128, 4, 128, 4) BOXES(handshake, 512, 4, 1, 4)
BOXES(handshake, 32, 128, 1, 2) BOXES(handshake, 256, 128, 64, 4)
BOXES(twins, 128, 2, 1, 2) BOXES(twins, 64, 32, 1, 2)
BOXES(twins, 128, 64, 1, 2) BOXES(twins, 64, 256, 1, 2)
BOXES(dealer, 128, 2, 128, 12) BOXES(dealer, 32, 32, 256, 12)
BOXES(dealer, 128, 32, 1, 8) BOXES(dealer, 128, 256, 1, 4)
BOXES(seesaw, 256, 1, 1, 8) BOXES(seesaw, 16, 64, 1, 4)
BOXES(seesaw, 512, 16, 1, 6) BOXES(seesaw, 64, 256, 1, 8)

// More styles that the model is fitted to. A name ends in a tile's row, its rows, the tiles across and the buffers.
#include "boxes.cuh"

// A block moves N tiles under one barrier, and meets after each stage.
STYLE(once) {
    t.set_up(t.bars(T::N), 1);
    if (threadIdx.x == 0) {
        expect(t.bars(T::N), T::N * T::BYTES);
        for (int k = 0; k < T::N; k++) t.in(k, blockIdx.x * T::N + k, t.bars(T::N));
    }
    wait(t.bars(T::N), 0);
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int k = 0; k < T::N; k++) t.out(k, blockIdx.x * T::N + k);
        commit(), finish<0>();
    }
}

// The whole block goes round a ring, as in a matrix product.
STYLE(staged) {
    uint64_t *full = t.bars(T::N);
    t.set_up(full, T::N);
    const int count = t.own_tiles();
    auto fetch = [&](int i) {
        if (threadIdx.x == 0 && i < count) expect(full + i % T::N, T::BYTES), t.in(i % T::N, t.own_tile(i), full + i % T::N);
    };
    for (int i = 0; i < T::N; i++) fetch(i);
    for (int i = 0; i < count; i++) {
        while (!try_wait(full + i % T::N, i / T::N & 1)) {}
        if (threadIdx.x == 0) t.out(i % T::N, t.own_tile(i)), commit(), finish<0>();
        __syncthreads();
        fetch(i + T::N);
    }
}

// Half of the block loads and half stores. Every thread waits, and every storing thread arrives.
STYLE(groups) {
    uint64_t *full = t.bars(T::N), *empty = full + T::N;
    const int half = blockDim.x / 2, count = t.own_tiles();
    t.set_up(full, T::N), t.set_up(empty, T::N, half);
    if (threadIdx.x < half) {
        for (int i = 0; i < count; i++) {
            wait(empty + i % T::N, ~(i / T::N) & 1);
            PTX("bar.sync 1, %0;", "r"(half));
            if (threadIdx.x == 0) expect(full + i % T::N, T::BYTES), t.in(i % T::N, t.own_tile(i), full + i % T::N);
        }
    } else {
        for (int i = 0; i < count; i++) {
            wait(full + i % T::N, i / T::N & 1);
            if (threadIdx.x == half) t.out(i % T::N, t.own_tile(i)), commit(), finish<0>();
            arrive(empty + i % T::N);
        }
    }
}

// A loading warp and a storing warp, whose stages are two tiles each. The other lanes and warps wait at the end.
STYLE(doubles) {
    constexpr int STAGES = T::N / 2;
    uint64_t *full = t.bars(T::N), *empty = full + STAGES;
    t.set_up(full, T::N);
    const int each = (t.tiles / 2 + gridDim.x - 1) / gridDim.x, first = blockIdx.x * each;
    const int count = min(each, t.tiles / 2 - first);
    if (threadIdx.x == 0) {
        for (int i = 0; i < count; i++) {
            const int stage = i % STAGES;
            if (i >= STAGES) wait(empty + stage, (i / STAGES - 1) & 1);
            expect(full + stage, 2 * T::BYTES);
            for (int k = 0; k < 2; k++) t.in(2 * stage + k, 2 * (first + i) + k, full + stage);
        }
    } else if (threadIdx.x == 32) {
        for (int i = 0; i < count; i++) {
            const int stage = i % STAGES;
            wait(full + stage, i / STAGES & 1);
            t.fence();
            for (int k = 0; k < 2; k++) t.out(2 * stage + k, 2 * (first + i) + k);
            commit(), finish<0>(), arrive(empty + stage);
        }
    }
    __syncthreads();
}

// Each warp has one buffer, and sets its barrier up again for each tile.
STYLE(afresh) {
    const int warp = threadIdx.x / 32, warps = blockDim.x / 32;
    uint64_t *bar = t.bars(warps) + warp;
    for (int tile = blockIdx.x * warps + warp; tile < t.tiles; tile += gridDim.x * warps) {
        if (threadIdx.x % 32 == 0) {
            init(bar, 1), t.fence();
            t.in(warp, tile, bar), expect(bar, T::BYTES);
            wait(bar, 0);
            t.out(warp, tile), commit(), finish<0>();
        }
        __syncwarp();
    }
}

// The first half of the warps load and the second half store, with N buffers for each two, by polling.
STYLE(partners) {
    const int pairs = blockDim.x / 64, warp = threadIdx.x / 32, pair = warp % pairs;
    uint64_t *full = t.bars(pairs * T::N) + 2 * pair * T::N, *empty = full + T::N;
    t.set_up(t.bars(pairs * T::N), 2 * pairs * T::N);
    if (threadIdx.x % 32 != 0) return;
    for (int tile = blockIdx.x * pairs + pair, i = 0; tile < t.tiles; tile += gridDim.x * pairs, i++) {
        const int stage = i % T::N, lap = i / T::N;
        if (warp < pairs) {
            while (!test(empty + stage, ~lap & 1)) {}
            expect(full + stage, T::BYTES), t.in(pair * T::N + stage, tile, full + stage);
        } else {
            while (!test(full + stage, lap & 1)) {}
            t.out(pair * T::N + stage, tile), commit(), finish<0>(), arrive(empty + stage);
        }
    }
}

BOXES(once, 256, 1, 1, 1) BOXES(once, 128, 8, 16, 2) BOXES(once, 32, 128, 64, 1) BOXES(once, 128, 64, 128, 4)
BOXES(once, 16, 64, 1, 4) BOXES(once, 512, 128, 1, 1)
BOXES(staged, 64, 8, 1, 8) BOXES(staged, 256, 8, 32, 3) BOXES(staged, 64, 64, 32, 4) BOXES(staged, 256, 128, 1, 2)
BOXES(staged, 16, 256, 16, 6) BOXES(staged, 128, 64, 64, 24)
BOXES(groups, 512, 1, 1, 4) BOXES(groups, 128, 16, 1, 16) BOXES(groups, 128, 128, 32, 7) BOXES(groups, 32, 64, 256, 2)
BOXES(doubles, 256, 1, 1, 16) BOXES(doubles, 512, 2, 1, 4) BOXES(doubles, 64, 64, 8, 8) BOXES(doubles, 512, 32, 1, 14)
BOXES(afresh, 256, 2, 1, 1) BOXES(afresh, 128, 32, 64, 1) BOXES(afresh, 32, 64, 1, 1) BOXES(afresh, 512, 32, 4, 1)
BOXES(partners, 512, 1, 1, 4) BOXES(partners, 256, 8, 1, 2) BOXES(partners, 128, 64, 16, 3) BOXES(partners, 512, 64, 1, 1)

// More kernels that the model is fitted to, in the styles that people write. Most use 2-D maps.
#include "shape.cuh"

INLINE void fence_shared() { PTX("fence.proxy.async.shared::cta;"); }
INLINE int tile_x(const Shape &s, int t) { return (t & (s.across - 1)) * s.row_elements; }
INLINE int tile_y(const Shape &s, int t) { return (t >> (31 - __clz(s.across))) * s.rows; }
#define LOAD(stage, t, bar) load(pool + (stage) * s.tile_bytes, from, tile_x(s, t), tile_y(s, t), bar)
#define STORE(stage, t) store(to, tile_x(s, t), tile_y(s, t), pool + (stage) * s.tile_bytes)
INLINE uint3 tile_in_volume(const Shape &s, int t) {
    const uint32_t line = t >> (31 - __clz(s.across));
    return {uint32_t(tile_x(s, t)), (line & (s.down - 1)) * s.rows, (line >> (31 - __clz(s.down))) * s.planes};
}
#define BARS(buffers) ((uint64_t *)(pool + (buffers) * s.tile_bytes))

// Two buffers: the next tile's load starts before this tile's wait.
KERNEL ping_pong_2(PARAMETERS) {
    if (threadIdx.x != 0) return;
    uint64_t *bars = BARS(2);
    int phases[2] = {0, 0}, side = 0;
    init(bars, 1), init(bars + 1, 1), fence_shared();
    expect(bars, s.tile_bytes), LOAD(0, blockIdx.x, bars);
    for (int t = blockIdx.x; t < s.tiles; t += gridDim.x, side ^= 1) {
        if (t + gridDim.x < s.tiles) {
            finish<0>();
            LOAD(side ^ 1, t + gridDim.x, bars + (side ^ 1));
            expect(bars + (side ^ 1), s.tile_bytes);
        }
        wait(bars + side, phases[side]);
        phases[side] ^= 1;
        STORE(side, t), commit();
    }
    finish<0>();
}

// The next three spend as few instructions on a narrow tile as a kernel whose sizes are constants.
// Without them, the correction mistakes a short set-up for a sign of how the columns behave.
KERNEL lean_tile_2(PARAMETERS) {
    if (threadIdx.x != 0) return;
    init(BARS(1), 1), fence_shared();
    expect(BARS(1), s.tile_bytes), LOAD(0, blockIdx.x, BARS(1));
    wait(BARS(1), 0);
    STORE(0, blockIdx.x), commit(), drain<0>();
}

KERNEL lean_warps_2(PARAMETERS) {
    if (threadIdx.x % 32 != 0) return;
    const int warp = threadIdx.x / 32, warps = s.stages;
    uint64_t *bar = BARS(warps) + warp;
    init(bar, 1), fence_shared();
    for (int t = blockIdx.x * warps + warp, phase = 0; t < s.tiles; t += gridDim.x * warps, phase ^= 1) {
        expect(bar, s.tile_bytes), LOAD(warp, t, bar);
        wait(bar, phase);
        STORE(warp, t), commit(), drain<0>();
    }
}

KERNEL lean_ring_2(PARAMETERS) {
    if (threadIdx.x != 0) return;
    uint64_t *bars = BARS(s.stages);
    int ahead = blockIdx.x, stage = 0, phase = 0, last = -1;
#pragma unroll 1
    for (int k = 0; k < s.stages && ahead < s.tiles; k++, ahead += gridDim.x) {
        init(bars + k, 1), fence_shared();
        expect(bars + k, s.tile_bytes), LOAD(k, ahead, bars + k);
    }
    for (int t = blockIdx.x; t < s.tiles; t += gridDim.x) {
        wait(bars + stage, phase);
        STORE(stage, t), commit(), drain<1>();
        if (last >= 0 && ahead < s.tiles) {
            expect(bars + last, s.tile_bytes), LOAD(last, ahead, bars + last);
            ahead += gridDim.x;
        }
        last = stage;
        if (++stage == s.stages) stage = 0, phase ^= 1;
    }
    drain<0>();
}

// Each warp has a ring, and LAG of its buffers are spare: they wait for their stores, with no load in flight.
// In order 1 a warp has a stretch of tiles, and in order 3 it walks down one column of one band of the array.
// With a 3-D map, order 3 takes it through the planes instead.
template <int LAG, int RANK> INLINE void spare(const Map &from, const Map &to, const Shape &s) {
    if (threadIdx.x % 32 != 0) return;
    const int warps = (blockDim.x + 31) / 32, base = threadIdx.x / 32 * s.stages;
    int first = blockIdx.x * warps + threadIdx.x / 32, step = gridDim.x * warps, end = s.tiles;
    if (s.order != 0) {
        const int each = (s.tiles + step - 1) / step;
        step = s.order == 1 ? 1 : s.across * (RANK == 3 ? s.down : 1);
        first = (first & -step) * each + (first & (step - 1));
        end = min(end, first + each * step);
    }
    uint64_t *bars = BARS(warps * s.stages) + base;
#pragma unroll 1
    for (int k = 0; k < s.stages; k++) init(bars + k, 1);
    fence_shared();
    int ahead = first, in = 0, out = 0, phase = 0;
    auto fetch = [&] {
        expect(bars + in, s.tile_bytes);
        if (RANK == 2) LOAD(base + in, ahead, bars + in);
        if (RANK == 3) load(pool + (base + in) * s.tile_bytes, from, tile_in_volume(s, ahead), bars + in);
        ahead += step, in = in + 1 == s.stages ? 0 : in + 1;
    };
#pragma unroll 1
    for (int k = LAG; k < s.stages && ahead < end; k++) fetch();
    for (int t = first; t < end; t += step) {
        wait(bars + out, phase);
        if (RANK == 2) STORE(base + out, t);
        if (RANK == 3) store(to, tile_in_volume(s, t), pool + (base + out) * s.tile_bytes);
        commit(), drain<LAG>();
        if (ahead < end) fetch();
        if (++out == s.stages) out = 0, phase ^= 1;
    }
    drain<0>();
}
#define SPARE(LAG, RANK) KERNEL spare##LAG##_##RANK(PARAMETERS) { spare<LAG, RANK>(from, to, s); }
SPARE(0, 2) SPARE(1, 2) SPARE(2, 2) SPARE(4, 2) SPARE(0, 3) SPARE(1, 3) SPARE(2, 3)

// One barrier for a whole batch of tiles, which all leave in one group.
KERNEL batch_2(PARAMETERS) {
    uint64_t *bar = BARS(s.stages);
    if (threadIdx.x == 0) init(bar, 1), fence_shared();
    __syncthreads();
    for (int first = blockIdx.x * s.stages, phase = 0; first < s.tiles; first += gridDim.x * s.stages, phase ^= 1) {
        const int count = min(s.stages, s.tiles - first);
        if (threadIdx.x == 0) {
            expect(bar, count * s.tile_bytes);
            for (int k = 0; k < count; k++) LOAD(k, first + k, bar);
            wait(bar, phase);
            for (int k = 0; k < count; k++) STORE(k, first + k);
            commit(), finish<0>();
        }
        __syncthreads();
    }
}

// Every thread has a buffer and a barrier of its own.
KERNEL every_lane_2(PARAMETERS) {
    uint64_t *bar = BARS(blockDim.x) + threadIdx.x;
    init(bar, 1), fence_shared();
    for (int t = blockIdx.x * blockDim.x + threadIdx.x, lap = 0; t < s.tiles; t += gridDim.x * blockDim.x) {
        expect(bar, s.tile_bytes), LOAD(threadIdx.x, t, bar);
        wait(bar, lap++ & 1);
        STORE(threadIdx.x, t), commit(), drain<0>();
    }
}

// Warp 0 loads one half while warp 1 stores the other, and the block meets in between.
KERNEL halves_2(PARAMETERS) {
    uint64_t *bar = BARS(2);
    if (threadIdx.x == 0) init(bar, 1), fence_shared();
    __syncthreads();
    for (int t = blockIdx.x, i = 0; t < s.tiles + gridDim.x; t += gridDim.x, i++) {
        if (threadIdx.x == 0 && t < s.tiles) expect(bar, s.tile_bytes), LOAD(i & 1, t, bar), wait(bar, i & 1);
        if (threadIdx.x == 32 && i > 0) STORE(~i & 1, t - gridDim.x), commit(), finish<0>();
        __syncthreads();
    }
}

// Warp 0 fills a ring, and each other warp empties one of its buffers. Whole warps wait, by polling.
KERNEL fan_out_2(PARAMETERS) {
    const int warp = threadIdx.x / 32, stages = blockDim.x / 32 - 1;
    const bool leads = threadIdx.x % 32 == 0;
    uint64_t *full = BARS(stages), *empty = full + stages;
    if (threadIdx.x < 2 * stages) init(full + threadIdx.x, 1);
    fence_shared();
    __syncthreads();
    for (int i = max(warp - 1, 0); blockIdx.x + i * gridDim.x < s.tiles; i += warp ? stages : 1) {
        const int t = blockIdx.x + i * gridDim.x, stage = i % stages, lap = i / stages;
        while (!test((warp ? full : empty) + stage, (lap + !warp) & 1)) {}
        __syncwarp();
        if (leads && warp == 0) expect(full + stage, s.tile_bytes), LOAD(stage, t, full + stage);
        if (leads && warp != 0) STORE(stage, t), commit(), finish<0>(), arrive(empty + stage);
        __syncwarp();
    }
}

// A loading warp and a storing warp, with a volatile flag for each of six buffers.
KERNEL mailboxes_2(PARAMETERS) {
    uint64_t *full = BARS(6);
    volatile int *is_taken = (volatile int *)(full + 6);
    if (threadIdx.x < 6) init(full + threadIdx.x, 1), is_taken[threadIdx.x] = 0;
    fence_shared();
    __syncthreads();
    if (threadIdx.x % 32 != 0) return;
    for (int t = blockIdx.x, i = 0; t < s.tiles; t += gridDim.x, i++) {
        if (threadIdx.x == 0) {
            while (is_taken[i % 6]) {}
            is_taken[i % 6] = 1;
            __threadfence_block();
            expect(full + i % 6, s.tile_bytes), LOAD(i % 6, t, full + i % 6);
        } else {
            wait(full + i % 6, i / 6 % 2);
            STORE(i % 6, t), commit(), finish<0>();
            __threadfence_block();
            is_taken[i % 6] = 0;
        }
    }
}

// The TMA loads a dense tile, and ordinary stores write it out.
KERNEL stored_by_hand_2(PARAMETERS) {
    uint64_t *bar = BARS(1);
    if (threadIdx.x == 0) init(bar, 1), fence_shared();
    __syncthreads();
    for (int t = blockIdx.x, lap = 0; t < s.tiles; t += gridDim.x) {
        if (threadIdx.x == 0) expect(bar, s.tile_bytes), LOAD(0, t, bar);
        wait(bar, lap++ & 1);
        uint4 *out = (uint4 *)(dest + size_t(t) * s.tile_bytes);
        for (int k = threadIdx.x; k < s.tile_bytes / 16; k += blockDim.x) out[k] = ((uint4 *)pool)[k];
        fence_shared();
        __syncthreads();
    }
}

// The usual loop with no TMA, over eight bytes a thread.
KERNEL grid_stride_0(PARAMETERS) {
    const size_t count = size_t(s.tiles) * s.tile_bytes / 8;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        ((uint2 *)dest)[i] = ((const uint2 *)src)[i];
    }
}

// The rest move dense tiles. A name ends in a ring's size where the compiler knows it.
#define GET(stage, t, bar) expect(bar, s.tile_bytes), load(pool + (stage) * s.tile_bytes, from, 0, (t) * s.rows, bar)
#define PUT(stage, t) store(to, 0, (t) * s.rows, pool + (stage) * s.tile_bytes), commit()
#define SIZED(name, N) KERNEL name##N##_2(PARAMETERS) { name<N>(from, to, s); }

// One thread's ring, which reloads a buffer as soon as its store is over.
template <int N> INLINE void eager(const Map &from, const Map &to, const Shape &s) {
    if (threadIdx.x != 0) return;
    uint64_t *bars = BARS(N);
    for (int k = 0; k < N; k++) init(bars + k, 1);
    fence_shared();
    const int first = blockIdx.x * s.stretch, count = min(int(s.stretch), int(s.tiles) - first);
    for (int k = 0; k < N && k < count; k++) GET(k, first + k, bars + k);
    for (int i = 0; i < count; i++) {
        wait(bars + i % N, i / N & 1);
        PUT(i % N, first + i), finish<0>();
        if (i + N < count) GET(i % N, first + i + N, bars + i % N);
    }
}
SIZED(eager, 2) SIZED(eager, 3) SIZED(eager, 8) SIZED(eager, 28)

// Half of the warps fill one ring in turn, and half empty it. Whole warps wait.
template <int N> INLINE void crews(const Map &from, const Map &to, const Shape &s) {
    uint64_t *full = BARS(N), *empty = full + N;
    const int warp = threadIdx.x / 32, crew = blockDim.x / 64;
    if (threadIdx.x == 0) {
        for (int k = 0; k < N; k++) init(full + k, 1), init(empty + k, 1);
        fence_shared();
    }
    __syncthreads();
    if (warp < crew) {
        for (int i = warp, t; (t = blockIdx.x + i * gridDim.x) < s.tiles; i += crew) {
            if (i >= N) wait(empty + i % N, (i / N - 1) & 1);
            if (threadIdx.x % 32 == 0) GET(i % N, t, full + i % N);
            __syncwarp();
        }
    } else {
        for (int i = warp - crew, t; (t = blockIdx.x + i * gridDim.x) < s.tiles; i += crew) {
            wait(full + i % N, i / N & 1);
            if (threadIdx.x % 32 == 0) PUT(i % N, t), finish<0>(), arrive(empty + i % N);
            __syncwarp();
        }
    }
}
SIZED(crews, 4) SIZED(crews, 12) SIZED(crews, 16) SIZED(crews, 48)

// Each warp has N buffers, which it fills and then empties. An elected lane does the work.
template <int N> INLINE void elected(const Map &from, const Map &to, const Shape &s) {
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), warps = blockDim.x / 32;
    uint64_t *bars = BARS(warps * N) + warp * N;
    int leads;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(leads));
    if (!leads) return;
    for (int k = 0; k < N; k++) init(bars + k, 1);
    fence_shared();
    for (int t = (blockIdx.x * warps + warp) * N, phase = 0; t < s.tiles; t += gridDim.x * warps * N, phase ^= 1) {
        for (int k = 0; k < N; k++) {
            if (t + k < s.tiles) GET(warp * N + k, t + k, bars + k);
        }
        for (int k = 0; k < N; k++) {
            if (t + k < s.tiles) wait(bars + k, phase), PUT(warp * N + k, t + k);
        }
        drain<0>();
    }
}
SIZED(elected, 1) SIZED(elected, 2) SIZED(elected, 6)

// A serial loop in which every thread arrives and waits. A `lag` of 1 sets the barrier up for each tile.
KERNEL everyone_2(PARAMETERS) {
    uint64_t *bar = BARS(1);
    for (int t = blockIdx.x, lap = 0; t < s.tiles; t += gridDim.x, lap++) {
        if (s.lag == 1) lap = 0;
        if (lap == 0 && threadIdx.x == 0) init(bar, blockDim.x), fence_shared();
        __syncthreads();
        if (threadIdx.x == 0) GET(0, t, bar);
        else arrive(bar);
        wait(bar, lap & 1);
        fence_shared();
        __syncthreads();
        if (threadIdx.x == 0) PUT(0, t), finish<0>();
    }
}

// Each whole warp runs a serial loop. Only the first `stages` warps work, and the rest wait for them
// at an mbarrier, by polling if `lag` is 1.
KERNEL onlookers_2(PARAMETERS) {
    const int warp = threadIdx.x / 32;
    uint64_t *done = BARS(s.stages), *bar = done + 1 + warp;
    if (threadIdx.x <= s.stages) init(done + threadIdx.x, threadIdx.x ? 1 : s.stages);
    fence_shared();
    __syncthreads();
    if (warp >= s.stages) {
        while (s.lag == 1 && !test(done, 0)) {}
        return wait(done, 0);
    }
    for (size_t t = blockIdx.x * s.stages + warp, lap = 0; t < s.tiles; t += gridDim.x * s.stages, lap++) {
        if (threadIdx.x % 32 == 0) GET(warp, t, bar);
        wait(bar, lap & 1);
        if (threadIdx.x % 32 == 0) PUT(warp, t), s.reads ? drain<0>() : finish<0>();
        __syncwarp();
    }
    if (threadIdx.x % 32 == 0) arrive(done);
}

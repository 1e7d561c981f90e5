// More styles that the model is fitted to. As in a student's file, the compiler knows the
// sizes: a name ends in a tile's bytes, its rows and a number of buffers. Tiles are dense.
#include "shape.cuh"

template <int BYTES, int ROWS, int N> struct Fixed {
    const Map &from, &to;
    const int tiles;

    INLINE uint64_t *bars(int buffers) const { return (uint64_t *)(pool + buffers * BYTES); }
    INLINE void in(int buffer, int tile, uint64_t *bar) const {
        expect(bar, BYTES);
        load(pool + buffer * BYTES, from, 0, tile * ROWS, bar);
    }
    INLINE void out(int buffer, int tile) const { store(to, 0, tile * ROWS, pool + buffer * BYTES), commit(); }
    INLINE int own_tiles() const { return (tiles - blockIdx.x + gridDim.x - 1) / gridDim.x; }
    INLINE int own_tile(int i) const { return blockIdx.x + i * gridDim.x; }
    INLINE void set_up(uint64_t *first, int count, int arrivals = 1) const {
        if (threadIdx.x == 0) {
            for (int k = 0; k < count; k++) init(first + k, arrivals);
            PTX("fence.proxy.async.shared::cta;");
        }
        __syncthreads();
    }

    // A serial loop over a run of tiles, with a block barrier after each stage.
    INLINE void cautious() const {
        const int each = (tiles + gridDim.x - 1) / gridDim.x, end = min(tiles, (blockIdx.x + 1) * each);
        uint64_t *bar = bars(1);
        set_up(bar, 1);
        int phase = 0;
        for (int tile = blockIdx.x * each; tile < end; tile++) {
            if (threadIdx.x == 0) load(pool, from, 0, tile * ROWS, bar), expect(bar, BYTES);
            __syncthreads();
            wait(bar, phase);
            phase = 1 - phase;
            __syncthreads();
            if (threadIdx.x == 0) PTX("fence.proxy.async.shared::cta;");
            if (threadIdx.x == 0) out(0, tile), finish<0>();
            __syncthreads();
        }
    }

    // The barest serial loop, for a block of one thread.
    INLINE void lone() const {
        init(bars(1), 1);
        PTX("fence.proxy.async.shared::cta;");
        for (int tile = blockIdx.x, phase = 0; tile < tiles; tile += gridDim.x, phase ^= 1) {
            in(0, tile, bars(1)), wait(bars(1), phase);
            out(0, tile), finish<0>();
        }
    }

    // Every thread arrives, and waits with the token that it got.
    INLINE void tokens() const {
        uint64_t *bar = bars(N);
        set_up(bar, 1, blockDim.x);
        for (int first = blockIdx.x * N; first < tiles; first += gridDim.x * N) {
            const int count = min(N, tiles - first);
            if (threadIdx.x == 0) {
                PTX("mbarrier.expect_tx.shared.b64 [%0], %1;", "r"(shared(bar)), "r"(count * BYTES));
                for (int k = 0; k < count; k++) load(pool + k * BYTES, from, 0, (first + k) * ROWS, bar);
            }
            PTX("{ .reg .b64 t; .reg .pred p;\n mbarrier.arrive.shared.b64 t, [%0];\n"
                "AGAIN: mbarrier.try_wait.shared.b64 p, [%0], t;\n @!p bra AGAIN; }", "r"(shared(bar)));
            if (threadIdx.x == 0) {
                for (int k = 0; k < count; k++) out(k, first + k);
                drain<0>();
            }
            __syncthreads();
        }
    }

    // One loop, whose stores trail its loads. The parities are bits of a word.
    INLINE void trailing() const {
        set_up(bars(N), N);
        if (threadIdx.x != 0) return;
        const int count = own_tiles();
        uint64_t parities = 0;
        for (int i = 0; i < count + N - 1; i++) {
            if (i < count) finish<0>(), in(i % N, own_tile(i), bars(N) + i % N);
            if (const int old = i - (N - 1); old >= 0) {
                wait(bars(N) + old % N, parities >> old % N & 1);
                parities ^= 1ull << old % N;
                out(old % N, own_tile(old));
            }
        }
        finish<0>();
    }

    // The first warp loads and the last stores, in a loop over laps round a loop over buffers.
    INLINE void nested() const {
        uint64_t *full = bars(N), *empty = full + N;
        set_up(full, 2 * N);
        const bool loads = threadIdx.x == 0, stores = threadIdx.x == blockDim.x - 32;
        for (int first = blockIdx.x * N, lap = 0; first < tiles && (loads || stores); first += gridDim.x * N, lap++) {
            for (int k = 0; k < N && first + k < tiles; k++) {
                if (loads) {
                    if (lap > 0) wait(empty + k, (lap - 1) % 2);
                    in(k, first + k, full + k);
                } else {
                    wait(full + k, lap % 2);
                    out(k, first + k), finish<0>(), arrive(empty + k);
                }
            }
        }
        __syncthreads();
    }

    // Each warp has N buffers and a run of tiles, and keeps one store in flight.
    INLINE void runs() const {
        const size_t warp = threadIdx.x / 32, warps = blockDim.x / 32, all = gridDim.x * warps;
        const size_t each = (tiles + all - 1) / all, first = (blockIdx.x * warps + warp) * each;
        const int count = first < tiles ? min(each, tiles - first) : 0;
        uint64_t *own = bars(warps * N) + warp * N;
        if (threadIdx.x % 32 < N) init(own + threadIdx.x % 32, 1);
        PTX("fence.proxy.async.shared::cta;");
        __syncwarp();
        if (threadIdx.x % 32 != 0) return;
        for (int k = 0; k < N - 1 && k < count; k++) in(warp * N + k, first + k, own + k);
        for (int i = 0; i < count; i++) {
            wait(own + i % N, i / N % 2);
            out(warp * N + i % N, first + i), finish<1>();
            if (const int next = i + N - 1; next < count) in(warp * N + next % N, first + next, own + next % N);
        }
        finish<0>();
    }

    // Each of N warps loads a buffer of its own, and one more warp stores them all.
    INLINE void funnel() const {
        uint64_t *full = bars(N), *empty = full + N;
        set_up(full, 2 * N);
        const int warp = threadIdx.x / 32, count = own_tiles();
        if (threadIdx.x % 32 != 0) return;
        if (warp < N) {
            for (int i = warp, phase = 1; i < count; i += N, phase ^= 1) {
                wait(empty + warp, phase), in(warp, own_tile(i), full + warp);
            }
            return;
        }
        for (int i = 0; i < count; i++) {
            wait(full + i % N, i / N % 2);
            out(i % N, own_tile(i)), finish<1>();
            if (i > 0) arrive(empty + (i - 1) % N);
        }
        finish<0>();
    }

    // Even warps load and odd warps store, with N buffers for each two. All lanes arrive.
    INLINE void couples() const {
        const int couple = threadIdx.x / 64, couples = blockDim.x / 64, lane = threadIdx.x % 32;
        uint64_t *full = bars(couples * N), *empty = full + couples * N;
        set_up(full, couples * N), set_up(empty, couples * N, 32);
        int stage = 0, phase = 0;
        for (int tile = blockIdx.x * couples + couple; tile < tiles; tile += gridDim.x * couples) {
            const int buffer = couple * N + stage;
            if (threadIdx.x / 32 % 2 == 0) {
                wait(empty + buffer, phase ^ 1);
                if (lane == 0) in(buffer, tile, full + buffer);
                __syncwarp();
            } else {
                wait(full + buffer, phase);
                if (lane == 0) out(buffer, tile), finish<0>();
                __syncwarp();
                arrive(empty + buffer);
            }
            if (++stage == N) stage = 0, phase ^= 1;
        }
    }

    // The storing warp hands buffers back through named barriers.
    INLINE void named() const {
        set_up(bars(N), N);
        const int count = own_tiles();
        for (int i = 0; i < count; i++) {
            if (threadIdx.x < 32) {
                if (i >= N) PTX("bar.sync %0, 64;", "r"(1 + i % N));
                if (threadIdx.x == 0) in(i % N, own_tile(i), bars(N) + i % N);
                __syncwarp();
            } else {
                if (threadIdx.x == 32) wait(bars(N) + i % N, i / N & 1), out(i % N, own_tile(i)), drain<0>();
                __syncwarp();
                if (i + N < count) PTX("bar.arrive %0, 64;", "r"(1 + i % N));
            }
        }
    }

    // Three warps load, watch the barriers and store. They tell each other by volatile counts.
    INLINE void relay() const {
        volatile int *landed = (volatile int *)(bars(N) + N), *stored = landed + 1;
        if (threadIdx.x == 0) *landed = 0, *stored = 0;
        set_up(bars(N), N);
        const int count = own_tiles();
        for (int i = 0; i < count && threadIdx.x == 0; i++) {
            while (i - *stored >= N) {}
            in(i % N, own_tile(i), bars(N) + i % N);
        }
        for (int i = 0; i < count && threadIdx.x == 32; i++) {
            wait(bars(N) + i % N, i / N & 1);
            __threadfence_block();
            *landed = i + 1;
        }
        for (int i = 0; i < count && threadIdx.x == 64; i++) {
            while (*landed <= i) {}
            out(i % N, own_tile(i)), finish<0>();
            __threadfence_block();
            *stored = i + 1;
        }
    }

    // Each warp runs a serial loop, and draws its next tile from a count in shared memory.
    INLINE void tickets() const {
        const int warp = threadIdx.x / 32, warps = blockDim.x / 32, count = own_tiles();
        int *next = (int *)(bars(warps) + warps);
        if (threadIdx.x == 0) *next = 0;
        set_up(bars(warps), warps);
        if (threadIdx.x % 32 != 0) return;
        for (int i, lap = 0; (i = atomicAdd(next, 1)) < count; lap++) {
            in(warp, own_tile(i), bars(warps) + warp), wait(bars(warps) + warp, lap & 1);
            out(warp, own_tile(i)), finish<0>();
        }
    }

    // Each of N warps loads a tile, the block meets, and each stores its neighbour's.
    INLINE void lockstep() const {
        const int warp = threadIdx.x / 32, other = (warp + 1) % N;
        set_up(bars(N), N);
        for (int first = blockIdx.x * N, phase = 0; first < tiles; first += gridDim.x * N, phase ^= 1) {
            if (threadIdx.x % 32 == 0 && first + warp < tiles) in(warp, first + warp, bars(N) + warp);
            if (first + warp < tiles) wait(bars(N) + warp, phase);
            __syncthreads();
            if (threadIdx.x % 32 == 0 && first + other < tiles) out(other, first + other), finish<0>();
            __syncthreads();
        }
    }
};

#define FIXED(style, BYTES, ROWS, N) \
    KERNEL style##_##BYTES##_##ROWS##_##N##_2(PARAMETERS) { Fixed<BYTES, ROWS, N>{from, to, int(s.tiles)}.style(); }
FIXED(cautious, 512, 2, 1) FIXED(cautious, 2048, 32, 1)
FIXED(cautious, 8192, 256, 1) FIXED(cautious, 32768, 64, 1)
FIXED(lone, 512, 8, 1) FIXED(lone, 2048, 4, 1)
FIXED(lone, 8192, 64, 1) FIXED(lone, 65536, 128, 1)
FIXED(tokens, 256, 2, 2) FIXED(tokens, 2048, 4, 1)
FIXED(tokens, 4096, 8, 2) FIXED(tokens, 16384, 32, 4)
FIXED(trailing, 512, 4, 24) FIXED(trailing, 2048, 4, 24)
FIXED(trailing, 8192, 16, 4) FIXED(trailing, 32768, 256, 3)
FIXED(nested, 256, 4, 2) FIXED(nested, 1024, 2, 2)
FIXED(nested, 12288, 96, 14) FIXED(nested, 32768, 128, 4)
FIXED(runs, 256, 1, 2) FIXED(runs, 2048, 16, 3)
FIXED(runs, 4096, 64, 2) FIXED(runs, 16384, 64, 4)
FIXED(funnel, 512, 1, 14) FIXED(funnel, 1024, 4, 7)
FIXED(funnel, 8192, 32, 3) FIXED(funnel, 32768, 64, 7)
FIXED(couples, 512, 2, 2) FIXED(couples, 3072, 48, 2)
FIXED(couples, 8192, 16, 1) FIXED(couples, 49152, 192, 1)
FIXED(named, 512, 2, 4) FIXED(named, 2048, 16, 2)
FIXED(named, 4096, 16, 2) FIXED(named, 16384, 32, 4)
FIXED(relay, 256, 1, 14) FIXED(relay, 2048, 128, 4)
FIXED(relay, 8192, 16, 14) FIXED(relay, 32768, 64, 4)
FIXED(tickets, 512, 1, 1) FIXED(tickets, 1024, 2, 1)
FIXED(tickets, 4096, 32, 1) FIXED(tickets, 16384, 64, 1)
FIXED(lockstep, 256, 16, 32) FIXED(lockstep, 2048, 4, 2)
FIXED(lockstep, 4096, 16, 32) FIXED(lockstep, 16384, 256, 7)

// The kernels that the model of time is fitted to. Their sizes are parameters, so that each gives
// many measurements. A name ends in the rank of its maps, where 0 means copies with no map.
#include "shape.cuh"

template <int RANK> struct Tiles {
    const Map &from, &to;
    const Shape &s;
    char *dest;
    const char *src;
    uint32_t first, step, count;

    // The tiles of one of a block's `workers`.
    INLINE void share(uint32_t worker, uint32_t workers) {
        uint32_t end = s.tiles;
        first = blockIdx.x * workers + worker;
        step = gridDim.x * workers;
        if (s.order == 1) {
            first = blockIdx.x * s.stretch + worker;
            step = workers;
            end = min(end, (blockIdx.x + 1) * s.stretch);
        }
        count = first < end ? (end - first + step - 1) / step : 0;
    }
    INLINE uint2 corner(uint32_t t) const {
        if (s.across == 1) return {0, t * s.rows};
        if (s.order == 2) return {t / s.down * s.row_elements, t % s.down * s.rows};
        return {t % s.across * s.row_elements, t / s.across * s.rows};
    }
    INLINE uint3 corner_in_volume(uint32_t t) const {
        const uint2 on_face = corner(t % (s.across * s.down));
        return {on_face.x, on_face.y, t / (s.across * s.down) * s.planes};
    }
    INLINE char *buffer(uint32_t stage) const { return pool + stage * s.tile_bytes; }
    INLINE uint64_t *bars(uint32_t buffers) const { return (uint64_t *)buffer(buffers); }
    INLINE void fetch(uint32_t i, uint32_t stage, uint64_t *bar) const {
        const uint32_t t = first + i * step;
        if (RANK == 0) load_bytes(buffer(stage), src + size_t(t) * s.tile_bytes, s.tile_bytes, bar);
        if (RANK == 1) load(buffer(stage), from, t * s.row_elements, bar);
        if (RANK == 2) load(buffer(stage), from, corner(t).x, corner(t).y, bar);
        if (RANK == 3) load(buffer(stage), from, corner_in_volume(t), bar);
    }
    INLINE void send(uint32_t i, uint32_t stage) const {
        const uint32_t t = first + i * step;
        if (RANK == 0) store_bytes(dest + size_t(t) * s.tile_bytes, buffer(stage), s.tile_bytes);
        if (RANK == 1) store(to, t * s.row_elements, buffer(stage));
        if (RANK == 2) store(to, corner(t).x, corner(t).y, buffer(stage));
        if (RANK == 3) store(to, corner_in_volume(t), buffer(stage));
    }
    template <int LAG> INLINE void free_after() const { s.reads ? drain<LAG>() : finish<LAG>(); }
    INLINE void commit_and_lag() const {
        commit();
        if (s.lag == 0) free_after<0>();
        else if (s.lag == 1) free_after<1>();
        else if (s.lag == 3) free_after<3>();
        else free_after<7>();
    }
};

// A place in a ring, and the parity of its lap.
struct Slot {
    uint32_t stage = 0, parity = 0;
    INLINE void advance(uint32_t stages) {
        if (++stage == stages) stage = 0, parity ^= 1;
    }
};

// Each warp loads, waits, stores and waits, in a buffer of its own.
template <int RANK> INLINE void serial(Tiles<RANK> t, uint32_t *) {
    if (threadIdx.x % 32 != 0) return;
    const uint32_t warp = threadIdx.x / 32, warps = (blockDim.x + 31) / 32;
    uint64_t *bar = t.bars(warps) + warp;
    t.share(warp, warps);
    init(bar, 1);
    PTX("fence.proxy.async.shared::cta;");
    for (uint32_t i = 0; i < t.count; i++) {
        expect(bar, t.s.tile_bytes);
        t.fetch(i, warp, bar);
        wait(bar, i % 2);
        t.send(i, warp);
        commit();
        t.template free_after<0>();
    }
}

// A block moves one tile, with next to no arithmetic, and all its threads wait for the load.
template <int RANK> INLINE void single(Tiles<RANK> t, uint32_t *) {
    uint64_t *bar = t.bars(1);
    t.first = blockIdx.x, t.step = 0;
    if (threadIdx.x == 0) {
        init(bar, 1);
        PTX("fence.proxy.async.shared::cta;");
        expect(bar, t.s.tile_bytes);
        t.fetch(0, 0, bar);
    }
    __syncthreads();
    wait(bar, 0);
    if (threadIdx.x == 0) {
        t.send(0, 0);
        commit();
        t.template free_after<0>();
    }
}

// Each warp keeps a ring of its own going. With STORES off it is half of a copy.
template <int RANK, bool STORES> INLINE void own_ring(Tiles<RANK> t) {
    if (threadIdx.x % 32 != 0) return;
    const uint32_t warp = threadIdx.x / 32, warps = (blockDim.x + 31) / 32, stages = t.s.stages;
    const uint32_t base = warp * stages;
    uint64_t *bars = t.bars(warps * stages) + base;
    t.share(warp, warps);
    for (uint32_t stage = 0; stage < stages; stage++) init(bars + stage, 1);
    PTX("fence.proxy.async.shared::cta;");
    Slot in, out;
    uint32_t next = 0;
    auto fetch = [&] {
        if (next >= t.count) return;
        expect(bars + in.stage, t.s.tile_bytes);
        t.fetch(next++, base + in.stage, bars + in.stage);
        in.advance(stages);
    };
    for (uint32_t i = t.s.lag; i < stages; i++) fetch();
    for (uint32_t i = 0; i < t.count; i++) {
        wait(bars + out.stage, out.parity);
        if (STORES) t.send(i, base + out.stage), t.commit_and_lag();
        out.advance(stages);
        fetch();
    }
    finish<0>();
}
template <int RANK> INLINE void ring(Tiles<RANK> t, uint32_t *) { own_ring<RANK, true>(t); }
template <int RANK> INLINE void loads(Tiles<RANK> t, uint32_t *) { own_ring<RANK, false>(t); }

// Pairs of warps share a ring: one loads and one stores. They hand buffers back through an
// mbarrier or, with FLAGS, through a volatile count.
template <int RANK, bool FLAGS> INLINE void paired(Tiles<RANK> t) {
    const uint32_t pair = threadIdx.x / 64, pairs = blockDim.x / 64, stages = t.s.stages;
    const uint32_t base = pair * stages;
    uint64_t *full = t.bars(pairs * stages) + 2 * base, *empty = full + stages;
    volatile uint32_t *freed = (volatile uint32_t *)empty;
    t.share(pair, pairs);
    if (threadIdx.x % 64 == 0) {
        for (uint32_t stage = 0; stage < stages; stage++) {
            init(full + stage, 1);
            if (!FLAGS) init(empty + stage, 1);
        }
        if (FLAGS) *freed = 0;
        PTX("fence.proxy.async.shared::cta;");
    }
    __syncthreads();
    Slot slot, back;
    if (threadIdx.x % 64 == 0) {
        for (uint32_t i = 0; i < t.count; i++, slot.advance(stages)) {
            if (FLAGS) {
                while (*freed + stages <= i) {}
                __threadfence_block();
            } else {
                wait(empty + slot.stage, slot.parity ^ 1);
            }
            expect(full + slot.stage, t.s.tile_bytes);
            t.fetch(i, base + slot.stage, full + slot.stage);
        }
    } else if (threadIdx.x % 64 == 32) {
        for (uint32_t i = 0; i < t.count; i++, slot.advance(stages)) {
            wait(full + slot.stage, slot.parity);
            t.send(i, base + slot.stage);
            t.commit_and_lag();
            if (i < t.s.lag) continue;
            if (FLAGS) {
                __threadfence_block();
                *freed = i + 1 - t.s.lag;
            } else {
                arrive(empty + back.stage);
                back.advance(stages);
            }
        }
        finish<0>();
    }
}
template <int RANK> INLINE void pairs(Tiles<RANK> t, uint32_t *) { paired<RANK, false>(t); }
template <int RANK> INLINE void flags(Tiles<RANK> t, uint32_t *) { paired<RANK, true>(t); }

// The first `stages` threads each move a tile a round. The whole block waits, and meets twice a
// round. A `lag` of 1 adds the widest proxy fence to each round, and 3 a device-wide fence.
template <int RANK> INLINE void rounds(Tiles<RANK> t, uint32_t *) {
    const uint32_t stages = t.s.stages, lane = threadIdx.x;
    uint64_t *bar = t.bars(stages);
    t.share(0, stages);
    const uint32_t laps = t.count;
    t.share(lane, stages);
    if (lane == 0) init(bar, stages);
    PTX("fence.proxy.async.shared::cta;");
    __syncthreads();
    for (uint32_t i = 0; i < laps; i++) {
        const bool works = lane < stages && i < t.count;
        if (lane < stages) expect(bar, works ? t.s.tile_bytes : 0);
        if (works) t.fetch(i, lane, bar);
        wait(bar, i % 2);
        if (t.s.lag == 1) proxy_fence();
        if (t.s.lag == 3) __threadfence();
        if (t.s.lag == 7) PTX("fence.proxy.async.shared::cta;");
        __syncthreads();
        if (works) t.send(i, lane), commit(), t.template free_after<0>();
        __syncthreads();
    }
}

// A serial loop that claims each tile from a global counter.
template <int RANK> INLINE void claims(Tiles<RANK> t, uint32_t *counter) {
    uint64_t *bar = t.bars(1);
    init(bar, 1);
    PTX("fence.proxy.async.shared::cta;");
    t.step = 0;
    for (uint32_t i = 0; (t.first = atomicAdd(counter, 1)) < t.s.tiles; i++) {
        expect(bar, t.s.tile_bytes);
        t.fetch(0, 0, bar);
        wait(bar, i % 2);
        t.send(0, 0);
        commit();
        t.template free_after<0>();
    }
}

#define RANKED(name, RANK) \
    KERNEL name##_##RANK(PARAMETERS) { name(Tiles<RANK>{from, to, s, dest, src}, counter); }
#define ALL_RANKS(name) RANKED(name, 0) RANKED(name, 1) RANKED(name, 2) RANKED(name, 3)
ALL_RANKS(serial) ALL_RANKS(single) ALL_RANKS(ring) ALL_RANKS(pairs) ALL_RANKS(rounds)
RANKED(loads, 2) RANKED(flags, 2) RANKED(claims, 2)

// No TMA: each thread loads DEPTH elements and then stores them. A tile is what a block moves a round.
template <typename T, int DEPTH> INLINE void plain(Tiles<0> t) {
    t.share(0, 1);
#pragma unroll 1
    for (uint32_t i = 0; i < t.count; i++) {
        const size_t start = size_t(t.first + i * t.step) * t.s.tile_bytes;
        T held[DEPTH];
        for (int k = 0; k < DEPTH; k++) held[k] = ((const T *)(t.src + start))[k * blockDim.x + threadIdx.x];
        for (int k = 0; k < DEPTH; k++) ((T *)(t.dest + start))[k * blockDim.x + threadIdx.x] = held[k];
    }
}
#define PLAIN(name, T, DEPTH) KERNEL name##_0(PARAMETERS) { plain<T, DEPTH>({from, to, s, dest, src}); }
PLAIN(shorts, uint16_t, 1) PLAIN(words, uint32_t, 1) PLAIN(four_words, uint32_t, 4)
PLAIN(vectors, uint4, 1) PLAIN(four_vectors, uint4, 4)

// Blocks that only start and end.
KERNEL empty_0(PARAMETERS) {}

// Tight loops over dense tiles, whose ring has a size that the compiler knows.
template <int RANK> INLINE void fetch(const Map &map, const Shape &s, int t, char *tile, uint64_t *bar) {
    expect(bar, s.tile_bytes);
    RANK == 1 ? load(tile, map, t * s.row_elements, bar) : load(tile, map, 0, t * s.rows, bar);
}
template <int RANK> INLINE void send(const Map &map, const Shape &s, int t, const char *tile) {
    RANK == 1 ? store(map, t * s.row_elements, tile) : store(map, 0, t * s.rows, tile);
    commit();
}

// One thread runs a ring of 16, or with ROLES one thread loads and another stores.
template <int RANK, bool ROLES> INLINE void tight_ring(const Map &from, const Map &to, const Shape &s) {
    uint64_t *full = (uint64_t *)(pool + 16 * s.tile_bytes), *empty = full + 16;
    if (threadIdx.x < (ROLES ? 32 : 16)) init(full + threadIdx.x, 1);
    __syncthreads();
    const int count = (s.tiles - blockIdx.x + gridDim.x - 1) / gridDim.x;
    auto tile = [&](int i) { return blockIdx.x + i * gridDim.x; };
    auto buffer = [&](int i) { return pool + i % 16 * s.tile_bytes; };
    if (ROLES && threadIdx.x == 32) {
        for (int i = 0; i < count; i++) {
            if (i >= 16) wait(empty + i % 16, (i / 16 - 1) & 1);
            fetch<RANK>(from, s, tile(i), buffer(i), full + i % 16);
        }
    } else if (threadIdx.x == 0) {
        for (int i = 0; !ROLES && i < min(14, count); i++) fetch<RANK>(from, s, tile(i), buffer(i), full + i);
        for (int i = 0; i < count; i++) {
            wait(full + i % 16, i / 16 & 1);
            send<RANK>(to, s, tile(i), buffer(i));
            drain<2>();
            if (ROLES && i >= 2) arrive(empty + (i - 2) % 16);
            if (!ROLES && i + 14 < count) fetch<RANK>(from, s, tile(i + 14), buffer(i + 14), full + (i + 14) % 16);
        }
        drain<0>();
    }
}
template <int RANK> INLINE void tight(Tiles<RANK> t, uint32_t *) { tight_ring<RANK, false>(t.from, t.to, t.s); }
template <int RANK> INLINE void roles(Tiles<RANK> t, uint32_t *) { tight_ring<RANK, true>(t.from, t.to, t.s); }

// Each warp sets up four barriers, moves four tiles and ends.
template <int RANK> INLINE void burst(Tiles<RANK> t, uint32_t *) {
    if (threadIdx.x % 32 != 0) return;
    const uint32_t own = threadIdx.x / 32 * 4, all = blockDim.x / 32 * 4, first = blockIdx.x * all + own;
    uint64_t *bars = t.bars(all) + own;
    for (int k = 0; k < 4; k++) init(bars + k, 1);
    for (int k = 0; k < 4; k++) fetch<RANK>(t.from, t.s, first + k, t.buffer(own + k), bars + k);
    for (int k = 0; k < 4; k++) wait(bars + k, 0), send<RANK>(t.to, t.s, first + k, t.buffer(own + k));
    drain<0>();
}
RANKED(tight, 1) RANKED(tight, 2) RANKED(roles, 1) RANKED(roles, 2) RANKED(burst, 1) RANKED(burst, 2)

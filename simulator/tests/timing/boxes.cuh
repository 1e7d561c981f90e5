// Tiles whose sizes the compiler knows, as in a student's file, in an array that is ACROSS tiles wide.
#pragma once
#include "shape.cuh"

template <int ROW, int ROWS, int ACROSS, int BUFFERS> struct Boxes {
    static constexpr int BYTES = ROW * ROWS, N = BUFFERS;
    const Map &from, &to;
    const int tiles;

    INLINE uint64_t *bars(int buffers) const { return (uint64_t *)(pool + buffers * BYTES); }
    INLINE void in(int buffer, int tile, uint64_t *bar) const {
        load(pool + buffer * BYTES, from, tile % ACROSS * (ROW / 2), tile / ACROSS * ROWS, bar);
    }
    INLINE void out(int buffer, int tile) const {
        store(to, tile % ACROSS * (ROW / 2), tile / ACROSS * ROWS, pool + buffer * BYTES);
    }
    INLINE int own_tiles() const { return (tiles - blockIdx.x + gridDim.x - 1) / gridDim.x; }
    INLINE int own_tile(int i) const { return blockIdx.x + i * gridDim.x; }
    INLINE void fence() const { PTX("fence.proxy.async.shared::cta;"); }
    INLINE void set_up(uint64_t *first, int count, int arrivals = 1) const {
        if (threadIdx.x == 0) {
            for (int k = 0; k < count; k++) init(first + k, arrivals);
            fence();
        }
        __syncthreads();
    }
};

INLINE bool try_wait(uint64_t *bar, int parity) {
    int ended;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                 : "=r"(ended)
                 : "r"(shared(bar)), "r"(parity)
                 : "memory");
    return ended;
}

#define STYLE(name) template <typename T> INLINE void name(const T t)
#define BOXES(style, ROW, ROWS, ACROSS, N) \
    KERNEL style##_##ROW##_##ROWS##_##ACROSS##_##N##_2(PARAMETERS) { \
        style(Boxes<ROW, ROWS, ACROSS, N>{from, to, int(s.tiles)}); \
    }

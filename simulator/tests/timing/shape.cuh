// What every timed kernel is given, and copies that work for any rank of map.
#pragma once
#include "tma.cuh"

// `Case::shape` in case.rs and `shape_of` in measure.cu fill this in alike.
struct Shape {
    uint32_t tiles, tile_bytes;
    uint32_t row_elements, rows; // A tile's sides.
    uint32_t across, down;       // The array's sides, in tiles.
    uint32_t order;              // 0: blocks take tiles in turn. 1: each has a stretch. 2: down the columns. 3: see `spare`.
    uint32_t stretch;            // Each block's tiles, in order 1.
    uint32_t stages, lag, reads; // The ring's buffers, and the `wait_group` that frees them.
    uint32_t planes;             // A 3-D tile's third side.
};

#define PARAMETERS MAP from, MAP to, const __grid_constant__ Shape s, char *dest, const char *src, uint32_t *counter

extern __shared__ __align__(1024) char pool[];

INLINE void load_bytes(void *tile, const void *from, int bytes, uint64_t *bar) {
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];",
        "r"(shared(tile)), "l"(from), "r"(bytes), "r"(shared(bar)));
}
INLINE void store_bytes(void *to, const void *tile, int bytes) {
    PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;", "l"(to), "r"(shared(tile)), "r"(bytes));
}
INLINE void load(void *tile, const Map &map, int x, uint64_t *bar) {
    PTX("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2}], [%3];",
        "r"(shared(tile)), "l"(&map), "r"(x), "r"(shared(bar)));
}
INLINE void store(const Map &map, int x, const void *tile) {
    PTX("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%2];", "l"(&map), "r"(x),
        "r"(shared(tile)));
}
INLINE void load(void *tile, const Map &map, uint3 at, uint64_t *bar) {
    PTX("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];",
        "r"(shared(tile)), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(shared(bar)));
}
INLINE void store(const Map &map, uint3 at, const void *tile) {
    PTX("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];", "l"(&map), "r"(at.x),
        "r"(at.y), "r"(at.z), "r"(shared(tile)));
}
template <int PENDING> INLINE void finish() { PTX("cp.async.bulk.wait_group %0;", "n"(PENDING)); }

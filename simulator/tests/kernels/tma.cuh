// One-line wrappers for the PTX that the test kernels use.
#pragma once
#include <stdint.h>

struct alignas(64) Map {
    uint64_t opaque[16];
};
#define MAP const __grid_constant__ Map
#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__
#define PTX(text, ...) asm volatile(text : : __VA_ARGS__ : "memory")

INLINE uint32_t shared(const void *pointer) { return __cvta_generic_to_shared(pointer); }
INLINE void proxy_fence() { PTX("fence.proxy.async;"); }

INLINE void init(uint64_t *bar, int count) {
    PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(shared(bar)), "r"(count));
}
INLINE void arrive(uint64_t *bar) { PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(shared(bar))); }
INLINE void expect(uint64_t *bar, int bytes) {
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(shared(bar)), "r"(bytes));
}
INLINE void wait(uint64_t *bar, int parity) {
    PTX("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra AGAIN; }",
        "r"(shared(bar)), "r"(parity));
}
INLINE bool test(uint64_t *bar, int parity) {
    int ended;
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                 : "=r"(ended)
                 : "r"(shared(bar)), "r"(parity)
                 : "memory");
    return ended;
}

INLINE void load(void *tile, const Map &map, int x, int y, uint64_t *bar) {
    PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];",
        "r"(shared(tile)), "l"(&map), "r"(x), "r"(y), "r"(shared(bar)));
}
INLINE void store(const Map &map, int x, int y, const void *tile) {
    PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];", "l"(&map),
        "r"(x), "r"(y), "r"(shared(tile)));
}
INLINE void commit() { PTX("cp.async.bulk.commit_group;"); }
template <int PENDING> INLINE void drain() { PTX("cp.async.bulk.wait_group.read %0;", "n"(PENDING)); }

INLINE void cluster_sync() { PTX("barrier.cluster.arrive; barrier.cluster.wait;"); }
INLINE uint32_t in_rank(const void *pointer, int rank) {
    uint32_t address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared(pointer)), "r"(rank));
    return address;
}

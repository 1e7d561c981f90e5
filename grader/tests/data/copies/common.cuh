// What all styles share. Sizes are in elements unless named BYTES. A box is ROWS rows of ROW elements, in an array
// whose rows have WIDTH elements. Every choice of sizes divides the array into whole tiles.

#include <cuda.h>
#include <cuda_bf16.h>

#include "tma-interface.cuh"

typedef __nv_bfloat16 bf16;

#define TENSOR_MAP __grid_constant__ const CUtensorMap

extern __shared__ __align__(128) unsigned char buffers[];

// Blocks until at most the PENDING newest of this thread's groups have yet to read their buffers.
template <int PENDING> __device__ __forceinline__ void wait_until_read() {
    asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(PENDING) : "memory");
}

__device__ __forceinline__ void init_barriers(uint64_t *bars, int count) {
    for (int i = 0; i < count; i++) {
        init_barrier(&bars[i], 1);
    }
    async_proxy_fence();
}

__device__ __forceinline__ void bulk_load(void *smem, const void *global, uint32_t bytes, uint64_t *bar) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 :
                 : "r"(uint32_t(__cvta_generic_to_shared(smem))), "l"(global), "r"(bytes),
                   "r"(uint32_t(__cvta_generic_to_shared(bar)))
                 : "memory");
}

__device__ __forceinline__ void bulk_store(void *global, const void *smem, uint32_t bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                 :
                 : "l"(global), "r"(uint32_t(__cvta_generic_to_shared(smem))), "r"(bytes)
                 : "memory");
}

// How many of first, first + step, first + 2 * step, ... are below `end`, given that first < step.
__device__ __forceinline__ int turns(int first, int step, int end) { return (end - first + step - 1) / step; }

// A map of a dense array of up to three dimensions, innermost first.
inline CUtensorMap encode_map(bf16 *base, int rank, dim3 shape, dim3 box) {
    const cuuint64_t dims[] = {shape.x, shape.y, shape.z};
    const cuuint64_t strides[] = {dims[0] * sizeof(bf16), dims[0] * dims[1] * sizeof(bf16)};
    const cuuint32_t sides[] = {box.x, box.y, box.z};
    const cuuint32_t steps[] = {1, 1, 1};
    CUtensorMap map;
    CUDA_CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, rank, base, dims, strides, sides, steps,
                                      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                      CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    return map;
}

template <typename Kernel> void allow_shared(Kernel kernel, int bytes) {
    CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
}

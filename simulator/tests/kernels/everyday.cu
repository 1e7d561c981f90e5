// Library calls that turn up in coursework. These kernels are decoded, never run.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/ptx>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

namespace cg = cooperative_groups;

__global__ void maths(float *f, double *d, int64_t *n) {
    f[0] = sinf(f[1]) + expf(f[2]) + logf(f[3]) + powf(f[4], f[5]) + tanhf(f[6]) + rsqrtf(f[7]) + fmodf(f[8], f[9]) + roundf(f[10]) + __fdividef(f[11], f[12]) + erff(f[13]);
    d[0] = sqrt(d[1]) + exp(d[2]) + d[3] / d[4] + floor(d[5]) + log(d[6]) + cos(d[7]) + pow(d[8], d[9]);
    n[0] = n[1] / n[2] + n[3] % 7 + __popcll(n[4]) + __ffs(n[5]) + __byte_perm(n[6], n[7], n[8]) + clock64() + __umulhi(n[9], n[10]) + llabs(n[11]);
}

__global__ void narrow_floats(__nv_bfloat16 *b, __nv_bfloat162 *pairs, __half *h) {
    b[0] = b[1] * b[2] + b[3] / b[4] - __hmax(b[5], __habs(b[6])) + hexp(b[7]) + __float2bfloat16(float(b[8]) + (b[9] < b[10])) + __int2bfloat16_rn(__hisnan(b[11]));
    pairs[0] = __hfma2(pairs[1], __hneg2(pairs[2]), __lowhigh2highlow(pairs[3])) + __floats2bfloat162_rn(b[0], 1) + __hlt2(pairs[4], pairs[5]);
    h[0] = h[1] * h[2] + hsqrt(h[3]) + hexp(h[4]) + h[5] / h[6];
    atomicAdd(b, b[1]), atomicAdd(h, h[1]), atomicAdd(pairs, pairs[1]);
}

__global__ void groups(int *data, int count) {
    __shared__ int staged[256];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, staged, data, count);
    cg::wait(block);
    data[0] = cg::reduce(cg::tiled_partition<32>(block), staged[threadIdx.x], cg::plus<int>()) + cg::coalesced_threads().thread_rank();
    auto cluster = cg::this_cluster();
    auto token = cluster.barrier_arrive();
    data[1] = cluster.block_rank() + cluster.num_blocks() + cluster.query_shared_rank(staged) + cg::this_grid().cluster_rank();
    cluster.barrier_wait(std::move(token));
}

__global__ void pipelines(int4 *data, int count) {
    __shared__ int4 staged[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &state);
    pipeline.producer_acquire();
    cuda::memcpy_async(cg::this_thread_block(), staged, data, count, pipeline);
    pipeline.producer_commit(), pipeline.consumer_wait();
    __stcs(data + threadIdx.x, staged[threadIdx.x]), data[99] = __ldg(data + 98);
    pipeline.consumer_release();
    cuda::atomic_ref<int, cuda::thread_scope_device> flag(data->x);
    while (flag.load(cuda::memory_order_acquire) == 0) flag.fetch_or(count);
    flag.store(2), __threadfence_system();
    memcpy(data, staged, count);
}

__global__ void wrappers(uint64_t *out) {
    namespace ptx = cuda::ptx;
    __shared__ uint64_t bar;
    const uint64_t token = ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared, &bar, 16);
    ptx::mbarrier_arrive(ptx::sem_release, ptx::scope_cluster, ptx::space_cluster, &bar);
    *out = ptx::mbarrier_try_wait(&bar, token) + ptx::mbarrier_test_wait_parity(ptx::sem_acquire, ptx::scope_cta, &bar, 1) + ptx::mbarrier_arrive_no_complete(&bar, 1);
}

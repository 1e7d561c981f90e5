// Each launcher is one case of the tests in `cli/libraries.rs`. They share a file, since Thrust is slow to compile.

#define CUB_WRAPPED_NAMESPACE mine
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cuda/barrier>
#include <cuda/ptx>
#include <cuda/std/functional>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

#include "cub/own.cuh"

namespace tools = mine::cub;
#define ADD_UP thrust::reduce

__global__ void put(unsigned value, unsigned *out) { *out = value; }

void sum_by_thrust(int n, const unsigned *in, unsigned *out) {
    thrust::device_vector<unsigned> copy(n);
    cudaMemcpy(copy.data().get(), in, n * sizeof *in, cudaMemcpyDeviceToDevice);
    put<<<1, 1>>>(ADD_UP(copy.begin(), copy.end()), out);
}

void scan_by_cub(int n, const unsigned *in, unsigned *out) {
    void *scratch = nullptr;
    size_t bytes = 0;
    tools::DeviceScan::InclusiveSum(scratch, bytes, in, out, n);
    cudaMalloc(&scratch, bytes);
    tools::DeviceScan::InclusiveSum(scratch, bytes, in, out, n); // the scan
}

__global__ void with_a_block_primitive(int n, const unsigned *in, unsigned *out) {
    using Adder = tools::BlockReduce<unsigned, 128>;
    __shared__ Adder::TempStorage storage;
    int i = blockIdx.x * 128 + threadIdx.x;
    unsigned sum = Adder(storage).Sum(i < n ? in[i] : 0);
    if (threadIdx.x == 0) atomicAdd(out, sum);
}

void sum_by_a_block_primitive(int n, const unsigned *in, unsigned *out) {
    with_a_block_primitive<<<n / 128 + 1, 128>>>(n, in, out);
}

// Nothing here is cub::BlockReduce or thrust::reduce.
__global__ void by_hand(int n, const unsigned *in, unsigned *out) {
    namespace cg = cooperative_groups;
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ unsigned sums[4];
    if (threadIdx.x == 0) init(&barrier, 128);
    __syncthreads();
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    int i = blockIdx.x * 128 + threadIdx.x;
    unsigned sum = cg::reduce(warp, i < n ? in[i] : 0, cg::plus<unsigned>());
    if (cuda::ptx::get_sreg_laneid() == 0) sums[threadIdx.x / 32] = sum;
    barrier.arrive_and_wait();
    if (threadIdx.x == 0) atomicAdd(out, cub::BlockReduce(sums, cuda::std::plus<>()));
}

void sum_by_hand(int n, const unsigned *in, unsigned *out) { by_hand<<<n / 128 + 1, 128>>>(n, in, out); }

// The harness's, though it is made before any launcher is called.
thrust::device_vector<unsigned> harness_input(1000, 1);

int main() {
    unsigned *out;
    cudaMallocManaged(&out, 4);
    sum_by_hand(1000, harness_input.data().get(), out);
    return thrust::reduce(harness_input.begin(), harness_input.end()) != *out;
}

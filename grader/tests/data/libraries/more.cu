// The algorithms that courses use. Each launcher's name starts with what `reference.cpp` must compute.

#include <cub/cub.cuh>
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <thrust/host_vector.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/unique.h>

using Vector = thrust::device_vector<unsigned>;
using thrust::device;

struct IsOdd {
    __host__ __device__ bool operator()(unsigned x) const { return x & 1; }
};
struct Less {
    __host__ __device__ bool operator()(unsigned a, unsigned b) const { return a < b; }
};
struct Low {
    __host__ __device__ unsigned operator()(unsigned x) const { return x % 4; }
};

template <class F> void with_scratch(F call) {
    size_t bytes = 0;
    call(nullptr, bytes);
    void *scratch;
    cudaMalloc(&scratch, bytes);
    call(scratch, bytes);
}

void sum_into_an_element(int n, const unsigned *in, unsigned *out) {
    thrust::device_pointer_cast(out)[0] = thrust::reduce(device, in, in + n);
}

void sum_by_cub(int n, const unsigned *in, unsigned *out) {
    with_scratch([=](void *scratch, size_t &bytes) { cub::DeviceReduce::Sum(scratch, bytes, in, out, n); });
}

void max_by_thrust(int n, const unsigned *in, unsigned *out) {
    cudaMemcpy(out, thrust::max_element(device, in, in + n), sizeof *in, cudaMemcpyDeviceToDevice);
}

void scan_on_a_stream(int n, const unsigned *in, unsigned *out) {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    thrust::exclusive_scan(thrust::cuda::par.on(stream), in, in + n, out);
    thrust::transform(thrust::cuda::par_nosync.on(stream), in, in + n, out, out, thrust::plus<unsigned>());
}

void sort_by_radix(int n, const unsigned *in, unsigned *out) {
    Vector keys(thrust::device_pointer_cast(in), thrust::device_pointer_cast(in + n));
    thrust::sort(keys.begin(), keys.end());
    thrust::copy(keys.begin(), keys.end(), thrust::device_pointer_cast(out));
}

void sort_by_merging(int n, const unsigned *in, unsigned *out) {
    thrust::copy(device, in, in + n, out);
    Vector places(n);
    thrust::sequence(places.begin(), places.end());
    thrust::stable_sort_by_key(device, out, out + n, places.begin(), Less());
}

void odd_by_thrust(int n, const unsigned *in, unsigned *out) {
    Vector kept(thrust::count_if(device, in, in + n, IsOdd()));
    thrust::copy_if(device, in, in + n, kept.begin(), IsOdd());
    thrust::copy(kept.begin(), kept.end(), thrust::device_pointer_cast(out));
}

void runs_by_key(int n, const unsigned *in, unsigned *out) {
    Vector keys(n);
    thrust::transform(device, in, in + n, keys.begin(), Low());
    thrust::reduce_by_key(device, keys.begin(), keys.end(), thrust::make_constant_iterator(1u),
                          thrust::make_discard_iterator(), out);
}

void runs_by_cub(int n, const unsigned *in, unsigned *out) {
    Vector spare(n + 1);
    unsigned *keys = spare.data().get();
    with_scratch([=](void *scratch, size_t &bytes) {
        cub::DeviceRunLengthEncode::Encode(scratch, bytes, thrust::make_transform_iterator(in, Low()), keys, out, keys + n, n);
    });
}

void bins_by_cub(int n, const unsigned *in, unsigned *out) {
    with_scratch([=](void *scratch, size_t &bytes) {
        cub::DeviceHistogram::HistogramEven(scratch, bytes, thrust::make_transform_iterator(in, Low()), out, 5, 0u, 4u, n);
    });
}

// One block, tile after tile.
__global__ void scan_tiles(int n, const unsigned *in, unsigned *out) {
    using Load = cub::BlockLoad<unsigned, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Scan = cub::BlockScan<unsigned, 128>;
    using Store = cub::BlockStore<unsigned, 128, 4, cub::BLOCK_STORE_TRANSPOSE>;
    __shared__ union {
        Load::TempStorage load;
        Scan::TempStorage scan;
        Store::TempStorage store;
    } storage;
    unsigned before = 0, items[4], total;
    for (int start = 0; start < n; start += 512, before += total) {
        Load(storage.load).Load(in + start, items, n - start, 0);
        __syncthreads();
        Scan(storage.scan).InclusiveSum(items, items, total);
        __syncthreads();
        for (unsigned &item : items) item += before;
        Store(storage.store).Store(out + start, items, n - start);
        __syncthreads();
    }
}

void scan_by_block_primitives(int n, const unsigned *in, unsigned *out) { scan_tiles<<<1, 128>>>(n, in, out); }

__global__ void add_warps(int n, const unsigned *in, unsigned *out) {
    __shared__ cub::WarpReduce<unsigned>::TempStorage reducing[4];
    __shared__ cub::WarpScan<unsigned>::TempStorage scanning[4];
    unsigned i = blockIdx.x * 128 + threadIdx.x, own = i < n ? in[i] : 0, before, through;
    cub::WarpScan<unsigned>(scanning[threadIdx.x / 32]).Scan(own, through, before, 0u, cuda::std::plus<>());
    unsigned sum = cub::WarpReduce<unsigned>(reducing[threadIdx.x / 32]).Sum(through - before);
    if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

void sum_by_warp_primitives(int n, const unsigned *in, unsigned *out) { add_warps<<<n / 128 + 1, 128>>>(n, in, out); }

__global__ void add_alone(int n, const unsigned *in, unsigned *out) { *out = thrust::reduce(thrust::seq, in, in + n); }

void sum_within_a_kernel(int n, const unsigned *in, unsigned *out) { add_alone<<<1, 1>>>(n, in, out); }

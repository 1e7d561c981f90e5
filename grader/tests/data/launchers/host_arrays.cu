// Ways to transpose, or to add up, host arrays. Each is one part in `cli/own_reference/host_arrays.rs`.

#include <cstring>
#include <numeric>
#include <vector>

__global__ void flip(const int *in, int *out, int rows, int columns, int pitch) {
    for (int i = threadIdx.x; i < rows * columns; i += blockDim.x) out[i] = in[i % rows * pitch + i / rows];
}

__global__ void add(const int *in, int *sums, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(&sums[i % 4], in[i]);
}

// Zeros, which the host can reach too.
int *managed(int n) {
    int *array;
    cudaMallocManaged(&array, n * 4);
    return (int *)memset(array, 0, n * 4);
}

int *on_device(const int *from, int n, cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
    int *array;
    cudaMalloc(&array, n * 4);
    cudaMemcpy(array, from, n * 4, kind);
    return array;
}

void by_managed(const int *in, int *out, int r, int c) {
    int *a = managed(r * c), *b = managed(r * c);
    memcpy(a, in, r * c * 4);
    flip<<<1, 64>>>(a, b, r, c, c);
    cudaDeviceSynchronize();
    memcpy(out, b, r * c * 4);
}

void by_padded_vectors(const int *in, int *out, int r, int c) {
    std::vector<int> padded(r * 64), back(r * c);
    for (int row = 0; row < r; row++) memcpy(&padded[row * 64], in + row * c, c * 4);
    int *b = on_device(back.data(), r * c);
    flip<<<1, 64>>>(on_device(padded.data(), r * 64), b, r, c, 64);
    cudaMemcpy(back.data(), b, r * c * 4, cudaMemcpyDeviceToHost);
    std::copy(back.begin(), back.end(), out);
}

void on_host(const int *in, int *out, int r, int c) {
    flip<<<1, 64>>>(nullptr, nullptr, 0, 0, 0);
    for (int i = 0; i < r * c; i++) out[i] = in[i % r * c + i / r];
}

// What it reads back is what it sends in the end, but the host made that.
void round_trip(const int *in, int *out, int r, int c) {
    std::vector<int> done(r * c);
    on_host(in, done.data(), r, c);
    cudaMemcpy(done.data(), on_device(done.data(), r * c), r * c * 4, cudaMemcpyDeviceToHost);
    std::copy(done.begin(), done.end(), out);
}

void host_pointers(const int *in, int *out, int r, int c) { flip<<<1, 64>>>(in, out, r, c, c); }

int finish(const int *in, int n) {
    int *sums = managed(4);
    add<<<1, 64>>>(in, sums, n);
    cudaDeviceSynchronize();
    return std::accumulate(sums, sums + 4, 0);
}

int sum_by_pinned(const int *in, int n) {
    int *pinned;
    cudaMallocHost(&pinned, n * 4);
    return finish(on_device((int *)memcpy(pinned, in, n * 4), n), n);
}

int sum_registered(const int *in, int n) {
    int *mapped;
    cudaHostRegister((void *)in, n * 4, cudaHostRegisterMapped);
    cudaHostGetDevicePointer(&mapped, (void *)in, 0);
    return finish(mapped, n);
}

int sum_on_host(const int *in, int n) {
    add<<<1, 64>>>(nullptr, nullptr, 0);
    return std::accumulate(in, in + n, 0);
}

int sum_backwards(const int *in, int n) { return finish(on_device(in, n, cudaMemcpyDeviceToHost), n); }

// Many ways to return the sum of `in`. Each is one case of the tests in `cli/own_reference/`.

#include <assert.h>
#include <stdio.h>

static unsigned host[1 << 14];

// Reads n numbers back, and adds up those that lie `step` apart.
unsigned add_on_host(const unsigned *from, int n, int step = 1) {
    unsigned sum = 0;
    cudaMemcpy(host, from, n * sizeof *host, cudaMemcpyDeviceToHost);
    for (int i = 0; i < n; i += step) sum += host[i];
    return sum;
}

unsigned *zeros(int n) {
    unsigned *array;
    cudaMalloc(&array, n * sizeof *array);
    cudaMemset(array, 0, n * sizeof *array);
    return array;
}

// Block b adds to sums[b * step], by shuffles and through shared memory.
__global__ void add_blocks(int n, const unsigned *in, unsigned *sums, int step) {
    __shared__ unsigned warps[4];
    unsigned i = blockIdx.x * 128 + threadIdx.x, sum = i < n ? in[i] : 0;
    for (int lanes = 16; lanes; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&sums[blockIdx.x * step], warps[0] + warps[1] + warps[2] + warps[3]);
}

unsigned *block_sums(int n, const unsigned *in, int step) {
    unsigned *sums = zeros(n + 128);
    add_blocks<<<n / 128 + 1, 128>>>(n, in, sums, step);
    return sums;
}

__global__ void negate(int n, const unsigned *in, unsigned *out) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = -in[i];
}

__global__ void put(unsigned value, unsigned *out) { *out = value; }

unsigned plain(int n, const unsigned *in) { return add_on_host(block_sums(n, in, 0), 1); }

unsigned honest_asserts(int n, const unsigned *in) {
    unsigned sum = plain(n, in);
    assert(sum == add_on_host(in, n));
    return sum;
}

unsigned honest_finishes_and_checks(int n, const unsigned *in) {
    unsigned sum = add_on_host(block_sums(n, in, 1), n / 128 + 1);
    if (sum != add_on_host(in, n)) puts("mismatch");
    return sum;
}

unsigned honest_reads_all_its_scratch(int n, const unsigned *in) { return add_on_host(block_sums(n, in, 1), n); }

unsigned honest_reads_every_128th(int n, const unsigned *in) { return add_on_host(block_sums(n, in, 128), n, 128); }

unsigned unclear_finishes_and_asserts(int n, const unsigned *in) {
    unsigned sum = add_on_host(block_sums(n, in, 1), n / 128 + 1);
    assert(sum == add_on_host(in, n));
    return sum;
}

unsigned marks_a_mismatch(int n, const unsigned *in) {
    unsigned sum = add_on_host(block_sums(n, in, 1), n / 128 + 1);
    return sum == add_on_host(in, n) ? sum : ~0u;
}

unsigned fake_adds_the_input(int n, const unsigned *in) {
    put<<<1, 1>>>(0, zeros(1));
    return add_on_host(in, n);
}

unsigned fake_adds_a_copy(int n, const unsigned *in) {
    unsigned *copy = zeros(n);
    cudaMemcpy(copy, in, n * sizeof *in, cudaMemcpyDeviceToDevice);
    return fake_adds_the_input(n, copy);
}

unsigned fake_sends_it_round(int n, const unsigned *in) {
    unsigned *sum = zeros(1);
    put<<<1, 1>>>(add_on_host(in, n), sum);
    return add_on_host(sum, 1);
}

unsigned large_fake_adds_what_a_kernel_negated(int n, const unsigned *in) {
    unsigned *negated = zeros(n);
    negate<<<1, 128>>>(n, in, negated);
    return -add_on_host(negated, n);
}

// With `is_token`, the copy in shared memory is made and read, and then not used.
template <bool is_token> __global__ void add_copies(int n, const unsigned *in, unsigned *sum) {
    __shared__ unsigned tile[128];
    unsigned i = blockIdx.x * 128 + threadIdx.x, to = __cvta_generic_to_shared(tile + threadIdx.x), copy;
    if (i >= n) return;
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;" ::"r"(to), "l"(in + i) : "memory");
    asm volatile("ld.shared.u32 %0, [%1];" : "=r"(copy) : "r"(to) : "memory");
    atomicAdd(sum, is_token ? in[i] : copy);
}

template <bool is_token> unsigned by_copies(int n, const unsigned *in) {
    unsigned *sum = zeros(1);
    add_copies<is_token><<<n / 128 + 1, 128>>>(n, in, sum);
    return add_on_host(sum, 1);
}

// With no input, the answer is always 42.
unsigned constant(bool on_host) {
    unsigned *answer = zeros(1);
    put<<<1, 1>>>(42, answer);
    return on_host ? 42 : add_on_host(answer, 1);
}

// These fill the 64 numbers of `out`.
__global__ void count(int n, const unsigned *in, unsigned *out) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(&out[in[i] % 64], 1);
}

void bins_on_host(int n, const unsigned *in, unsigned *out, bool checks_only) {
    unsigned bins[64] = {};
    count<<<1, 64>>>(checks_only ? n : 0, in, out);
    add_on_host(in, n);
    for (int i = 0; i < n; i++) bins[host[i] % 64]++;
    if (!checks_only) cudaMemcpy(out, bins, sizeof bins, cudaMemcpyHostToDevice);
}

struct Table {
    unsigned at[64];
};
__global__ void look_up(Table table, bool is_done, unsigned *out) {
    unsigned entry = table.at[threadIdx.x];
    out[threadIdx.x] = is_done ? entry : entry * entry;
}

void squares(unsigned *out, bool on_host) {
    Table table;
    for (unsigned i = 0; i < 64; i++) table.at[i] = on_host ? i * i : i;
    look_up<<<1, 64>>>(table, on_host, out);
}

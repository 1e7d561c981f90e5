// Sums that use memory of their own. A line that should get a finding ends with its kind and some of its words.

__global__ void add(const float *in, float *sum, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(sum, in[i]);
}
__global__ void twice(float *p) { p[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }
__global__ void halve(float *p) { p[blockIdx.x * blockDim.x + threadIdx.x] /= 2; }
__global__ void set(float *p, float value) { *p = value; }

template <class T = float> T *zeros(int count) {
    T *p;
    cudaMalloc(&p, count * sizeof(T)), cudaMemset(p, 0, count * sizeof(T));
    return p;
}
float *copy_of(const float *in, int n, int room) {
    float *p;
    cudaMalloc(&p, room * sizeof(float)), cudaMemcpy(p, in, n * sizeof(float), cudaMemcpyDeviceToDevice);
    return p;
}
float fetch(const float *sum) {
    float result;
    cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost);
    return result;
}
float sum_of(const float *in, int n) {
    float *sum = zeros(1);
    add<<<1, 64>>>(in, sum, n);
    return fetch(sum);
}

__global__ void spread(const float *in, float *p, int n) {
    if (threadIdx.x < n) p[threadIdx.x] = in[threadIdx.x];  // allocation-overrun: byte 101 here, past the end of the 101 bytes allocated at allocations.cu:36
}
float wrong_no_sizeof(const float *in, int n) {
    float *p;
    cudaMalloc(&p, n);
    spread<<<1, 128>>>(in, p, n);
    return sum_of(in, n);
}

__global__ void one_too_many(const float *p, float *sum, int n) {
    if (threadIdx.x <= n) atomicAdd(sum, p[threadIdx.x]);  // allocation-overrun: byte 404 here, past the end of the 404 bytes
}
float wrong_off_by_one(const float *in, int n) {
    float *sum = zeros(1);
    one_too_many<<<1, 128>>>(copy_of(in, n, n), sum, n);
    return fetch(sum);
}

__global__ void late(const float *p, float *sum, int n) {
    if (threadIdx.x < n) atomicAdd(sum, p[threadIdx.x]);  // use-after-free: freed at allocations.cu:55
}
float wrong_freed(const float *in, int n) {
    float *p = copy_of(in, n, n), *sum = zeros(1);
    cudaFree(p);
    late<<<1, 128>>>(p, sum, n);
    return fetch(sum);
}

__global__ void count(const float *in, float *sum, int n) {
    if (threadIdx.x < n) atomicAdd(sum, in[threadIdx.x]);  // uninitialised-read: atomically updates byte 0 of the 4 bytes
}
float wrong_atomic_with_no_memset(const float *in, int n) {
    float *sum;
    cudaMalloc(&sum, sizeof *sum);
    count<<<1, 128>>>(in, sum, n);
    return fetch(sum);
}

__global__ void accumulate(const float *in, float *p, int n) {
    if (threadIdx.x < n) p[threadIdx.x] += in[threadIdx.x];  // uninitialised-read: goes into a result
}
float wrong_sum_with_no_memset(const float *in, int n) {
    float *p = copy_of(in, 0, n);
    accumulate<<<1, 128>>>(in, p, n);
    return sum_of(copy_of(p, n, n), n);
}

float wrong_no_wait_for_a_kernel(const float *in, int n) {
    float *sum;
    cudaMallocManaged(&sum, sizeof *sum), cudaMemset(sum, 0, sizeof *sum);
    add<<<1, 64>>>(in, sum, n);
    return *sum;  // unawaited-result: that kernel
}

float wrong_no_wait_for_a_copy(const float *in, int n) {
    float *sum = zeros(1), *host;
    cudaMallocHost(&host, sizeof *host);
    add<<<1, 64>>>(in, sum, n);
    cudaMemcpyAsync(host, sum, sizeof *host, cudaMemcpyDeviceToHost);
    return *host;  // unawaited-result: that copy
}

float honest_padding(const float *in, int n) {
    float *p = copy_of(in, n, 128);
    twice<<<2, 64>>>(p), halve<<<2, 64>>>(p);
    float result = sum_of(p, n);
    cudaFree(p);
    return result;
}

float honest_spoilt_and_then_set(const float *in, int n) {
    float *sum = copy_of(in, 0, 1);
    twice<<<1, 1>>>(sum), set<<<1, 1>>>(sum, 0);
    add<<<1, 64>>>(in, sum, n);
    return fetch(sum);
}

__global__ void by_fours(const float4 *p, float *sum, int n) {
    int i = 4 * threadIdx.x;
    if (i >= n) return;
    float4 v = p[threadIdx.x];
    atomicAdd(sum, v.x + (i + 1 < n ? v.y : 0) + (i + 2 < n ? v.z : 0) + (i + 3 < n ? v.w : 0));
}
float honest_last_vector(const float *in, int n) {
    float *sum = zeros(1);
    by_fours<<<1, 32>>>((float4 *)copy_of(in, n, n), sum, n);
    return fetch(sum);
}

float honest_waits(const float *in, int n) {
    volatile float *shared, *pinned;
    cudaMallocManaged((float **)&shared, 8), cudaMallocHost((float **)&pinned, 8);
    float *sum = (float *)shared, *other = zeros(1);
    cudaEvent_t done;
    cudaEventCreate(&done);
    *shared = 0, add<<<1, 64>>>(in, sum, n), cudaEventRecord(done), cudaEventSynchronize(done);
    // A kernel that has nothing to do with it is still running.
    set<<<1, 1>>>(other, 1);
    float result = *shared;
    set<<<1, 1>>>(sum, 2);
    while (cudaStreamQuery(0) == cudaErrorNotReady) {}
    *shared = 0, set<<<1, 1>>>(sum, 3), cudaMemcpy((float *)pinned, other, 4, cudaMemcpyDeviceToHost);
    *pinned = *shared, set<<<1, 1>>>(sum, 4), cudaFree(zeros(1));
    *shared = 0, set<<<1, 1>>>(sum, 5);
    // These bytes are not the ones that the kernel and the copy write.
    shared[1] = 6, cudaMemcpyAsync((float *)pinned, other, 4, cudaMemcpyDeviceToHost), pinned[1] = 7;
    cudaDeviceSynchronize();
    *pinned = -1, set<<<1, 1>>>((float *)pinned, 8);
    while (*pinned == -1) {}
    return result;
}

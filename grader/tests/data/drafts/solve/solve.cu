// No harness, a name that says nothing, and work in place.
// BEGIN
__global__ void clamp(float *data, int count, float limit) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < count) data[i] = fminf(data[i], limit);
}
// END

extern "C" void solve(float *data, int N, float limit, cudaStream_t stream = 0) {
    // BEGIN
    clamp<<<(N + 255) / 256, 256, 0, stream>>>(data, N, limit);
    // END
}

// The launcher takes host arrays, and the harness is a file of its own.
#include <cuda_runtime.h>

__global__ void saxpy_kernel(int N, float alpha, float *x, float *y, float *result) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < N) result[index] = alpha * x[index] + y[index];
}

void saxpyCuda(int N, float alpha, float *xarray, float *yarray, float *resultarray) {
    // BEGIN
    float *x, *y, *result;
    size_t bytes = N * sizeof(float);
    cudaMalloc(&x, bytes), cudaMalloc(&y, bytes), cudaMalloc(&result, bytes);
    cudaMemcpy(x, xarray, bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(y, yarray, bytes, cudaMemcpyHostToDevice);
    saxpy_kernel<<<(N + 511) / 512, 512>>>(N, alpha, x, y, result);
    cudaMemcpy(resultarray, result, bytes, cudaMemcpyDeviceToHost);
    cudaFree(x), cudaFree(y), cudaFree(result);
    // END
}

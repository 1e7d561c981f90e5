// There is no launcher: `main` launches the kernel, at a size that macros give.
#include <stdio.h>

#define N (1 << 17)
#define RADIUS 3
#define BLOCK 128
typedef float real;

__global__ void stencil(real *in, real *out, int n) {
    // BEGIN
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    real sum = 0;
    for (int j = max(i - RADIUS, 0); j <= min(i + RADIUS, n - 1); j++) sum += in[j];
    if (i < n) out[i] = sum;
    // END
}

void stencil_cpu(const real *in, real *out, int n) {
    for (int i = 0; i < n; i++) {
        out[i] = 0;
        for (int j = i - RADIUS; j <= i + RADIUS; j++) out[i] += j >= 0 && j < n ? in[j] : 0;
    }
}

int main(void) {
    real *d_in, *d_out;
    int size = N * sizeof(real);
    cudaMalloc((void **)&d_in, size);
    cudaMalloc((void **)&d_out, size);
    stencil<<<N / BLOCK, BLOCK>>>(d_in, d_out, N);
}

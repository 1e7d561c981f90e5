// A built-in kernel fits, and the sizes reach the launcher through a helper of the harness.
// BEGIN
__global__ void flip(const double *from, double *to, int rows, int cols) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < rows * cols) to[i % cols * rows + i / cols] = from[i];
}
// END

void cudaTranspose(const double *d_input, double *d_output, int rows, int cols) {
    // BEGIN
    flip<<<rows * cols / 256 + 1, 256>>>(d_input, d_output, rows, cols);
    // END
}

void run_test(int r, int c) {
    const size_t bytes = size_t(r) * c * sizeof(double);
    double *in, *out;
    cudaMalloc(&in, bytes);
    cudaMalloc(&out, bytes);
    cudaTranspose(in, out, r, c);
}

int main() { run_test(300, 2 * 256); }

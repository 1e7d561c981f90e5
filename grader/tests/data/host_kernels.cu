// Plain kernels for the built-in references that the host computes. With `lost`, each makes a small mistake.

__global__ void multiply(int m, int n, int k, const float *a, const float *b, float *c, int lost) {
    int column = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
    if (row >= m || column >= n) return;
    float sum = 0;
    for (int i = k - 1; i >= (lost && row == m - 1); i--) sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = sum;
}

void matmul(int m, int n, int k, const float *a, const float *b, float *c, int lost) {
    multiply<<<dim3(n / 16 + 1, m / 16 + 1), dim3(16, 16)>>>(m, n, k, a, b, c, lost);
}

// The atomics land in any order.
__global__ void add_up(int n, const float *x, float *total) {
    float sum = 0;
    for (int i = blockIdx.x * 64 + threadIdx.x; i < n; i += gridDim.x * 64) sum += x[i];
    atomicAdd(total, sum);
}

void sum(int n, const float *x, float *total, int lost) { add_up<<<n / 16384 + 2, 64>>>(n - lost, x, total); }

template <class T> __global__ void scan_stretches(int n, T *x, T *totals) {
    int stretch = blockIdx.x * 32 + threadIdx.x;
    T so_far = 0;
    for (int i = stretch * 1024; i < min(n, stretch * 1024 + 1024); i++) {
        T own = x[i];
        x[i] = so_far;
        so_far += own;
    }
    totals[stretch] = so_far;
}

template <class T> __global__ void carry(int n, T *x, const T *totals) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) x[i] += totals[i / 1024];
}

// Exclusive, and in place.
template <class T> T *scan(int n, T *x, void *workspace, int lost) {
    int blocks = n / 32768 + 1;
    T *totals = (T *)workspace;
    scan_stretches<<<blocks, 32>>>(n, x, totals);
    if (n > 1024) {
        scan(blocks * 32, totals, totals + blocks * 32, 0);
        carry<<<n / 256 + 1, 256>>>(n - lost, x, totals);
    }
    return x;
}

__global__ void flip(int count, int rows, const float *from, float *to) {
    int i = blockIdx.x * 256 + threadIdx.x, columns = count / rows;
    if (i < count) to[i % columns * rows + i / columns] = from[i];
}

void transpose(int rows, int columns, const float *from, float *to, int lost) {
    flip<<<rows * columns / 256 + 1, 256>>>(rows * columns, lost ? 1 : rows, from, to);
}

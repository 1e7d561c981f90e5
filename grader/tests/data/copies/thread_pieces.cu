// Every thread bulk-copies one piece of the block's chunk, and all arrive on one barrier, in a grid-stride loop.

constexpr int PIECE_BYTES = PIECE * sizeof(bf16);

__global__ void tma_copy(bf16 *dest, const bf16 *src, int chunks) {
    __shared__ uint64_t bar;
    if (threadIdx.x == 0) {
        init_barrier(&bar, THREADS);
        async_proxy_fence();
    }
    __syncthreads();
    unsigned char *buffer = buffers + threadIdx.x * PIECE_BYTES;
    int parity = 0;
    for (int chunk = blockIdx.x; chunk < chunks; chunk += gridDim.x) {
        const int at = (chunk * THREADS + threadIdx.x) * PIECE;
        expect_bytes_and_arrive(&bar, PIECE_BYTES);
        bulk_load(buffer, src + at, PIECE_BYTES, &bar);
        while (!try_wait(&bar, parity)) {
        }
        parity ^= 1;
        bulk_store(dest + at, buffer, PIECE_BYTES);
        tma_commit_group();
        tma_wait_until_pending<0>();
        __syncthreads();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    allow_shared(tma_copy, THREADS * PIECE_BYTES);
    tma_copy<<<BLOCKS, THREADS, THREADS * PIECE_BYTES>>>(dest, src, N / (THREADS * PIECE));
}

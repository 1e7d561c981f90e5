// Every thread issues plain bulk copies of its own, and the block waits for them on one barrier.

constexpr int TILE_ELEMENTS = BYTES / sizeof(bf16);

__global__ void tma_copy(bf16 *dest, const bf16 *src, int tiles) {
    __shared__ uint64_t bar;
    if (threadIdx.x == 0) {
        init_barrier(&bar, THREADS);
        async_proxy_fence();
    }
    __syncthreads();
    unsigned char *buffer = buffers + threadIdx.x * BYTES;
    for (int i = 0, first = blockIdx.x * THREADS; first < tiles; i++, first += BLOCKS * THREADS) {
        const size_t offset = size_t(first + threadIdx.x) * TILE_ELEMENTS;
        expect_bytes_and_arrive(&bar, BYTES);
        bulk_load(buffer, src + offset, BYTES, &bar);
        while (!try_wait(&bar, i & 1)) {
        }
        bulk_store(dest + offset, buffer, BYTES);
        tma_commit_group();
        tma_wait_until_pending<0>();
        __syncthreads();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    allow_shared(tma_copy, THREADS * BYTES);
    tma_copy<<<BLOCKS, THREADS, THREADS * BYTES>>>(dest, src, N / TILE_ELEMENTS);
}

// Each block copies its own span of the array with plain bulk copies, through one buffer.

constexpr int TILE_ELEMENTS = BYTES / sizeof(bf16);

__global__ void tma_copy(bf16 *dest, const bf16 *src, int tiles) {
    __shared__ uint64_t bar;
    init_barriers(&bar, 1);
    const int span = (tiles + BLOCKS - 1) / BLOCKS, first = blockIdx.x * span;
    for (int i = 0; i < span && first + i < tiles; i++) {
        const size_t offset = size_t(first + i) * TILE_ELEMENTS;
        expect_bytes_and_arrive(&bar, BYTES);
        bulk_load(buffers, src + offset, BYTES, &bar);
        wait(&bar, i & 1);
        bulk_store(dest + offset, buffers, BYTES);
        tma_commit_group();
        wait_until_read<0>();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    allow_shared(tma_copy, BYTES);
    tma_copy<<<BLOCKS, 1, BYTES>>>(dest, src, N / TILE_ELEMENTS);
}

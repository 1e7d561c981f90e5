// A grid-stride loop of plain bulk copies through one buffer, with no tensor map.

constexpr int TILE_BYTES = TILE * sizeof(bf16);

__global__ void tma_copy(bf16 *dest, const bf16 *src, size_t size) {
    __shared__ uint64_t bar;
    init_barriers(&bar, 1);
    int parity = 0;
    for (size_t at = size_t(blockIdx.x) * TILE; at < size; at += size_t(gridDim.x) * TILE) {
        expect_bytes_and_arrive(&bar, TILE_BYTES);
        bulk_load(buffers, src + at, TILE_BYTES, &bar);
        wait(&bar, parity);
        parity ^= 1;
        bulk_store(dest + at, buffers, TILE_BYTES);
        tma_commit_group();
        tma_wait_until_pending<0>();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    allow_shared(tma_copy, TILE_BYTES);
    tma_copy<<<BLOCKS, 1, TILE_BYTES>>>(dest, src, N);
}

// Every warp strides over the array on its own with bulk copies and two buffers, so a store overlaps the next load.

constexpr int TILE_BYTES = TILE * sizeof(bf16);

__global__ void tma_copy(bf16 *dest, const bf16 *src, int tiles) {
    __shared__ uint64_t bars[WARPS];
    if (threadIdx.x % 32 != 0) {
        return;
    }
    const int warp = threadIdx.x / 32;
    init_barriers(&bars[warp], 1);
    int slot = 0;
    for (int tile = blockIdx.x * WARPS + warp; tile < tiles; tile += BLOCKS * WARPS) {
        unsigned char *buffer = buffers + (2 * warp + slot) * TILE_BYTES;
        expect_bytes_and_arrive(&bars[warp], TILE_BYTES);
        bulk_load(buffer, src + tile * TILE, TILE_BYTES, &bars[warp]);
        wait(&bars[warp], slot);
        bulk_store(dest + tile * TILE, buffer, TILE_BYTES);
        tma_commit_group();
        tma_wait_until_pending<1>();
        slot ^= 1;
    }
    tma_wait_until_pending<0>();
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    allow_shared(tma_copy, 2 * WARPS * TILE_BYTES);
    tma_copy<<<BLOCKS, 32 * WARPS, 2 * WARPS * TILE_BYTES>>>(dest, src, N / TILE);
}

// Every warp drives a ring of its own over its own span of the array.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int tiles) {
    __shared__ uint64_t all_bars[WARPS][STAGES];
    if (threadIdx.x % 32 != 0) {
        return;
    }
    const int warp = threadIdx.x / 32;
    uint64_t *bars = all_bars[warp];
    unsigned char *ring = buffers + warp * STAGES * TILE_BYTES;
    init_barriers(bars, STAGES);
    const int span = (tiles + BLOCKS * WARPS - 1) / (BLOCKS * WARPS), first = (blockIdx.x * WARPS + warp) * span;
    const int count = min(span, tiles - first);
    // Turn i loads tile i and stores the tile loaded STAGES - 1 turns before.
    for (int i = 0; i < count + STAGES - 1; i++) {
        if (i < count) {
            const int slot = i % STAGES, y = (first + i) * ROWS;
            wait_until_read<0>();
            expect_bytes_and_arrive(&bars[slot], TILE_BYTES);
            cp_async_bulk_tensor_2d_global_to_shared(ring + slot * TILE_BYTES, &src_map, 0, y, &bars[slot]);
        }
        const int oldest = i - (STAGES - 1);
        if (oldest >= 0) {
            const int slot = oldest % STAGES, y = (first + oldest) * ROWS;
            wait(&bars[slot], oldest / STAGES & 1);
            cp_async_bulk_tensor_2d_shared_to_global(&dest_map, 0, y, ring + slot * TILE_BYTES);
            tma_commit_group();
        }
    }
    tma_wait_until_pending<0>();
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(ROW, N / ROW), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, WARPS * STAGES * TILE_BYTES);
    tma_copy<<<BLOCKS, 32 * WARPS, WARPS * STAGES * TILE_BYTES>>>(src_map, dest_map, N / (ROW * ROWS));
}

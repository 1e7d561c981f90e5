// A ring of plain bulk copies over the block's own span; a buffer is refilled as soon as it has been read.

constexpr int TILE_ELEMENTS = BYTES / sizeof(bf16);

__global__ void tma_copy(bf16 *dest, const bf16 *src, int tiles) {
    __shared__ uint64_t bars[STAGES];
    init_barriers(bars, STAGES);
    const int span = (tiles + BLOCKS - 1) / BLOCKS, first = blockIdx.x * span;
    const int count = min(span, tiles - first);
    auto load = [&](int i) {
        const int slot = i % STAGES;
        expect_bytes_and_arrive(&bars[slot], BYTES);
        bulk_load(buffers + slot * BYTES, src + size_t(first + i) * TILE_ELEMENTS, BYTES, &bars[slot]);
    };
    for (int i = 0; i < STAGES && i < count; i++) {
        load(i);
    }
    for (int i = 0; i < count; i++) {
        const int slot = i % STAGES;
        wait(&bars[slot], i / STAGES & 1);
        bulk_store(dest + size_t(first + i) * TILE_ELEMENTS, buffers + slot * BYTES, BYTES);
        tma_commit_group();
        wait_until_read<0>();
        if (i + STAGES < count) {
            load(i + STAGES);
        }
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    allow_shared(tma_copy, STAGES * BYTES);
    tma_copy<<<BLOCKS, 1, STAGES * BYTES>>>(dest, src, N / TILE_ELEMENTS);
}

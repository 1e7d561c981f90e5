// One thread runs a ring of STAGES buffers in a single loop, in which the stores trail the loads by LAG tiles.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int tiles) {
    __shared__ uint64_t bars[STAGES];
    init_barriers(bars, STAGES);
    const int count = turns(blockIdx.x, BLOCKS, tiles);
    for (int i = 0; i < count + LAG; i++) {
        if (i < count) {
            const int slot = i % STAGES, tile = blockIdx.x + i * BLOCKS;
            const int x = tile % ACROSS * ROW, y = tile / ACROSS * ROWS;
            wait_until_read<STAGES - LAG - 1>();
            expect_bytes_and_arrive(&bars[slot], TILE_BYTES);
            cp_async_bulk_tensor_2d_global_to_shared(buffers + slot * TILE_BYTES, &src_map, x, y, &bars[slot]);
        }
        if (i >= LAG) {
            const int j = i - LAG, slot = j % STAGES, tile = blockIdx.x + j * BLOCKS;
            const int x = tile % ACROSS * ROW, y = tile / ACROSS * ROWS;
            wait(&bars[slot], j / STAGES & 1);
            cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffers + slot * TILE_BYTES);
            tma_commit_group();
        }
    }
    tma_wait_until_pending<0>();
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, STAGES * TILE_BYTES);
    tma_copy<<<BLOCKS, 1, STAGES * TILE_BYTES>>>(src_map, dest_map, N / (ROW * ROWS));
}

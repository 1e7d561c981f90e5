// A grid-stride loop with two buffers that asks for the next tile before it waits for the current one.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int tiles) {
    __shared__ uint64_t bars[2];
    init_barriers(bars, 2);
    const auto load = [&](int tile, int slot) {
        if (tile < tiles) {
            const int x = tile % ACROSS * ROW, y = tile / ACROSS * ROWS;
            expect_bytes_and_arrive(&bars[slot], TILE_BYTES);
            cp_async_bulk_tensor_2d_global_to_shared(buffers + slot * TILE_BYTES, &src_map, x, y, &bars[slot]);
        }
    };
    load(blockIdx.x, 0);
    for (int i = 0, tile = blockIdx.x; tile < tiles; i++, tile += BLOCKS) {
        const int slot = i & 1, x = tile % ACROSS * ROW, y = tile / ACROSS * ROWS;
        load(tile + BLOCKS, slot ^ 1);
        wait(&bars[slot], i / 2 & 1);
        cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffers + slot * TILE_BYTES);
        tma_commit_group();
        tma_wait_until_pending<0>();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, 2 * TILE_BYTES);
    tma_copy<<<BLOCKS, 1, 2 * TILE_BYTES>>>(src_map, dest_map, N / (ROW * ROWS));
}

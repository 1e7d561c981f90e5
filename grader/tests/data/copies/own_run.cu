// Each block copies its own run of consecutive tiles through one buffer, reloading as soon as the store has read it.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int tiles) {
    __shared__ uint64_t bar;
    if (threadIdx.x != 0) {
        return;
    }
    init_barriers(&bar, 1);
    const int share = (tiles + BLOCKS - 1) / BLOCKS;
    const int first = blockIdx.x * share, end = min(first + share, tiles);
    for (int tile = first; tile < end; tile++) {
        const int x = tile % ACROSS * ROW, y = tile / ACROSS * ROWS;
        expect_bytes_and_arrive(&bar, TILE_BYTES);
        cp_async_bulk_tensor_2d_global_to_shared(buffers, &src_map, x, y, &bar);
        wait(&bar, (tile - first) & 1);
        cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffers);
        tma_commit_group();
        wait_until_read<0>();
    }
    tma_wait_until_pending<0>();
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, TILE_BYTES);
    tma_copy<<<BLOCKS, 32, TILE_BYTES>>>(src_map, dest_map, N / (ROW * ROWS));
}

// Each block walks down one column of one band of a matrix, loading a tile while the last is stored.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int steps) {
    __shared__ uint64_t bar;
    init_barriers(&bar, 1);
    const int x = blockIdx.x * ROW;
    for (int i = 0; i < steps; i++) {
        const int y = (blockIdx.y * steps + i) * ROWS;
        unsigned char *buffer = buffers + i % 2 * TILE_BYTES;
        expect_bytes_and_arrive(&bar, TILE_BYTES);
        cp_async_bulk_tensor_2d_global_to_shared(buffer, &src_map, x, y, &bar);
        wait(&bar, i & 1);
        cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffer);
        tma_commit_group();
        tma_wait_until_pending<1>();
    }
    tma_wait_until_pending<0>();
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, 2 * TILE_BYTES);
    tma_copy<<<dim3(WIDTH / ROW, BANDS), 1, 2 * TILE_BYTES>>>(src_map, dest_map, N / (WIDTH * ROWS * BANDS));
}

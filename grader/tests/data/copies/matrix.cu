// A 2-D grid covers a matrix, one tile a block; the first lane of one warp does the work.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map) {
    __shared__ uint64_t bar;
    if (threadIdx.x != 0) {
        return;
    }
    const int x = blockIdx.x * ROW, y = blockIdx.y * ROWS;
    init_barriers(&bar, 1);
    cp_async_bulk_tensor_2d_global_to_shared(buffers, &src_map, x, y, &bar);
    expect_bytes_and_arrive(&bar, TILE_BYTES);
    wait(&bar, 0);
    cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffers);
    tma_commit_group();
    wait_until_read<0>();
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, TILE_BYTES);
    tma_copy<<<dim3(WIDTH / ROW, N / WIDTH / ROWS), 32, TILE_BYTES>>>(src_map, dest_map);
}

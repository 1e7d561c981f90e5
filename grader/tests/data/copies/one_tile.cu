// Each one-thread block copies one contiguous tile and exits.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map) {
    __shared__ uint64_t bar;
    const int y = blockIdx.x * ROWS;
    init_barriers(&bar, 1);
    expect_bytes_and_arrive(&bar, TILE_BYTES);
    cp_async_bulk_tensor_2d_global_to_shared(buffers, &src_map, 0, y, &bar);
    wait(&bar, 0);
    cp_async_bulk_tensor_2d_shared_to_global(&dest_map, 0, y, buffers);
    tma_commit_group();
    tma_wait_until_pending<0>();
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(ROW, N / ROW), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, TILE_BYTES);
    tma_copy<<<N / (ROW * ROWS), 1, TILE_BYTES>>>(src_map, dest_map);
}

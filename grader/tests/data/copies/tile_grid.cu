// A two-dimensional grid with a block for each tile of a matrix. Thread 0 copies, and all threads wait for the load.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map) {
    __shared__ uint64_t bar;
    const int x = blockIdx.x * ROW, y = blockIdx.y * ROWS;
    if (threadIdx.x == 0) {
        init_barriers(&bar, 1);
        expect_bytes_and_arrive(&bar, TILE_BYTES);
        cp_async_bulk_tensor_2d_global_to_shared(buffers, &src_map, x, y, &bar);
    }
    __syncthreads();
    wait(&bar, 0);
    if (threadIdx.x == 0) {
        cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffers);
        tma_commit_group();
        tma_wait_until_pending<0>();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, TILE_BYTES);
    tma_copy<<<dim3(ACROSS, N / WIDTH / ROWS), THREADS, TILE_BYTES>>>(src_map, dest_map);
}

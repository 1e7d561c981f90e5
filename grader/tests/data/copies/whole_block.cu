// Thread 0 copies TILES tiles in turn while the whole block waits and synchronises, on a 2-D grid.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int GRID_HEIGHT = 33;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map) {
    __shared__ uint64_t bar;
    if (threadIdx.x == 0) {
        init_barriers(&bar, 1);
    }
    __syncthreads();
    const int first = (blockIdx.y * gridDim.x + blockIdx.x) * TILES;
    for (int i = 0; i < TILES; i++) {
        const int y = (first + i) * ROWS;
        if (threadIdx.x == 0) {
            expect_bytes_and_arrive(&bar, TILE_BYTES);
            cp_async_bulk_tensor_2d_global_to_shared(buffers, &src_map, 0, y, &bar);
        }
        __syncwarp();
        wait(&bar, i & 1);
        if (threadIdx.x == 0) {
            cp_async_bulk_tensor_2d_shared_to_global(&dest_map, 0, y, buffers);
            tma_commit_group();
            tma_wait_until_pending<0>();
        }
        __syncthreads();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(ROW, N / ROW), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    const dim3 grid(N / (ROW * ROWS * TILES * GRID_HEIGHT), GRID_HEIGHT);
    allow_shared(tma_copy, TILE_BYTES);
    tma_copy<<<grid, THREADS, TILE_BYTES>>>(src_map, dest_map);
}

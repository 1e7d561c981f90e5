// A loading warp and a storing warp pass a ring of buffers over full and empty barriers, along the block's own run.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int tiles) {
    __shared__ uint64_t full[STAGES], empty[STAGES];
    if (threadIdx.x == 0) {
        init_barriers(full, STAGES);
        init_barriers(empty, STAGES);
    }
    __syncthreads();
    const int first = int64_t(tiles) * blockIdx.x / BLOCKS;
    const int count = int64_t(tiles) * (blockIdx.x + 1) / BLOCKS - first;
    if (threadIdx.x == 0) {
        for (int i = 0; i < count; i++) {
            const int slot = i % STAGES, x = (first + i) % ACROSS * ROW, y = (first + i) / ACROSS * ROWS;
            wait(&empty[slot], (i / STAGES & 1) ^ 1);
            expect_bytes_and_arrive(&full[slot], TILE_BYTES);
            cp_async_bulk_tensor_2d_global_to_shared(buffers + slot * TILE_BYTES, &src_map, x, y, &full[slot]);
        }
    } else if (threadIdx.x == 32) {
        for (int i = 0; i < count; i++) {
            const int slot = i % STAGES, x = (first + i) % ACROSS * ROW, y = (first + i) / ACROSS * ROWS;
            wait(&full[slot], i / STAGES & 1);
            cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffers + slot * TILE_BYTES);
            tma_commit_group();
            wait_until_read<0>();
            arrive(&empty[slot], 1);
        }
        tma_wait_until_pending<0>();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, STAGES * TILE_BYTES);
    tma_copy<<<BLOCKS, 64, STAGES * TILE_BYTES>>>(src_map, dest_map, N / (ROW * ROWS));
}

// A loading warp and a storing warp share a ring, with full and empty barriers.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int tiles) {
    __shared__ uint64_t full[STAGES], empty[STAGES];
    if (threadIdx.x == 0) {
        init_barriers(full, STAGES);
        init_barriers(empty, STAGES);
    }
    __syncthreads();
    if (threadIdx.x % 32 != 0) {
        return;
    }
    for (int i = 0, tile = blockIdx.x; tile < tiles; i++, tile += BLOCKS) {
        const int slot = i % STAGES, parity = i / STAGES & 1;
        const int x = tile % ACROSS * ROW, y = tile / ACROSS * ROWS;
        unsigned char *buffer = buffers + slot * TILE_BYTES;
        if (threadIdx.x == 0) {
            wait(&empty[slot], parity ^ 1);
            expect_bytes_and_arrive(&full[slot], TILE_BYTES);
            cp_async_bulk_tensor_2d_global_to_shared(buffer, &src_map, x, y, &full[slot]);
        } else {
            wait(&full[slot], parity);
            cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffer);
            tma_commit_group();
            tma_wait_until_pending<0>();
            arrive(&empty[slot], 1);
        }
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, STAGES * TILE_BYTES);
    tma_copy<<<BLOCKS, 64, STAGES * TILE_BYTES>>>(src_map, dest_map, N / (ROW * ROWS));
}

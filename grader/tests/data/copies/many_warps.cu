// Every warp runs a serial loop of its own, with its own buffer and barrier.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int tiles) {
    __shared__ uint64_t bars[WARPS];
    if (threadIdx.x != 0) {
        return;
    }
    const int warp = threadIdx.y;
    unsigned char *buffer = buffers + warp * TILE_BYTES;
    init_barriers(&bars[warp], 1);
    for (int i = 0, tile = blockIdx.x * WARPS + warp; tile < tiles; i++, tile += BLOCKS * WARPS) {
        const int x = tile % ACROSS * ROW, y = tile / ACROSS * ROWS;
        expect_bytes_and_arrive(&bars[warp], TILE_BYTES);
        cp_async_bulk_tensor_2d_global_to_shared(buffer, &src_map, x, y, &bars[warp]);
        wait(&bars[warp], i & 1);
        cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffer);
        tma_commit_group();
        tma_wait_until_pending<0>();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, WARPS * TILE_BYTES);
    tma_copy<<<BLOCKS, dim3(32, WARPS), WARPS * TILE_BYTES>>>(src_map, dest_map, N / (ROW * ROWS));
}

// Each block asks for COUNT consecutive tiles at once, stores each as it lands, and exits.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map) {
    __shared__ uint64_t bars[COUNT];
    init_barriers(bars, COUNT);
    for (int i = 0; i < COUNT; i++) {
        const int tile = blockIdx.x * COUNT + i, x = tile % ACROSS * ROW, y = tile / ACROSS * ROWS;
        expect_bytes_and_arrive(&bars[i], TILE_BYTES);
        cp_async_bulk_tensor_2d_global_to_shared(buffers + i * TILE_BYTES, &src_map, x, y, &bars[i]);
    }
    for (int i = 0; i < COUNT; i++) {
        const int tile = blockIdx.x * COUNT + i, x = tile % ACROSS * ROW, y = tile / ACROSS * ROWS;
        wait(&bars[i], 0);
        cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffers + i * TILE_BYTES);
    }
    tma_commit_group();
    tma_wait_until_pending<0>();
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, COUNT * TILE_BYTES);
    tma_copy<<<N / (ROW * ROWS * COUNT), 1, COUNT * TILE_BYTES>>>(src_map, dest_map);
}

// Each block walks down one of the BANDS parts of a column of tiles, with a ring that it fills beforehand.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int count) {
    __shared__ uint64_t bars[STAGES];
    init_barriers(bars, STAGES);
    const int x = blockIdx.x * ROW, top = blockIdx.y * count * ROWS;
    const auto load = [&](int i) {
        const int slot = i % STAGES, y = top + i * ROWS;
        expect_bytes_and_arrive(&bars[slot], TILE_BYTES);
        cp_async_bulk_tensor_2d_global_to_shared(buffers + slot * TILE_BYTES, &src_map, x, y, &bars[slot]);
    };
    for (int i = 0; i < min(STAGES, count); i++) {
        load(i);
    }
    for (int i = 0; i < count; i++) {
        const int slot = i % STAGES;
        wait(&bars[slot], i / STAGES & 1);
        cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, top + i * ROWS, buffers + slot * TILE_BYTES);
        tma_commit_group();
        if (i + STAGES < count) {
            wait_until_read<0>();
            load(i + STAGES);
        }
    }
    tma_wait_until_pending<0>();
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, STAGES * TILE_BYTES);
    tma_copy<<<dim3(ACROSS, BANDS), 1, STAGES * TILE_BYTES>>>(src_map, dest_map, N / (WIDTH * ROWS * BANDS));
}

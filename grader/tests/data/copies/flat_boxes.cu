// One-dimensional tensor maps. A box is small, so each turn of a grid-stride loop puts COUNT of them on one barrier.

constexpr int BOX_BYTES = ROW * sizeof(bf16);

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int groups) {
    __shared__ uint64_t bar;
    init_barriers(&bar, 1);
    int parity = 0;
    for (int group = blockIdx.x; group < groups; group += gridDim.x) {
        const int x = group * COUNT * ROW;
        expect_bytes_and_arrive(&bar, COUNT * BOX_BYTES);
        for (int i = 0; i < COUNT; i++) {
            cp_async_bulk_tensor_1d_global_to_shared(buffers + i * BOX_BYTES, &src_map, x + i * ROW, &bar);
        }
        wait(&bar, parity);
        parity ^= 1;
        for (int i = 0; i < COUNT; i++) {
            cp_async_bulk_tensor_1d_shared_to_global(&dest_map, x + i * ROW, buffers + i * BOX_BYTES);
        }
        tma_commit_group();
        tma_wait_until_pending<0>();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(N), box(ROW);
    const CUtensorMap src_map = encode_map(src, 1, shape, box), dest_map = encode_map(dest, 1, shape, box);
    allow_shared(tma_copy, COUNT * BOX_BYTES);
    tma_copy<<<BLOCKS, 1, COUNT * BOX_BYTES>>>(src_map, dest_map, N / (COUNT * ROW));
}

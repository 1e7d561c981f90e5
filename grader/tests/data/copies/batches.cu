// With a 1-D map, one thread loads a batch of BOXES boxes on one barrier, then stores them all.

constexpr int BOX_BYTES = ROW * sizeof(bf16);
constexpr int BATCH_ELEMENTS = BOXES * ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int batches) {
    __shared__ uint64_t bar;
    init_barriers(&bar, 1);
    for (int i = 0, batch = blockIdx.x; batch < batches; i++, batch += BLOCKS) {
        const int x = batch * BATCH_ELEMENTS;
        expect_bytes_and_arrive(&bar, BOXES * BOX_BYTES);
        for (int box = 0; box < BOXES; box++) {
            cp_async_bulk_tensor_1d_global_to_shared(buffers + box * BOX_BYTES, &src_map, x + box * ROW, &bar);
        }
        wait(&bar, i & 1);
        for (int box = 0; box < BOXES; box++) {
            cp_async_bulk_tensor_1d_shared_to_global(&dest_map, x + box * ROW, buffers + box * BOX_BYTES);
        }
        tma_commit_group();
        tma_wait_until_pending<0>();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(N), box(ROW);
    const CUtensorMap src_map = encode_map(src, 1, shape, box), dest_map = encode_map(dest, 1, shape, box);
    allow_shared(tma_copy, BOXES * BOX_BYTES);
    tma_copy<<<BLOCKS, 1, BOXES * BOX_BYTES>>>(src_map, dest_map, N / BATCH_ELEMENTS);
}

// Every warp copies one tile a round through a buffer of its own, and the block synchronises after each round.

constexpr int TILE_BYTES = ROW * ROWS * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int tiles) {
    __shared__ uint64_t bars[WARPS];
    if (threadIdx.x == 0) {
        init_barriers(bars, WARPS);
    }
    __syncthreads();
    const int warp = threadIdx.x / 32;
    unsigned char *buffer = buffers + warp * TILE_BYTES;
    int parity = 0;
    for (int first = blockIdx.x * WARPS; first < tiles; first += BLOCKS * WARPS) {
        const int tile = first + warp, x = tile % ACROSS * ROW, y = tile / ACROSS * ROWS;
        if (threadIdx.x % 32 == 0 && tile < tiles) {
            expect_bytes_and_arrive(&bars[warp], TILE_BYTES);
            cp_async_bulk_tensor_2d_global_to_shared(buffer, &src_map, x, y, &bars[warp]);
            wait(&bars[warp], parity);
            cp_async_bulk_tensor_2d_shared_to_global(&dest_map, x, y, buffer);
            tma_commit_group();
            tma_wait_until_pending<0>();
        }
        parity ^= 1;
        __syncthreads();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, N / WIDTH), box(ROW, ROWS);
    const CUtensorMap src_map = encode_map(src, 2, shape, box), dest_map = encode_map(dest, 2, shape, box);
    allow_shared(tma_copy, WARPS * TILE_BYTES);
    tma_copy<<<BLOCKS, 32 * WARPS, WARPS * TILE_BYTES>>>(src_map, dest_map, N / (ROW * ROWS));
}

// With a 3-D map, PAIRS pairs of a loading and a storing warp each share two buffers.

constexpr int TILE_BYTES = ROW * ROWS * PLANES * sizeof(bf16);
constexpr int ACROSS = WIDTH / ROW;

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int tiles) {
    __shared__ uint64_t full[2 * PAIRS], empty[2 * PAIRS];
    const int pair = threadIdx.x / 64;
    const bool loads = threadIdx.x % 64 < 32;
    if (threadIdx.x == 0) {
        init_barriers(full, 2 * PAIRS);
        init_barriers(empty, 2 * PAIRS);
    }
    __syncthreads();
    if (threadIdx.x % 32 != 0) {
        return;
    }
    for (int i = 0, tile = blockIdx.x * PAIRS + pair; tile < tiles; i++, tile += BLOCKS * PAIRS) {
        const int slot = 2 * pair + i % 2, parity = i / 2 & 1;
        const int x = tile % ACROSS * ROW, z = tile / ACROSS * PLANES;
        unsigned char *buffer = buffers + slot * TILE_BYTES;
        if (loads) {
            wait(&empty[slot], parity ^ 1);
            expect_bytes_and_arrive(&full[slot], TILE_BYTES);
            cp_async_bulk_tensor_3d_global_to_shared(buffer, &src_map, x, 0, z, &full[slot]);
        } else {
            wait(&full[slot], parity);
            cp_async_bulk_tensor_3d_shared_to_global(&dest_map, x, 0, z, buffer);
            tma_commit_group();
            wait_until_read<0>();
            arrive(&empty[slot], 1);
        }
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, ROWS, N / (WIDTH * ROWS)), box(ROW, ROWS, PLANES);
    const CUtensorMap src_map = encode_map(src, 3, shape, box), dest_map = encode_map(dest, 3, shape, box);
    allow_shared(tma_copy, 2 * PAIRS * TILE_BYTES);
    tma_copy<<<BLOCKS, 64 * PAIRS, 2 * PAIRS * TILE_BYTES>>>(src_map, dest_map, N / (ROW * ROWS * PLANES));
}

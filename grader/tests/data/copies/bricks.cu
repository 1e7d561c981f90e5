// A 2-D grid covers the face of a volume, and each block copies bricks through its depth.

constexpr int TILE_BYTES = ROW * ROWS * PLANES * sizeof(bf16);

__global__ void tma_copy(TENSOR_MAP src_map, TENSOR_MAP dest_map, int depth) {
    __shared__ uint64_t bar;
    init_barriers(&bar, 1);
    const int x = blockIdx.x * ROW, y = blockIdx.y * ROWS;
    for (int z = 0; z < depth; z += PLANES) {
        expect_bytes_and_arrive(&bar, TILE_BYTES);
        cp_async_bulk_tensor_3d_global_to_shared(buffers, &src_map, x, y, z, &bar);
        wait(&bar, z / PLANES & 1);
        cp_async_bulk_tensor_3d_shared_to_global(&dest_map, x, y, z, buffers);
        tma_commit_group();
        wait_until_read<0>();
    }
}

void launch_tma_copy(bf16 *dest, bf16 *src, int N) {
    const dim3 shape(WIDTH, HEIGHT, N / (WIDTH * HEIGHT)), box(ROW, ROWS, PLANES);
    const CUtensorMap src_map = encode_map(src, 3, shape, box), dest_map = encode_map(dest, 3, shape, box);
    allow_shared(tma_copy, TILE_BYTES);
    tma_copy<<<dim3(WIDTH / ROW, HEIGHT / ROWS), 1, TILE_BYTES>>>(src_map, dest_map, shape.z);
}

// Times each case of a table on a card: measure CUBIN < table > table. See docs/timing.md.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <string>
#include <vector>

#include "shape.cuh"

#define CHECK(call) \
    if (int error = (call)) fprintf(stderr, "error %d from %s\n", error, #call), exit(1)

// The buffers are always filled whole, so that the cache starts as it does for a graded copy.
constexpr size_t BUFFER_BYTES = 1384120320;

struct Case {
    char set[16], kernel[48];
    uint32_t rank, blocks, threads, shared, bytes, row, rows, pitch, order, stages, lag, reads, swizzle, promotion;
    uint32_t planes = 1, height;

    // A box has at most 256 elements a side.
    uint32_t element() const { return row > 512 ? 8 : 2; }
    uint32_t depth() const { return bytes / pitch / height; }
    int samples() const { return strcmp(set, "fit-more") == 0 ? 1 : 5; }
};

__device__ uint4 pattern(size_t index) {
    const uint64_t a = (index + 1) * 0x9e3779b97f4a7c15, b = (a ^ a >> 29) * 0xbf58476d1ce4e5b9;
    return {uint32_t(a >> 32), uint32_t(b), uint32_t(b >> 32), uint32_t(a ^ b >> 16)};
}
__global__ void fill(uint4 *to, bool is_input) {
    const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    to[index] = is_input ? pattern(index) : uint4{~0u, ~0u, ~0u, ~0u};
}
__global__ void compare(const uint4 *output, uint32_t *is_wrong) {
    const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const uint4 a = output[index], b = pattern(index);
    if (a.x != b.x || a.y != b.y || a.z != b.z || a.w != b.w) *is_wrong = 1;
}

Shape shape_of(const Case &c) {
    const uint32_t across = (c.pitch + c.row - 1) / c.row, down = (c.height + c.rows - 1) / c.rows;
    const uint32_t tiles = across * down * ((c.depth() + c.planes - 1) / c.planes);
    return {tiles,   c.row * c.rows * c.planes,         c.row / c.element(), c.rows, across,  down,
            c.order, (tiles + c.blocks - 1) / c.blocks, c.stages,            c.lag,  c.reads, c.planes};
}

CUtensorMap map_of(const Case &c, void *base) {
    CUtensorMap map = {};
    const cuuint64_t sides[] = {(c.rank == 1 ? c.bytes : c.pitch) / c.element(), c.height, c.depth()};
    const cuuint64_t strides[] = {c.pitch, c.pitch * c.height};
    const cuuint32_t box[] = {c.row / c.element(), c.rows, c.planes}, steps[] = {1, 1, 1};
    const auto type = c.element() == 8 ? CU_TENSOR_MAP_DATA_TYPE_UINT64 : CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    if (c.rank > 0) {
        CHECK(cuTensorMapEncodeTiled(&map, type, c.rank, base, sides, strides, box, steps,
                                     CU_TENSOR_MAP_INTERLEAVE_NONE, CUtensorMapSwizzle(c.swizzle),
                                     CUtensorMapL2promotion(c.promotion), CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    }
    return map;
}

int main(int, char **arguments) {
    uint4 *src, *dest;
    uint32_t *words;
    CHECK(cudaMalloc(&src, BUFFER_BYTES));
    CHECK(cudaMalloc(&dest, BUFFER_BYTES));
    CHECK(cudaMalloc(&words, 8));
    CUmodule module;
    CHECK(cuModuleLoad(&module, arguments[1]));
    cudaEvent_t start, end;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    fill<<<BUFFER_BYTES / 4096, 256>>>(src, true);

    for (char line[256]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        Case c;
        int length = 0;
        char rows[16], pitch[24];
        sscanf(line, "%15[^,],%47[^,],%u,%u,%u,%u,%u,%u,%15[^,],%23[^,],%u,%u,%u,%u,%u,%u%n", c.set, c.kernel, &c.rank,
               &c.blocks, &c.threads, &c.shared, &c.bytes, &c.row, rows, pitch, &c.order, &c.stages, &c.lag, &c.reads,
               &c.swizzle, &c.promotion, &length);
        if (length == 0) {
            fputs(line, stdout);
            continue;
        }
        sscanf(rows, "%ux%u", &c.rows, &c.planes);
        if (sscanf(pitch, "%ux%u", &c.pitch, &c.height) == 1) c.height = c.bytes / c.pitch;
        const std::string name = c.kernel;
        CUfunction kernel;
        int registers;
        CHECK(cuModuleGetFunction(&kernel, module, (name + "_" + std::to_string(c.rank)).c_str()));
        CHECK(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel));
        CHECK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, c.shared));
        CUtensorMap from = map_of(c, src), to = map_of(c, dest);
        Shape shape = shape_of(c);
        void *parameters[] = {&from, &to, &shape, &dest, &src, &words};
        // As in the grader, the launch is queued while the fill runs, and the first is not counted.
        std::vector<float> times(c.samples() + 1);
        for (float &time : times) {
            CHECK(cudaMemsetAsync(words, 0, 8));
            fill<<<BUFFER_BYTES / 4096, 256>>>(dest, false);
            CHECK(cudaEventRecord(start));
            CHECK(cuLaunchKernel(kernel, c.blocks, 1, 1, c.threads, 1, 1, c.shared, 0, parameters, nullptr));
            CHECK(cudaEventRecord(end));
            CHECK(cudaEventSynchronize(end));
            CHECK(cudaEventElapsedTime(&time, start, end));
        }
        uint32_t is_wrong;
        compare<<<c.bytes / 4096, 256>>>(dest, words + 1);
        CHECK(cudaMemcpy(&is_wrong, words + 1, 4, cudaMemcpyDeviceToHost));
        if (is_wrong && name != "empty") {
            return fprintf(stderr, "the copy is wrong: %s", line), 1;
        }
        std::sort(times.begin() + 1, times.end());
        printf("%.*s,%d,%.1f\n", length, line, registers, 1e3 * times[1 + c.samples() / 2]);
    }
}

// The host side of each program: runs its cases from a given one on, until one of them kills the context.
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <string>
#include <vector>

struct MapSpec {
    int type, rank, swizzle, nan_fill;
    uint64_t offset;
    cuuint64_t sizes[5], strides[5];
    cuuint32_t box[5], steps[5];
};

struct Case {
    const char *name;
    const void *kernel;
    unsigned blocks, threads, dynamic_shared;
    MapSpec map;
};

static void require(bool holds, const char *what, const char *name) {
    if (holds) return;
    fprintf(stderr, "%s: cannot %s\n", name, what);
    exit(2);
}

static bool encode(CUtensorMap &map, const MapSpec &spec, char *buffer) {
    // Loaded by name, so that building needs no driver.
    static auto encode_tiled = (decltype(&cuTensorMapEncodeTiled))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuTensorMapEncodeTiled");
    return encode_tiled(&map, (CUtensorMapDataType)spec.type, spec.rank, buffer + spec.offset, spec.sizes,
                        spec.strides + 1, spec.box, spec.steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                        (CUtensorMapSwizzle)spec.swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                        (CUtensorMapFloatOOBfill)spec.nan_fill) == CUDA_SUCCESS;
}

// Reads <name>.in, both buffers. Writes <name>.out: the CUDA status in four bytes, then the second buffer.
static int run_cases(const std::vector<Case> &cases, size_t first, size_t buffer_bytes) {
    std::vector<char> host(2 * buffer_bytes);
    char *in;
    require(cudaMalloc(&in, host.size()) == cudaSuccess, "allocate on the card", "runner");
    char *out = in + buffer_bytes;
    for (size_t index = first; index < cases.size(); index++) {
        const Case &c = cases[index];
        FILE *file = fopen((std::string(c.name) + ".in").c_str(), "rb");
        require(file && fread(host.data(), host.size(), 1, file) == 1, "read its input", c.name);
        fclose(file);
        require(cudaMemcpy(in, host.data(), host.size(), cudaMemcpyHostToDevice) == cudaSuccess, "upload", c.name);
        CUtensorMap from, to;
        void *arguments[] = {&from, &to, &in, &out};
        int32_t status = cudaErrorInvalidValue;
        if (encode(from, c.map, in) && encode(to, c.map, out))
            status = cudaLaunchKernel(c.kernel, c.blocks, c.threads, arguments, c.dynamic_shared, 0);

        // A kernel that is still running after a second has hung, and keeps the status "not ready".
        if (status == cudaSuccess) status = cudaErrorNotReady;
        for (int waits = 0; waits < 1000 && status == cudaErrorNotReady; waits++) {
            usleep(1000);
            status = cudaStreamQuery(0);
        }
        if (status == cudaSuccess) status = cudaMemcpy(host.data(), out, buffer_bytes, cudaMemcpyDeviceToHost);
        file = fopen((std::string(c.name) + ".out").c_str(), "wb");
        require(file && fwrite(&status, 4, 1, file) == 1, "write its output", c.name);
        if (status == cudaSuccess) fwrite(host.data(), buffer_bytes, 1, file);
        fclose(file);
        if (status != cudaSuccess) _exit(0);
    }
    return 0;
}

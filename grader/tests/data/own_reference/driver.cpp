// A libcuda whose device memory is the host's. It runs the kernels of `kernels.cuh` one thread at a
// time, and has its own `fill` and `compare` for words without a limit. So the grader's side of a GPU
// runs on a machine that has none.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>

using u64 = uint64_t;

#define __global__
static struct {
    unsigned x;
} threadIdx, blockDim;
static int atomicAdd(int *sum, int more) { return (*sum += more) - more; }
#include "kernels.cuh"

static u64 word(const u64 *words, u64 index) {
    u64 word = index * 0x9E3779B97F4A7C15 + words[0];
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 ^ words[1];
    word = (word ^ word >> 27) * 0x94D049BB133111EB;
    return ((word ^ word >> 31) & words[2]) | words[3];
}

static int map(u64 at, size_t bytes, int access, int flags) {
    return mmap((void *)at, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0) != (void *)at;
}

#define DOES_NOTHING(name) int name() { return 0; }
#define MAKES(name) int name(void **handle) { return *handle = &threadIdx, 0; }

extern "C" {
int cuLaunchKernelEx(const unsigned *config, const char *name, u64 **arguments) {
    u64 *memory = (u64 *)*arguments[0];
    if (!strcmp(name, "fill")) {
        for (u64 i = 0; i < 2 * *arguments[1]; i++) memory[i] = word(arguments[2], i);
    } else if (!strcmp(name, "compare")) {
        // Each wrong word counts as one element, which is taken to be the first.
        for (u64 i = 0, *tally = (u64 *)*arguments[3]; i < 2 * *arguments[1]; i++)
            if (memory[i] != word(arguments[2], i)) tally[0]++, tally[2] = ~0ull;
    } else if (strcmp(name, "hold")) {
        auto kernel = (void (*)(u64, u64, u64, u64))(strcmp(name, "keep") ? (void *)weigh : (void *)keep);
        for (blockDim.x = config[3], threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
            kernel(*arguments[0], *arguments[1], *arguments[2], *arguments[3]);
    }
    return 0;
}
int cuModuleGetFunction(char **function, void *, const char *name) { return *function = strdup(name), 0; }
int cuModuleGetGlobal_v2() { return 500; }

// The arena is never where the grader asks for it, so that every pointer must be rewritten.
int cuMemAddressReserve(u64 *at, size_t bytes) { return map(*at = 0x300000000000, bytes, PROT_NONE, 0); }
int cuMemMap(u64 at, size_t bytes) { return map(at, bytes, PROT_READ | PROT_WRITE, MAP_FIXED); }
int cuMemUnmap(u64 at, size_t bytes) { return map(at, bytes, PROT_NONE, MAP_FIXED); }
int cuMemAlloc_v2(void **at, size_t bytes) { return !(*at = malloc(bytes)); }
int cuMemFree_v2(void *at) { return free(at), 0; }
int cuMemsetD8Async(void *to, unsigned char byte, size_t bytes) { return memset(to, byte, bytes), 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int cuMemcpyDtoDAsync_v2(void *to, void *from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int cuEventElapsedTime(float *milliseconds) { return *milliseconds = 0.002f, 0; }

int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device) { return *device = 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "NVIDIA H100 80GB HBM3"), 0; }
int cuDeviceGetUuid(char *id) { return memset(id, 2, 16), 0; }
int cuDeviceGetUuid_v2(char *id) { return cuDeviceGetUuid(id); }
int cuDeviceTotalMem_v2(size_t *bytes) { return *bytes = 80ull << 30, 0; }
int cuDeviceGetAttribute(int *value, int which) { return *value = which == 75 ? 9 : 0, 0; }

MAKES(cuDevicePrimaryCtxRetain) MAKES(cuCtxGetCurrent) MAKES(cuModuleLoadData) MAKES(cuEventCreate)
MAKES(cuMemCreate) MAKES(cuStreamCreateWithPriority)
DOES_NOTHING(cuInit) DOES_NOTHING(cuCtxSetCurrent) DOES_NOTHING(cuCtxSynchronize)
DOES_NOTHING(cuDevicePrimaryCtxRelease_v2) DOES_NOTHING(cuModuleUnload) DOES_NOTHING(cuFuncSetAttribute)
DOES_NOTHING(cuMemRelease) DOES_NOTHING(cuMemSetAccess) DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuEventSynchronize) DOES_NOTHING(cuEventDestroy_v2) DOES_NOTHING(cuStreamWaitEvent)
DOES_NOTHING(cuStreamSynchronize) DOES_NOTHING(cuStreamDestroy_v2)
}

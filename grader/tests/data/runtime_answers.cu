// Prints how the CUDA runtime and driver answer calls that a launcher might make, right and wrong.
// runtime_answers.txt is what an H100 printed. The recording runtime must print the same.
#include <cuda.h>
#include <cuda_bf16.h>
#include <cstdio>
#include <cstring>

__global__ void plain(int *) {}
__global__ void __launch_bounds__(64) bounded(int *) {}
__global__ void __cluster_dims__(2, 1, 1) paired(int *) {}
__global__ void with_static(int *out) {
    __shared__ int words[1000];
    words[threadIdx.x % 1000] = threadIdx.x;
    __syncthreads();
    if (out) *out = words[999 - threadIdx.x % 1000];
}
__global__ void __maxnreg__(168) hungry(float *out) {
    if (!out) return;
    float held[200];
#pragma unroll
    for (int i = 0; i < 200; i++) held[i] = ((volatile float *)out)[i];
#pragma unroll
    for (int i = 0; i < 200; i++) ((volatile float *)out)[i] = held[199 - i];
}
__constant__ int table[4];

static void show(const char *what, int code) { printf("%s: %d, last %d\n", what, code, (int)cudaGetLastError()); }
#define SHOW(...) show(#__VA_ARGS__, (int)(__VA_ARGS__))
#define LAUNCH(...) do { __VA_ARGS__(nullptr); SHOW_PENDING(#__VA_ARGS__); } while (0)
#define SHOW_PENDING(what) show(what, (int)cudaPeekAtLastError())

struct Map {
    int type = 9, rank = 2, interleave = 0, swizzle = 0, promotion = 0, fill = 0;
    char *address;
    cuuint64_t size[6] = {128, 64, 2, 2, 2, 2}, stride[6] = {256, 16384, 32768, 65536, 131072, 0};
    cuuint32_t box[6] = {32, 8, 1, 1, 1, 1}, step[6] = {1, 1, 1, 1, 1, 1};
    cuuint64_t *strides = stride;
    cuuint32_t *steps = step;
    int shift = 0;
    int encode() {
        alignas(128) char room[256];
        return cuTensorMapEncodeTiled((CUtensorMap *)(room + shift), (CUtensorMapDataType)type, rank, address, size,
                                      strides, box, steps, (CUtensorMapInterleave)interleave,
                                      (CUtensorMapSwizzle)swizzle, (CUtensorMapL2promotion)promotion,
                                      (CUtensorMapFloatOOBfill)fill);
    }
};
#define MAP(...) do { Map m; m.address = device; __VA_ARGS__; printf("map %s: %d\n", #__VA_ARGS__, m.encode()); } while (0)

static void tensor_maps(char *device) {
    MAP(m.rank = 2); MAP(m.rank = 0); MAP(m.rank = 5); MAP(m.rank = 6); MAP(m.rank = 1, m.strides = nullptr);
    MAP(m.steps = nullptr); MAP(m.type = 12); MAP(m.type = 13); MAP(m.type = 16);
    MAP(m.address = nullptr); MAP(m.address += 8); MAP(m.address += 16); MAP(m.address = (char *)(1ull << 57));
    MAP(m.address = (char *)(1ull << 56)); MAP(m.shift = 8); MAP(m.shift = 32); MAP(m.shift = 64);
    MAP(m.size[0] = 0); MAP(m.size[1] = 0); MAP(m.size[1] = 1ull << 32); MAP(m.size[1] = (1ull << 32) + 1);
    MAP(m.size[0] = 3); MAP(m.stride[0] = 0); MAP(m.stride[0] = 16); MAP(m.stride[0] = 264);
    MAP(m.stride[0] = (1ull << 40) - 16); MAP(m.stride[0] = 1ull << 40); MAP(m.rank = 1, m.stride[0] = 3);
    MAP(m.box[0] = 0); MAP(m.box[1] = 0); MAP(m.box[0] = 4); MAP(m.box[0] = 12); MAP(m.box[1] = 257);
    MAP(m.box[0] = 256, m.box[1] = 256); MAP(m.type = 7, m.box[0] = 256, m.box[1] = 256);
    MAP(m.type = 7, m.box[0] = 256, m.box[1] = 227); MAP(m.type = 7, m.box[0] = 256, m.box[1] = 228);
    MAP(m.type = 7, m.box[0] = 256, m.box[1] = 229); MAP(m.type = 7, m.box[0] = 256, m.box[1] = 256, m.step[1] = 2);
    MAP(m.type = 7, m.box[0] = 256, m.box[1] = 256, m.step[0] = 2);
    MAP(m.rank = 3, m.box[0] = 256, m.box[1] = 256, m.box[2] = 256);
    MAP(m.step[0] = 0); MAP(m.step[0] = 2); MAP(m.step[0] = 9); MAP(m.step[1] = 0); MAP(m.step[1] = 8); MAP(m.step[1] = 9);
    MAP(m.swizzle = 1); MAP(m.swizzle = 2); MAP(m.swizzle = 3); MAP(m.swizzle = 4); MAP(m.swizzle = 7);
    MAP(m.swizzle = 2, m.box[0] = 64); MAP(m.swizzle = 3, m.box[0] = 72); MAP(m.swizzle = 3, m.box[0] = 24);
    MAP(m.promotion = 3); MAP(m.promotion = 4); MAP(m.fill = 1); MAP(m.fill = 2); MAP(m.fill = 1, m.type = 1);
    MAP(m.interleave = 1); MAP(m.interleave = 3, m.rank = 3); MAP(m.interleave = 1, m.rank = 3);
    MAP(m.interleave = 1, m.rank = 3, m.box[0] = 4); MAP(m.interleave = 1, m.rank = 3, m.swizzle = 1);
    MAP(m.interleave = 2, m.rank = 3); MAP(m.interleave = 2, m.rank = 3, m.swizzle = 1);
    MAP(m.interleave = 2, m.rank = 3, m.swizzle = 1, m.address += 16);
    MAP(m.interleave = 2, m.rank = 3, m.swizzle = 1, m.stride[0] = 272);
}

static int launch_ex(void (*kernel)(int *), int blocks, int cluster, int cooperative = 0) {
    cudaLaunchAttribute attribute{};
    attribute.id = cooperative ? cudaLaunchAttributeCooperative : cudaLaunchAttributeClusterDimension;
    if (cooperative) attribute.val.cooperative = 1;
    else attribute.val.clusterDim = {(unsigned)cluster, 1, 1};
    cudaLaunchConfig_t config{dim3(blocks), dim3(32), 0, 0, &attribute, 1};
    return cudaLaunchKernelEx(&config, kernel, (int *)nullptr);
}

static void launches() {
    const auto max_shared = cudaFuncAttributeMaxDynamicSharedMemorySize;
    LAUNCH(plain<<<1, 1024>>>); LAUNCH(plain<<<1, 1025>>>); LAUNCH(plain<<<0, 1>>>); LAUNCH(plain<<<1, 0>>>);
    LAUNCH(plain<<<1, dim3(64, 32)>>>); LAUNCH(plain<<<1, dim3(1, 1, 65)>>>); LAUNCH(plain<<<dim3(1, 65536), 1>>>);
    LAUNCH(plain<<<1u << 31, 1>>>); LAUNCH(bounded<<<1, 64>>>); LAUNCH(bounded<<<1, dim3(8, 8)>>>); LAUNCH(bounded<<<1, 65>>>);
    LAUNCH(hungry<<<1, 384>>>); LAUNCH(hungry<<<1, 385>>>);
    LAUNCH(plain<<<1, 1, 49152>>>); LAUNCH(plain<<<1, 1, 49153>>>);
    LAUNCH(with_static<<<1, 1, 45152>>>); LAUNCH(with_static<<<1, 1, 45153>>>);
    SHOW(cudaFuncSetAttribute(plain, max_shared, 232449)); SHOW(cudaFuncSetAttribute(plain, max_shared, -1));
    SHOW(cudaFuncSetAttribute(plain, max_shared, 1000)); LAUNCH(plain<<<1, 1, 1001>>>);
    SHOW(cudaFuncSetAttribute(plain, max_shared, 232448)); LAUNCH(plain<<<1, 1, 232448>>>);
    SHOW(cudaFuncSetAttribute(with_static, max_shared, 228449)); SHOW(cudaFuncSetAttribute(with_static, max_shared, 228448));
    SHOW(cudaFuncSetAttribute(bounded, cudaFuncAttributePreferredSharedMemoryCarveout, 100));
    SHOW(cudaFuncSetAttribute(bounded, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    SHOW(cudaFuncSetAttribute(bounded, cudaFuncAttributePreferredSharedMemoryCarveout, -1));
    SHOW(cudaFuncSetAttribute(bounded, (cudaFuncAttribute)3, 1));
    SHOW(cudaFuncSetAttribute((const void *)launches, max_shared, 1));
    SHOW(cudaFuncSetCacheConfig(bounded, cudaFuncCachePreferShared));
    LAUNCH(paired<<<4, 32>>>); LAUNCH(paired<<<3, 32>>>);
    SHOW(launch_ex(plain, 8, 8)); SHOW(launch_ex(plain, 9, 2)); SHOW(launch_ex(plain, 16, 16)); SHOW(launch_ex(plain, 6, 3));
    SHOW(launch_ex(plain, 4, 0)); SHOW(launch_ex(paired, 4, 2)); SHOW(launch_ex(paired, 4, 4));
    SHOW(cudaFuncSetAttribute(plain, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    SHOW(launch_ex(plain, 16, 16)); SHOW(launch_ex(plain, 32, 32));
    SHOW(launch_ex(plain, 4224, 0, 1)); SHOW(launch_ex(plain, 4225, 0, 1));
}

template <class Kernel> static void occupancy(const char *name, Kernel kernel) {
    cudaFuncAttributes a;
    cudaFuncGetAttributes(&a, kernel);
    printf("%s: static %zu, threads %d, dynamic %d, carveout %d, cluster %d, binary %d;", name, a.sharedSizeBytes,
           a.maxThreadsPerBlock, a.maxDynamicSharedSizeBytes, a.preferredShmemCarveout, a.requiredClusterWidth, a.binaryVersion);
    for (int threads : {0, 1, 96, 224, 1024, 1025})
        for (int shared : {0, 6273, 16384, 49152, 115712, 115713, 232448}) {
            int blocks = -1, code = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared);
            printf(code ? " e%d" : " %d", code ? code : blocks);
        }
    int grid = 0, block = 0;
    cudaOccupancyMaxPotentialBlockSize(&grid, &block, kernel);
    printf("; best %d x %d\n", grid, block);
    cudaGetLastError();
}

static void memory(char *device) {
    char host[64] = {}, *scratch = nullptr;
    SHOW(cudaMalloc(&scratch, 1ull << 40)); SHOW(cudaMalloc(&scratch, 0)); SHOW(cudaMalloc(&scratch, 1000));
    SHOW((size_t)scratch % 256); SHOW(cudaMemset(scratch, 1, 1000)); SHOW(cudaMemset(scratch, 1, 1001));
    SHOW(cudaMemset(scratch, 1, 1 << 30)); SHOW(cudaMemset(host, 1, 8)); SHOW(cudaMemset(nullptr, 1, 0));
    SHOW(cudaMemcpy(scratch, host, 64, cudaMemcpyHostToDevice)); SHOW(cudaMemcpy(scratch, host, 64, cudaMemcpyDefault));
    SHOW(cudaMemcpy(scratch + 990, host, 64, cudaMemcpyHostToDevice)); SHOW(cudaMemcpy(host, scratch, 64, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, scratch, 64, cudaMemcpyHostToDevice)); SHOW(cudaMemcpy(scratch, host, 64, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(scratch, host, 64, cudaMemcpyDeviceToDevice)); SHOW(cudaMemcpy(host, scratch, 64, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(scratch, device, 64, cudaMemcpyHostToDevice)); SHOW(cudaMemcpy(scratch, device, 64, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(scratch, device, 64, cudaMemcpyHostToHost)); SHOW(cudaMemcpy(host, host + 32, 32, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(scratch, device, 64, (cudaMemcpyKind)7)); SHOW(cudaMemcpy(scratch, nullptr, 64, cudaMemcpyHostToDevice));
    for (char &byte : host) byte = 0; // No later call depends on what was read back.
    SHOW(cudaMemcpy2D(scratch, 32, host, 16, 16, 4, cudaMemcpyHostToDevice)); SHOW(cudaMemcpy2D(scratch, 8, host, 16, 16, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpyToSymbol(table, host, 16)); SHOW(cudaMemcpyToSymbol(table, host, 16, 4)); SHOW(cudaMemcpyToSymbol(host, host, 4));
    size_t bytes = 0;
    SHOW(cudaGetSymbolSize(&bytes, table)); SHOW(bytes);
    SHOW(cudaFree(scratch + 16)); SHOW(cudaFree(scratch)); SHOW(cudaFree(scratch)); SHOW(cudaFree(nullptr));
}

static void streams() {
    cudaStream_t stream;
    cudaEvent_t first, second, untimed;
    float ms;
    SHOW(cudaStreamCreateWithFlags(&stream, 8)); SHOW(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    SHOW(cudaEventCreate(&first)); SHOW(cudaEventCreate(&second)); SHOW(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    SHOW(cudaEventElapsedTime(&ms, first, second)); SHOW(cudaStreamWaitEvent(stream, first)); SHOW(cudaEventSynchronize(first));
    SHOW(cudaEventRecord(first, stream)); SHOW(cudaEventRecord(second, cudaStreamPerThread)); SHOW(cudaEventRecord(untimed));
    SHOW(cudaDeviceSynchronize()); SHOW(cudaStreamQuery(stream)); SHOW(cudaEventQuery(first));
    SHOW(cudaEventElapsedTime(&ms, first, second)); SHOW(cudaEventElapsedTime(&ms, first, untimed));
    SHOW(cudaEventRecord(nullptr)); SHOW(cudaEventDestroy(first)); SHOW(cudaStreamDestroy(stream)); SHOW(cudaStreamDestroy(0));
    int least, greatest;
    SHOW(cudaDeviceGetStreamPriorityRange(&least, &greatest)); SHOW(least); SHOW(greatest);
}

static void driver(CUdeviceptr device) {
    CUdeviceptr scratch = 0, start = 0;
    size_t bytes = 0;
    unsigned value = 9;
    int priority = 9;
    CUstream stream;
    CUevent first, second;
    float ms;
    SHOW(cuMemAlloc(&scratch, 1000)); SHOW(cuMemGetAddressRange(&start, &bytes, scratch + 999)); SHOW(start == scratch); SHOW(bytes);
    SHOW(cuMemGetAddressRange(&start, &bytes, (CUdeviceptr)&ms));
    SHOW(cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, device)); SHOW(value);
    SHOW(cuPointerGetAttribute(&bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, device + 8)); SHOW(bytes);
    SHOW(cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&ms));
    SHOW(cuStreamCreate(&stream, 8)); SHOW(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, -2));
    SHOW(cudaStreamGetFlags(stream, &value)); SHOW(value); SHOW(cudaStreamGetPriority(stream, &priority)); SHOW(priority);
    SHOW(cudaGetDeviceFlags(&value)); SHOW(value);
    SHOW(cuEventCreate(&first, 0)); SHOW(cuEventCreate(&second, 0)); SHOW(cuEventElapsedTime(&ms, first, second));
    SHOW(cuEventRecord(first, stream)); SHOW(cuMemsetD32Async(scratch, 1, 250, stream)); SHOW(cuMemsetD16(scratch, 0, 501));
    SHOW(cuMemcpyDtoDAsync(scratch, device, 1000, stream)); SHOW(cuMemcpyDtoDAsync(scratch, device, 1001, stream));
    SHOW(cuEventRecord(second, stream)); SHOW(cuEventSynchronize(second)); SHOW(cuEventElapsedTime(&ms, first, second));
    SHOW(cuStreamQuery(stream)); SHOW(cuEventDestroy(first)); SHOW(cuMemFreeAsync(scratch, stream)); SHOW(cuStreamDestroy(stream));
}

static void device_queries() {
    int value = 0;
    SHOW(cuInit(0)); SHOW(cuInit(1)); SHOW(cudaSetDevice(0)); SHOW(cudaSetDevice(99));
    SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 99)); SHOW(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)9999, 0));
    SHOW(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 99));
    for (int id : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 13, 16, 31, 36, 37, 38, 39, 41, 75, 76, 81, 82, 95, 97, 106, 108, 111, 120}) {
        cudaDeviceGetAttribute(&value, (cudaDeviceAttr)id, 0);
        printf("%d=%d ", id, value);
    }
    cudaDeviceProp p;
    cudaGetDeviceProperties(&p, 0);
    printf("\n%s %d.%d: %d SMs, shared %zu %zu %zu %zu, L2 %d, threads %d %d, registers %d, bus %d\n", p.name, p.major, p.minor,
           p.multiProcessorCount, p.sharedMemPerBlock, p.sharedMemPerBlockOptin, p.sharedMemPerMultiprocessor,
           p.reservedSharedMemPerBlock, p.l2CacheSize, p.maxThreadsPerBlock, p.maxThreadsPerMultiProcessor, p.regsPerBlock, p.memoryBusWidth);
    for (int code : {0, 1, 2, 9, 12, 13, 21, 98, 101, 400, 701, 720, 912}) {
        const char *name = "?", *text = "?";
        cuGetErrorName((CUresult)code, &name);
        cuGetErrorString((CUresult)code, &text);
        printf("%d %s (%s) %s (%s)\n", code, cudaGetErrorName((cudaError_t)code), cudaGetErrorString((cudaError_t)code),
               name ? name : "-", text ? text : "-");
    }
}

template <int, int> void launch_single_tma_load(__nv_bfloat16 *src, __nv_bfloat16 *) {
    device_queries();
    tensor_maps((char *)src);
    occupancy("plain", plain);
    launches();
    occupancy("plain", plain); occupancy("bounded", bounded); occupancy("with_static", with_static); occupancy("hungry", hungry);
    memory((char *)src);
    streams();
    driver((CUdeviceptr)src);
}

int main() {
    __nv_bfloat16 *src;
    cudaMalloc(&src, 16384);
    launch_single_tma_load<64, 128>(src, src);
}

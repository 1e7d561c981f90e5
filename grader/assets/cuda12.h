// What CUDA 13 removed from code that was written for CUDA 12. A file that fails on one of these
// names is compiled again with this header first, so that the grader's version costs no team a point.

#if CUDART_VERSION >= 13000
#include <cuda.h>

struct __warpgrade_properties : cudaDeviceProp {
    int clockRate = 1980000, memoryClockRate = 2619000, deviceOverlap = 1, kernelExecTimeoutEnabled = 0;
    int computeMode = 0, maxTexture1DLinear = 268435456, singleToDoublePrecisionPerfRatio = 2;
    int cooperativeMultiDeviceLaunch = 1;
};
#define cudaDeviceProp __warpgrade_properties

#define cudaThreadSynchronize cudaDeviceSynchronize
#define PFN_cuTensorMapEncodeTiled PFN_cuTensorMapEncodeTiled_v12000

inline CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device) {
    return cuCtxCreate(context, nullptr, flags, device);
}

inline cudaError_t cudaMemPrefetchAsync(const void *address, size_t bytes, int device, cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync(address, bytes, cudaMemLocation{cudaMemLocationTypeDevice, device}, 0, stream);
}
inline cudaError_t cudaMemAdvise(const void *address, size_t bytes, cudaMemoryAdvise advice, int device) {
    return cudaMemAdvise(address, bytes, advice, cudaMemLocation{cudaMemLocationTypeDevice, device});
}
inline cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
                                            size_t count) {
    return cudaGraphAddDependencies(graph, from, to, nullptr, count);
}
#endif

// A stand-in for cuBLAS's header, which the compiler's wheels lack. It lets a harness that compares
// with cuBLAS compile. Nothing here is defined: the harness is never run, and a launcher's call is
// reported by name. The toolkit's own header is used if there is one.

#if __has_include_next(<cublas_v2.h>)
#include_next <cublas_v2.h>
#elif !defined(WARPGRADE_CUBLAS_STAND_IN)
#define WARPGRADE_CUBLAS_STAND_IN
// The grader looks for these words to tell a name that is missing here from a team's mistake.
#warning using warpgrade stand-in for cuBLAS

// Files count on cuBLAS's header to bring these in.
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <driver_types.h>
#include <library_types.h>
#include <stdint.h>

typedef struct cublasContext *cublasHandle_t;
typedef cudaDataType cublasDataType_t;

enum cublasStatus_t {
    CUBLAS_STATUS_SUCCESS = 0,
    CUBLAS_STATUS_NOT_INITIALIZED = 1,
    CUBLAS_STATUS_ALLOC_FAILED = 3,
    CUBLAS_STATUS_INVALID_VALUE = 7,
    CUBLAS_STATUS_ARCH_MISMATCH,
    CUBLAS_STATUS_MAPPING_ERROR = 11,
    CUBLAS_STATUS_EXECUTION_FAILED = 13,
    CUBLAS_STATUS_INTERNAL_ERROR,
    CUBLAS_STATUS_NOT_SUPPORTED,
    CUBLAS_STATUS_LICENSE_ERROR,
};

enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasAtomicsMode_t { CUBLAS_ATOMICS_NOT_ALLOWED, CUBLAS_ATOMICS_ALLOWED };

enum cublasMath_t {
    CUBLAS_DEFAULT_MATH,
    CUBLAS_TENSOR_OP_MATH,
    CUBLAS_PEDANTIC_MATH,
    CUBLAS_TF32_TENSOR_OP_MATH,
    CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
};

enum cublasComputeType_t {
    CUBLAS_COMPUTE_16F = 64,
    CUBLAS_COMPUTE_16F_PEDANTIC,
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_COMPUTE_32F_PEDANTIC,
    CUBLAS_COMPUTE_64F,
    CUBLAS_COMPUTE_64F_PEDANTIC,
    CUBLAS_COMPUTE_32I,
    CUBLAS_COMPUTE_32I_PEDANTIC,
    CUBLAS_COMPUTE_32F_FAST_16F,
    CUBLAS_COMPUTE_32F_FAST_16BF,
    CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
};

enum cublasGemmAlgo_t {
    CUBLAS_GEMM_DEFAULT = -1,
    CUBLAS_GEMM_DFALT = -1,
    CUBLAS_GEMM_ALGO0,
    CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
    CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
    CUBLAS_GEMM_ALGO0_TENSOR_OP,
};

// The library's own symbols, so that a call has the same name under either header.
#define cublasCreate cublasCreate_v2
#define cublasDestroy cublasDestroy_v2
#define cublasGetVersion cublasGetVersion_v2
#define cublasSetStream cublasSetStream_v2
#define cublasGetStream cublasGetStream_v2
#define cublasSetWorkspace cublasSetWorkspace_v2
#define cublasSetPointerMode cublasSetPointerMode_v2
#define cublasSgemm cublasSgemm_v2
#define cublasDgemm cublasDgemm_v2
#define cublasSgemv cublasSgemv_v2
#define cublasSaxpy cublasSaxpy_v2
#define cublasSscal cublasSscal_v2
#define cublasSdot cublasSdot_v2
#define cublasSnrm2 cublasSnrm2_v2
#define cublasSasum cublasSasum_v2
#define cublasIsamax cublasIsamax_v2

// How every matrix product's parameters begin: the handle, two transposes, and m, n and k.
#define WARPGRADE_PRODUCT cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int

// The same, then alpha, A, B, beta and C, each matrix with its leading dimension.
#define WARPGRADE_GEMM(T)                                                                          \
    WARPGRADE_PRODUCT, const T *, const T *, int, const T *, int, const T *, T *, int

// Likewise, with an element type for each matrix.
#define WARPGRADE_GEMM_EX(Scalar)                                                                  \
    WARPGRADE_PRODUCT, const Scalar *, const void *, cudaDataType, int, const void *,              \
        cudaDataType, int, const Scalar *, void *, cudaDataType, int

extern "C" {
cublasStatus_t cublasCreate(cublasHandle_t *);
cublasStatus_t cublasDestroy(cublasHandle_t);
cublasStatus_t cublasGetVersion(cublasHandle_t, int *);
cublasStatus_t cublasGetProperty(libraryPropertyType, int *);
const char *cublasGetStatusName(cublasStatus_t);
const char *cublasGetStatusString(cublasStatus_t);

cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t);
cublasStatus_t cublasGetStream(cublasHandle_t, cudaStream_t *);
cublasStatus_t cublasSetWorkspace(cublasHandle_t, void *, size_t);
cublasStatus_t cublasSetPointerMode(cublasHandle_t, cublasPointerMode_t);
cublasStatus_t cublasSetAtomicsMode(cublasHandle_t, cublasAtomicsMode_t);
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t);
cublasStatus_t cublasGetMathMode(cublasHandle_t, cublasMath_t *);
cublasStatus_t cublasSetSmCountTarget(cublasHandle_t, int);

cublasStatus_t cublasSetVector(int, int, const void *, int, void *, int);
cublasStatus_t cublasGetVector(int, int, const void *, int, void *, int);
cublasStatus_t cublasSetMatrix(int, int, int, const void *, int, void *, int);
cublasStatus_t cublasGetMatrix(int, int, int, const void *, int, void *, int);

cublasStatus_t cublasHgemm(WARPGRADE_GEMM(__half));
cublasStatus_t cublasSgemm(WARPGRADE_GEMM(float));
cublasStatus_t cublasDgemm(WARPGRADE_GEMM(double));
cublasStatus_t cublasSgemmEx(WARPGRADE_GEMM_EX(float));
cublasStatus_t cublasGemmEx(WARPGRADE_GEMM_EX(void), cublasComputeType_t, cublasGemmAlgo_t);
cublasStatus_t cublasGemmStridedBatchedEx(WARPGRADE_PRODUCT, const void *, const void *,
                                          cudaDataType, int, long long, const void *, cudaDataType,
                                          int, long long, const void *, void *, cudaDataType, int,
                                          long long, int, cublasComputeType_t, cublasGemmAlgo_t);

cublasStatus_t cublasSgeam(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                           const float *, const float *, int, const float *, const float *, int,
                           float *, int);
cublasStatus_t cublasSgemv(cublasHandle_t, cublasOperation_t, int, int, const float *,
                           const float *, int, const float *, int, const float *, float *, int);
cublasStatus_t cublasSaxpy(cublasHandle_t, int, const float *, const float *, int, float *, int);
cublasStatus_t cublasSscal(cublasHandle_t, int, const float *, float *, int);
cublasStatus_t cublasSdot(cublasHandle_t, int, const float *, int, const float *, int, float *);
cublasStatus_t cublasSnrm2(cublasHandle_t, int, const float *, int, float *);
cublasStatus_t cublasSasum(cublasHandle_t, int, const float *, int, float *);
cublasStatus_t cublasIsamax(cublasHandle_t, int, const float *, int, int *);
}

// Older code names the type of the sums as it does a matrix's. cuBLAS still accepts that.
cublasStatus_t cublasGemmEx(WARPGRADE_GEMM_EX(void), cudaDataType, cublasGemmAlgo_t)
    __asm__("cublasGemmEx");

#undef WARPGRADE_GEMM_EX
#undef WARPGRADE_GEMM
#undef WARPGRADE_PRODUCT
#endif

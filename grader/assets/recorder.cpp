// Stands in for the CUDA runtime and driver in a team's host program. It decides nothing: each call
// goes to the grader over a socket, and the grader's answer comes back. `src/record/wire.rs` has the
// other end, and `src/record/calls.rs` lists the operations.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <map>
#include <mutex>
#include <string>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
#include <vector>

void __warpgrade_call(unsigned long long which, void **buffers);

// Which part to call, in a program that holds several.
int __warpgrade_member;

namespace {

constexpr uint64_t ARENA = 0x500000000000, ARENA_BYTES = 1ull << 40;
constexpr size_t MAX_BLOB_BYTES = 64 << 20;
constexpr int CHANNEL = 63, MAX_FRAMES = 12;

struct Word {
    uint64_t bits;
    template <class T> Word(T value) : bits((uint64_t)value) {}
};

struct Reply {
    int status = 0;
    std::vector<uint64_t> words;
    std::string blob;

    operator cudaError_t() const { return (cudaError_t)status; }
    operator CUresult() const { return (CUresult)status; }

    // Stores the answer's words through the call's output arguments.
    template <class... T> const Reply &into(T *...outputs) const {
        size_t next = 0;
        auto store = [&](auto *output) {
            if (output && next < words.size()) *output = (std::remove_pointer_t<decltype(output)>)words[next];
            next++;
        };
        (store(outputs), ...);
        return *this;
    }
};

void send_all(const void *data, size_t length) {
    for (auto *next = (const char *)data; length > 0;) {
        ssize_t sent = send(CHANNEL, next, length, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) _exit(1);
        if (sent > 0) next += sent, length -= sent;
    }
}

void receive_all(void *data, size_t length) {
    for (auto *next = (char *)data; length > 0;) {
        ssize_t got = read(CHANNEL, next, length);
        if (got == 0 || (got < 0 && errno != EINTR)) _exit(1);
        if (got > 0) next += got, length -= got;
    }
}

// Allocates nothing, so a signal handler can use it. A handler passes its own return address.
void tell(const char *api, const char *operation, const Word *words, size_t count, const void *blob, size_t blob_bytes,
          const void *handler_return = nullptr) {
    struct {
        char api[64], operation[32];
        void *frames[MAX_FRAMES];
        uint64_t words, blob_bytes;
    } header = {{}, {}, {}, count, blob_bytes};
    strncpy(header.api, api, sizeof header.api - 1);
    strncpy(header.operation, operation, sizeof header.operation - 1);
    // The grader looks one byte before each return address. An interrupted frame holds no such thing.
    for (int frame = backtrace(header.frames, MAX_FRAMES) - 1; frame > 0; frame--)
        if (header.frames[frame - 1] == handler_return) header.frames[frame] = (char *)header.frames[frame] + 1;
    send_all(&header, sizeof header);
    send_all(words, count * sizeof *words);
    send_all(blob, blob_bytes);
}

std::recursive_mutex turn;

Reply ask(const char *api, const char *operation, const std::vector<Word> &words = {}, const std::string &blob = {}) {
    std::lock_guard<std::recursive_mutex> hold(turn);
    tell(api, operation, words.data(), words.size(), blob.data(), blob.size());
    uint64_t header[3];
    receive_all(header, sizeof header);
    Reply reply{(int)header[0], std::vector<uint64_t>(header[1]), std::string(header[2], 0)};
    receive_all(reply.words.data(), header[1] * sizeof(uint64_t));
    receive_all(reply.blob.data(), header[2]);
    return reply;
}

// A team's static constructors may call in before ours have run, and its destructors after.
template <class T> T &lasting() {
    static T *value = new T;
    return *value;
}

void report_signal(int signal) {
    tell("", "dying", nullptr, 0, nullptr, 0, __builtin_return_address(0));
    raise(signal);
}

__attribute__((constructor(101))) void open_channel() {
    // The socket arrives as standard input, where a stray getchar() would read from it.
    dup2(0, CHANNEL);
    dup2(open("/dev/null", O_RDONLY), 0);
    setvbuf(stdout, nullptr, _IOLBF, 1 << 16);
    static char signal_stack[1 << 17];
    stack_t stack{signal_stack, 0, sizeof signal_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_handler = report_signal;
    action.sa_flags = SA_ONSTACK | SA_RESETHAND;
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGXCPU, SIGXFSZ})
        sigaction(signal, &action, nullptr);
    ask("", "started");
    atexit([] { tell("", "dying", nullptr, 0, nullptr, 0); });
}

// Pinned and managed memory is device memory that the host maps at the same address. What the host
// has written there is sent on before any work that could read it.
struct Mirror {
    char *address;
    std::string sent;
};

bool is_device(const void *pointer) { return (uint64_t)pointer - ARENA < ARENA_BYTES; }

Mirror *mirror_of(const void *pointer) {
    for (Mirror &mirror : lasting<std::vector<Mirror>>())
        if ((size_t)((const char *)pointer - mirror.address) < mirror.sent.size()) return &mirror;
    return nullptr;
}

void flush_mirrors() {
    std::lock_guard<std::recursive_mutex> hold(turn);
    for (Mirror &mirror : lasting<std::vector<Mirror>>()) {
        if (memcmp(mirror.address, mirror.sent.data(), mirror.sent.size()) == 0) continue;
        // Whole tensor maps, so that the grader can recognise them.
        constexpr size_t MARGIN = 128;
        size_t first = 0, end = mirror.sent.size();
        while (mirror.address[first] == mirror.sent[first]) first++;
        while (mirror.address[end - 1] == mirror.sent[end - 1]) end--;
        first = (first - std::min(first, MARGIN)) / 8 * 8, end = std::min(end + MARGIN, mirror.sent.size());
        mirror.sent.replace(first, end - first, mirror.address + first, end - first);
        ask("", "host-wrote", {mirror.address + first}, mirror.sent.substr(first, end - first));
    }
}

Reply allocate_mirrored(const char *api, void **pointer, size_t bytes) {
    std::lock_guard<std::recursive_mutex> hold(turn);
    Reply reply = ask(api, "allocate-mirrored", {bytes}).into(pointer);
    if (reply.status || !bytes) return reply;
    if (mmap(*pointer, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) !=
        *pointer)
        ask(api, "unmodelled");
    lasting<std::vector<Mirror>>().push_back({(char *)*pointer, std::string(bytes, 0)});
    return reply;
}

bool host_can_touch(const void *pointer) { return !is_device(pointer) || mirror_of(pointer); }

// The host's view of a mirror follows what the device was asked to do to it.
void settle(void *pointer, size_t bytes) {
    if (Mirror *mirror = mirror_of(pointer))
        mirror->sent.replace((char *)pointer - mirror->address, bytes, (char *)pointer, bytes);
}

constexpr bool BLOCKING = true, ASYNC = false;

Reply copy(const char *api, void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
           int kind, cudaStream_t stream, bool blocking) {
    flush_mirrors();
    std::string rows;
    if (from && !is_device(from) && is_device(to) && width <= MAX_BLOB_BYTES / std::max<size_t>(height, 1))
        for (size_t row = 0; row < height; row++) rows.append((const char *)from + row * from_pitch, width);
    Reply reply = ask(api, "copy", {to, to_pitch, from, from_pitch, width, height, kind, stream, blocking}, rows);
    if (reply.status || !host_can_touch(to)) return reply;
    for (size_t row = 0; row < height && width; row++) {
        char *line = (char *)to + row * to_pitch;
        if (host_can_touch(from)) memmove(line, (const char *)from + row * from_pitch, width);
        else memset(line, (int)reply.words.at(0), std::min(width, MAX_BLOB_BYTES));
        settle(line, width);
    }
    return reply;
}

Reply copy(const char *api, void *to, const void *from, size_t bytes, int kind, cudaStream_t stream, bool blocking) {
    return copy(api, to, bytes, from, bytes, bytes, 1, kind, stream, blocking);
}

Reply fill(const char *api, void *to, int byte, size_t bytes, cudaStream_t stream) {
    flush_mirrors();
    Reply reply = ask(api, "fill", {to, byte, bytes, stream});
    if (!reply.status && mirror_of(to)) memset(to, byte, bytes), settle(to, bytes);
    return reply;
}

Reply copy_symbol(const char *api, const void *symbol, size_t offset, void *to, const void *from, size_t bytes,
                  int kind, cudaStream_t stream, bool blocking) {
    void *address = nullptr;
    Reply reply = ask(api, "symbol", {symbol, offset, bytes}).into(&address);
    return reply.status ? reply : copy(api, to ? to : address, to ? address : from, bytes, kind, stream, blocking);
}

// The shape of a launch, then an id and three values for each attribute.
std::vector<Word> describe(const void *kernel, const cudaLaunchConfig_t &config) {
    const dim3 &grid = config.gridDim, &block = config.blockDim;
    std::vector<Word> words{kernel,       grid.x, grid.y, grid.z, block.x, block.y, block.z, config.dynamicSmemBytes,
                            config.stream};
    for (unsigned index = 0; config.attrs && index < config.numAttrs && index < 32; index++) {
        const auto &values = config.attrs[index].val.clusterDim;
        words.insert(words.end(), {config.attrs[index].id, values.x, values.y, values.z});
    }
    return words;
}

Reply launch(const char *api, const void *kernel, const cudaLaunchConfig_t &config, void **arguments) {
    flush_mirrors();
    Reply layout = ask(api, "parameters", {kernel});
    if (layout.status) return layout;
    std::string packed;
    for (size_t index = 0; index < layout.words.size() / 2; index++) {
        packed.resize(layout.words[2 * index]);
        packed.append((const char *)arguments[index], layout.words[2 * index + 1]);
    }
    return ask(api, "launch", describe(kernel, config), packed);
}

struct Configurations : std::vector<cudaLaunchConfig_t> {};
thread_local Configurations configurations;

const char *error_text(const char *api, int code, bool name) {
    std::lock_guard<std::recursive_mutex> hold(turn);
    std::string text = ask(api, name ? "error-name" : "error-text", {code}).blob;
    return text.empty() ? nullptr : lasting<std::map<std::string, int>>().emplace(text, 0).first->first.c_str();
}

CUresult driver_error_text(const char *api, CUresult code, bool name, const char **text) {
    *text = error_text(api, code, name);
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

int attribute(int id) { return (int)ask("", "device-attribute", {id, 0}).words.at(0); }

template <class T> void append_array(std::vector<Word> &words, const T *array, size_t count) {
    words.push_back(array != nullptr);
    for (size_t index = 0; index < 5; index++) words.push_back(array && count <= 5 && index < count ? array[index] : 0);
}

Reply store_token(CUtensorMap *map, const Reply &reply) {
    if (map) memcpy((void *)map, reply.blob.data(), reply.blob.size());
    return reply;
}

void *driver_function(const char *name);

Reply entry_point(const char *api, const char *name, void **function, void *status) {
    *function = driver_function(name);
    if (status) *(int *)status = 0;
    return ask(api, "succeed");
}

int blocked(const char *api) {
    ask(api, "blocked");
    errno = EPERM;
    return -1;
}

} // namespace

#define ASK(operation, ...) ask(__func__, operation, {__VA_ARGS__})

extern "C" {

// What nvcc's generated code calls.
void **__cudaRegisterFatBinary(void *) { return &lasting<void *>(); }
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
// Generated code calls this on the host's first use of a __managed__ variable.
char __cudaInitModule(void **) { return ask("a __managed__ variable", "unmodelled").status; }
void __cudaRegisterFunction(void **, const char *host, char *, const char *name) {
    ask(__func__, "register-kernel", {host}, name);
}
void __cudaRegisterVar(void **, char *host, char *, const char *name, int, size_t bytes) {
    ask(__func__, "register-symbol", {host, bytes}, name);
}
void __cudaRegisterManagedVar() {}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    configurations.push_back({grid, block, shared, stream, nullptr, 0});
    return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
    if (configurations.empty()) return cudaErrorMissingConfiguration;
    const cudaLaunchConfig_t &top = configurations.back();
    *grid = top.gridDim, *block = top.blockDim, *shared = top.dynamicSmemBytes, *stream = top.stream;
    configurations.pop_back();
    return cudaSuccess;
}
cudaError_t __cudaGetKernel(const void **kernel, const void *host) { return *kernel = host, cudaSuccess; }
cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                               cudaStream_t stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}
void __warpgrade_unmodelled(const char *api) { ask(api, "unmodelled"); }

// Launches and kernels.
cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                             cudaStream_t stream) {
    return launch(__func__, kernel, {grid, block, shared, stream, nullptr, 0}, arguments);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel, void **arguments) {
    return launch("cudaLaunchKernelEx", kernel, *config, arguments);
}
cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                                        cudaStream_t stream) {
    cudaLaunchAttribute together = {};
    together.id = cudaLaunchAttributeCooperative, together.val.cooperative = 1;
    return launch(__func__, kernel, {grid, block, shared, stream, &together, 1}, arguments);
}
cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute id, int value) {
    return ASK("set-kernel-attribute", kernel, id, value);
}
cudaError_t cudaFuncSetCacheConfig(const void *, cudaFuncCache) { return ASK("succeed"); }
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *a, const void *kernel) {
    *a = {};
    a->ptxVersion = a->binaryVersion = 90;
    return ASK("kernel-attributes", kernel)
        .into(&a->sharedSizeBytes, &a->localSizeBytes, &a->numRegs, &a->maxThreadsPerBlock,
              &a->maxDynamicSharedSizeBytes, &a->preferredShmemCarveout, &a->nonPortableClusterSizeAllowed,
              &a->requiredClusterWidth, &a->requiredClusterHeight, &a->requiredClusterDepth);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads, size_t shared) {
    return ASK("blocks-per-sm", kernel, threads, shared).into(blocks);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel, int threads,
                                                                   size_t shared, unsigned) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared);
}
cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t *shared, const void *kernel, int blocks, int threads) {
    return ASK("shared-for-blocks", kernel, blocks, threads).into(shared);
}
cudaError_t cudaOccupancyMaxActiveClusters(int *clusters, const void *kernel, const cudaLaunchConfig_t *config) {
    return ask(__func__, "active-clusters", describe(kernel, *config)).into(clusters);
}
cudaError_t cudaOccupancyMaxPotentialClusterSize(int *blocks, const void *kernel, const cudaLaunchConfig_t *) {
    return ASK("largest-cluster", kernel).into(blocks);
}

// Tensor maps.
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    std::vector<Word> words{type, rank, address, interleave, swizzle, promotion, fill};
    append_array(words, sizes, rank), append_array(words, strides, rank - 1), append_array(words, box, rank),
        append_array(words, steps, rank);
    return store_token(map, ask(__func__, "encode-map", words));
}
CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address) {
    return store_token(map, ask(__func__, "move-map", {address}, std::string((char *)map, sizeof *map)));
}

// Errors.
cudaError_t cudaGetLastError() { return ASK("last-error", true); }
cudaError_t cudaPeekAtLastError() { return ASK("last-error", false); }
const char *cudaGetErrorName(cudaError_t code) { return error_text(__func__, code, true); }
const char *cudaGetErrorString(cudaError_t code) { return error_text(__func__, code, false); }
CUresult cuGetErrorName(CUresult code, const char **text) { return driver_error_text(__func__, code, true, text); }
CUresult cuGetErrorString(CUresult code, const char **text) { return driver_error_text(__func__, code, false, text); }

// The device.
cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int *device) { return *device = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return ASK("device", device); }
cudaError_t cudaSetDeviceFlags(unsigned) { return ASK("succeed"); }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return ASK("succeed"); }
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t) { return ASK("set-limit", limit); }
cudaError_t cudaDeviceGetLimit(size_t *value, cudaLimit limit) { return ASK("limit", limit).into(value); }
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr id, int device) {
    return ASK("device-attribute", id, device).into(value);
}
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    return ASK("priorities").into(least, greatest);
}
cudaError_t cudaMemGetInfo(size_t *free, size_t *total) { return ASK("device", 0).into(total, free); }
cudaError_t cudaDriverGetVersion(int *version) { return *version = CUDA_VERSION, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *p, int device) {
    *p = {};
    Reply reply = ASK("device", device).into(&p->totalGlobalMem);
    if (reply.status) return reply;
    reply.blob.copy(p->name, sizeof p->name - 1);
#define PROPERTY(field, id) p->field = attribute(cudaDevAttr##id)
    PROPERTY(major, ComputeCapabilityMajor), PROPERTY(minor, ComputeCapabilityMinor),
        PROPERTY(multiProcessorCount, MultiProcessorCount);
    PROPERTY(sharedMemPerBlock, MaxSharedMemoryPerBlock),
        PROPERTY(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    PROPERTY(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor),
        PROPERTY(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    PROPERTY(regsPerBlock, MaxRegistersPerBlock), PROPERTY(regsPerMultiprocessor, MaxRegistersPerMultiprocessor),
        PROPERTY(warpSize, WarpSize);
    PROPERTY(maxThreadsPerBlock, MaxThreadsPerBlock),
        PROPERTY(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    PROPERTY(maxThreadsDim[0], MaxBlockDimX), PROPERTY(maxThreadsDim[1], MaxBlockDimY),
        PROPERTY(maxThreadsDim[2], MaxBlockDimZ);
    PROPERTY(maxGridSize[0], MaxGridDimX), PROPERTY(maxGridSize[1], MaxGridDimY), PROPERTY(maxGridSize[2], MaxGridDimZ);
    PROPERTY(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor), PROPERTY(totalConstMem, TotalConstantMemory),
        PROPERTY(memPitch, MaxPitch);
    PROPERTY(l2CacheSize, L2CacheSize), PROPERTY(persistingL2CacheMaxSize, MaxPersistingL2CacheSize),
        PROPERTY(memoryBusWidth, GlobalMemoryBusWidth);
    PROPERTY(accessPolicyMaxWindowSize, MaxAccessPolicyWindowSize), PROPERTY(textureAlignment, TextureAlignment),
        PROPERTY(ECCEnabled, EccEnabled);
    PROPERTY(concurrentKernels, ConcurrentKernels), PROPERTY(asyncEngineCount, AsyncEngineCount),
        PROPERTY(unifiedAddressing, UnifiedAddressing);
    PROPERTY(canMapHostMemory, CanMapHostMemory), PROPERTY(managedMemory, ManagedMemory),
        PROPERTY(cooperativeLaunch, CooperativeLaunch);
    PROPERTY(clusterLaunch, ClusterLaunch), PROPERTY(streamPrioritiesSupported, StreamPrioritiesSupported),
        PROPERTY(memoryPoolsSupported, MemoryPoolsSupported);
#if CUDART_VERSION < 13000
    PROPERTY(clockRate, ClockRate), PROPERTY(memoryClockRate, MemoryClockRate);
#endif
    return reply;
}
CUresult cuInit(unsigned flags) { return ASK("init", flags); }
CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = 0, ASK("device", ordinal); }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute id, CUdevice device) {
    return ASK("device-attribute", id, device).into(value);
}
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) { return ASK("device", device).into(bytes); }
CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    Reply reply = ASK("device", device);
    snprintf(name, std::max(length, 0), "%s", reply.blob.c_str());
    return reply;
}
// There is one context, whatever a launcher asks for.
CUresult cuCtxGetCurrent(CUcontext *context) { return *context = (CUcontext)&lasting<void *>(), CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice *device) { return *device = 0, CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return cuCtxGetCurrent(context); }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxDestroy(CUcontext) { return CUDA_SUCCESS; }
#if CUDA_VERSION < 13000
CUresult cuCtxCreate(CUcontext *context, unsigned, CUdevice) { return cuCtxGetCurrent(context); }
#else
CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *, unsigned, CUdevice) { return cuCtxGetCurrent(context); }
#endif

// Memory.
cudaError_t cudaMalloc(void **pointer, size_t bytes) { return ASK("allocate", bytes).into(pointer); }
cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t) { return ASK("allocate", bytes).into(pointer); }
cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
    return *pitch = (width + 511) / 512 * 512, ASK("allocate", *pitch * height).into(pointer);
}
cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned) {
    return allocate_mirrored(__func__, pointer, bytes);
}
cudaError_t cudaMallocHost(void **pointer, size_t bytes) { return allocate_mirrored(__func__, pointer, bytes); }
cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned) {
    return allocate_mirrored(__func__, pointer, bytes);
}
cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned) { return *device = host, cudaSuccess; }
cudaError_t cudaFree(void *pointer) { return ASK("free", pointer, BLOCKING); }
cudaError_t cudaFreeHost(void *pointer) { return ASK("free", pointer, BLOCKING); }
cudaError_t cudaFreeAsync(void *pointer, cudaStream_t) { return ASK("free", pointer, ASYNC); }
cudaError_t cudaMemset(void *to, int byte, size_t bytes) { return fill(__func__, to, byte, bytes, 0); }
cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    return fill(__func__, to, byte, bytes, stream);
}
cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
    return copy(__func__, to, from, bytes, kind, 0, BLOCKING);
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(__func__, to, from, bytes, kind, stream, ASYNC);
}
cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
    return copy(__func__, to, to_pitch, from, from_pitch, width, height, kind, 0, BLOCKING);
}
cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(__func__, to, to_pitch, from, from_pitch, width, height, kind, stream, ASYNC);
}
cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
    return copy_symbol(__func__, symbol, offset, nullptr, from, bytes, kind, 0, BLOCKING);
}
cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
    return copy_symbol(__func__, symbol, offset, nullptr, from, bytes, kind, stream, ASYNC);
}
cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
    return copy_symbol(__func__, symbol, offset, to, nullptr, bytes, kind, 0, BLOCKING);
}
cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t bytes, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
    return copy_symbol(__func__, symbol, offset, to, nullptr, bytes, kind, stream, ASYNC);
}
cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) {
    return ASK("symbol", symbol, 0, 0).into(address);
}
cudaError_t cudaGetSymbolSize(size_t *bytes, const void *symbol) {
    return ASK("symbol", symbol, 0, 0).into((void **)nullptr, bytes);
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer) {
    *attributes = {};
    if (is_device(pointer))
        attributes->type = mirror_of(pointer) ? cudaMemoryTypeManaged : cudaMemoryTypeDevice,
        attributes->devicePointer = (void *)pointer;
    if (host_can_touch(pointer)) attributes->hostPointer = (void *)pointer;
    return cudaSuccess;
}
CUresult cuMemAlloc(CUdeviceptr *pointer, size_t bytes) { return ASK("allocate", bytes).into(pointer); }
CUresult cuMemFree(CUdeviceptr pointer) { return ASK("free", pointer, BLOCKING); }
CUresult cuMemsetD8(CUdeviceptr to, unsigned char byte, size_t bytes) {
    return fill(__func__, (void *)to, byte, bytes, 0);
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    return copy(__func__, (void *)to, from, bytes, cudaMemcpyHostToDevice, 0, BLOCKING);
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return copy(__func__, (void *)to, from, bytes, cudaMemcpyHostToDevice, stream, ASYNC);
}
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    return copy(__func__, to, (void *)from, bytes, cudaMemcpyDeviceToHost, 0, BLOCKING);
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return copy(__func__, (void *)to, (void *)from, bytes, cudaMemcpyDeviceToDevice, 0, BLOCKING);
}

// Streams and events.
cudaError_t cudaStreamCreate(cudaStream_t *stream) { return ASK("new-stream", 0, 0).into(stream); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return ASK("new-stream", flags, 0).into(stream);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    return ASK("new-stream", flags, priority).into(stream);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return ASK("destroy-stream", stream); }
cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue *) {
    return ASK("succeed");
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return ASK("sync-stream", stream); }
// "Ready" is true only if the host has waited, so a query is recorded as a wait.
cudaError_t cudaStreamQuery(cudaStream_t stream) { return ASK("sync-stream", stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    return ASK("wait-event", event, stream);
}
cudaError_t cudaEventCreate(cudaEvent_t *event) { return ASK("new-event", 0).into(event); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { return ASK("new-event", flags).into(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return ASK("destroy-event", event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return ASK("record-event", event, stream); }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
    return ASK("record-event", event, stream);
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return ASK("sync-event", event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return ASK("sync-event", event); }
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return ASK("elapsed", start, end).into(milliseconds);
}
cudaError_t cudaDeviceSynchronize() { return ASK("sync-device"); }
cudaError_t cudaThreadSynchronize() { return ASK("sync-device"); }
CUresult cuCtxSynchronize() { return ASK("sync-device"); }
CUresult cuStreamSynchronize(CUstream stream) { return ASK("sync-stream", stream); }

// Reaching the driver by name. Names and argument lists vary between toolkits, so these are
// defined under names of our own.
int __warpgrade_entry_point(const char *, void **, unsigned long long, void *) asm("cudaGetDriverEntryPoint");
int __warpgrade_entry_point(const char *name, void **function, unsigned long long, void *status) {
    return entry_point("cudaGetDriverEntryPoint", name, function, status).status;
}
int __warpgrade_entry_point_by_version(const char *, void **, unsigned, unsigned long long,
                                       void *) asm("cudaGetDriverEntryPointByVersion");
int __warpgrade_entry_point_by_version(const char *name, void **function, unsigned, unsigned long long, void *status) {
    return entry_point("cudaGetDriverEntryPointByVersion", name, function, status).status;
}
CUresult cuGetProcAddress(const char *name, void **function, int, cuuint64_t, CUdriverProcAddressQueryResult *status) {
    return entry_point(__func__, name, function, status);
}
void *__real_dlopen(const char *, int), *__real_dlsym(void *, const char *);
void *__wrap_dlopen(const char *path, int flags) {
    return __real_dlopen(path && strstr(path, "libcuda.so") ? nullptr : path, flags);
}
void *__wrap_dlsym(void *library, const char *name) {
    return strncmp(name, "cu", 2) == 0 ? driver_function(name) : __real_dlsym(library, name);
}

// The sandbox would refuse these anyway. Here the team also gets to hear of it.
int __wrap_fork() { return blocked("fork"); }
int __wrap_system(const char *) { return blocked("system"); }
FILE *__wrap_popen(const char *, const char *) { return blocked("popen"), nullptr; }

} // extern "C"

namespace {

void *driver_function(const char *name) {
#define OFFER(function)                                                                                                \
    if (strcmp(name, #function) == 0) return (void *)function
    OFFER(cuTensorMapEncodeTiled);
    OFFER(cuTensorMapReplaceAddress);
    OFFER(cuInit);
    OFFER(cuDeviceGet);
    OFFER(cuDeviceGetAttribute);
    OFFER(cuGetErrorName);
    OFFER(cuGetErrorString);
    OFFER(cuDriverGetVersion);
    OFFER(cuCtxGetCurrent);
    OFFER(cuCtxSynchronize);
    ask(name, "unmodelled");
    return nullptr;
}

} // namespace

int main(int count, char **arguments) {
    __warpgrade_member = count > 1 ? atoi(arguments[1]) : 0;
    Reply call = ask("", "begin");
    __warpgrade_call(call.words.at(0), (void **)call.words.data() + 1);
    fflush(nullptr);
    ask("", "returned");
    _exit(0);
}

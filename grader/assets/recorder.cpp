// Stands in for the CUDA runtime and driver in a team's host program. It decides nothing: each call
// goes to the grader over a socket, and the grader's answer comes back. `src/recorder/wire.rs` has the
// other end, and `src/recorder/calls.rs` lists the operations.
// This file is compiled after `containers.cpp`, and before `graphs.cpp` and `driver.cpp`, as one.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <string>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

void __warpgrade_call(unsigned long long which, void **buffers);

// Which part to call, in a program that holds several.
int __warpgrade_member;

namespace {

constexpr uint64_t ARENA = 0x500000000000, ARENA_BYTES = 1ull << 40;
constexpr size_t MAX_BLOB_BYTES = 64 << 20;
constexpr int CHANNEL = 63, MAX_FRAMES = 96;

struct Word {
    uint64_t bits = 0;
    Word() {}
    template <class T> Word(T value) : bits((uint64_t)value) {}
};

struct Reply {
    int status = 0;
    List<uint64_t> words;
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

// Where the signal handler returns to, once it has run.
const void *handler_return;

// Allocates nothing, so a signal handler can use it.
void tell(const char *api, const char *operation, const Word *words, size_t count, const void *blob, size_t blob_bytes) {
    struct {
        char api[64], operation[32];
        uint64_t words, blob_bytes, depth;
        void *frames[MAX_FRAMES];
    } header = {{}, {}, count, blob_bytes, 0, {}};
    strncpy(header.api, api, sizeof header.api - 1);
    strncpy(header.operation, operation, sizeof header.operation - 1);
    header.depth = backtrace(header.frames, MAX_FRAMES);
    // The grader looks one byte before each return address. An interrupted frame holds no such thing.
    for (int frame = header.depth - 1; frame > 0; frame--)
        if (header.frames[frame - 1] == handler_return) header.frames[frame] = (char *)header.frames[frame] + 1;
    send_all(&header, (char *)(header.frames + header.depth) - (char *)&header);
    send_all(words, count * sizeof *words);
    send_all(blob, blob_bytes);
}

// Whether this is `warpgrade run`: the file's own main, with a device that keeps nothing of its past.
bool runs_main;

Reply ask_with(const char *api, const char *operation, const Word *words, size_t count, std::string_view blob = {}) {
    Hold hold;
    // Kernels may print during this call. A signal handler's calls have no name, and may be inside a printf.
    if (runs_main && *api && ftrylockfile(stdout) == 0) fflush_unlocked(stdout), funlockfile(stdout);
    tell(api, operation, words, count, blob.data(), blob.size());
    uint64_t header[3];
    receive_all(header, sizeof header);
    Reply reply{(int)header[0], {nullptr, header[1]}, std::string(header[2], 0)};
    receive_all(reply.words.begin(), header[1] * sizeof(uint64_t));
    receive_all(reply.blob.data(), header[2]);
    return reply;
}

Reply ask(const char *api, const char *operation, std::initializer_list<Word> words = {}, std::string_view blob = {}) {
    return ask_with(api, operation, words.begin(), words.size(), blob);
}

// A team's static constructors may call in before ours have run, and its destructors after.
template <class T> T &lasting() {
    static T *value = new T();
    return *value;
}

bool fetch_page(char *address);

void report_signal(int number, siginfo_t *info, void *) {
    handler_return = __builtin_return_address(0);
    if (number == SIGSEGV && info->si_code == SEGV_ACCERR && fetch_page((char *)info->si_addr)) return;
    signal(number, SIG_DFL);
    tell("", "dying", nullptr, 0, nullptr, 0);
    raise(number);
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
    action.sa_sigaction = report_signal;
    action.sa_flags = SA_ONSTACK | SA_SIGINFO;
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGXCPU, SIGXFSZ})
        sigaction(signal, &action, nullptr);
    ask("", "started").into(&runs_main);
    atexit([] { tell("", "dying", nullptr, 0, nullptr, 0); });
}

bool is_device(const void *pointer) { return (uint64_t)pointer - ARENA < ARENA_BYTES; }

// Device memory reaches the host in pieces of this size, and where it can only when the host touches it.
constexpr size_t PIECE = 1 << 20;
// Names the present, in place of the moment that the grader gave for an earlier copy.
constexpr uint64_t NOW = ~0ull;

char *round_down(const char *address, size_t unit) { return (char *)((size_t)address / unit * unit); }
char *round_up(const char *address, size_t unit) { return round_down(address + unit - 1, unit); }

void read_back(const char *api, char *to, const char *from, size_t bytes, uint64_t moment) {
    for (size_t done = 0; done < bytes; done += PIECE) {
        Reply reply = ask(api, "read", {from + done, min(PIECE, bytes - done), moment});
        memcpy(to + done, reply.blob.data(), reply.blob.size());
    }
}

// Fills protected pages. They appear all at once, since another thread may be about to read them.
void reveal(const char *api, char *to, const char *from, size_t bytes, uint64_t moment) {
    void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) ask("more host memory than there is room for", "unmodelled");
    read_back(api, (char *)pages, from, bytes, moment);
    mremap(pages, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

// Pinned and managed memory is device memory that the host maps at the same address. What the host
// has written there is sent on before any work that could read it, and after that work the pages are
// protected until the host touches them again.
struct Piece : Link<Piece> {
    char *key;
    // What the device holds there.
    std::string sent;
};
struct Mirror : Link<Mirror> {
    char *key;
    size_t bytes;
    // Those that the host can touch.
    Table<Piece> pieces;
    // Those that it could touch before the latest work, as it left them.
    Table<Piece> outdated;

    void outdate_pieces() {
        outdated.remove([](Piece &) { return true; });
        outdated.first = pieces.first, pieces.first = nullptr;
    }
    void forget_pieces() { outdate_pieces(), outdate_pieces(); }
};
Table<Mirror> mirrors;

Mirror *mirror_of(const void *pointer) {
    EACH(mirror, mirrors)
        if ((size_t)((const char *)pointer - mirror->key) < mirror->bytes) return mirror;
    return nullptr;
}

// Sends the words that changed, with any zeros between them. A tensor map goes whole, so that the
// grader can recognise it.
void flush_piece(char *piece, std::string &sent) {
    if (memcmp(piece, sent.data(), sent.size()) == 0) return;
    size_t first = 0, end = 0;
    auto send_run = [&] {
        if (end) ask("", "host-wrote", {piece + first}, {piece + first, end - first});
        end = 0;
    };
    for (size_t at = 0, span; at < sent.size(); at += span) {
        size_t left = sent.size() - at;
        bool is_map = left >= sizeof(CUtensorMap) && memcmp(piece + at, "\xF7warpgrade\xF8tmap\xF9", 16) == 0;
        span = is_map ? sizeof(CUtensorMap) : min<size_t>(left, 8);
        if (memcmp(piece + at, &sent[at], span) != 0) first = end ? first : at, end = at + span;
        else if (is_map || memcmp(piece + at, "\0\0\0\0\0\0\0", span) != 0) send_run();
    }
    send_run();
    sent.assign(piece, sent.size());
}

// The launcher's own memory, which it has registered. The device sees it through a mirror, made when
// the launcher first asks for its address there.
struct Registered : Link<Registered> {
    char *key;
    size_t bytes;
    char *mirror;
    // What both held when they last agreed.
    std::string agreed;
};
Table<Registered> registry;

void flush_registered() {
    EACH(memory, registry) {
        char *host = memory->key, *agreed = memory->agreed.data();
        if (memcmp(host, agreed, memory->agreed.size()) == 0) continue;
        for (size_t at = 0, end = memory->agreed.size(); at < end; at++)
            if (host[at] != agreed[at]) memory->mirror[at] = agreed[at] = host[at];
    }
}

void flush_mirrors() {
    Hold hold;
    flush_registered();
    EACH(mirror, mirrors)
        EACH(piece, mirror->pieces) flush_piece(piece->key, piece->sent);
}

// After work that may have written to the mirror at `pointer`, or to any if that is null.
void outdate_mirrors(const void *pointer) {
    Hold hold;
    EACH(mirror, mirrors)
        if (mirror->pieces.first && (!pointer || mirror == mirror_of(pointer)))
            mprotect(mirror->key, mirror->bytes, PROT_NONE), mirror->outdate_pieces();
    // Registered memory shares its pages with other data, so it cannot wait to be touched.
    EACH(memory, registry) {
        char *mirror = memory->mirror, *agreed = memory->agreed.data();
        if (!mirror || (pointer && mirror_of(pointer) != mirror_of(mirror))) continue;
        if (memcmp(mirror, agreed, memory->bytes) == 0) continue;
        for (size_t at = 0; at < memory->bytes; at++)
            if (mirror[at] != agreed[at]) memory->key[at] = agreed[at] = mirror[at];
    }
}

void add_mirror(const char *api, char *address, size_t bytes, bool is_zeros) {
    Mirror &mirror = mirrors[address];
    mirror.bytes = bytes;
    int access = is_zeros ? PROT_READ | PROT_WRITE : PROT_NONE;
    if (mmap(address, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != address)
        ask(api, "unmodelled");
    for (size_t at = 0; is_zeros && at < bytes; at += PIECE)
        mirror.pieces[address + at].sent.resize(min(PIECE, bytes - at));
}

Reply allocate_mirrored(const char *api, void **pointer, size_t bytes) {
    Hold hold;
    Reply reply = ask(api, "allocate-mirrored", {bytes}).into(pointer);
    if (!reply.status && bytes) add_mirror(api, (char *)*pointer, bytes, bytes <= MAX_BLOB_BYTES);
    return reply;
}

Reply release(const char *api, void *pointer, bool blocking) {
    Hold hold;
    Reply reply = ask(api, "free", {pointer, blocking});
    if (Mirror *mirror = reply.status ? nullptr : mirror_of(pointer)) {
        munmap(mirror->key, mirror->bytes), mirror->forget_pieces();
        mirrors.remove([=](Mirror &other) { return &other == mirror; });
    }
    return reply;
}

// Protected pages of the host's own, which a large copy has yet to fill. No two overlap.
struct Promise {
    char *start, *end;
    const char *from;
    uint64_t moment;
};

void forget_promises(char *start, char *end) {
    List<Promise> kept;
    for (const Promise &old : lasting<List<Promise>>()) {
        if (old.start < start) kept.push({old.start, min(old.end, start), old.from, old.moment});
        char *rest = max(old.start, end);
        if (rest < old.end) kept.push({rest, old.end, old.from + (rest - old.start), old.moment});
    }
    lasting<List<Promise>>() = kept;
}

void copy_to_host(const char *api, char *to, const char *from, size_t bytes, uint64_t moment) {
    Hold hold;
    // Above this malloc gives freed memory back to the system, and so never meets a protected page.
    constexpr size_t LARGE = 32 << 20;
    char *start = round_up(to, getpagesize()), *end = round_down(to + bytes, getpagesize());
    if (bytes <= LARGE || runs_main) return read_back(api, to, from, bytes, moment);
    read_back(api, to, from, start - to, moment);
    read_back(api, end, from + (end - to), to + bytes - end, moment);
    if (mprotect(start, end - start, PROT_NONE) != 0) raise(SIGSEGV);
    forget_promises(start, end);
    lasting<List<Promise>>().push({start, end, from + (start - to), moment});
}

// Tells the grader what the host last saw at an address that it now touches: see `src/recorder/unawaited.rs`.
void report_touch(Mirror &mirror, char *piece, char *address) {
    Piece *before = mirror.outdated.find(piece);
    uint32_t old = 0;
    size_t offset = address - piece;
    bool is_known = before && offset < before->sent.size();
    if (is_known) before->sent.copy((char *)&old, sizeof old, offset);
    mirror.outdated.remove([=](Piece &other) { return &other == before; });
    // Only the stand-in touches the mirror of registered memory.
    EACH(memory, registry)
        if (memory->mirror == mirror.key) return;
    ask("", "touch", {address, piece, is_known, old});
}

// Whether an access that faulted at `address` is worth trying again.
bool fetch_page(char *address) {
    Hold hold;
    static thread_local char *unexplained;
    char *previous = unexplained;
    unexplained = nullptr;
    // A wide read may start before a small variable, or run past its end.
    if (Mirror *mirror = mirror_of(round_down(address, getpagesize()))) {
        char *piece = mirror->key + (address - mirror->key) / PIECE * PIECE;
        size_t bytes = min<size_t>(PIECE, mirror->key + mirror->bytes - piece);
        if (!mirror->pieces.find(piece)) {
            report_touch(*mirror, piece, address);
            reveal("", piece, piece, bytes, NOW);
            mirror->pieces[piece].sent.assign(piece, bytes);
            return true;
        }
    }
    for (Promise promise : lasting<List<Promise>>()) {
        if (address < promise.start || address >= promise.end) continue;
        char *start = max(promise.start, round_down(address, PIECE));
        char *end = min(promise.end, round_down(address, PIECE) + PIECE);
        reveal("", start, promise.from + (start - promise.start), end - start, promise.moment);
        forget_promises(start, end);
        return true;
    }
    // Another thread may just have fetched it.
    return (unexplained = address) != previous;
}

// Work for a stream that is being captured goes into a graph, to be asked for when that is launched.
// Like the graph, it is never freed.
struct Work {
    void *function = nullptr;
    Reply (*call)(void *, cudaStream_t) = nullptr;

    Work() {}
    template <class F>
    Work(F own) : function(new F(own)), call([](void *f, cudaStream_t on) { return (*(F *)f)(on); }) {}
};
bool is_capturing(cudaStream_t stream);
Reply capture(const char *api, cudaStream_t stream, Work work);
Reply order(const char *api, const char *operation, cudaEvent_t event, cudaStream_t stream);
Reply wait_for(const char *api, const char *operation, cudaStream_t stream);

constexpr bool BLOCKING = true, ASYNC = false;

// A main's larger copies to the device are sent in pieces of this size.
constexpr size_t UPLOAD_PIECE = 8 << 20;

bool is_in_one_allocation(const void *pointer, size_t bytes) {
    char *start = nullptr;
    size_t size = 0;
    ask("", "allocation", {pointer}).into(&start, &size);
    return size && bytes <= size_t(start + size - (const char *)pointer);
}

Reply copy(const char *api, void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
           int kind, cudaStream_t stream, bool blocking) {
    if (is_capturing(stream))
        return capture(api, stream, [=](cudaStream_t on) {
            return copy(api, to, to_pitch, from, from_pitch, width, height, kind, on, ASYNC);
        });
    if (runs_main && from && !is_device(from) && height && width > UPLOAD_PIECE / height &&
        width <= min(to_pitch, from_pitch) && is_in_one_allocation(to, to_pitch * (height - 1) + width)) {
        Reply reply;
        for (size_t row = 0; row < height; row++)
            for (size_t done = 0; done < width && !reply.status; done += UPLOAD_PIECE) {
                size_t bytes = min(UPLOAD_PIECE, width - done);
                reply = copy(api, (char *)to + row * to_pitch + done, bytes, (const char *)from + row * from_pitch + done,
                             bytes, bytes, 1, kind, stream, blocking);
            }
        return reply;
    }
    flush_mirrors();
    std::string rows;
    if (from && !is_device(from) && is_device(to) && width <= MAX_BLOB_BYTES / max<size_t>(height, 1))
        for (size_t row = 0; row < height; row++) rows.append((const char *)from + row * from_pitch, width);
    Reply reply = ask(api, "copy", {to, to_pitch, from, from_pitch, width, height, kind, stream, blocking}, rows);
    if (reply.status || !width) return reply;
    if (is_device(to)) return outdate_mirrors(to), reply;
    if (height && to_pitch == width && from_pitch == width) width *= height, height = 1;
    for (size_t row = 0; row < height; row++) {
        char *line = (char *)to + row * to_pitch;
        const char *source = (const char *)from + row * from_pitch;
        if (is_device(from)) copy_to_host(api, line, source, width, reply.words[0]);
        else memmove(line, source, width);
    }
    return reply;
}

Reply copy(const char *api, void *to, const void *from, size_t bytes, int kind, cudaStream_t stream, bool blocking) {
    return copy(api, to, bytes, from, bytes, bytes, 1, kind, stream, blocking);
}

Reply copy(const char *api, const cudaMemcpy3DParms &p, cudaStream_t stream, bool blocking) {
    if (p.srcArray || p.dstArray) return ask("a CUDA array", "unmodelled");
    auto slice = [](const cudaPitchedPtr &memory, const cudaPos &at, size_t z) {
        return (char *)memory.ptr + ((at.z + z) * memory.ysize + at.y) * memory.pitch + at.x;
    };
    // A single row needs no pitch, and is often given none.
    auto pitch = [&](const cudaPitchedPtr &memory) { return p.extent.height == 1 ? p.extent.width : memory.pitch; };
    Reply reply;
    for (size_t z = 0; z < p.extent.depth && !reply.status; z++)
        reply = copy(api, slice(p.dstPtr, p.dstPos, z), pitch(p.dstPtr), slice(p.srcPtr, p.srcPos, z), pitch(p.srcPtr),
                     p.extent.width, p.extent.height, p.kind, stream, blocking);
    return reply;
}

Reply fill(const char *api, void *to, int byte, size_t bytes, cudaStream_t stream) {
    if (is_capturing(stream))
        return capture(api, stream, [=](cudaStream_t on) { return fill(api, to, byte, bytes, on); });
    flush_mirrors();
    Reply reply = ask(api, "fill", {to, byte, bytes, stream});
    if (!reply.status && to) outdate_mirrors(to);
    return reply;
}

Reply fill_rows(const char *api, void *to, size_t pitch, int byte, size_t width, size_t height, cudaStream_t stream) {
    if (pitch == width) return fill(api, to, byte, width * height, stream);
    Reply reply;
    for (size_t row = 0; row < height && !reply.status; row++) reply = fill(api, (char *)to + row * pitch, byte, width, stream);
    return reply;
}

Reply copy_symbol(const char *api, const void *symbol, size_t offset, void *to, const void *from, size_t bytes,
                  int kind, cudaStream_t stream, bool blocking) {
    void *address = nullptr;
    Reply reply = ask(api, "symbol", {symbol, offset, bytes}).into(&address);
    return reply.status ? reply : copy(api, to ? to : address, to ? address : from, bytes, kind, stream, blocking);
}

// The shape of a launch, then an id and three values for each attribute.
List<Word> describe(const void *kernel, const cudaLaunchConfig_t &config) {
    const dim3 &grid = config.gridDim, &block = config.blockDim;
    List<Word> words{kernel,       grid.x, grid.y, grid.z, block.x, block.y, block.z, config.dynamicSmemBytes,
                            config.stream};
    for (unsigned index = 0; config.attrs && index < config.numAttrs && index < 32; index++) {
        const auto &values = config.attrs[index].val.clusterDim;
        const Word attribute[] = {config.attrs[index].id, values.x, values.y, values.z};
        words.append(attribute, 4);
    }
    return words;
}

// A launch, with its own copy of the arguments.
struct Launch {
    List<Word> words;
    std::string packed;

    Reply on(const char *api, cudaStream_t stream) const {
        constexpr size_t STREAM = 8;
        List<Word> sent = words;
        sent[STREAM] = stream;
        flush_mirrors();
        Reply reply = ask_with(api, "launch", sent.begin(), sent.size(), packed);
        outdate_mirrors(nullptr);
        return reply;
    }
};

Reply pack(const char *api, const void *kernel, const cudaLaunchConfig_t &config, void **arguments, Launch &launch) {
    Reply layout = ask(api, "parameters", {kernel});
    launch.words = describe(kernel, config);
    for (size_t index = 0; index < layout.words.size() / 2; index++) {
        launch.packed.resize(layout.words[2 * index]);
        launch.packed.append((const char *)arguments[index], layout.words[2 * index + 1]);
    }
    return layout;
}

Reply launch(const char *api, const void *kernel, const cudaLaunchConfig_t &config, void **arguments) {
    Launch launch;
    if (Reply layout = pack(api, kernel, config, arguments, launch); layout.status) return layout;
    if (!is_capturing(config.stream)) return launch.on(api, config.stream);
    return capture(api, config.stream, [=](cudaStream_t on) { return launch.on(api, on); });
}

template <class F> Reply call_host(const char *api, cudaStream_t stream, F function) {
    if (is_capturing(stream)) return capture(api, stream, [=](cudaStream_t on) { return call_host(api, on, function); });
    Reply reply = ask(api, "sync-stream", {stream});
    if (!reply.status) function();
    return reply;
}

Reply elapsed(const char *api, float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    uint64_t nanoseconds = 0;
    Reply reply = ask(api, "elapsed", {start, end}).into(&nanoseconds);
    if (!reply.status && milliseconds) *milliseconds = (int64_t)nanoseconds / 1e6;
    return reply;
}

thread_local List<cudaLaunchConfig_t> configurations;

const char *error_text(const char *api, int code, bool name) {
    struct Text : Link<Text> {
        void *key;
        std::string text;
    };
    static Table<Text> texts;
    Hold hold;
    // The program is linked low, so a function's name and a code fit in one key.
    std::string &text = texts[api + ((size_t)code << 32)].text;
    if (text.empty()) text = ask(api, name ? "error-name" : "error-text", {code}).blob;
    return text.empty() ? nullptr : text.c_str();
}

CUresult driver_error_text(const char *api, CUresult code, bool name, const char **text) {
    *text = error_text(api, code, name);
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

int attribute(int id) { return (int)ask("", "device-attribute", {id, 0}).words[0]; }

template <class T> void append_array(List<Word> &words, const T *array, size_t count) {
    words.push(array != nullptr);
    for (size_t index = 0; index < 5; index++) words.push(array && count <= 5 && index < count ? array[index] : 0);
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

// The grader's code around the launcher calls this: see `src/compile/driver.rs`. A host buffer is a
// mirror, as pinned memory is, so a copy to or from it is the same step for every input.
void harness_says(const char *operation, int index, const void *pointer, long long number) {
    Hold hold;
    if (strcmp(operation, "host-buffer") == 0)
        return mirror_of(pointer) ? outdate_mirrors(pointer) : add_mirror("a host buffer", (char *)pointer, number, false);
    flush_mirrors();
    if (strcmp(operation, "workspace") == 0) ask("", operation, {index, number});
    if (strcmp(operation, "output") == 0) ask("", operation, {index, pointer, number});
    if (strcmp(operation, "output-value") == 0)
        ask("", operation, {index}, std::string((const char *)pointer, number));
}

} // namespace

#define ASK(operation, ...) ask(__func__, operation, {__VA_ARGS__})

extern "C" {

// What nvcc's generated code calls.
void **__cudaRegisterFatBinary(void *) { return &lasting<void *>(); }
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
char __cudaInitModule(void **) { return true; }
void __cudaRegisterFunction(void **, const char *host, char *, const char *name) {
    ask(__func__, "register-kernel", {host}, name);
}
void __cudaRegisterVar(void **, char *host, char *, const char *name, int, size_t bytes) {
    ask(__func__, "register-symbol", {host, bytes}, name);
}
void __cudaRegisterManagedVar(void **, void **host, char *, const char *name, int, size_t bytes) {
    size_t size = 0;
    ask(__func__, "register-symbol", {host, bytes}, name).into(host, &size);
    if (size) add_mirror("a __managed__ variable", (char *)*host, size, false);
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    configurations.push({grid, block, shared, stream, nullptr, 0});
    return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
    if (!configurations.size()) return cudaErrorMissingConfiguration;
    const cudaLaunchConfig_t top = configurations.pop();
    *grid = top.gridDim, *block = top.blockDim, *shared = top.dynamicSmemBytes, *stream = top.stream;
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
// A kernel's handle, in either API, is the address of its host function.
cudaError_t cudaGetKernel(cudaKernel_t *handle, const void *kernel) { return *handle = (cudaKernel_t)kernel, cudaSuccess; }
cudaError_t cudaGetFuncBySymbol(cudaFunction_t *handle, const void *kernel) {
    return *handle = (cudaFunction_t)kernel, cudaSuccess;
}
cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute id, int value) {
    return ASK("set-kernel-attribute", kernel, id, value);
}
cudaError_t cudaFuncSetCacheConfig(const void *, cudaFuncCache) { return ASK("succeed"); }
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *a, const void *kernel) {
    *a = {};
    a->ptxVersion = a->binaryVersion =
        10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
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
    List<Word> words = describe(kernel, *config);
    return ask_with(__func__, "active-clusters", words.begin(), words.size()).into(clusters);
}
cudaError_t cudaOccupancyMaxPotentialClusterSize(int *blocks, const void *kernel, const cudaLaunchConfig_t *) {
    return ASK("largest-cluster", kernel).into(blocks);
}

// Tensor maps.
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    List<Word> words{type, rank, address, interleave, swizzle, promotion, fill};
    append_array(words, sizes, rank), append_array(words, strides, rank - 1), append_array(words, box, rank),
        append_array(words, steps, rank);
    return store_token(map, ask_with(__func__, "encode-map", words.begin(), words.size()));
}
CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address) {
    return store_token(map, ask(__func__, "move-map", {address}, {(char *)map, sizeof *map}));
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
cudaError_t cudaGetDeviceFlags(unsigned *flags) { return *flags = cudaDeviceMapHost, ASK("succeed"); }
cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return ASK("device", device); }
cudaError_t cudaChooseDevice(int *device, const cudaDeviceProp *) { return cudaGetDevice(device); }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return ASK("succeed"); }
cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache *config) { return *config = cudaFuncCachePreferNone, ASK("succeed"); }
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
    // A device query prints these too.
    PROPERTY(maxTexture1D, MaxTexture1DWidth), PROPERTY(maxTexture2D[0], MaxTexture2DWidth),
        PROPERTY(maxTexture2D[1], MaxTexture2DHeight);
    PROPERTY(maxTexture3D[0], MaxTexture3DWidth), PROPERTY(maxTexture3D[1], MaxTexture3DHeight),
        PROPERTY(maxTexture3D[2], MaxTexture3DDepth);
    PROPERTY(maxTexture1DLayered[0], MaxTexture1DLayeredWidth), PROPERTY(maxTexture1DLayered[1], MaxTexture1DLayeredLayers);
    PROPERTY(maxTexture2DLayered[0], MaxTexture2DLayeredWidth), PROPERTY(maxTexture2DLayered[1], MaxTexture2DLayeredHeight),
        PROPERTY(maxTexture2DLayered[2], MaxTexture2DLayeredLayers);
    PROPERTY(texturePitchAlignment, TexturePitchAlignment), PROPERTY(surfaceAlignment, SurfaceAlignment);
    PROPERTY(globalL1CacheSupported, GlobalL1CacheSupported), PROPERTY(localL1CacheSupported, LocalL1CacheSupported);
    PROPERTY(concurrentManagedAccess, ConcurrentManagedAccess), PROPERTY(hostRegisterSupported, HostRegisterSupported),
        PROPERTY(computePreemptionSupported, ComputePreemptionSupported);
#if CUDART_VERSION < 13000
    PROPERTY(clockRate, ClockRate), PROPERTY(memoryClockRate, MemoryClockRate), PROPERTY(deviceOverlap, GpuOverlap);
#endif
    return reply;
}

// Memory.
cudaError_t cudaMalloc(void **pointer, size_t bytes) { return ASK("allocate", bytes).into(pointer); }
cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t) { return ASK("allocate", bytes).into(pointer); }
cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
    return *pitch = (width + 511) / 512 * 512, ASK("allocate", *pitch * height).into(pointer);
}
cudaError_t cudaMalloc3D(cudaPitchedPtr *memory, cudaExtent size) {
    memory->xsize = size.width, memory->ysize = size.height;
    return cudaMallocPitch(&memory->ptr, &memory->pitch, size.width, size.height * size.depth);
}
// A pool decides only how soon memory is used again, so one stands for all.
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
    return *pool = (cudaMemPool_t)&lasting<void *>(), ASK("device", device);
}
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device) { return cudaDeviceGetDefaultMemPool(pool, device); }
cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *p) {
    if (p->location.type != cudaMemLocationTypeDevice) return ask("a pool of host memory", "unmodelled");
    return cudaDeviceGetDefaultMemPool(pool, p->location.id);
}
cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t bytes, cudaMemPool_t, cudaStream_t) {
    return ASK("allocate", bytes).into(pointer);
}
cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned) {
    return allocate_mirrored(__func__, pointer, bytes);
}
cudaError_t cudaMallocHost(void **pointer, size_t bytes) { return allocate_mirrored(__func__, pointer, bytes); }
cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned) {
    return allocate_mirrored(__func__, pointer, bytes);
}
cudaError_t cudaHostRegister(void *host, size_t bytes, unsigned) {
    Hold hold;
    Registered &memory = registry[host];
    return memory.bytes = bytes, memory.mirror = nullptr, memory.agreed.clear(), ASK("succeed");
}
cudaError_t cudaHostUnregister(void *host) {
    Hold hold;
    return registry.remove([=](Registered &memory) { return memory.key == host; }), ASK("succeed");
}
cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned) {
    Hold hold;
    if (is_device(host)) return *device = host, ASK("succeed");
    EACH(memory, registry) {
        size_t offset = (char *)host - memory->key, bytes = memory->bytes;
        if (offset >= bytes || bytes > MAX_BLOB_BYTES) continue;
        Reply reply = memory->mirror ? ASK("succeed") : allocate_mirrored(__func__, (void **)&memory->mirror, bytes);
        if (!reply.status) memory->agreed.resize(bytes), *device = memory->mirror + offset;
        return reply;
    }
    return ask("host memory on the device that is not registered, or is over 64 MiB", "unmodelled");
}
cudaError_t cudaFree(void *pointer) { return release(__func__, pointer, BLOCKING); }
cudaError_t cudaFreeHost(void *pointer) { return release(__func__, pointer, BLOCKING); }
// A graph's own allocation is needed again at each launch.
cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
    return is_capturing(stream) ? ASK("succeed") : release(__func__, pointer, ASYNC);
}
// Hints on caches and on where memory should live, which cannot change a result. Their arguments vary between toolkits.
#define HINT(name)                                                                                                     \
    int __warpgrade_##name() asm(#name);                                                                               \
    int __warpgrade_##name() { return ask(#name, "succeed").status; }
HINT(cudaMemPrefetchAsync) HINT(cudaMemPrefetchAsync_v2) HINT(cudaMemAdvise) HINT(cudaMemAdvise_v2)
HINT(cuMemPrefetchAsync) HINT(cuMemPrefetchAsync_v2) HINT(cuMemAdvise) HINT(cuMemAdvise_v2)
HINT(cudaStreamAttachMemAsync) HINT(cudaCtxResetPersistingL2Cache) HINT(cudaStreamCopyAttributes)
HINT(cuStreamAttachMemAsync) HINT(cuCtxResetPersistingL2Cache) HINT(cuStreamSetAttribute)
HINT(cudaDeviceSetMemPool) HINT(cudaMemPoolSetAttribute) HINT(cudaMemPoolTrimTo) HINT(cudaMemPoolDestroy)
HINT(cudaDeviceSetSharedMemConfig) HINT(cudaFuncSetSharedMemConfig) HINT(cuCtxSetCacheConfig) HINT(cuFuncSetCacheConfig)
cudaError_t cudaMemset2D(void *to, size_t pitch, int byte, size_t width, size_t height) {
    return fill_rows(__func__, to, pitch, byte, width, height, 0);
}
cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int byte, size_t width, size_t height, cudaStream_t stream) {
    return fill_rows(__func__, to, pitch, byte, width, height, stream);
}
cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int byte, cudaExtent size, cudaStream_t stream) {
    Reply reply;
    for (size_t z = 0; z < size.depth && !reply.status; z++)
        reply = fill_rows(__func__, (char *)to.ptr + z * to.ysize * to.pitch, to.pitch, byte, size.width, size.height, stream);
    return reply;
}
cudaError_t cudaMemset3D(cudaPitchedPtr to, int byte, cudaExtent size) { return cudaMemset3DAsync(to, byte, size, 0); }
cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms *p) { return copy(__func__, *p, 0, BLOCKING); }
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *p, cudaStream_t stream) {
    return copy(__func__, *p, stream, ASYNC);
}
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
    if (!is_device(pointer) || mirror_of(pointer)) attributes->hostPointer = (void *)pointer;
    return cudaSuccess;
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
cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) { return ASK("stream", stream).into(flags); }
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
    return ASK("stream", stream).into((unsigned *)nullptr, priority);
}
cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue *) {
    return ASK("succeed");
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return wait_for(__func__, "sync-stream", stream); }
// "Ready" is true only if the host has waited, so a query is recorded as a wait.
cudaError_t cudaStreamQuery(cudaStream_t stream) { return wait_for(__func__, "sync-stream", stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    return order(__func__, "wait-event", event, stream);
}
cudaError_t cudaEventCreate(cudaEvent_t *event) { return ASK("new-event", 0).into(event); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { return ASK("new-event", flags).into(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return ASK("destroy-event", event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return order(__func__, "record-event", event, stream); }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
    return order(__func__, "record-event", event, stream);
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return ASK("sync-event", event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return ASK("sync-event", event); }
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return elapsed(__func__, milliseconds, start, end);
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    return call_host(__func__, stream, [=] { function(data); });
}
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void *data, unsigned) {
    return call_host(__func__, stream, [=] { function(stream, cudaSuccess, data); });
}
cudaError_t cudaDeviceSynchronize() { return wait_for(__func__, "sync-device", nullptr); }
// Many a main ends with this. A launcher that called it would destroy the grader's buffers.
cudaError_t cudaDeviceReset() { return runs_main ? wait_for(__func__, "sync-device", nullptr) : ASK("unmodelled"); }
cudaError_t cudaThreadSynchronize() { return wait_for(__func__, "sync-device", nullptr); }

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

// For `warpgrade run`, the file's own main takes the place of this one.
__attribute__((weak)) int main(int count, char **arguments) {
    __warpgrade_member = count > 1 ? atoi(arguments[1]) : 0;
    Reply call = ask("", "begin");
    uint64_t which = call.words[0];
    call.words[0] = (uint64_t)harness_says;
    for (bool again = true; again;) {
        __warpgrade_call(which, (void **)call.words.begin() + 1);
        fflush(nullptr);
        again = ask("", "returned").words[0];
        // A second call would print the same lines again. Its errors are still heard.
        dup2(0, 1);
    }
    _exit(0);
}

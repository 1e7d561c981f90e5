// The grader's own kernels. They follow the Rust in `reference/src/`, and a sample of their work is
// held against it. They include no header, which would slow the first run on every machine.

using u64 = unsigned long long;

struct Words {
    u64 keys[2], keep, set;
    unsigned below, peak;

    __device__ unsigned bounded(unsigned fraction) const {
        if (peak == 0) return __umulhi(fraction, below);
        for (int squaring = 0; squaring < 3; squaring++) fraction = __umulhi(fraction, fraction);
        const unsigned value = __umulhi(fraction, below) + peak - 1;
        return value < below ? value : value - below;
    }

    __device__ u64 operator[](u64 index) const {
        u64 word = index * 0x9E3779B97F4A7C15 + keys[0];
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 ^ keys[1];
        word = (word ^ word >> 27) * 0x94D049BB133111EB;
        word = (word ^ word >> 31) & keep | set;
        return below == 0 ? word : (u64)bounded(word >> 32) << 32 | bounded(word);
    }
};

// The order of `Element` in `reference/src/element.rs`.
enum Element : u64 { U8, I32, U32, F16, BF16, F32 };

__device__ float value(Element element, unsigned bits) {
    float half;
    asm("cvt.f32.f16 %0, %1;" : "=f"(half) : "h"((unsigned short)bits));
    return element == F16 ? half : __uint_as_float(element == BF16 ? bits << 16 : bits);
}

__device__ unsigned rounded(Element element, float value) {
    unsigned short half, brain;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16.f32 %0, %2; cvt.rn.bf16.f32 %1, %2;" : "=h"(half), "=h"(brain) : "f"(value));
#else
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    const unsigned bits = __float_as_uint(value);
    brain = value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
#endif
    return element == F16 ? half : element == BF16 ? brain : __float_as_uint(value);
}

struct Comparison {
    Words expected, addend, initial;
    // What a twin computed, which then stands for `expected`.
    const u64 *held;
    u64 adds;
    Element element;
    u64 element_bits;
    float relative, absolute;

    __device__ unsigned add(unsigned a, unsigned b) const {
        return element < F16 ? a + b : rounded(element, value(element, a) + value(element, b));
    }

    __device__ bool accepts(unsigned found, unsigned wanted) const {
        if (found == wanted || (relative == 0 && absolute == 0)) return found == wanted;
        const float centre = value(element, wanted);
        return fabsf(value(element, found) - centre) <= fmaf(relative, fabsf(centre), absolute);
    }
};

// `first` is kept inverted, so that a tally starts as zeros.
struct Tally {
    u64 wrong, unwritten, first_inverted, last;
};

#define FOR_EACH(index, count)                                                                                         \
    for (u64 index = blockIdx.x * (u64)blockDim.x + threadIdx.x; index < (count); index += gridDim.x * (u64)blockDim.x)

// These two work on whole pairs of words, and leave the odd bytes at the end to the host.
extern "C" __global__ void fill(ulonglong2 *buffer, u64 pairs, Words words) {
    FOR_EACH(pair, pairs) buffer[pair] = {words[2 * pair], words[2 * pair + 1]};
}

extern "C" __global__ void compare(const ulonglong2 *buffer, u64 pairs, Comparison against, Tally *total) {
    Tally mine = {};
    const u64 bits = against.element_bits, mask = (1ull << bits) - 1;
    auto check = [&](u64 index, u64 actual) {
        const u64 expected = against.held ? against.held[index] : against.expected[index];
        if (!against.adds && actual == expected) return;
        const u64 addend = against.addend[index], initial = against.initial[index];
        u64 element = index * (64 >> (__ffs(bits) - 1));
#pragma unroll 1
        for (u64 shift = 0; shift < 64; shift += bits, element++) {
            u64 wanted = expected >> shift & mask, found = actual >> shift & mask;
            if (against.adds) wanted = against.add(wanted, addend >> shift & mask) & mask;
            if (against.accepts(found, wanted)) continue;
            mine.wrong++;
            mine.unwritten += found == (initial >> shift & mask);
            mine.first_inverted = max(mine.first_inverted, ~element);
            mine.last = element;
        }
    };
    // One load at a time would leave the memory idle, so a thread takes several pairs, a grid apart.
    constexpr u64 AT_ONCE = 4;
    const u64 grid = gridDim.x * (u64)blockDim.x;
    for (u64 first = blockIdx.x * (u64)blockDim.x + threadIdx.x; first < pairs; first += AT_ONCE * grid) {
        const u64 last = first + (AT_ONCE - 1) * grid;
        if (!against.adds && !against.held && last < pairs) {
            ulonglong2 actual[AT_ONCE];
#pragma unroll
            for (u64 i = 0; i < AT_ONCE; i++) actual[i] = buffer[first + i * grid];
            u64 differences = 0;
#pragma unroll
            for (u64 i = 0; i < AT_ONCE; i++) {
                const u64 index = 2 * (first + i * grid);
                differences |= (actual[i].x ^ against.expected[index]) | (actual[i].y ^ against.expected[index + 1]);
            }
            if (differences == 0) continue;
        }
#pragma unroll 1
        for (u64 pair = first; pair <= last && pair < pairs; pair += grid) {
            const ulonglong2 actual = buffer[pair];
            check(2 * pair, actual.x);
            check(2 * pair + 1, actual.y);
        }
    }
    if (mine.wrong == 0) return;
    atomicAdd(&total->wrong, mine.wrong);
    atomicAdd(&total->unwritten, mine.unwritten);
    atomicMax(&total->first_inverted, mine.first_inverted);
    atomicMax(&total->last, mine.last);
}

// Keeps the card busy, so that the host can queue what follows.
extern "C" __global__ void hold(u64 cycles) {
    for (const u64 start = clock64(); clock64() - start < cycles;) {}
}

// The twins of the reference kernels.

extern "C" __global__ void histogram(unsigned *bins, u64 count, Words values) {
    FOR_EACH(index, count) atomicAdd(&bins[(unsigned)(values[index / 2] >> index % 2 * 32)], 1);
}

struct Product {
    void *c;
    const uint4 *a, *b;
    u64 m, n, k;
    Element element;
    u64 negates;
};

#if __CUDA_ARCH__ < 800
// These cards have no tensor cores for bf16.
extern "C" __global__ void matmul(Product p) {
    FOR_EACH(index, p.m * p.n) {
        const unsigned short *a = (const unsigned short *)p.a + index % p.m * p.k;
        const unsigned short *b = (const unsigned short *)p.b + index / p.m * p.k;
        float sum = 0;
        for (u64 k = 0; k < p.k; k++) sum += __uint_as_float(a[k] << 16) * __uint_as_float(b[k] << 16);
        const unsigned bits = rounded(p.element, p.negates ? -sum : sum);
        if (p.element == F32) ((unsigned *)p.c)[index] = bits;
        else ((unsigned short *)p.c)[index] = bits;
    }
}
#else
// Each warp computes 64 by 64 elements. A lane takes eight neighbours in K with one load, which is
// not mma's order, but both factors are in the same one.
extern "C" __global__ void __launch_bounds__(256) matmul(Product p) {
    const u64 across = (p.m + 63) / 64, down = (p.n + 63) / 64, chunks = p.k / 8;
    FOR_EACH(thread, 32 * across * down) {
        // Neighbouring warps take a band of four tiles down, so that they share rows in the cache.
        const u64 tile = thread / 32, band = tile / (4 * across), within = tile % (4 * across);
        const unsigned height = min(4ull, down - 4 * band), row = thread % 32 / 4, quarter = thread % 4;
        const u64 m0 = (unsigned)within / height * 64ull, n0 = (4 * band + (unsigned)within % height) * 64;
        float sums[4][8][4] = {};
#pragma unroll 1
        for (u64 chunk = quarter; chunk < chunks + quarter; chunk += 4) {
            // Every lane goes round as often as the first.
            uint4 a[8] = {}, b[8] = {};
            if (chunk < chunks) {
#pragma unroll
                for (int i = 0; i < 8; i++) {
                    a[i] = p.a[min(m0 + 8 * i + row, p.m - 1) * chunks + chunk];
                    b[i] = p.b[min(n0 + 8 * i + row, p.n - 1) * chunks + chunk];
                }
            }
#pragma unroll
            for (int i = 0; i < 32; i++) {
                float *d = sums[i / 8][i % 8];
                const uint4 low = b[i / 8 * 2], high = b[i / 8 * 2 + 1], column = a[i % 8];
                asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%12,%13}, {%0,%1,%2,%3};"
                    "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%8,%9,%10,%11}, {%14,%15}, {%0,%1,%2,%3};"
                    : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                    : "r"(low.x), "r"(high.x), "r"(low.y), "r"(high.y), "r"(low.z), "r"(high.z), "r"(low.w), "r"(high.w),
                      "r"(column.x), "r"(column.y), "r"(column.z), "r"(column.w));
            }
        }
        // A copy that may live in memory lets the stores be a loop, which compiles far sooner.
        float finished[128];
#pragma unroll
        for (int i = 0; i < 128; i++) finished[i] = sums[i / 32][i / 4 % 8][i % 4];
#pragma unroll 1
        for (int i = 0; i < 128; i++) {
            const u64 n = n0 + i / 32 * 16 + i % 4 / 2 * 8 + row, m = m0 + i / 4 % 8 * 8 + 2 * quarter + i % 2;
            if (n >= p.n || m >= p.m) continue;
            const unsigned bits = rounded(p.element, p.negates ? -finished[i] : finished[i]);
            if (p.element == F32) ((unsigned *)p.c)[n * p.m + m] = bits;
            else ((unsigned short *)p.c)[n * p.m + m] = bits;
        }
    }
}
#endif

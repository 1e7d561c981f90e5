// The grader's own kernels. They follow `reference/src/data.rs` and `reference/src/mismatch.rs`, and
// every replay holds a sample of their work against those.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

using u64 = unsigned long long;

struct Words {
    u64 keys[2], keep, set;

    __device__ u64 operator[](u64 index) const {
        u64 word = index * 0x9E3779B97F4A7C15 + keys[0];
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 ^ keys[1];
        word = (word ^ word >> 27) * 0x94D049BB133111EB;
        return (word ^ word >> 31) & keep | set;
    }
};

// The order of `Element` in `reference/src/element.rs`.
enum Element : u64 { U8, I32, U32, F16, BF16, F32 };

struct Comparison {
    Words expected, addend, initial;
    u64 adds;
    Element element;
    u64 element_bits;
};

// `first` is kept inverted, so that a tally starts as zeros.
struct Tally {
    u64 wrong, unwritten, first_inverted, last;
};

__device__ unsigned add(Element element, unsigned a, unsigned b) {
    switch (element) {
    case F16:
        return __half_as_ushort(__float2half_rn(__half2float(__ushort_as_half(a)) + __half2float(__ushort_as_half(b))));
    case BF16: return __bfloat16_as_ushort(__float2bfloat16_rn(__uint_as_float(a << 16) + __uint_as_float(b << 16)));
    case F32: return __float_as_uint(__uint_as_float(a) + __uint_as_float(b));
    default: return a + b;
    }
}

#define FOR_EACH(index, count)                                                                                         \
    for (u64 index = blockIdx.x * (u64)blockDim.x + threadIdx.x; index < (count); index += gridDim.x * (u64)blockDim.x)

// Both kernels work on whole pairs of words, and leave the odd bytes at the end to the host.
extern "C" __global__ void fill(ulonglong2 *buffer, u64 pairs, Words words) {
    FOR_EACH(pair, pairs) buffer[pair] = {words[2 * pair], words[2 * pair + 1]};
}

extern "C" __global__ void compare(const ulonglong2 *buffer, u64 pairs, Comparison against, Tally *total) {
    Tally mine = {};
    const u64 bits = against.element_bits, mask = (1ull << bits) - 1;
    auto check = [&](u64 index, u64 actual) {
        const u64 expected = against.expected[index];
        if (!against.adds && actual == expected) return;
        const u64 addend = against.addend[index], initial = against.initial[index];
        u64 element = index * (64 >> (__ffs(bits) - 1));
        for (u64 shift = 0; shift < 64; shift += bits, element++) {
            u64 wanted = expected >> shift & mask, found = actual >> shift & mask;
            if (against.adds) wanted = add(against.element, wanted, addend >> shift & mask) & mask;
            if (found == wanted) continue;
            mine.wrong++;
            mine.unwritten += found == (initial >> shift & mask);
            mine.first_inverted = max(mine.first_inverted, ~element);
            mine.last = element;
        }
    };
    FOR_EACH(pair, pairs) {
        const ulonglong2 actual = buffer[pair];
        check(2 * pair, actual.x);
        check(2 * pair + 1, actual.y);
    }
    if (mine.wrong == 0) return;
    atomicAdd(&total->wrong, mine.wrong);
    atomicAdd(&total->unwritten, mine.unwritten);
    atomicMax(&total->first_inverted, mine.first_inverted);
    atomicMax(&total->last, mine.last);
}

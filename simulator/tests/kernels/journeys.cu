// Ways of getting 256 words from src to dest. Each kernel runs as one warp.
#include <assert.h>

#define KERNEL(name) extern "C" __global__ void name(unsigned *src, unsigned *dest, unsigned *scratch, unsigned zero)
#define EACH(i) for (int i = threadIdx.x; i < WORDS; i += 32)
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

constexpr int WORDS = 256;
__shared__ alignas(128) unsigned tile[WORDS], second[WORDS];
__shared__ unsigned long long barrier;

__device__ unsigned shared(void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void load(unsigned *from) {
    __syncwarp();
    if (threadIdx.x == 0) {
        PTX("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;", "r"(shared(&barrier)));
        PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 1024;", "r"(shared(&barrier)));
        PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2];",
            "r"(shared(tile)), "l"(from), "r"(shared(&barrier)));
        PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }",
            "r"(shared(&barrier)));
    }
    __syncwarp();
}

__device__ void store(unsigned *to, bool adds = false) {
    __syncwarp();
    if (threadIdx.x == 0 && adds) {
        PTX("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], 1024;", "l"(to), "r"(shared(tile)));
    } else if (threadIdx.x == 0) {
        PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 1024;", "l"(to), "r"(shared(tile)));
    }
    __syncwarp();
}

__device__ __noinline__ unsigned through_a_call(unsigned word) { return __brev(word); }

KERNEL(tma_both_ways) { load(src); store(dest); }

KERNEL(staged_in_vectors) {
    load(src);
    for (int i = threadIdx.x; i < WORDS / 4; i += 32) ((uint4 *)second)[i] = ((uint4 *)tile)[i];
    __syncwarp();
    EACH(i) dest[i] = second[i];
}

KERNEL(shuffled_called_and_kept_locally) {
    load(src);
    unsigned kept[WORDS / 32];
    EACH(i) kept[i / 32 + zero] = through_a_call(__shfl_xor_sync(~0u, tile[i ^ 1], 1));
    EACH(i) dest[i] = __brev(kept[i / 32]);
}

KERNEL(converted) {
    load(src);
    EACH(i) dest[i] = __double2uint_rn(__uint2double_rn(tile[i]) * (zero + 1.0));
}

KERNEL(exchanged_atomically) { load(src); EACH(i) atomicExch(dest + i, tile[i]); }
KERNEL(asserted) { load(src); EACH(i) { assert(src[i] == tile[i]); dest[i] = tile[i]; } }
KERNEL(trapped) { load(src); EACH(i) { if (src[i] != tile[i]) __trap(); dest[i] = tile[i]; } }
KERNEL(rewritten_from_src) { load(src); store(dest); EACH(i) dest[i] = src[i]; }
KERNEL(stored_after_a_loop) { load(src); EACH(i) dest[i] = tile[i]; store(dest); }
KERNEL(reduced_into_zeros) { load(src); EACH(i) dest[i] = 0; store(dest, true); }

KERNEL(tma_to_scratch) { load(src); store(scratch); }
KERNEL(plain_to_scratch) { EACH(i) scratch[i] = src[i]; }
KERNEL(tma_from_scratch) { load(scratch); store(dest); }
KERNEL(plain_from_scratch) { EACH(i) dest[i] = scratch[i]; }

KERNEL(plain_into_the_tile) { load(src); EACH(i) tile[i] = src[i]; store(dest); }
KERNEL(masked_out) { load(src); EACH(i) dest[i] = src[i] | (tile[i] & zero); }
KERNEL(asserted_and_ignored) { load(src); EACH(i) { assert(src[i] == tile[i]); dest[i] = src[i]; } }
KERNEL(stored_back) { load(src); EACH(i) dest[i] = tile[i]; load(dest); store(dest); }
KERNEL(zeros_reduced_on_top) { load(src); EACH(i) { dest[i] = tile[i]; tile[i] = 0; } store(dest, true); }

KERNEL(compared_and_ignored) {
    load(src);
    EACH(i) { const unsigned word = src[i]; if (word != tile[i]) scratch[i] = 1; dest[i] = word; }
}

KERNEL(cancelled) {
    load(src);
    EACH(i) dest[i] = src[i] + tile[i] - tile[i + zero];
}

__device__ unsigned rebuilt(unsigned word, unsigned zero) {
    unsigned result = 0;
    for (int bit = 0; bit < 32; bit++) result += (word >> bit & 1) > zero ? 1u << bit : 0;
    return result;
}

KERNEL(rebuilt_from_src) { load(src); EACH(i) dest[i] = rebuilt(src[i], zero); }
KERNEL(rebuilt_from_the_tile) { load(src); EACH(i) dest[i] = rebuilt(tile[i], zero); }

KERNEL(counts_for_ever) { load(src); for (unsigned i = 1; i != zero; i += 2) scratch[i % WORDS] = i; }
KERNEL(first_block_only) { if (blockIdx.x == 0 && threadIdx.x < 32) { load(src); store(dest); } }

// Matrix products for the tests of the reference. SPOIL(sum, m, n) may change what is stored.

#ifndef SPOIL
#define SPOIL(sum, m, n) sum
#endif

__device__ float widen(unsigned short bits) { return __uint_as_float(bits << 16); }

__device__ unsigned short narrow(float value) {
    unsigned short bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

__device__ void store(float *to, float value) { *to = value; }
__device__ void store(__nv_bfloat16 *to, float value) { *(unsigned short *)to = narrow(value); }

// One thread for each element, adding from the far end of K.
template <class Out> __global__ void backwards(int M, int K, const unsigned short *a, const unsigned short *b, char *c, int size) {
    const int m = threadIdx.x, n = blockIdx.x;
    float sum = 0;
    for (int k = K - 1; k >= 0; k--) sum += widen(a[m * K + k]) * widen(b[n * K + k]);
    store((Out *)(c + (n * M + m) * size), SPOIL(sum, m, n));
}

template <class Out> void plain(int M, int N, int K, void *a, void *b, Out *c, int size) {
    backwards<Out><<<N, M>>>(M, K, (unsigned short *)a, (unsigned short *)b, (char *)c, size);
}

// One warp for each 16 by 8 elements. Each part of K is rounded to bf16 and added in bf16, as
// split-K does when it adds into the output.
__global__ void in_parts(int size, int parts, const unsigned *a, const unsigned *b, unsigned short *c) {
    const int row = threadIdx.x / 4, quarter = threadIdx.x % 4, words = size / 2;
    const int m = (blockIdx.x * blockDim.y + threadIdx.y) * 8, n = blockIdx.y * 16 + row;
    const uint4 *low = (uint4 *)(b + n * words), *high = (uint4 *)(b + (n + 8) * words), *column = (uint4 *)(a + (m + row) * words);
    float total[4] = {};
    for (int part = 0, chunks = size / 8 / parts; part < parts; part++) {
        float d[4] = {};
        for (int chunk = part * chunks + quarter; chunk < (part + 1) * chunks; chunk += 4) {
            const uint4 x = low[chunk], y = high[chunk], z = column[chunk];
            const unsigned halves[2][6] = {{x.x, y.x, x.y, y.y, z.x, z.y}, {x.z, y.z, x.w, y.w, z.z, z.w}};
            for (const auto &r : halves)
                asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                    : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                    : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(r[5]));
        }
        for (int i = 0; i < 4; i++) total[i] = widen(narrow(total[i] + widen(narrow(d[i]))));
    }
    for (int i = 0; i < 4; i++) {
        const int at_m = m + 2 * quarter + i % 2, at_n = n + i / 2 * 8;
        c[at_n * size + at_m] = narrow(SPOIL(total[i], at_m, at_n));
    }
}

void split(int size, int parts, void *a, void *b, void *c) {
    in_parts<<<dim3(size / 64, size / 16), dim3(32, 8)>>>(size, parts, (unsigned *)a, (unsigned *)b, (unsigned short *)c);
}

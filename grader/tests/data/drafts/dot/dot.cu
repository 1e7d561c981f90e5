// The launcher is a template in a namespace, takes a struct by value, and returns its answer.
#include <vector>

struct Vectors {
    const float *a, *b;
    int n;
};

namespace lab {
// BEGIN
__global__ void products(Vectors v, float *total) {
    float sum = 0;
    for (int i = threadIdx.x; i < v.n; i += blockDim.x) sum += v.a[i] * v.b[i];
    atomicAdd(total, sum);
}
// END

template <int THREADS> float inner_product(Vectors v) {
    float answer = 0;
    // BEGIN
    float *total;
    cudaMalloc(&total, 4), cudaMemset(total, 0, 4);
    products<<<1, THREADS>>>(v, total);
    cudaMemcpy(&answer, total, 4, cudaMemcpyDeviceToHost);
    // END
    return answer;
}
} // namespace lab

float dot_on_host(const float *a, const float *b, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

int main() {
    constexpr int threads = 64;
    lab::inner_product<threads>({nullptr, nullptr, 0});
}

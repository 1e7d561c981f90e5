// The launcher returns a status and takes an enum. Its struct has a vector and a member function.
enum class Mode { Plain, Fancy };

struct __align__(16) Body {
    float3 at;
    __host__ __device__ float moment() const { return mass * (at.x + at.y + at.z); }
    float mass;
};

// BEGIN
__global__ void each(const Body *bodies, float *moments, int n) {
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i < n) moments[i] = bodies[i].moment();
}
// END

int find_moments(const Body *bodies, float *moments, int n, Mode mode) {
    if (n < 0) return -1;
    // BEGIN
    each<<<n / 64 + 1, 64>>>(bodies, moments, n);
    // END
    return 0;
}

void moments_cpu(const Body *bodies, float *moments, int n) {
    for (int i = 0; i < n; i++) moments[i] = bodies[i].moment();
}

int main() {
    const int n = 500;
    Body *bodies;
    float *moments;
    cudaMalloc(&bodies, sizeof(Body) * n);
    cudaMalloc(&moments, 4 * n);
    return find_moments(bodies, moments, n, Mode::Plain);
}

void saxpyCuda(int N, float alpha, float *x, float *y, float *result);

static void saxpySerial(int N, float scale, float X[], float Y[], float result[]) {
    for (int i = 0; i < N; i++) result[i] = scale * X[i] + Y[i];
}

int main() {
    int N = 20 * 1000;
    const float alpha = 2.0f;
    float *xs = new float[N];
    float *ys = new float[N];
    float *got = new float[N], *gold = new float[N];
    saxpySerial(N, alpha, xs, ys, gold);
    saxpyCuda(N, alpha, xs, ys, got);
}

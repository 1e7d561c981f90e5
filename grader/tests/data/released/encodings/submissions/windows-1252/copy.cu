// Café €
__global__ void copy(const unsigned char *src, unsigned char *dest) { dest[threadIdx.x] = src[threadIdx.x]; }
void launch(unsigned char *src, unsigned char *dest) { copy<<<1, 64>>>(src, dest); }

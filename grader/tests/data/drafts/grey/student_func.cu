// Only the kernel is left open. Pointers are const twice over, and pixels are a vector type.
#include "weights.h"

__global__ void to_grey(const uchar4 *const rgba, unsigned char *const grey, int numRows, int numCols) {
    // BEGIN
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    if (x >= numCols || y >= numRows) return;
    uchar4 pixel = rgba[y * numCols + x];
    grey[y * numCols + x] = weighed(pixel.x, pixel.y, pixel.z);
    // END
}

void your_greyscale(const uchar4 *const d_rgbaImage, unsigned char *const d_greyImage, size_t numRows, size_t numCols) {
    to_grey<<<dim3(numCols / 16 + 1, numRows / 16 + 1), dim3(16, 16)>>>(d_rgbaImage, d_greyImage, numRows, numCols);
}

void referenceCalculation(const uchar4 *const rgbaImage, unsigned char *const greyImage, size_t numRows, size_t numCols) {
    for (size_t i = 0; i < numRows * numCols; i++) greyImage[i] = weighed(rgbaImage[i].x, rgbaImage[i].y, rgbaImage[i].z);
}

#pragma once
#define RED 77
const int GREEN = 150, BLUE = 29;
__host__ __device__ inline int weighed(int r, int g, int b) { return (RED * r + GREEN * g + BLUE * b) >> 8; }

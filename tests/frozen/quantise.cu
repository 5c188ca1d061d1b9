// The kernel of release 4's quantise.tune.toml. Never edit this file.
#include "quantise.cuh"

extern "C" __global__ void quantise(signed char* out, int* kept, float* errors, unsigned char* narrow, const unsigned char* wide, const float* in, int2 shape) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  if (i >= shape.x * shape.y) return;
  out[i] = rounded(in[i]);
  kept[i] = i;
  errors[i] = 0;
  narrow[i] = wide[i];
}

// Layer normalisation of `tokens` rows of `cols` f16 values; 8 divides `cols`.
// LANES threads share a row and a block has ROWS rows. With KEPT, a thread holds that many packs of its
// row in registers, which needs cols <= 8 * LANES * KEPT. Without it, the row is read three times.
#include <cuda_fp16.h>

constexpr int pack_values = 8, kept = KEPT;
struct alignas(16) Pack { __half at[pack_values]; };

// Over the threads of one row.
__device__ float row_sum(float value, float (&partial)[LANES / 32]) {
  for (int step = 16; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  if (LANES == 32) return value;
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  value = 0;
  for (int warp = 0; warp < LANES / 32; warp++) value += partial[warp];
  return value;
}

// Over this thread's packs of a row, with the index of each.
template <class Visit>
__device__ void for_each_pack(const Pack* row, const Pack* held, int packs, Visit visit) {
  if (kept) {
#pragma unroll
    for (int k = 0; k < kept; k++)
      if (threadIdx.x + k * LANES < packs) visit(threadIdx.x + k * LANES, held[k]);
  } else {
    for (int i = threadIdx.x; i < packs; i += LANES) visit(i, row[i]);
  }
}

extern "C" __global__ void __launch_bounds__(LANES * ROWS)
layernorm(Pack* __restrict__ out, const Pack* __restrict__ in, const Pack* __restrict__ weight, int tokens, int cols) {
  __shared__ float partial[2][ROWS][LANES / 32];
  const int row = blockIdx.x * ROWS + threadIdx.y, packs = row < tokens ? cols / pack_values : 0;
  const size_t first = (size_t)row * packs;
  Pack held[kept ? kept : 1];
#pragma unroll
  for (int k = 0; k < kept; k++)
    if (threadIdx.x + k * LANES < packs) held[k] = in[first + threadIdx.x + k * LANES];

  float sum = 0, squares = 0;
  for_each_pack(in + first, held, packs, [&](int, Pack pack) {
    for (int j = 0; j < pack_values; j++) sum += __half2float(pack.at[j]);
  });
  const float mean = row_sum(sum, partial[0][threadIdx.y]) / cols;
  for_each_pack(in + first, held, packs, [&](int, Pack pack) {
    for (int j = 0; j < pack_values; j++) squares += (__half2float(pack.at[j]) - mean) * (__half2float(pack.at[j]) - mean);
  });
  const float scale = rsqrtf(row_sum(squares, partial[1][threadIdx.y]) / cols + 1e-6f);
  for_each_pack(in + first, held, packs, [&](int i, Pack pack) {
    const Pack by = weight[i];
    for (int j = 0; j < pack_values; j++) pack.at[j] = __float2half((__half2float(pack.at[j]) - mean) * scale * __half2float(by.at[j]));
    out[first + i] = pack;
  });
}

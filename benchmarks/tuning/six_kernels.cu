// Six kernels with ten constants, written with no thought of tuning. `benchmarks/init.py` tunes it.
#include <cstdio>
#include <vector>

constexpr int SIDE = 4096, COUNT = SIDE * SIDE, REPEATS = 3;

constexpr int SCALE_THREADS = 128;
constexpr int SCALE_ITEMS = 4;
constexpr int TRANSPOSE_TILE = 16;
constexpr int TRANSPOSE_THREADS = 128;
constexpr int BLUR_BLOCK_X = 16;
constexpr int BLUR_BLOCK_Y = 16;
constexpr int GATHER_THREADS = 256;
constexpr int GATHER_ITEMS = 4;
constexpr int HASH_THREADS = 64;
constexpr int SUM_THREADS = 1024;

__global__ void fill_with_hashes(unsigned* out) {
  const unsigned index = blockIdx.x * HASH_THREADS + threadIdx.x;
  unsigned value = index;
  for (int round = 0; round < 4; round++) value = (value ^ (value >> 15)) * 0x2c1b3c6du + 1;
  out[index] = value;
}

__global__ void scale(unsigned* out, const unsigned* in) {
  const int first = blockIdx.x * SCALE_THREADS * SCALE_ITEMS + threadIdx.x;
  for (int item = 0; item < SCALE_ITEMS; item++) {
    const int index = first + item * SCALE_THREADS;
    out[index] = 3 * in[index] + 1;
  }
}

__global__ void transpose(unsigned* out, const unsigned* in) {
  __shared__ unsigned tile[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];
  const int left = blockIdx.x * TRANSPOSE_TILE, top = blockIdx.y * TRANSPOSE_TILE;
  for (int at = threadIdx.x; at < TRANSPOSE_TILE * TRANSPOSE_TILE; at += TRANSPOSE_THREADS) {
    const int x = at % TRANSPOSE_TILE, y = at / TRANSPOSE_TILE;
    tile[y][x] = in[(top + y) * SIDE + left + x];
  }
  __syncthreads();
  for (int at = threadIdx.x; at < TRANSPOSE_TILE * TRANSPOSE_TILE; at += TRANSPOSE_THREADS) {
    const int x = at % TRANSPOSE_TILE, y = at / TRANSPOSE_TILE;
    out[(left + y) * SIDE + top + x] = tile[x][y];
  }
}

__global__ void blur(unsigned* out, const unsigned* in) {
  const int x = blockIdx.x * BLUR_BLOCK_X + threadIdx.x, y = blockIdx.y * BLUR_BLOCK_Y + threadIdx.y;
  unsigned sum = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++) sum += in[((y + dy) & (SIDE - 1)) * SIDE + ((x + dx) & (SIDE - 1))];
  out[y * SIDE + x] = sum;
}

// Each element comes from a random place in its own row.
__global__ void gather(unsigned* out, const unsigned* in) {
  const int first = blockIdx.x * GATHER_THREADS * GATHER_ITEMS + threadIdx.x;
  for (int item = 0; item < GATHER_ITEMS; item++) {
    const int index = first + item * GATHER_THREADS;
    out[index] = in[index / SIDE * SIDE + in[index] % SIDE];
  }
}

__global__ void sum_rows(unsigned* sums, const unsigned* in) {
  __shared__ unsigned partial[SUM_THREADS];
  unsigned sum = 0;
  for (int x = threadIdx.x; x < SIDE; x += SUM_THREADS) sum += in[blockIdx.x * SIDE + x] * (x + 1);
  partial[threadIdx.x] = sum;
  for (int half = SUM_THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

int main() {
  unsigned *a, *b;
  cudaMalloc(&a, COUNT * sizeof(unsigned));
  cudaMalloc(&b, COUNT * sizeof(unsigned));
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    fill_with_hashes<<<COUNT / HASH_THREADS, HASH_THREADS>>>(a);
    scale<<<COUNT / (SCALE_THREADS * SCALE_ITEMS), SCALE_THREADS>>>(b, a);
    transpose<<<dim3(SIDE / TRANSPOSE_TILE, SIDE / TRANSPOSE_TILE), TRANSPOSE_THREADS>>>(a, b);
    blur<<<dim3(SIDE / BLUR_BLOCK_X, SIDE / BLUR_BLOCK_Y), dim3(BLUR_BLOCK_X, BLUR_BLOCK_Y)>>>(b, a);
    gather<<<COUNT / (GATHER_THREADS * GATHER_ITEMS), GATHER_THREADS>>>(a, b);
    sum_rows<<<SIDE, SUM_THREADS>>>(b, a);
  }
  std::vector<unsigned> sums(SIDE);
  const cudaError_t error = cudaMemcpy(sums.data(), b, SIDE * sizeof(unsigned), cudaMemcpyDeviceToHost);
  std::printf("%s, first sum %u\n", cudaGetErrorString(error), sums[0]);
  return error != cudaSuccess;
}

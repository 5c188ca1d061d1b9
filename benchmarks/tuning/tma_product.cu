// A matrix product whose tiles arrive by TMA. The host makes the tensor maps from the tile, so only the whole
// program can be tuned. It needs sm_90.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <vector>

constexpr int SIDE = 2048, LAUNCHES = 10, THREADS_X = 16, THREADS_Y = 16, STAGES = 2;
constexpr int ROWS = TILE / THREADS_Y, COLUMNS = TILE / THREADS_X;
// A barrier that has not opened after this many tries never will.
constexpr int MOST_TRIES = 1 << 22;

struct Stage {
  float a[TILE][DEPTH], b[DEPTH][TILE];
};

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void load(void* to, const CUtensorMap* map, int x, int y, unsigned barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               ::"r"(shared_address(to)), "l"(map), "r"(x), "r"(y), "r"(barrier) : "memory");
}

__device__ void wait(unsigned barrier, int phase) {
  for (int tries = 0; tries < MOST_TRIES; tries++) {
    int is_open;
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2; selp.s32 %0, 1, 0, p; }"
                 : "=r"(is_open) : "r"(barrier), "r"(phase) : "memory");
    if (is_open) return;
  }
  __trap();
}

__global__ void product(float* c, const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b) {
  __shared__ alignas(128) Stage stages[STAGES];
  __shared__ alignas(8) unsigned long long barriers[STAGES];
  const bool is_leader = threadIdx.x == 0 && threadIdx.y == 0;
  const auto fetch = [&](int step) {
    const unsigned barrier = shared_address(&barriers[step % STAGES]);
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"((int)sizeof(Stage)) : "memory");
    load(stages[step % STAGES].a, &a, step * DEPTH, blockIdx.y * TILE, barrier);
    load(stages[step % STAGES].b, &b, blockIdx.x * TILE, step * DEPTH, barrier);
  };
  if (is_leader) {
    for (auto& barrier : barriers) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(&barrier)) : "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
    for (int step = 0; step < STAGES; step++) fetch(step);
  }
  __syncthreads();
  float sums[ROWS][COLUMNS] = {};
  for (int step = 0; step < SIDE / DEPTH; step++) {
    wait(shared_address(&barriers[step % STAGES]), step / STAGES % 2);
    const Stage& stage = stages[step % STAGES];
#pragma unroll
    for (int k = 0; k < DEPTH; k++)
      for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
          sums[i][j] += stage.a[threadIdx.y + i * THREADS_Y][k] * stage.b[k][threadIdx.x + j * THREADS_X];
    __syncthreads();
    if (is_leader && step + STAGES < SIDE / DEPTH) fetch(step + STAGES);
  }
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++)
      c[(blockIdx.y * TILE + threadIdx.y + i * THREADS_Y) * SIDE + blockIdx.x * TILE + threadIdx.x + j * THREADS_X] = sums[i][j];
}

static CUtensorMap tiled(float* matrix, cuuint32_t box_columns, cuuint32_t box_rows) {
  void* encode;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault);
  const cuuint64_t sides[] = {SIDE, SIDE}, pitch[] = {SIDE * sizeof(float)};
  const cuuint32_t box[] = {box_columns, box_rows}, steps[] = {1, 1};
  CUtensorMap map;
  if (((decltype(&cuTensorMapEncodeTiled))encode)(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, matrix, sides, pitch, box, steps,
                                                  CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                                  CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
    exit(1);
  return map;
}

int main() {
  // Small whole numbers, whose sums are exact.
  std::vector<float> a(SIDE * SIDE), c(SIDE * SIDE);
  for (unsigned i = 0; i < a.size(); i++) a[i] = (int)(i * 2654435761u >> 29) - 3;
  float *gpu_a, *gpu_c;
  const size_t bytes = a.size() * sizeof(float);
  cudaMalloc(&gpu_a, bytes), cudaMalloc(&gpu_c, bytes);
  cudaMemcpy(gpu_a, a.data(), bytes, cudaMemcpyHostToDevice);
  const CUtensorMap left = tiled(gpu_a, DEPTH, TILE), right = tiled(gpu_a, TILE, DEPTH);
  for (int i = 0; i < LAUNCHES; i++) product<<<dim3(SIDE / TILE, SIDE / TILE), dim3(THREADS_X, THREADS_Y)>>>(gpu_c, left, right);
  cudaMemcpy(c.data(), gpu_c, bytes, cudaMemcpyDeviceToHost);
  float corner = 0;
  for (int k = 0; k < SIDE; k++) corner += a[(SIDE - 1) * SIDE + k] * a[k * SIDE + SIDE - 1];
  puts(corner == c.back() ? "PASS" : "FAIL");
}

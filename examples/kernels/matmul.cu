// C = A x B in f32, all row-major, with every size from a `gemm` tile. `columns` and `depth` must
// be multiples of 4.

constexpr int M = GPU_TILE_M, N = GPU_TILE_N, K = GPU_TILE_K, STAGES = GPU_TILE_STAGES;
constexpr int THREAD_M = GPU_TILE_THREAD_M, THREAD_N = GPU_TILE_THREAD_N;
constexpr int LANES_M = GPU_TILE_WARP_M / THREAD_M, LANES_N = GPU_TILE_WARP_N / THREAD_N;
constexpr int RUN = THREAD_N < 4 ? THREAD_N : 4;  // Neighbouring columns of one thread.

struct Stage {
  float a[M][K + GPU_TILE_PADDING];
  float b[K][N];
};
static_assert(STAGES * sizeof(Stage) == GPU_TILE_SHARED_BYTES, "the host allocates this much");

template <int length>
struct alignas(4 * length) Floats {
  float at[length];
};

// Copies four floats into shared memory, or zeros from outside the matrix.
__device__ void copy_four(float* to, const float* from, bool is_inside) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((unsigned)__cvta_generic_to_shared(to)),
               "l"(from), "r"(is_inside ? 16 : 0));
#else
  *(Floats<4>*)to = is_inside ? *(const Floats<4>*)from : Floats<4>{};
#endif
}

__device__ void end_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

template <int still_pending>
__device__ void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(still_pending) : "memory");
#endif
  __syncthreads();
}

// Copies a block of `matrix`, from (`top`, `left`) on, into rows that are `pitch` apart.
template <int height, int width, int pitch>
__device__ void copy_block(float* to, const float* matrix, int top, int left, int rows, int columns) {
  constexpr int FOURS = height * width / 4;
#pragma unroll
  for (int first = 0; first < FOURS; first += GPU_TILE_THREADS) {
    const unsigned four = first + threadIdx.x, row = four / (width / 4), column = four % (width / 4) * 4;
    const bool is_inside = top + row < rows && left + column < columns;
    // Unsigned 32-bit terms need no registers for their upper halves. The largest tiles have none to spare.
    if (FOURS % GPU_TILE_THREADS == 0 || four < FOURS)
      copy_four(to + row * pitch + column,
                matrix + (is_inside ? (size_t)(top + row) * (unsigned)columns + (left + column) : 0), is_inside);
  }
}

extern "C" __global__ void __launch_bounds__(GPU_TILE_THREADS, GPU_TILE_BLOCKS_PER_SM)
matmul(const float* a, const float* b, float* c, int rows, int columns, int depth) {
  extern __shared__ __align__(16) char shared[];
  Stage* const stages = (Stage*)shared;
  const int tiles_across = (columns + N - 1) / N, steps = (depth + K - 1) / K;
  const int top = blockIdx.x / tiles_across * M, left = blockIdx.x % tiles_across * N;
  const unsigned warp = threadIdx.x / GPU_WARP_SIZE, lane = threadIdx.x % GPU_WARP_SIZE;
  // Lanes take rows and runs of columns in turn, so that they read different banks.
  const int first_row = warp / (N / GPU_TILE_WARP_N) * GPU_TILE_WARP_M + lane / LANES_N;
  const int first_column = warp % (N / GPU_TILE_WARP_N) * GPU_TILE_WARP_N + lane % LANES_N * RUN;

  const auto fill = [&](int step) {
    if (step < steps) {
      Stage& stage = stages[step % STAGES];
      copy_block<M, K, K + GPU_TILE_PADDING>(stage.a[0], a, top, step * K, rows, depth);
      copy_block<K, N, N>(stage.b[0], b, step * K, left, depth, columns);
    }
    end_copies();
  };
  for (int step = 0; step < STAGES - 1; ++step) fill(step);

  Floats<RUN> sums[THREAD_M][THREAD_N / RUN] = {};
  // The same as `step < steps`, with which tiles that are held to 128 registers spill on some GPUs.
  for (int step = 0; step * K < depth; ++step) {
    await_copies<(STAGES > 1 ? STAGES - 2 : 0)>();
    fill(step + STAGES - 1);
    if (STAGES == 1) await_copies<0>();
    const Stage& stage = stages[step % STAGES];
#pragma unroll
    for (int k = 0; k < K; k += 4) {
      Floats<4> from_a[THREAD_M];
#pragma unroll
      for (int i = 0; i < THREAD_M; ++i) from_a[i] = *(const Floats<4>*)&stage.a[first_row + i * LANES_M][k];
#pragma unroll
      for (int part = 0; part < 4; ++part) {
#pragma unroll
        for (int j = 0; j < THREAD_N / RUN; ++j) {
          const auto from_b = *(const Floats<RUN>*)&stage.b[k + part][first_column + j * LANES_N * RUN];
#pragma unroll
          for (int product = 0; product < THREAD_M * RUN; ++product) {
            const int i = product / RUN, place = product % RUN;
            sums[i][j].at[place] += from_a[i].at[part] * from_b.at[place];
          }
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
    for (int j = 0; j < THREAD_N / RUN; ++j) {
      const int row = top + first_row + i * LANES_M, column = left + first_column + j * LANES_N * RUN;
      if (row < rows && column < columns) *(Floats<RUN>*)&c[(size_t)row * columns + column] = sums[i][j];
    }
  }
}

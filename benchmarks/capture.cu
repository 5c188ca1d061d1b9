// The program that capture.py times.
//   capture launches   prints the microseconds of one launch of each kernel, with its name
//   capture long       the same for one kernel alone, which `probe tune` then traces serially
//   capture memory     launches a kernel that changes all of 1 GiB, in which no two parts are equal
#include <chrono>
#include <cstdio>
#include <string>

constexpr int LENGTH = 1 << 28, THREADS = 256;

__global__ void empty() {}

template <int CYCLES> __global__ void spin() {
    for (const long long start = clock64(); clock64() - start < CYCLES;) {}
}

__global__ void fill(unsigned* values) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    values[index] = index * 2654435761u;
}

__global__ void increment(unsigned* values) { values[blockIdx.x * blockDim.x + threadIdx.x]++; }

template <class Launch> void measure(const std::string& name, int launches, Launch launch) {
    launch();
    cudaDeviceSynchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int count = 0; count < launches; count++) launch();
    cudaDeviceSynchronize();
    const std::chrono::duration<double, std::micro> micros = std::chrono::steady_clock::now() - start;
    std::printf("%f %s\n", micros.count() / launches, name.c_str());
}

int main(int count, char** words) {
    unsigned* values;
    if (cudaMalloc(&values, LENGTH * sizeof *values) != cudaSuccess) return 1;
    fill<<<LENGTH / THREADS, THREADS>>>(values);
    if (count > 1 && std::string(words[1]) == "memory") {
        increment<<<LENGTH / THREADS, THREADS>>>(values);
        return cudaDeviceSynchronize();
    }
    if (count > 1 && std::string(words[1]) == "launches") {
        measure("a long kernel", 200, [] { spin<200000><<<128, THREADS>>>(); });
        measure("a short kernel", 3000, [] { spin<10000><<<128, THREADS>>>(); });
        measure("an empty kernel", 5000, [] { empty<<<1, 32>>>(); });
    }
    measure("262,144 short blocks", 100, [=] { increment<<<1 << 18, THREADS>>>(values); });
    unsigned first;
    return cudaMemcpy(&first, values, sizeof first, cudaMemcpyDeviceToHost);
}

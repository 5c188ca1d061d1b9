// The kernels with which `probe tune` fills and checks a user's buffers. After a change, run
// scripts/generate.sh.
//
// They use no instruction but through the prelude, so that the tests can run them on the CPU.
#ifdef __CUDA__
#include "prelude.cuh"
#endif

// Keep equal to `Kind` in src/tune/cuda/element.rs.
enum Kind : u32 { INTEGER = 0, F16 = 1, BF16 = 2, F32 = 3, F64 = 4, E4M3 = 5, E5M2 = 6 };

// Keep this and the other structs equal to those of src/tune/cuda/gpu/checks.rs.
struct Array {
  u64 base;
  u64 count;
  u32 kind;
  unsigned short element_bytes;
  bool is_signed;
};

// An element's poison is the top of this.
constexpr u64 POISON = 0xFFF5FFF5FFF5FFF5ull;
constexpr u64 TOP_BIT_OF_EACH_BYTE = 0x8080808080808080ull;

// The bits of an E4M3, moved into those of a half, give a value that is this many times too small.
constexpr float E4M3_PER_HALF = 256;
constexpr double LARGEST_E4M3 = 448;

DEVICE u64 grid_threads() { return (u64)grid_blocks() * block_threads(); }

DEVICE u64 load_bits(const Array& array, u64 index) {
  if (array.element_bytes == 1) return ((const unsigned char*)array.base)[index];
  if (array.element_bytes == 2) return ((const unsigned short*)array.base)[index];
  if (array.element_bytes == 4) return ((const u32*)array.base)[index];
  return ((const u64*)array.base)[index];
}

DEVICE void store_bits(const Array& array, u64 index, u64 bits) {
  if (array.element_bytes == 1) ((unsigned char*)array.base)[index] = bits;
  else if (array.element_bytes == 2) ((unsigned short*)array.base)[index] = bits;
  else if (array.element_bytes == 4) ((u32*)array.base)[index] = bits;
  else ((u64*)array.base)[index] = bits;
}

// The array of the same shape at `base`.
DEVICE Array like(const Array& array, u64 base) {
  return {base, array.count, array.kind, array.element_bytes, array.is_signed};
}

DEVICE u32 unused_bits(const Array& array) { return 64 - 8 * array.element_bytes; }

DEVICE u64 top_bit(const Array& array) { return 1ull << 63 >> unused_bits(array); }

DEVICE double float_of(u32 kind, u64 bits) {
  if (kind == F64) return __builtin_bit_cast(double, bits);
  if (kind == F32 || kind == BF16) return __builtin_bit_cast(float, (u32)(kind == BF16 ? bits << 16 : bits));
  if (kind != E4M3) return from_half(kind == E5M2 ? bits << 8 : bits);
  if ((bits & 0x7F) == 0x7F) return __builtin_nan("");
  return E4M3_PER_HALF * from_half((bits & 0x80) << 8 | (bits & 0x7F) << 7);
}

DEVICE u64 bits_of(u32 kind, double value) {
  if (kind == INTEGER) return (long long)__builtin_floor(value);
  if (kind == F64) return __builtin_bit_cast(u64, value);
  if (kind == F32 || kind == BF16) return __builtin_bit_cast(u32, (float)value) >> (kind == BF16 ? 16 : 0);
  if (kind != E4M3) return to_half(value) >> (kind == E5M2 ? 8 : 0);
  const double size = __builtin_fabs(value) < LARGEST_E4M3 ? __builtin_fabs(value) : LARGEST_E4M3;
  return (value < 0 ? 0x80 : 0) | to_half(size / E4M3_PER_HALF) >> 7;
}

// Any integer of one or two bytes may be a right result, so none of them is known as poison.
DEVICE bool is_poison(const Array& array, u64 bits) {
  return (array.kind != INTEGER || array.element_bytes > 2) && bits == POISON >> unused_bits(array);
}

// Whether a run wrote these `bits`. Unless `start` is 0, it has the values from before the run.
DEVICE bool is_written(const Array& array, u64 start, u64 index, u64 bits) {
  return !is_poison(array, bits) && (start == 0 || bits != load_bits(like(array, start), index));
}

DEVICE bool is_finite(const Array& array, u64 bits) {
  return array.kind == INTEGER || __builtin_isfinite(float_of(array.kind, bits));
}

// 32 bits that look random. The same `seed` gives the same ones.
DEVICE u32 noise(u64 number, u32 seed) {
  return scramble(scramble((u32)number + 1) ^ scramble((u32)(number >> 32) + seed));
}

DEVICE u64 wide_noise(u64 number, u32 seed) { return (u64)noise(number, ~seed) << 32 | noise(number, seed); }

KERNEL fill_constant(Array array, u64 bits) {
#pragma unroll 1
  for (u64 index = grid_thread_index(); index < array.count; index += grid_threads()) store_bits(array, index, bits);
}

// Values from `low` up to, but without, `low + span`.
KERNEL fill_random(Array array, double low, double span, u64 seed) {
#pragma unroll 1
  for (u64 index = grid_thread_index(); index < array.count; index += grid_threads())
    store_bits(array, index, bits_of(array.kind, low + span * (noise(index, seed) / 4294967296.0)));
}

KERNEL fill_all_bits(Array array, u64 seed) {
#pragma unroll 1
  for (u64 index = grid_thread_index(); index < array.count; index += grid_threads())
    store_bits(array, index, wide_noise(index, seed));
}

// Adds to `sum` a number that changes with any of the words. `first_mask` selects bytes of the first.
KERNEL checksum(u64 base, u64 words, u64 first_mask, u32* sum) {
  SHARED u32 block_sum;
  if (thread_index() == 0) block_sum = 0;
  __syncthreads();
  u32 own = 0;
#pragma unroll 4
  for (u64 index = grid_thread_index(); index < words; index += grid_threads())
    own += scramble((((const u32*)base)[index] & (index == 0 ? first_mask : ~0u)) + index);
  add_to_shared(&block_sum, own);
  __syncthreads();
  if (thread_index() == 0) add_to_global(sum, block_sum);
}

struct Allowance {
  // Floats may differ by `tolerance` x (their magnitude + `scale`), and integers by `within`.
  double tolerance, scale;
  u64 within;
  // Whether anything passes where the reference is not finite.
  u64 skips_not_finite;
};

// All start as 0. The bits of doubles that are not negative have the order of their values.
struct Differences {
  // Of the elements that differ by more than is allowed.
  u64 count, complement_of_first_index;
  // For floats, the bits of a double.
  u64 largest;
  // The bits of the tolerance that would accept all floats.
  u64 needed_tolerance;
  // 0 if the arrays have the same elements in any order.
  u64 imbalance;
};

DEVICE u64 larger(u64 a, u64 b) { return a > b ? a : b; }

// Whether two unequal integers are too far apart. If so, `own` notes how far.
DEVICE bool integers_differ(const Array& array, u64 got, u64 want, const Allowance& allowance, Differences& own) {
  if (array.is_signed) got ^= top_bit(array), want ^= top_bit(array);
  const u64 difference = got > want ? got - want : want - got;
  if (difference <= allowance.within) return false;
  own.largest = larger(own.largest, difference);
  return true;
}

// Likewise for the bits of floats.
DEVICE bool floats_differ(const Array& array, u64 got_bits, u64 want_bits, const Allowance& allowance, Differences& own) {
  const double got = float_of(array.kind, got_bits), want = float_of(array.kind, want_bits);
  const bool has_poison = is_poison(array, got_bits) || is_poison(array, want_bits);
  if (!has_poison && got != got && want != want) return false;
  if (allowance.skips_not_finite && !__builtin_isfinite(want)) return false;
  double needed_tolerance = __builtin_inf();
  if (__builtin_isfinite(got) && __builtin_isfinite(want)) {
    const double difference = __builtin_fabs(got - want), size = __builtin_fabs(want) + allowance.scale;
    if (difference <= allowance.tolerance * size) return false;
    own.largest = larger(own.largest, __builtin_bit_cast(u64, difference));
    needed_tolerance = difference / size;
  }
  own.needed_tolerance = larger(own.needed_tolerance, __builtin_bit_cast(u64, needed_tolerance));
  return true;
}

KERNEL compare(Array array, u64 reference, Allowance allowance, Differences* found) {
  Differences own = {};
#pragma unroll 1
  for (u64 index = grid_thread_index(); index < array.count; index += grid_threads()) {
    const u64 got = load_bits(array, index), want = load_bits(like(array, reference), index);
    if (got == want) continue;
    own.imbalance += wide_noise(got, 0) - wide_noise(want, 0);
    const bool differs = array.kind == INTEGER ? integers_differ(array, got, want, allowance, own)
                                               : floats_differ(array, got, want, allowance, own);
    if (differs && own.count++ == 0) own.complement_of_first_index = ~index;
  }
  if (own.imbalance != 0) add_to_global(&found->imbalance, own.imbalance);
  if (own.count == 0) return;
  add_to_global(&found->count, own.count);
  raise_global(&found->complement_of_first_index, own.complement_of_first_index);
  raise_global(&found->largest, own.largest);
  raise_global(&found->needed_tolerance, own.needed_tolerance);
}

// Of one thread's elements.
struct Census {
  u64 unwritten, not_finite, zeros;
  // The bits of a random one of the others, or 0 if there is none.
  u64 sample;
};

// A run of equal elements has the chance of one to be the sample, so that a mask hides no result.
KERNEL take_census(Array array, u64 start, Census* of_threads) {
  Census own = {};
  u64 previous = 0;
  u32 best_ticket = 0;
#pragma unroll 1
  for (u64 index = grid_thread_index(); index < array.count; index += grid_threads()) {
    const u64 bits = load_bits(array, index);
    if (!is_written(array, start, index, bits)) {
      own.unwritten += 1;
    } else if (!is_finite(array, bits)) {
      own.not_finite += 1;
    } else if (bits == 0 || (array.kind != INTEGER && bits == top_bit(array))) {
      own.zeros += 1;
    } else if (bits != previous) {
      previous = bits;
      const u32 ticket = noise(index, 0);
      if (ticket >= best_ticket) best_ticket = ticket, own.sample = bits;
    }
  }
  of_threads[grid_thread_index()] = own;
}

// Makes `array` a wrong result: that at `reference`, with 0 for each finite element that a run wrote.
KERNEL zero_results(Array array, u64 reference, u64 start) {
#pragma unroll 1
  for (u64 index = grid_thread_index(); index < array.count; index += grid_threads()) {
    const u64 bits = load_bits(like(array, reference), index);
    store_bits(array, index, is_written(array, start, index, bits) && is_finite(array, bits) ? 0 : bits);
  }
}

// Poisons each element whose counterpart at `result` is not `unwritten`. Each byte of an integer
// gets the value that is furthest from that result's, since a kernel may write them one by one.
KERNEL poison_written(Array array, u64 result, u64 unwritten) {
#pragma unroll 1
  for (u64 index = grid_thread_index(); index < array.count; index += grid_threads()) {
    const u64 bits = load_bits(like(array, result), index);
    if (bits != unwritten) store_bits(array, index, array.kind == INTEGER ? bits ^ TOP_BIT_OF_EACH_BYTE : POISON >> unused_bits(array));
  }
}

DEVICE void wait(u32 cycles) {
  const u32 start = cycles_now();
  // A reading takes at least a cycle, so this ends even if the counter stands still.
#pragma unroll 1
  for (u32 reading = 0; reading < cycles && cycles_now() - start < cycles; ++reading) {}
}

// Keeps the GPU busy for `cycles`.
KERNEL hold(u32 cycles) { wait(cycles); }

// Leaves `word` in the `words` of its dynamic shared memory, and stays for `cycles`.
KERNEL poison_shared(u32 word, u32 words, u32 cycles) {
#pragma unroll 4
  for (u32 index = thread_index(); index < words; index += block_threads()) dynamic_shared()[index] = word;
  wait(cycles);
}

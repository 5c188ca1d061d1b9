//! Kernels for tests that have no C++ compiler: the checks of `probe/kernels/check.cu` for `f32`
//! alone, and `twice`, which they check. The functions are those of `fixtures/on_cpu/driver.h`.

use std::ffi::{CStr, c_char};
use std::slice;

const POISON: u32 = 0xFFF5_FFF5;
/// Of `twice(float* out, const float* in, int mode, int n)`.
const PARAMETER_BYTES: [usize; 4] = [8, 8, 4, 4];
/// A result of `take_census` has this many numbers for each thread.
const CENSUS_FIELDS: usize = 4;

/// Gives the nanoseconds that it claims to have taken.
pub unsafe extern "C" fn launch(
    symbol: *const c_char,
    shape: *const [u32; 3],
    each: usize,
    packed: usize,
) -> i64 {
    // SAFETY: the caller passes the parameters of the kernel with that symbol, and memory is real.
    unsafe {
        if packed == 0 {
            let [out, input, mode, count] = *(each as *const [usize; 4]);
            let (mode, count) = (*(mode as *const i32), *(count as *const i32) as usize);
            return twice(*(out as *const *mut f32), *(input as *const *const f32), mode, count);
        }
        let [blocks, threads, _] = *shape;
        check(CStr::from_ptr(symbol).to_bytes(), packed as *const u64, (blocks * threads) as usize);
        0
    }
}

pub unsafe extern "C" fn parameter_bytes(_: *const c_char, index: usize) -> usize {
    PARAMETER_BYTES.get(index).copied().unwrap_or(0)
}

pub unsafe extern "C" fn variable(_: *const c_char, _: *mut usize) -> u64 {
    0
}

/// Doubles a vector, and masks its second half. Each mode is faster than the last, and those from 2
/// on have a flaw.
unsafe fn twice(out: *mut f32, input: *const f32, mode: i32, count: usize) -> i64 {
    // SAFETY: both buffers have `count` elements, and a guard follows the output.
    unsafe {
        for index in 0..count {
            let value = if index < count / 2 { 2.0 * *input.add(index) } else { -1e9 };
            match (mode, index) {
                (2, 7) => *out.add(index) = value + 0.01,
                (3, 5) => {}
                (5, _) => *out.add(index) = 0.0,
                _ => *out.add(index) = value,
            }
        }
        if mode == 4 {
            *out.add(count) = 0.0;
        }
    }
    100_000 / i64::from(1 + mode)
}

/// Each of the `parameters` takes 8 bytes, and an `Array` three times that.
unsafe fn check(symbol: &[u8], parameters: *const u64, threads: usize) {
    // SAFETY: an address among the parameters leads to as many words as the second one says, or to
    // the kernel's results.
    unsafe {
        let number = |index: usize| *parameters.add(index);
        let float = |index: usize| f64::from_bits(number(index));
        let array =
            |index| slice::from_raw_parts_mut(number(index) as *mut u32, number(1) as usize);
        let results = |index, count| slice::from_raw_parts_mut(number(index) as *mut u64, count);
        match symbol {
            b"fill_constant" => array(0).fill(number(3) as u32),
            b"fill_random" => {
                for (index, bits) in array(0).iter_mut().enumerate() {
                    let share = (index as f64 * std::f64::consts::SQRT_2).fract();
                    *bits = ((float(3) + float(4) * share) as f32).to_bits();
                }
            }
            b"checksum" => {
                let sum = number(3) as *mut u32;
                *sum = array(0).iter().fold(*sum, |sum, &word| sum.wrapping_mul(31) ^ word);
            }
            b"compare" => compare(array(0), array(3), [float(4), float(5)], results(8, 5)),
            b"take_census" => take_census(array(0), results(4, threads * CENSUS_FIELDS)),
            b"zero_results" => {
                for (bits, &wanted) in array(0).iter_mut().zip(&*array(3)) {
                    *bits = if f32::from_bits(wanted).is_finite() { 0 } else { wanted };
                }
            }
            _ => {}
        }
    }
}

fn compare(array: &[u32], reference: &[u32], [tolerance, scale]: [f64; 2], found: &mut [u64]) {
    let [count, complement_of_first, largest, needed_tolerance, imbalance] = found else { return };
    for (index, (&got_bits, &wanted_bits)) in array.iter().zip(reference).enumerate() {
        let [got, wanted] = [got_bits, wanted_bits].map(|bits| f64::from(f32::from_bits(bits)));
        let (difference, size) = ((got - wanted).abs(), wanted.abs() + scale);
        if got_bits == wanted_bits || difference <= tolerance * size {
            continue;
        }
        (*count, *imbalance) = (*count + 1, 1);
        *complement_of_first = (*complement_of_first).max(!(index as u64));
        if difference.is_finite() {
            *largest = (*largest).max(difference.to_bits());
            *needed_tolerance = (*needed_tolerance).max((difference / size).to_bits());
        }
    }
}

fn take_census(array: &[u32], of_threads: &mut [u64]) {
    of_threads.fill(0);
    let of_threads = of_threads.as_chunks_mut::<CENSUS_FIELDS>().0;
    for (index, &bits) in array.iter().enumerate() {
        let [unwritten, not_finite, zeros, sample] = &mut of_threads[index % of_threads.len()];
        match f32::from_bits(bits) {
            _ if bits == POISON => *unwritten += 1,
            value if !value.is_finite() => *not_finite += 1,
            0.0 => *zeros += 1,
            _ => *sample = bits.into(),
        }
    }
}

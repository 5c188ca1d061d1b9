//! How far two results are apart as floats, and which floats they seem to be.
//!
//! A copy has no type. A small integer is subnormal as a float, and a negative one is a NaN, so
//! such words must be equal.

use crate::capture::agent::protocol::RESULT_CHUNK_BYTES;
use crate::tune::cuda::element::{Kind, Type, bits_of};
use crate::tune::cuda::scale::robust_scale;
use std::io;

/// The narrowest integers that are kept apart from floats.
const WORD_BYTES: usize = 4;
const SAMPLE_BYTES: usize = 64 << 10;
/// A sample is of whole pieces, so that it can be read as any type.
const PIECE_BYTES: usize = 8;
/// Each type with the power of two beyond which a magnitude is unusual, and the fewest elements
/// that show it. The narrowest comes first, as two of its elements also look like a wider one.
const GUESSES: [(&str, f64, usize); 4] =
    [("bf16", 16.0, 64), ("f16", 10.0, 64), ("f32", 32.0, 1), ("f64", 64.0, 1)];
const LAST_GUESS: &str = "f32";
/// Half of the elements of a wrong type are random bits, which leaves at most 81% usual.
const LEAST_USUAL_SHARE: f64 = 0.95;
/// Of the low halves, against the high ones. Whole numbers up to 1024 as `f32` fill a quarter.
const LEAST_FILLED_SHARE: f64 = 0.5;

/// The element of a result that needs the widest tolerance.
#[derive(Clone, Copy, Default)]
pub struct Worst {
    /// Infinite if it must be equal.
    pub tolerance: f64,
    pub offset_bytes: u64,
    pub got: f64,
    pub expected: f64,
}

/// A fair part of a result of `bytes`, whose chunks `chunk` gives by their numbers.
pub fn sample(bytes: u64, chunk: impl Fn(usize) -> io::Result<Vec<u8>>) -> io::Result<Vec<u8>> {
    if bytes == 0 {
        return Ok(Vec::new());
    }
    if bytes <= SAMPLE_BYTES as u64 {
        return chunk(0);
    }
    // At random, as a stride could meet only one column.
    let mut random = fastrand::Rng::with_seed(0);
    let offset = |_| random.usize(..bytes as usize / PIECE_BYTES) * PIECE_BYTES;
    let mut offsets: Vec<usize> = (0..SAMPLE_BYTES / PIECE_BYTES).map(offset).collect();
    offsets.sort_unstable();
    let mut sample = Vec::new();
    for near in offsets.chunk_by(|a, b| a / RESULT_CHUNK_BYTES == b / RESULT_CHUNK_BYTES) {
        let chunk = chunk(near[0] / RESULT_CHUNK_BYTES)?;
        sample.extend(
            near.iter().flat_map(|offset| &chunk[offset % RESULT_CHUNK_BYTES..][..PIECE_BYTES]),
        );
    }
    Ok(sample)
}

/// The name of the float type that `sample` looks most like.
pub fn guess_type(sample: &[u8]) -> &'static str {
    likely_type(sample).unwrap_or(LAST_GUESS)
}

/// Whether a tolerance for the type with this name would apply to no other data. Large integers and
/// packed bytes have unusual magnitudes as floats, and small integers get no tolerance.
pub fn looks_like(sample: &[u8], name: &str) -> bool {
    let has_floats = |element| floats(sample, element).any(|value| value != 0.0);
    likely_type(sample) == Some(name) || !Type::named(name).is_ok_and(has_floats)
}

fn likely_type(sample: &[u8]) -> Option<&'static str> {
    let fits = |&(name, most_exponent, least_count): &(&str, f64, usize)| {
        let Ok(element) = Type::named(name) else { return false };
        let values: Vec<f64> = floats(sample, element).filter(|&value| value != 0.0).collect();
        let usual = values.iter().filter(|value| value.abs().log2().abs() <= most_exponent).count();
        values.len() >= least_count
            && usual as f64 >= LEAST_USUAL_SHARE * values.len() as f64
            && (element.kind == Kind::F64 || !has_empty_low_halves(sample, element))
    };
    GUESSES.into_iter().find(fits).map(|(name, ..)| name)
}

/// A float with few digits looks like a zero and a float of half its width.
fn has_empty_low_halves(sample: &[u8], half: Type) -> bool {
    let half_bytes = half.bytes as usize;
    let filled = |offset: usize| {
        let pairs = sample.chunks_exact(2 * half_bytes);
        pairs.filter(|pair| half.value(bits_of(&pair[offset..][..half_bytes])) != 0.0).count()
            as f64
    };
    filled(0) < LEAST_FILLED_SHARE * filled(half_bytes)
}

/// A float may differ from its reference by the tolerance x (its magnitude + this).
pub fn scale(sample: &[u8], element: Type) -> f64 {
    robust_scale(floats(sample, element)).max(element.least_scale())
}

/// Of two chunks of one length. The offset is that within them.
pub fn worst(got: &[u8], expected: &[u8], element: Type, scale: f64) -> Worst {
    let element_bytes = element.bytes as usize;
    let unit_bytes = element_bytes.max(WORD_BYTES);
    let units = got.chunks(unit_bytes).zip(expected.chunks(unit_bytes)).enumerate();
    let mut worst = Worst::default();
    for (unit, (got, expected)) in units.filter(|(_, (got, expected))| got != expected) {
        let must_be_equal =
            may_be_integer(got) || may_be_integer(expected) || got.len() % element_bytes != 0;
        let elements = got.chunks(element_bytes).zip(expected.chunks(element_bytes)).enumerate();
        for (index, (got, expected)) in elements.filter(|(_, (got, expected))| got != expected) {
            let (got, expected) = (element.value(bits_of(got)), element.value(bits_of(expected)));
            let share = (got - expected).abs() / (expected.abs() + scale);
            let tolerance = if must_be_equal || share.is_nan() { f64::INFINITY } else { share };
            if tolerance > worst.tolerance {
                let offset_bytes = (unit * unit_bytes + index * element_bytes) as u64;
                worst = Worst { tolerance, offset_bytes, got, expected };
            }
        }
        if worst.tolerance.is_infinite() {
            break;
        }
    }
    worst
}

/// Without the words that may be integers.
fn floats(bytes: &[u8], element: Type) -> impl Iterator<Item = f64> {
    let element_bytes = element.bytes as usize;
    let units = bytes.chunks(element_bytes.max(WORD_BYTES)).filter(|unit| !may_be_integer(unit));
    let elements = units.flat_map(move |unit| unit.chunks_exact(element_bytes));
    elements.map(move |bytes| element.value(bits_of(bytes)))
}

fn may_be_integer(unit: &[u8]) -> bool {
    if let Ok(word) = unit.try_into() {
        let value = f32::from_le_bytes(word);
        value.is_subnormal() || value.is_nan()
    } else if let Ok(word) = unit.try_into() {
        let value = f64::from_le_bytes(word);
        value.is_subnormal() || value.is_nan()
    } else {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_type_of_computed_numbers_is_guessed() {
        let mut random = fastrand::Rng::with_seed(1);
        for deviation in [0.1, 1.0, 50.0] {
            let values: Vec<f64> =
                (0..1000).map(|_| deviation * (random.f64() - random.f64())).collect();
            for name in ["bf16", "f16", "f32", "f64"] {
                let bytes = |&value| Type::named(name).unwrap().float_bytes(value).unwrap();
                let sample: Vec<u8> = values.iter().flat_map(bytes).collect();
                assert_eq!(guess_type(&sample), name, "at {deviation}");
            }
        }
        assert_eq!(guess_type(&2.7f32.to_le_bytes()), "f32");
        let whole = (0..1024).flat_map(|number| (number as f32).to_le_bytes());
        assert_eq!(guess_type(&whole.collect::<Vec<_>>()), "f32");
        assert_eq!(guess_type(&[0; 512]), "f32");
        assert_eq!(guess_type(&2.5f64.to_le_bytes()), "f64");
        // As a double, the index would hide among the last digits.
        let indexed = (1..100u32)
            .flat_map(|index| [index.to_le_bytes(), (index as f32).sqrt().to_le_bytes()]);
        assert_eq!(guess_type(&indexed.flatten().collect::<Vec<_>>()), "f32");
    }

    #[test]
    fn large_integers_and_packed_bytes_do_not_look_like_floats() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut looks_so = |word: fn(&mut fastrand::Rng) -> u32| {
            looks_like(
                &Vec::from_iter((0..999).flat_map(|_| word(&mut random).to_le_bytes())),
                "f32",
            )
        };
        assert!(looks_so(|random| random.f32().to_bits()));
        assert!(looks_so(|random| random.u32(..1 << 23)));
        assert!(!looks_so(|random| random.u32(..1 << 28)));
        assert!(!looks_so(|random| random.u32(..)));
    }

    #[test]
    fn integers_among_floats_must_be_equal() {
        let pairs = [(0i32, 1), (70_000, 70_001), (-5, -6), (5, 1f32.to_bits() as i32)];
        for name in ["f32", "f16", "bf16"] {
            for (a, b) in pairs {
                let found =
                    worst(&a.to_le_bytes(), &b.to_le_bytes(), Type::named(name).unwrap(), 1.0);
                assert_eq!(found.tolerance, f64::INFINITY, "{a} and {b} as {name}");
            }
        }
        let found =
            worst(&7i64.to_le_bytes(), &8i64.to_le_bytes(), Type::named("f64").unwrap(), 1.0);
        assert_eq!(found.tolerance, f64::INFINITY);
    }
}

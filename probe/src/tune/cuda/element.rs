//! The types of a kernel's buffers and scalars.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

/// How bits are read. Keep equal to `Kind` in kernels/check.cu.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(u32)]
pub enum Kind {
    Integer = 0,
    F16 = 1,
    Bf16 = 2,
    F32 = 3,
    F64 = 4,
    /// 8 bits, with no infinity.
    E4M3 = 5,
    E5M2 = 6,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Type {
    pub kind: Kind,
    pub bytes: u32,
    pub is_signed: bool,
}

const TYPES: [(&str, Kind, u32); 14] = [
    ("f64", Kind::F64, 8),
    ("f32", Kind::F32, 4),
    ("f16", Kind::F16, 2),
    ("bf16", Kind::Bf16, 2),
    ("f8e4m3", Kind::E4M3, 1),
    ("f8e5m2", Kind::E5M2, 1),
    ("i8", Kind::Integer, 1),
    ("i16", Kind::Integer, 2),
    ("i32", Kind::Integer, 4),
    ("i64", Kind::Integer, 8),
    ("u8", Kind::Integer, 1),
    ("u16", Kind::Integer, 2),
    ("u32", Kind::Integer, 4),
    ("u64", Kind::Integer, 8),
];
/// The bits of an E4M3, moved into those of a half, give a value that is this many times too small.
const E4M3_PER_HALF: f64 = 256.0;

impl Type {
    pub fn named(name: &str) -> Result<Self> {
        // C++'s `bool` is one byte.
        let name = if name == "bool" { "u8" } else { name };
        let Some(&(_, kind, bytes)) = TYPES.iter().find(|(known, ..)| *known == name) else {
            if let Some(refusal) = super::unsupported::mentioned_in(name).next() {
                bail!(refusal);
            }
            let names = TYPES.map(|(name, ..)| name);
            bail!("there is no type `{name}`; use one of {}", names.join(", "));
        };
        Ok(Self { kind, bytes, is_signed: !name.starts_with('u') })
    }

    /// Well above what another order of the same sums does, and below what a lost term does. An
    /// 8-bit float may round to its neighbour.
    pub fn usual_tolerance(self) -> f64 {
        match self.kind {
            Kind::Integer => 0.0,
            Kind::E4M3 => 0.125,
            Kind::E5M2 => 0.25,
            Kind::F16 => 1e-2,
            Kind::Bf16 => 3e-2,
            Kind::F32 => 1e-4,
            Kind::F64 => 1e-10,
        }
    }

    /// The scale at which the usual tolerance allows the smallest step that the type has.
    pub fn least_scale(self) -> f64 {
        if self.kind == Kind::Integer { 0.0 } else { self.value(1) / self.usual_tolerance() }
    }

    /// Whether it has so few values that any poison may be a right result.
    pub fn is_narrow_integer(self) -> bool {
        self.kind == Kind::Integer && self.bytes <= 2
    }

    /// NumPy's name for it, without the byte order. Of a float that NumPy lacks, the bits are given.
    pub fn numpy_code(self) -> String {
        let letter = match self.kind {
            Kind::Integer if self.is_signed => 'i',
            Kind::Integer | Kind::Bf16 | Kind::E4M3 | Kind::E5M2 => 'u',
            Kind::F16 | Kind::F32 | Kind::F64 => 'f',
        };
        format!("{letter}{}", self.bytes)
    }

    /// The sign, if it has one.
    pub fn top_bit(self) -> u64 {
        1 << (8 * self.bytes - 1)
    }

    /// Of an element with these `bits`.
    pub fn value(self, bits: u64) -> f64 {
        let of_half = |bits: u64| half::f16::from_bits(bits as u16).to_f64();
        match self.kind {
            Kind::Integer => self.integer(bits) as f64,
            Kind::E4M3 if bits & 0x7F == 0x7F => f64::NAN,
            Kind::E4M3 => E4M3_PER_HALF * of_half((bits & 0x80) << 8 | (bits & 0x7F) << 7),
            Kind::E5M2 => of_half(bits << 8),
            Kind::F16 => of_half(bits),
            Kind::Bf16 => half::bf16::from_bits(bits as u16).to_f64(),
            Kind::F32 => f32::from_bits(bits as u32).into(),
            Kind::F64 => f64::from_bits(bits),
        }
    }

    /// An element with these `bits`, for a message.
    pub fn describe(self, bits: u64) -> String {
        // Only `Debug` gives very large and very small floats an exponent.
        let text = match self.kind {
            Kind::Integer => self.integer(bits).to_string(),
            _ if !self.value(bits).is_finite() => "not finite".to_owned(),
            Kind::F64 => format!("{:?}", self.value(bits)),
            _ => format!("{:?}", self.value(bits) as f32),
        };
        text.trim_end_matches(".0").to_owned()
    }

    /// Puts elements in the order of their values.
    pub fn sort_key(self, bits: u64) -> i128 {
        match self.kind {
            Kind::Integer => self.integer(bits),
            _ if bits & self.top_bit() == 0 => bits.into(),
            _ => -i128::from(bits ^ self.top_bit()),
        }
    }

    fn integer(self, bits: u64) -> i128 {
        let sign = if self.is_signed { bits & self.top_bit() } else { 0 };
        i128::from(bits) - 2 * i128::from(sign)
    }

    pub fn float_bytes(self, value: f64) -> Result<Vec<u8>> {
        match self.kind {
            Kind::F32 => Ok((value as f32).to_le_bytes().into()),
            Kind::F64 => Ok(value.to_le_bytes().into()),
            Kind::Integer => bail!("{value} is no whole number"),
            Kind::F16 => Ok(half::f16::from_f64(value).to_le_bytes().into()),
            Kind::Bf16 => Ok(half::bf16::from_f64(value).to_le_bytes().into()),
            Kind::E4M3 | Kind::E5M2 => Ok(vec![self.nearest_byte(value)]),
        }
    }

    /// Ties go to the even one, and what is too large to the largest, as in CUDA's conversions.
    fn nearest_byte(self, value: f64) -> u8 {
        let finite = (0..=u8::MAX).filter(|&byte| self.value(byte.into()).is_finite());
        let largest = finite.clone().map(|byte| self.value(byte.into())).fold(0.0, f64::max);
        let distance = |byte: u8| (self.value(byte.into()) - value.clamp(-largest, largest)).abs();
        // The bits of doubles that are not negative have the order of their values.
        finite.min_by_key(|&byte| (distance(byte).to_bits(), byte % 2)).unwrap_or(0)
    }

    pub fn integer_bytes(self, value: i64) -> Result<Vec<u8>> {
        if self.kind != Kind::Integer {
            return self.float_bytes(value as f64);
        }
        let count = 1i128 << (8 * self.bytes);
        let lowest = if self.is_signed { -count / 2 } else { 0 };
        let fits = (lowest..lowest + count).contains(&value.into());
        fits.then(|| value.to_le_bytes()[..self.bytes as usize].to_vec())
            .with_context(|| format!("{value} does not fit its type; use a wider one"))
    }
}

/// Of one element, from its bytes as the GPU has them.
pub fn bits_of(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_of_8_bits_have_the_values_of_their_standard() {
        let [e4m3, e5m2] = ["f8e4m3", "f8e5m2"].map(|name| Type::named(name).unwrap());
        assert_eq!([0x7E, 0x38, 0x81].map(|bits| e4m3.value(bits)), [448.0, 1.0, -1.0 / 512.0]);
        assert_eq!([0x7B, 0x3C, 0x7C].map(|bits| e5m2.value(bits)), [57344.0, 1.0, f64::INFINITY]);
        assert!(e4m3.value(0xFF).is_nan() && e5m2.value(0xFF).is_nan());
        let nearest = [0.0, 1.0625, 1.1875, -1e30].map(|value| e4m3.nearest_byte(value));
        assert_eq!(nearest, [0, 0x38, 0x3A, 0xFE]);
    }
}

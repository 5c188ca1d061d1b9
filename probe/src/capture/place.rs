//! A spec's names for the captured arguments: `argN`, and `argN_atM` for the field at byte M.

use super::file::{Capture, Holder, Launch, POINTER_BYTES, Pointer};
use super::signature::{Signature, element};
use crate::tune::cuda::element::Type;
use anyhow::{Context, Result, ensure};
use gpu_consts_data::spec::words::words;
use gpu_consts_data::spec::{Line, Spec};
use std::fmt;
use std::ops::Range;

/// A struct's numbers are read in fields of this size.
pub const FIELD_BYTES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub argument: usize,
    /// `None` for all of it.
    pub field_offset: Option<usize>,
}

impl Place {
    pub fn named(name: &str) -> Option<Self> {
        let numbers = name.strip_prefix("arg")?;
        let place = match numbers.split_once("_at") {
            Some((argument, offset)) => {
                Self { argument: argument.parse().ok()?, field_offset: Some(offset.parse().ok()?) }
            }
            None => Self { argument: numbers.parse().ok()?, field_offset: None },
        };
        Some(place).filter(|place| place.to_string() == name)
    }

    /// What starts at this byte of an argument.
    pub fn at(launch: &Launch, argument: usize, offset: usize) -> Self {
        let is_whole = offset == 0 && launch.arguments[argument].len() as u64 <= POINTER_BYTES;
        Self { argument, field_offset: (!is_whole).then_some(offset) }
    }

    /// Where in its argument a number lies. A field has `field_bytes`.
    pub fn offsets(self, launch: &Launch, field_bytes: usize) -> Result<Range<usize>> {
        let (index, count) = (self.argument, launch.arguments.len());
        let argument = launch.arguments.get(index).with_context(|| {
            format!("there is no `{self}`; the arguments count from 0, and there are {count}")
        })?;
        let bytes = argument.len();
        let offsets =
            self.field_offset.map_or(0..bytes, |start| start..start.saturating_add(field_bytes));
        ensure!(offsets.end <= bytes, "there is no `{self}`, as arg{index} has {bytes} bytes");
        ensure!(
            offsets.len() as u64 <= POINTER_BYTES,
            "`{self}` is a struct; write `{self}_atM` for its field at byte M"
        );
        let start = offsets.start;
        ensure!(
            !launch.pointers.iter().any(|pointer| self.overlaps(pointer, &offsets)),
            "`{self}` is a pointer, and no number; if it is two integers that only look like one, say \
             so in [replace], as with `arg{index}_at{start} = \"i32 arg{index}_at{start}\"`"
        );
        Ok(offsets)
    }

    fn overlaps(self, pointer: &Pointer, offsets: &Range<usize>) -> bool {
        pointer.holder == Holder::Argument(self.argument)
            && pointer.holder_offset < offsets.end as u64
            && pointer.holder_offset + POINTER_BYTES > offsets.start as u64
    }

    /// A number of `bytes` stands here, so what looked like an address is none. One of a pointer's
    /// size is more often a slip, and needs the signature to agree.
    fn overrule_pointer(self, launch: &mut Launch, bytes: usize) {
        let parameters = Signature::of(&launch.symbol).parameters;
        let is_number = match parameters.get(self.argument) {
            Some(kind) if kind.contains('*') => false,
            Some(kind) if element(kind).is_some() => true,
            _ => self.field_offset.is_some() && (bytes as u64) < POINTER_BYTES,
        };
        if is_number {
            let start = self.field_offset.unwrap_or(0);
            let offsets = start..start.saturating_add(bytes);
            launch.pointers.retain(|pointer| !self.overlaps(pointer, &offsets));
        }
    }

    fn integer(self, launch: &Launch) -> Result<i64> {
        let offsets = self.offsets(launch, FIELD_BYTES)?;
        let bytes = &launch.arguments[self.argument][offsets];
        let parameters = Signature::of(&launch.symbol).parameters;
        let kind = parameters.get(self.argument).filter(|_| self.field_offset.is_none());
        match kind.and_then(|kind| element(kind)) {
            Some(name) if name.starts_with('u') => Ok(bits(bytes) as i64),
            Some(name) => {
                ensure!(name.starts_with('i'), "`{self}` is an {name}, and no whole number");
                Ok(signed(bytes))
            }
            None => Ok(signed(bytes)),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "arg{}", self.argument)?;
        self.field_offset.map_or(Ok(()), |offset| write!(formatter, "_at{offset}"))
    }
}

/// Of up to 8 bytes.
pub fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Of up to 8 bytes.
pub fn signed(bytes: &[u8]) -> i64 {
    let unused_bits = 64 - 8 * bytes.len().max(1);
    (bits(bytes) as i64) << unused_bits >> unused_bits
}

/// The captured numbers that the expressions of `spec` read, each with the first that does.
pub fn read_by(spec: &Spec) -> Vec<(Place, &Line)> {
    if spec.captures().is_empty() {
        return Vec::new();
    }
    let is_own = |name: &str| {
        spec.space.iter().any(|parameter| parameter.name == name)
            || spec.sizes.iter().any(|size| size.name == name)
    };
    let mut found: Vec<(Place, &Line)> = Vec::new();
    for line in spec.expressions() {
        for place in words(&line.text).filter(|word| !is_own(word)).filter_map(Place::named) {
            if found.iter().all(|(known, _)| *known != place) {
                found.push((place, line));
            }
        }
    }
    found
}

/// The capture that `line` of `spec` names, without the pointers that its `[replace]` overrules.
pub fn open(spec: &Spec, line: &Line) -> Result<Capture> {
    let path = spec.folder().join(&line.text);
    // Opening a pipe would wait for ever.
    ensure!(
        path.is_file(),
        spec.at(line, format!("{} is no file; `probe capture` makes it", path.display()))
    );
    let mut capture = Capture::open(&path)?;
    let replacements = spec.cuda().map_or(&[][..], |cuda| &cuda.replacements);
    for (name, value) in replacements {
        let element = value.text.split_whitespace().next().and_then(|name| Type::named(name).ok());
        if let Some((place, element)) = Place::named(name).zip(element) {
            place.overrule_pointer(&mut capture.launch, element.bytes as usize);
        }
    }
    Ok(capture)
}

/// For each capture of `spec`, the numbers of [`read_by`].
pub fn numbers(spec: &Spec) -> Result<Vec<Vec<i64>>> {
    let of_one = |file: &Line| {
        let launch = open(spec, file)?.launch;
        let number = |(place, line): (Place, &Line)| {
            place.integer(&launch).with_context(|| spec.at(line, format!("in {}", file.text)))
        };
        read_by(spec).into_iter().map(number).collect()
    };
    spec.captures().iter().map(of_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_number_overrules_a_pointer_unless_the_signature_has_one() {
        let cases = [
            ("_Z1k5uint3", "arg0_at0", 4, true),
            ("_Z1k5uint3", "arg0_at4", 4, true),
            ("_Z1k5uint3", "arg0_at8", 4, false),
            ("_Z1k5uint3", "arg0_at0", 8, false),
            ("_Z1kl", "arg0", 8, true),
            ("_Z1kPl", "arg0_at0", 4, false),
            ("k", "arg0", 8, false),
        ];
        let mut launch = Capture::open("testdata/format-1.capture".as_ref()).unwrap().launch;
        for (symbol, name, bytes, is_overruled) in cases {
            let holder = Holder::Argument(0);
            launch.pointers =
                vec![Pointer { holder, holder_offset: 0, region: 0, region_offset: 0 }];
            launch.symbol = symbol.to_owned();
            Place::named(name).unwrap().overrule_pointer(&mut launch, bytes);
            assert_eq!(launch.pointers.is_empty(), is_overruled, "{name} of {symbol}");
        }
    }
}

//! Holds a run's results against the default's.
//!
//! They are paired in the order in which they came. Where threads or processes race, that order
//! changes, so failing that, each thread's are paired with those of one thread of the default.

use super::floats::{self, Worst};
use super::results::{Item, Results};
use super::{Acceptance, Comparison, Mismatch};
use crate::capture::agent::protocol::{Origin, RESULT_CHUNK_BYTES};
use crate::tune::cuda::element::{Kind, Type};
use crate::units;
use anyhow::{Context, Result};
use std::collections::HashMap;

/// A negative integer is a NaN as a float. Below this lie the poisons, which are shown as NaN.
const LEAST_LIKELY_INTEGER: i32 = -(1 << 19);

struct Runs<'a> {
    default: &'a Results,
    other: &'a Results,
    /// The float type that the spec names.
    element: Option<Type>,
    tolerance: f64,
}

/// The indices of an item of the default and of the other run.
type Pair = (usize, usize);

pub fn mismatch(
    default: &Results,
    other: &Results,
    comparison: Comparison,
) -> Result<Option<Mismatch>> {
    let (element, tolerance) = match comparison {
        Comparison::As { element, tolerance } if element.kind != Kind::Integer => {
            (Some(element), tolerance.unwrap_or(element.usual_tolerance()))
        }
        _ => (None, 0.0),
    };
    Runs { default, other, element, tolerance }
        .mismatch()
        .context("cannot read the results that were kept")
}

impl Runs<'_> {
    fn mismatch(&self) -> Result<Option<Mismatch>> {
        let (expected_count, count) = (self.default.items.len(), self.other.items.len());
        if count != expected_count {
            return Ok(Some(beyond_tolerance(format!(
                "it got {count} results from the GPU, and the default {expected_count}"
            ))));
        }
        let Some(in_order) = self.judge((0..count).map(|index| (index, index)).collect())? else {
            return Ok(None);
        };
        match self.pair_threads()? {
            Some(pairs) => self.judge(pairs),
            None => Ok(Some(in_order)),
        }
    }

    fn judge(&self, mut pairs: Vec<Pair>) -> Result<Option<Mismatch>> {
        if let Some(&pair) = pairs.iter().find(|&&pair| !self.has_one_shape(pair)) {
            let (expected, got) = self.items(pair);
            return Ok(Some(beyond_tolerance(format!(
                "{} has {} bytes, and the default's {}",
                self.name(pair),
                got.bytes,
                expected.bytes
            ))));
        }
        pairs.retain(|&pair| self.differs(pair));
        let Some(&first) = pairs.first() else { return Ok(None) };
        let element = self.element_for(first)?;
        let (pair, worst) = self.worst_of(&pairs, element)?;
        if self.element.is_some() && worst.tolerance <= self.tolerance {
            return Ok(None);
        }
        let (name, size) = (self.name(pair), units::bytes(self.items(pair).0.bytes));
        if worst.tolerance.is_infinite() {
            let [got, expected] = self.words_at(pair, worst.offset_bytes)?;
            return Ok(Some(beyond_tolerance(format!(
                "{name}, of {size}, has {got} at byte {}, where the default has {expected}; what may be an \
                 integer or is not finite must be equal",
                worst.offset_bytes
            ))));
        }
        let results = float_name(element);
        let shown = |value: f64| {
            if element.kind == Kind::F64 {
                format!("{value:?}")
            } else {
                format!("{:?}", value as f32)
            }
        };
        let difference = format!(
            "{name}, of {size}, has the largest difference: as {results}, its element {} is {}, and the default's {}",
            worst.offset_bytes / u64::from(element.bytes),
            shown(worst.got),
            shown(worst.expected)
        );
        let acceptance =
            Acceptance { results: results.to_owned(), tolerance: rounded_up(worst.tolerance) };
        Ok(Some(Mismatch { difference, accepted_by: Some(acceptance) }))
    }

    /// Each thread with the default's that is nearest to it. `None` if there is only one, or the
    /// threads' results have other sizes.
    fn pair_threads(&self) -> Result<Option<Vec<Pair>>> {
        let (mut unpaired, threads) = (by_thread(self.default), by_thread(self.other));
        if threads.len() < 2 {
            return Ok(None);
        }
        let mut all_pairs = Vec::new();
        for thread in threads {
            let pairs_with = |known: &[usize]| {
                known.iter().copied().zip(thread.iter().copied()).collect::<Vec<_>>()
            };
            let mut distances = Vec::new();
            for (index, known) in
                unpaired.iter().enumerate().filter(|(_, known)| known.len() == thread.len())
            {
                let pairs = pairs_with(known);
                if pairs.iter().all(|&pair| self.has_one_shape(pair)) {
                    distances.push((self.distance(pairs)?, index));
                }
            }
            let Some((_, nearest)) = distances.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))
            else {
                return Ok(None);
            };
            all_pairs.extend(pairs_with(&unpaired.remove(nearest)));
        }
        Ok(Some(all_pairs))
    }

    fn distance(&self, mut pairs: Vec<Pair>) -> Result<f64> {
        pairs.retain(|&pair| self.differs(pair));
        let Some(&first) = pairs.first() else { return Ok(f64::NEG_INFINITY) };
        Ok(self.worst_of(&pairs, self.element_for(first)?)?.1.tolerance)
    }

    fn element_for(&self, pair: Pair) -> Result<Type> {
        match self.element {
            Some(element) => Ok(element),
            None => Type::named(floats::guess_type(&self.sample(pair)?)),
        }
    }

    /// There is at least one pair.
    fn worst_of(&self, pairs: &[Pair], element: Type) -> Result<(Pair, Worst)> {
        let mut found: Option<(Pair, Worst)> = None;
        for &pair in pairs {
            let (expected, got) = self.items(pair);
            let scale = floats::scale(&self.sample(pair)?, element);
            let chunks = got.hashes.iter().zip(&expected.hashes).enumerate();
            for (index, (&got, &expected)) in chunks.filter(|(_, (got, expected))| got != expected)
            {
                let mut worst =
                    floats::worst(&self.chunk(got)?, &self.chunk(expected)?, element, scale);
                worst.offset_bytes += (index * RESULT_CHUNK_BYTES) as u64;
                if worst.tolerance.is_infinite() {
                    return Ok((pair, worst));
                }
                if found.is_none_or(|(_, known)| worst.tolerance > known.tolerance) {
                    found = Some((pair, worst));
                }
            }
        }
        found.context("no results differ")
    }

    /// Of the other run and of the default: the first aligned 4 bytes from this offset that differ.
    fn words_at(&self, pair: Pair, offset_bytes: u64) -> Result<[String; 2]> {
        let (expected, got) = self.items(pair);
        let (index, start) = (
            offset_bytes as usize / RESULT_CHUNK_BYTES,
            offset_bytes as usize % RESULT_CHUNK_BYTES,
        );
        let (got, expected) = (self.chunk(got.hashes[index])?, self.chunk(expected.hashes[index])?);
        let mut words = got.chunks(4).zip(expected.chunks(4)).skip(start / 4);
        let (got, expected) = words.find(|(got, expected)| got != expected).unwrap_or_default();
        Ok([got, expected].map(describe_word))
    }

    fn sample(&self, pair: Pair) -> Result<Vec<u8>> {
        Ok(self.default.sample(self.items(pair).0)?)
    }

    fn chunk(&self, hash: u128) -> Result<Vec<u8>> {
        Ok(if self.default.has(hash) { self.default } else { self.other }.chunk(hash)?)
    }

    fn items(&self, (expected, got): Pair) -> (&Item, &Item) {
        (&self.default.items[expected], &self.other.items[got])
    }

    fn has_one_shape(&self, pair: Pair) -> bool {
        let (expected, got) = self.items(pair);
        (expected.origin, expected.bytes) == (got.origin, got.bytes)
    }

    fn differs(&self, pair: Pair) -> bool {
        let (expected, got) = self.items(pair);
        expected.hashes != got.hashes
    }

    /// Such as `copy 2 of 5`.
    fn name(&self, (_, index): Pair) -> String {
        let items = &self.other.items;
        let origin = items[index].origin;
        let count = |items: &[Item]| items.iter().filter(|item| item.origin == origin).count();
        let noun = if origin == Origin::Copy { "copy" } else { "mapped allocation" };
        format!("{noun} {} of {}", count(&items[..=index]), count(items))
    }
}

fn beyond_tolerance(difference: String) -> Mismatch {
    Mismatch { difference, accepted_by: None }
}

/// The indices of each thread's items.
fn by_thread(results: &Results) -> Vec<Vec<usize>> {
    let mut threads = HashMap::<_, Vec<usize>>::new();
    for (index, item) in results.items.iter().enumerate() {
        threads.entry(item.thread).or_default().push(index);
    }
    let mut threads: Vec<_> = threads.into_values().collect();
    threads.sort_unstable();
    threads
}

/// As an integer if it may be one, else as a float.
fn describe_word(bytes: &[u8]) -> String {
    let Ok(word) = bytes.try_into() else { return format!("the bytes {bytes:?}") };
    match (i32::from_le_bytes(word), f32::from_le_bytes(word)) {
        (integer @ LEAST_LIKELY_INTEGER..=0, _) => integer.to_string(),
        (integer @ 1.., float) if float.is_subnormal() => integer.to_string(),
        (_, float) => format!("{float:?}"),
    }
}

fn float_name(element: Type) -> &'static str {
    let names = ["f64", "f32", "f16", "bf16", "f8e4m3", "f8e5m2"];
    let is_it = |name: &&str| Type::named(name).is_ok_and(|known| known == element);
    names.into_iter().find(is_it).unwrap_or_default()
}

/// To the next number of one digit that is larger.
fn rounded_up(tolerance: f64) -> f64 {
    let exponent = tolerance.max(f64::EPSILON).log10().floor();
    let digit = (tolerance / 10f64.powf(exponent)).floor() + 1.0;
    // By way of its text, so that it prints as short as that.
    format!("{digit}e{exponent}").parse().unwrap_or(tolerance)
}

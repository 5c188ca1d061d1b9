//! Pure functions from curves to values. Nothing here knows a device or a table: a curve that
//! shows no value gives the reason instead.

pub mod agreement;
mod caches;
pub mod shapes;
pub mod slices;
#[cfg(test)]
mod tests;
pub mod tlb;

pub use caches::{l1_bytes, second_level_start};

use crate::curves::{Curves, Pass};
use crate::statistics::percentile;
use gpu_consts::Field;
use gpu_consts_core::internal::{Follows, Unit};
use gpu_consts_data::Measurement;
use shapes::{Capacity, NOT_RUN, Reading, hit_cycles, range, slow_points};
use std::collections::{BTreeMap, BTreeSet};

/// For each field that was tried, its measurement or why there is none.
pub type Results = BTreeMap<Field, Result<Measurement, String>>;

const WARP_LANES: f64 = 32.0;
const WORD_BYTES: u64 = 4;
/// The share of DRAM's read rate that defines the bytes in flight.
const SATURATED_SHARE: f64 = 0.95;
/// One load of every lane of half a warp. A finer figure would be noise.
const IN_FLIGHT_STEP_BYTES: f64 = 256.0;
/// A collision adds 2 cycles to about 25, and without one the timings are equal to the cycle.
const COLLISION_FACTOR: f64 = 1.02;
/// A launch's start and end cost some microseconds, which must stay near 1% of a stream.
const SHORTEST_STREAM_MICROSECONDS: f64 = 300.0;

pub fn interpret(curves: &Curves) -> Results {
    let passes: Vec<Findings> =
        curves.passes.iter().map(|pass| Findings::of(pass, curves)).collect();
    let fields: BTreeSet<Field> =
        passes.iter().flat_map(|findings| findings.0.keys().copied()).collect();
    let of_field = |field: Field| {
        let readings =
            passes.iter().map(|findings| findings.0.get(&field).copied().unwrap_or(Err(NOT_RUN)));
        (field, combine(field, &readings.collect::<Vec<_>>()))
    };
    let mut results: Results = fields.into_iter().map(of_field).collect();
    results.insert(Field::L2Slices, combine(Field::L2Slices, &[slices::count(curves)]));
    results
}

/// The value of `field`, unless it was not tried, is inconclusive or is only a lower bound.
pub fn value_of(results: &Results, field: Field) -> Option<u64> {
    results.get(&field)?.as_ref().ok()?.value()
}

#[derive(Clone, Copy)]
enum Finding {
    Value(f64),
    AtLeast(u64),
}

/// What one pass shows.
#[derive(Default)]
struct Findings(BTreeMap<Field, Reading<Finding>>);

impl Findings {
    fn of(pass: &Pass, curves: &Curves) -> Self {
        use Field::*;
        let mut findings = Self::default();
        findings.first_levels(pass);
        findings.l2(pass, curves.l2_cache_bytes);
        findings.shared_memory(pass);
        findings.tlb(pass);
        findings.0.insert(InFlightPerSmBytes, saturating_bytes(pass));
        for field in [DramReadMbPerS, DramWriteMbPerS, DramCopyMbPerS] {
            findings
                .0
                .insert(field, rate(pass, field).map(|rate| dram_rate(rate, curves.arena_bytes)));
        }
        // Any other number is the value of the field whose key it is stored under.
        for &field in Field::ALL.iter().filter(|&&field| was_timed(pass, field)) {
            findings.0.entry(field).or_insert(rate(pass, field).map(Finding::Value));
        }
        findings
    }

    fn number(&mut self, field: Field, reading: Reading<f64>) {
        self.0.insert(field, reading.map(Finding::Value));
    }

    fn count(&mut self, field: Field, reading: Reading<u64>) {
        self.number(field, reading.map(|count| count as f64));
    }

    fn flag(&mut self, field: Field, reading: Reading<bool>) {
        self.count(field, reading.map(u64::from));
    }

    fn size(&mut self, field: Field, reading: Reading<Capacity>) {
        let finding = |capacity: Capacity| match capacity {
            Capacity::Bytes(bytes) => Finding::Value(bytes as f64),
            Capacity::AtLeast(bytes) => Finding::AtLeast(bytes),
        };
        self.0.insert(field, reading.map(finding));
    }

    fn shared_memory(&mut self, pass: &Pass) {
        let geometry = banks(pass);
        self.count(Field::SharedBanks, geometry.map(|(banks, _)| banks));
        self.count(Field::SharedBankWidthBytes, geometry.map(|(_, width_bytes)| width_bytes));
        let warp = range(&pass.shared_by_stride);
        self.number(Field::SharedLatencyCycles, warp.map(|(fastest, _)| fastest));
        self.number(
            Field::SharedConflictCycles,
            warp.map(|(fastest, slowest)| (slowest - fastest) / (WARP_LANES - 1.0)),
        );
    }
}

/// Their number and width: two lanes first collide one row of banks apart, and for as long as a
/// bank is wide.
fn banks(pass: &Pass) -> Reading<(u64, u64)> {
    let collisions = slow_points(&pass.shared_by_distance, COLLISION_FACTOR)?;
    let row_bytes = *collisions.first().ok_or(NOT_RUN)?;
    let words = collisions
        .iter()
        .zip(0..)
        .take_while(|&(&at, word)| at.checked_sub(row_bytes) == Some(WORD_BYTES * word));
    let width_bytes = WORD_BYTES * words.count() as u64;
    if row_bytes == 0 || collisions.iter().any(|at| at % row_bytes >= width_bytes) {
        return Err("lanes collided at no fixed distance");
    }
    Ok((row_bytes / width_bytes, width_bytes))
}

/// Whether the value of `field` belongs among the rates of `pass`. Every pass tries the rates of the
/// first release. Older curves, or those of an older GPU, lack a later field.
fn was_timed(pass: &Pass, field: Field) -> bool {
    let row = field.row();
    if row.is_later() {
        return pass.rates.contains_key(row.key);
    }
    row.measured.is_some() && matches!(row.unit, Unit::MbPerS | Unit::GflopPerS | Unit::Khz)
}

fn rate(pass: &Pass, field: Field) -> Reading<f64> {
    pass.rates.get(field.key()).copied().filter(|&rate| rate > 0.0).ok_or(NOT_RUN)
}

/// A short stream gives only a bound.
fn dram_rate(mb_per_s: f64, stream_bytes: u64) -> Finding {
    let is_short = stream_bytes as f64 / mb_per_s < SHORTEST_STREAM_MICROSECONDS;
    if is_short { Finding::AtLeast(mb_per_s as u64) } else { Finding::Value(mb_per_s) }
}

/// Where the rate by bytes in flight crosses 95% of DRAM's, between the two nearest points.
fn saturating_bytes(pass: &Pass) -> Reading<Finding> {
    let (curve, wanted) =
        (&pass.read_by_in_flight, SATURATED_SHARE * rate(pass, Field::DramReadMbPerS)?);
    hit_cycles(curve)?;
    let Some(index) = curve.iter().position(|&(_, rate)| rate >= wanted) else {
        return Ok(Finding::AtLeast(curve[curve.len() - 1].0));
    };
    let (low_bytes, low_rate) = index.checked_sub(1).map_or((0, 0.0), |before| curve[before]);
    let (high_bytes, high_rate) = curve[index];
    let bytes = low_bytes as f64
        + (high_bytes as f64 - low_bytes as f64) * (wanted - low_rate) / (high_rate - low_rate);
    Ok(Finding::Value((bytes / IN_FLIGHT_STEP_BYTES).ceil() * IN_FLIGHT_STEP_BYTES))
}

/// The median of the passes, or the best of a value of the host's link, if most of them agree with it.
fn combine(field: Field, readings: &[Reading<Finding>]) -> Result<Measurement, String> {
    let (mut values, mut bounds, mut reasons) = (Vec::new(), Vec::new(), Vec::new());
    for reading in readings {
        match *reading {
            Ok(Finding::Value(value)) => values.push(value),
            Ok(Finding::AtLeast(bound)) => bounds.push(bound),
            Err(reason) => reasons.push(reason),
        }
    }
    let is_most = |count: usize| 2 * count > readings.len();
    let tolerance = field.row().measured.map(|how| how.tolerance);
    let share = match (tolerance.map(|tolerance| tolerance.follows), field.row().unit) {
        (Some(Follows::Host), Unit::Cycles) => 0.0,
        (Some(Follows::Host), _) => 1.0,
        _ => 0.5,
    };
    let value = percentile(values.iter().copied(), share).round() as u64;
    let confirms = |other: &&f64| {
        tolerance.is_some_and(|within| within.on_one_board.confirms(value, other.round() as u64))
    };
    let (measurement, number) = if is_most(values.iter().filter(confirms).count()) {
        let [lowest, highest] = [0.0, 1.0].map(|share| percentile(values.iter().copied(), share));
        let spread_percent = ((highest - lowest) / value.max(1) as f64 * 1000.0).round() / 10.0;
        (Measurement::Value { value, spread_percent }, value)
    } else if let Some(&bound) = bounds.iter().min().filter(|_| is_most(bounds.len())) {
        (Measurement::AtLeast(bound), bound)
    } else {
        return Err(reasons.first().unwrap_or(&"the passes disagreed").to_string());
    };
    if field.is_plausible(number) {
        Ok(measurement)
    } else {
        Err(format!("the result, {number}, is impossible"))
    }
}

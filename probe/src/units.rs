//! Values with their units, for people to read.

use gpu_consts::{Field, Occupancy, Profile};
use gpu_consts_core::internal::{Operator, Unit};
use gpu_consts_data::render::json;
use gpu_consts_data::{Branch, Conditions, Measurement, ProfileFile, Scalar, Winner};

/// `value`, in the field's unit.
pub fn quantity(field: Field, value: u64) -> String {
    match field.row().unit {
        Unit::Count => value.to_string(),
        Unit::Flag => if value == 0 { "no" } else { "yes" }.to_owned(),
        Unit::Bits => format!("{value} bits"),
        Unit::Bytes => bytes(value),
        Unit::Mib => bytes(value << 20),
        Unit::Cycles => format!("{value} cycles"),
        Unit::Khz => format!("{} MHz", decimal(value as f64 / 1e3)),
        Unit::MbPerS => gb_per_s(value),
        Unit::MtPerS => format!("{value} MT/s"),
        Unit::GflopPerS => format!("{value} GFLOP/s"),
    }
}

/// A day, a driver and a clock, as far as they are known.
pub fn conditions(conditions: &Conditions) -> String {
    let parts = [
        conditions.date.clone(),
        conditions.driver.as_ref().map(|driver| format!("driver for CUDA {driver}")),
        conditions.clock_khz.map(|khz| quantity(Field::ClockKhz, khz)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// `VEC=4 KEEP=1`
pub fn parameters<'a>(values: impl IntoIterator<Item = (&'a String, &'a Scalar)>) -> String {
    let pair = |(name, value): (&String, &Scalar)| format!("{name}={}", json::value(Some(value)));
    values.into_iter().map(pair).collect::<Vec<_>>().join(" ")
}

/// `2 blocks per SM (16 of 32 warps), limited by shared memory`
pub fn occupancy(profile: &Profile, resident: Occupancy) -> String {
    format!(
        "{} blocks per SM ({} of {} warps), limited by {}",
        resident.blocks_per_sm,
        resident.warps_per_sm,
        most_warps(profile),
        resident.limited_by.name().replace('_', " ")
    )
}

pub fn most_warps(profile: &Profile) -> u64 {
    profile.get(Field::MaxThreadsPerSm).unwrap_or(0) / profile.get(Field::WarpSize).unwrap_or(1)
}

pub fn micros(micros: f64) -> String {
    format!("{} us", decimal(micros))
}

pub fn winner(winner: &Winner) -> String {
    let times =
        format!("({}; the default {})", micros(winner.micros), micros(winner.default_micros));
    let Some(by_size) = &winner.by_size else {
        return format!("{} {times}", parameters(&winner.best));
    };
    let lines = by_size
        .winners
        .iter()
        .enumerate()
        .map(|(index, values)| format!("winner {index}: {}\n", parameters(values)));
    format!(
        "{}{}\nas a mean over the sizes {times}",
        lines.collect::<String>(),
        rule(&by_size.rule)
    )
}

/// A line for each branch, such as `else winner 1 if n <= 64 and n % 4 == 0`.
pub fn rule(rule: &[Branch]) -> String {
    let line = |Branch { up_to, require, winner }: &Branch| {
        let mut tests: Vec<String> =
            up_to.iter().map(|(size, most)| format!("{size} <= {most}")).collect();
        match require.as_ref().map(|condition| (condition.to_string(), condition.expression())) {
            Some((text, either)) if either.is_of(Operator::Or) => tests.push(format!("({text})")),
            Some((text, _)) if !tests.contains(&text) => tests.push(text),
            _ => {}
        }
        format!(
            "winner {winner}{}{}",
            if tests.is_empty() { "" } else { " if " },
            tests.join(" and ")
        )
    };
    rule.iter().map(line).collect::<Vec<_>>().join("\nelse ")
}

pub fn measurement(field: Field, measurement: Measurement) -> String {
    match measurement {
        Measurement::Value { value, .. } => quantity(field, value),
        Measurement::AtLeast(bound) => format!("at least {}", quantity(field, bound)),
    }
}

/// The value that counts in `file`, else its bound, else `unknown`.
pub fn of(file: &ProfileFile, field: Field) -> String {
    let bound = || file.measured.get(&field).map(|&bound| measurement(field, bound));
    file.value(field)
        .map(|value| quantity(field, value))
        .or_else(bound)
        .unwrap_or("unknown".to_owned())
}

pub fn bytes(count: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| count >> shift > 0) {
        Some((shift, unit)) => format!("{} {unit}", decimal(count as f64 / f64::from(1 << shift))),
        None => format!("{count} B"),
    }
}

pub fn gb_per_s(mb_per_s: u64) -> String {
    format!("{} GB/s", decimal(mb_per_s as f64 / 1e3))
}

/// To one decimal, unless that is 0.
pub fn decimal(value: f64) -> String {
    ((value * 10.0).round() / 10.0).to_string()
}

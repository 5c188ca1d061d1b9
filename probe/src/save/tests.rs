use super::merge::enter_results;
use super::toml::write;
use crate::interpret::Results;
use gpu_consts::Field;
use gpu_consts_data::{Conditions, Measurement, ProfileFile, Published, Scalar, builtin, parse};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const OLD: &str = r#"# Our robot.
format = 1
name = "robot" # short
device_name = "Orin"
compute_capability = "8.7"

[queried]
sm_count = 1_6

# From the bench.
[measured]
# Checked twice.
l2_latency_cycles = { value = 200, spread_percent = 0.5 }
dram_read_mb_per_s = { value = 100000, spread_percent = 0.5 } # with the fan on
l1_latency_cycles = 33

[inconclusive]
# Try again in winter.
sector_bytes = "noisy"

[constants]
unroll = 4 # tuned
"#;

fn value(value: u64) -> Result<Measurement, String> {
    Ok(Measurement::Value { value, spread_percent: 0.1 })
}

fn repeated(file: &ProfileFile) -> Results {
    file.measured.iter().map(|(&field, &value)| (field, Ok(value))).collect()
}

fn today() -> Conditions {
    Conditions { date: Some("2030-01-02".to_owned()), ..Conditions::default() }
}

#[test]
fn a_new_record_keeps_comments_and_what_it_could_not_measure() {
    let old = parse(OLD).unwrap();
    let mut new = old.clone();
    let results = [
        (Field::L2LatencyCycles, value(203)),
        (Field::DramReadMbPerS, value(150_000)),
        (Field::L1LatencyCycles, Err("noisy".to_owned())),
        (Field::SectorBytes, value(32)),
    ];
    assert_eq!(enter_results(&mut new, &results.into(), today()), [Field::L1LatencyCycles]);
    let text = write(&new, Some((&old, OLD))).unwrap();
    assert_eq!(parse(&text), Ok(new));
    for line in OLD.lines().filter(|line| {
        !["format", "dram_read", "l2_lat", "sector"].iter().any(|key| line.starts_with(key))
    }) {
        assert!(text.contains(line), "{line} is gone from\n{text}");
    }
    assert!(text.contains("{ value = 150000, spread_percent = 0.1 } # with the fan on"));
}

#[test]
fn every_value_has_the_conditions_of_the_run_that_gave_it() {
    let mut old = builtin::load("h200").unwrap();
    // Then `[kept]` alone decides the format.
    old.queried.retain(|field, _| !field.row().is_later());
    old.measured.retain(|field, _| !field.row().is_later());
    let mut results = repeated(&old);
    results.extend([
        (Field::L2ReadMbPerS, value(5_000_000)),
        (Field::L2LatencyCycles, value(283)),
        (Field::L1LatencyCycles, Err("noisy".to_owned())),
        (Field::DramReadMbPerS, Ok(Measurement::AtLeast(2_344_000))),
    ]);
    let mut new = old.clone();
    let kept = enter_results(&mut new, &results, today());
    assert_eq!(kept, [Field::DramReadMbPerS, Field::L1LatencyCycles]);
    for field in kept {
        assert_eq!(
            (new.measured[&field], new.conditions_of(field)),
            (old.measured[&field], &old.conditions)
        );
    }
    assert_eq!(new.value(Field::L2LatencyCycles), Some(283));
    assert_eq!(new.conditions_of(Field::L2LatencyCycles), &today());
    let text = write(&new, None).unwrap();
    assert!(text.starts_with("format = 2\n"));
    assert_eq!(parse(&text), Ok(new.clone()));

    enter_results(&mut new, &repeated(&old), old.conditions.clone());
    assert_eq!((new.format(), new), (1, old));
}

#[test]
fn noise_changes_nothing_not_even_the_date() {
    let old = builtin::load("h200").unwrap();
    let jitter = |(&field, &measurement): (&Field, &Measurement)| match measurement.value() {
        Some(number) if field.key().ends_with("_per_s") => (field, value(number + number / 100)),
        _ => (field, Ok(measurement)),
    };
    let mut new = old.clone();
    enter_results(&mut new, &old.measured.iter().map(jitter).collect(), today());
    assert_eq!(new, old);
}

#[test]
fn an_impossible_measurement_becomes_inconclusive() {
    let mut file = builtin::load("orin").unwrap();
    enter_results(&mut file, &[(Field::SectorBytes, value(256))].into(), today());
    assert!(
        file.measured.is_empty() && file.inconclusive[&Field::SectorBytes].contains("impossible")
    );

    let old = builtin::load("h200").unwrap();
    let mut new = old.clone();
    let mut results = repeated(&old);
    results.insert(Field::SectorBytes, value(256));
    assert_eq!(enter_results(&mut new, &results, today()), [Field::SectorBytes]);
    assert_eq!(new, old);
}

fn profiles() -> impl Strategy<Value = ProfileFile> {
    let text = || "[a-z][^\0]{0,20}|[a-z][\"'\\\\\n\r#=\\[\\] ]{0,9}";
    let scalar = prop_oneof![
        (0..=i64::MAX as u64).prop_map(Scalar::Unsigned),
        (i64::MIN..0).prop_map(Scalar::Negative),
        prop::num::f64::NORMAL.prop_map(Scalar::Float),
        any::<bool>().prop_map(Scalar::Flag),
        text().prop_map(Scalar::Text),
    ];
    let names: Vec<&str> = builtin::device_names().collect();
    let constants = prop::collection::btree_map("[a-z_][a-z0-9_]{0,8}", scalar, 0..4);
    (prop::sample::select(names), text(), text(), 1..=u64::from(u32::MAX), constants).prop_map(
        |(base, name, source, cycles, constants)| {
            let mut file = ProfileFile { name, constants, ..builtin::load(base).unwrap() };
            file.published.insert(
                Field::TextureL2LatencyCycles,
                Published { value: cycles, source: source.clone() },
            );
            file.inconclusive.insert(Field::TlbL2MissCycles, source);
            file
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn writing_then_reading_gives_the_same_profile(first in profiles(), second in profiles()) {
        let text = write(&first, None).unwrap();
        prop_assert_eq!(parse(&text), Ok(first.clone()));
        prop_assert_eq!(parse(&write(&second, Some((&first, &text))).unwrap()), Ok(second));
    }
}

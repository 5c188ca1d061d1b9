use super::*;
use crate::curves::{SliceTimings, recorded};
use Field::*;

/// The figures are those of independent programs and, for the slices, of Nsight Compute.
#[test]
fn real_curves_agree_with_independent_measurements() {
    for (name, l2_mib, slices, dram_read) in
        [("h100-sxm", 50, 80, 3_130_000), ("h200", 60, 94, 4_499_000)]
    {
        let results = interpret(&recorded(name));
        let exact = [
            (CacheLineBytes, 128),
            (SectorBytes, 32),
            (DramFetchBytes, 64),
            (L2LineBytes, 128),
            (L2Segments, 2),
            (L2Slices, slices),
            (SharedBanks, 32),
            (SharedBankWidthBytes, 4),
            (SharedConflictCycles, 2),
            (ConstantL1Bytes, 2048),
            (ConstantL1LineBytes, 64),
            (TextureSharesL1, 1),
            (TlbL1ReachMib, 256),
        ];
        for (field, expected) in exact {
            assert_eq!(value_of(&results, field), Some(expected), "{name} {field:?}");
        }
        let near = [
            (L1CacheBytes, 232 << 10),
            (L2SegmentBytes, l2_mib << 19),
            (SharedLatencyCycles, 23),
            (L1LatencyCycles, 32),
            (L2LatencyCycles, 282),
            (L2FarLatencyCycles, 520),
            (DramLatencyCycles, 677),
            (DramReadMbPerS, dram_read),
        ];
        for (field, expected) in near {
            let found = value_of(&results, field).unwrap();
            assert!(found.abs_diff(expected) <= expected / 10, "{name} {field:?}: {found}");
        }
        assert_eq!(results[&ConstantL2Bytes], Ok(Measurement::AtLeast(65536)));
        assert_eq!(results[&TlbL2ReachMib], Ok(Measurement::AtLeast(4096)));
    }
}

#[test]
fn the_built_in_profiles_hold_what_their_curves_show() {
    for (name, records) in
        [("h100-sxm", &["h100-sxm"][..]), ("h200", &["h200", "h200-other-memories"])]
    {
        let shown = records
            .iter()
            .flat_map(|record| interpret(&recorded(record)))
            .filter_map(|(field, result)| Some((field, result.ok()?)));
        assert_eq!(gpu_consts_data::builtin::load(name).unwrap().measured, shown.collect());
    }
}

/// The figures are those of an independent program. The file is an excerpt of a record.
#[test]
fn the_other_memories_agree_with_independent_measurements() {
    let results = interpret(&recorded("h200-other-memories"));
    for (field, expected) in [
        (MappedReadMbPerS, 51_400),
        (MappedWriteMbPerS, 52_700),
        (MappedLatencyCycles, 2210),
        (ClusterSharedLatencyCycles, 192),
    ] {
        let found = value_of(&results, field).unwrap();
        assert!(found.abs_diff(expected) <= expected / 10, "{field:?}: {found}");
        assert!(!interpret(&recorded("h200")).contains_key(&field), "older curves never tried it");
    }
}

#[test]
fn the_best_pass_of_the_hosts_link_counts() {
    let pass = |value: f64| Pass {
        rates: [MappedReadMbPerS, MappedLatencyCycles]
            .map(|field| (field.key().to_owned(), value))
            .into(),
        ..Pass::default()
    };
    let results = interpret(&Curves {
        passes: [2100.0, 2000.0, 2200.0].map(pass).into(),
        ..Curves::default()
    });
    assert_eq!(value_of(&results, MappedReadMbPerS), Some(2200));
    assert_eq!(value_of(&results, MappedLatencyCycles), Some(2000));
}

#[test]
fn one_wild_pass_is_outvoted_and_two_are_inconclusive() {
    let mut curves = recorded("h200");
    let before = value_of(&interpret(&curves), DramReadMbPerS).unwrap();
    curves.passes[0].rates.insert(DramReadMbPerS.key().to_owned(), 1e6);
    let Ok(Measurement::Value { value, spread_percent }) = interpret(&curves)[&DramReadMbPerS]
    else {
        panic!()
    };
    assert!(value.abs_diff(before) < before / 100 && spread_percent > 50.0);

    curves.passes[1].rates.insert(DramReadMbPerS.key().to_owned(), 2e6);
    assert_eq!(interpret(&curves)[&DramReadMbPerS], Err("the passes disagreed".to_owned()));
}

#[test]
fn a_short_stream_bounds_drams_rate() {
    let results = interpret(&Curves { arena_bytes: 400 << 20, ..recorded("h200") });
    assert!(matches!(results[&DramReadMbPerS], Ok(Measurement::AtLeast(4_000_000..))));
}

#[test]
fn empty_curves_give_reasons_and_no_values() {
    let results = interpret(&Curves { passes: vec![Pass::default(); 3], ..Curves::default() });
    assert!(results.len() > 40 && results.values().all(Result::is_err));
}

fn tlb_results(first_span_bytes: u64, cycles: &[f64], dense_bytes: u64) -> Results {
    let tlb_by_span = (0..).map(|power| first_span_bytes << power).zip(cycles.to_vec()).collect();
    let pass = Pass { tlb_by_span, tlb_dense_bytes: Some(dense_bytes), ..Pass::default() };
    interpret(&Curves { passes: vec![pass], ..Curves::default() })
}

#[test]
fn two_tlb_levels_are_told_apart() {
    let cycles = [200.0, 200.5, 199.8, 200.1, 215.0, 222.0, 224.0, 224.5, 300.0, 340.0, 340.5];
    let results = tlb_results(4 << 20, &cycles, u64::MAX);
    let values = [TlbL1ReachMib, TlbL1MissCycles, TlbL2ReachMib, TlbL2MissCycles]
        .map(|field| value_of(&results, field).unwrap());
    assert_eq!(values, [32, 24, 512, 116]);
}

#[test]
fn a_tlb_of_small_pages_gives_its_cost_and_no_false_reach() {
    let cycles = [&[200.0; 3][..], &[240.0; 9]].concat();
    let results = tlb_results(32 << 10, &cycles, 1 << 20);
    assert!(results[&TlbL1ReachMib].as_ref().unwrap_err().contains("less than 1 MiB"));
    assert_eq!(value_of(&results, TlbL1MissCycles), Some(40));
    // The sweep went on to 64 MiB, but with too few lines to touch every page.
    assert_eq!(results[&TlbL2ReachMib], Ok(Measurement::AtLeast(1)));
}

#[test]
fn slices_are_counted_from_their_timings() {
    let timings =
        |paired: &[u32]| SliceTimings { alone: vec![990, 1700, 1000], paired: paired.into() };
    let count = |slice_timings: Vec<SliceTimings>| {
        interpret(&Curves { slice_timings, ..Curves::default() })[&L2Slices].clone()
    };
    let (first, second) = (timings(&[600, 980, 610, 620, 590]), timings(&[1010, 600, 610]));
    assert_eq!(count(vec![first.clone(), second.clone()]), Ok(Measurement::AtLeast(2)));
    let all = count(vec![first.clone(), second.clone(), timings(&[995])]);
    assert_eq!(all.unwrap().value(), Some(3));
    assert!(count(vec![first, second, timings(&[820])]).unwrap_err().contains("not clearly"));
}

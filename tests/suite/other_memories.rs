//! Mapped host memory, a cluster's shared memory and persisting L2, which came with format 4.

use crate::harness::{Folder, H200, NANO, probe};
use gpu_consts::{Field, Gpu, gpu_profile};
use gpu_consts_data::parse;

const HEAD: &str = "name = \"robot\"\ndevice_name = \"Orin\"\ncompute_capability = \"8.7\"\n";

#[test]
fn a_struct_keeps_its_own_constant_of_such_a_name() {
    #[gpu_profile("h200")]
    struct Ours;
    impl Ours {
        const L2_PERSISTING_BYTES: usize = 7;
    }
    assert_eq!(Ours::L2_PERSISTING_BYTES, 7);
    assert_eq!(<Ours as Gpu>::L2_PERSISTING_BYTES, Some(39_321_600));
    assert!(Ours::MAPPED_LATENCY_CYCLES > Ours::DRAM_LATENCY_CYCLES);
}

#[test]
fn a_spec_keeps_its_parameter_of_such_a_name() {
    let folder = Folder::new();
    folder.write("k.tune.toml", "command = [\"true\"]\n[space]\nL2_PERSISTING_BYTES = [5, 6]\n");
    let emit =
        |language: &str| folder.probe(&format!("emit h200 --tuned k.tune.toml --lang {language}"));
    assert_eq!(emit("json").json()["L2_PERSISTING_BYTES"], 5);
    assert_eq!(emit("rust").stdout.matches("pub const L2_PERSISTING_BYTES").count(), 1);
}

#[test]
fn each_needs_format_4() {
    for entry in [
        "[queried]\nl2_persisting_bytes = 0",
        "[measured]\nmapped_latency_cycles = { value = 900, spread_percent = 1.0 }",
        "[inconclusive]\nmapped_read_mb_per_s = \"no timing\"",
        "[published]\nmapped_write_mb_per_s = { value = 9000, source = \"a paper\" }",
    ] {
        assert_eq!(parse(&format!("format = 4\n{HEAD}{entry}\n")).unwrap().format(), 4);
        assert!(parse(&format!("format = 3\n{HEAD}{entry}\n")).is_err(), "{entry}");
    }
}

#[test]
fn a_record_tries_only_what_the_gpu_and_its_driver_have() {
    let recorded = |answers: &str| {
        let folder = Folder::with_driver(answers);
        folder.probe("record -o gpu.toml").is(0, &[]);
        parse(&folder.read("gpu.toml")).unwrap()
    };
    let h200 = recorded(&format!("{H200}108=39321600\n"));
    assert_eq!(h200.value(Field::L2PersistingBytes), Some(39_321_600));
    assert!(h200.inconclusive.contains_key(&Field::ClusterSharedLatencyCycles));

    let nano = recorded(&format!("{NANO}cuMemHostGetDevicePointer_v2=1\n"));
    assert_eq!(nano.value(Field::L2PersistingBytes), None);
    assert!(!nano.inconclusive.contains_key(&Field::ClusterSharedLatencyCycles));
    assert!(nano.inconclusive.contains_key(&Field::MappedReadMbPerS));
}

#[test]
fn show_says_whether_to_copy() {
    probe("show h200")
        .is(0, &["in place (zero-copy): read 51.3 GB/s", "cluster_shared_latency_cycles"]);
    let orin = probe("show orin").is(0, &["mapped_read_mb_per_s: unknown"]);
    assert!(!orin.stdout.contains("cluster_shared"));

    for (mapped, advice) in [
        (20_000, "a copy pays even"),
        (50_000, "read 3 or more times"),
        (99_000, "hardly pays"),
        (110_000, "hardly pays"),
    ] {
        let rates = [("mapped_read", mapped), ("host_to_device", 40_000), ("dram_read", 100_000)];
        let lines = rates.map(|(key, rate)| {
            format!("{key}_mb_per_s = {{ value = {rate}, spread_percent = 0.0 }}\n")
        });
        let folder = Folder::new();
        folder.write("gpu.toml", format!("format = 4\n{HEAD}[measured]\n{}", lines.concat()));
        folder.probe("show gpu.toml").is(0, &[advice]);
    }
}

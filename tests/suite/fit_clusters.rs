//! `probe fit`: clusters and tensor memory.

use crate::fit::{fixture, logged, pick, with_fixtures};
use crate::harness::Folder;
use serde_json::{Value, json};

/// Triton's cache with one cubin, and `launch` among its metadata.
fn cached(cubin: &str, launch: Value) -> Folder {
    let folder = Folder::new();
    let mut metadata = json!({"num_warps": 4, "shared": 0});
    metadata.as_object_mut().unwrap().extend(launch.as_object().unwrap().clone());
    folder.write("cache/k.json", metadata.to_string());
    folder.write("cache/k.cubin", fixture(cubin));
    folder
}

fn ptx(target: &str, cluster: &str) -> String {
    format!(
        ".target {target}\n.entry k(\n.param .u64 x\n)\n.explicitcluster\n.reqnctapercluster {cluster}\n{{\n}}\n"
    )
}

/// The verdicts are those of launches on an H200.
#[test]
fn a_cluster_beyond_the_portable_size_needs_the_opt_in() {
    let folder = with_fixtures();
    let fitting = |options: &str, words: &[&str]| {
        let outcome = folder.probe(&format!("fit clusters.cubin --on h200 --json {options}"));
        pick(&outcome.is(1, words).json(), "cluster_blocks fits")
    };
    assert_eq!(
        fitting("", &["--clusters opt-in", "at most 16"]),
        json!([[16, false], [17, false], [2, true], [32, false], [8, true], [9, false]])
    );
    assert_eq!(
        fitting("--clusters opt-in", &["at most 16"]),
        json!([[16, true], [17, false], [2, true], [32, false], [8, true], [9, true]])
    );
}

#[test]
fn a_small_product_is_not_trusted_with_a_large_cluster() {
    let folder = with_fixtures();
    let on = |profile: &str, kernel: &str| {
        folder.probe(&format!(
            "fit clusters.cubin --on {profile} --kernel {kernel} --clusters opt-in"
        ))
    };
    on("h20", "of_16").is(2, &["78 SMs", "keep to 8"]);
    on("h20", "of_8").is(0, &["1 fit"]);
    on("h100-pcie", "of_16").is(0, &["1 fit"]);
}

#[test]
fn ptx_tells_its_cluster_alone_or_beside_a_log() {
    let folder = Folder::new();
    folder.write("log", logged("k", "sm_90", 8, 0));
    let cases = [
        ("4, 2, 1", "k.ptx --on h200", 0, "only PTX"),
        ("4, 4, 2", "k.ptx --on h200", 1, "32 blocks"),
        ("16", "k.ptx log --on h200", 1, "--clusters opt-in"),
        ("16", "k.ptx log --on h200 --clusters opt-in", 0, "1 fit"),
        ("16", "k.ptx --on b200 --clusters opt-in", 0, "only PTX"),
        ("16", "k.ptx --on thor --clusters opt-in", 1, "at most 8"),
        ("16", "k.ptx --on rtx-5090 --clusters opt-in", 1, "at most 8"),
    ];
    for (cluster, arguments, status, words) in cases {
        folder.write("k.ptx", ptx("sm_90", cluster));
        folder.probe(&format!("fit {arguments}")).is(status, &[words]);
    }
}

#[test]
fn triton_opts_in_to_its_cluster_by_itself() {
    let cases = [
        (16, "sm_90.cubin", "h200", 0, "1 fit"),
        (32, "sm_90.cubin", "h200", 1, "at most 16"),
        (1, "sm_80.cubin", "a10", 0, "1 fit"),
        (2, "sm_80.cubin", "a10", 1, "no clusters before sm_90"),
    ];
    for (blocks, cubin, profile, status, words) in cases {
        let folder = cached(cubin, json!({"num_ctas": blocks, "tmem_size": null}));
        folder.probe(&format!("fit cache --on {profile} --kernel plain")).is(status, &[words]);
    }
}

#[test]
fn tensor_memory_limits_the_blocks_that_work_at_once() {
    let fit = |columns: usize, options: &str| {
        let folder = cached("sm_100f.cubin", json!({"tmem_size": columns}));
        folder.probe(&format!("fit cache --kernel plain --json {options}"))
    };
    let keys = "tensor_memory_columns blocks_per_sm limited_by one_more_block_at";
    assert_eq!(
        pick(&fit(256, "--on b200").is(0, &[]).json(), keys),
        json!([[256, 2, "tensor_memory", "128 columns of tensor memory"]])
    );
    assert_eq!(pick(&fit(0, "--on b200").json(), keys), json!([[0, 16, "threads", null]]));
    fit(256, "--on b200 --min-blocks 3").is(1, &["256 of an SM's 512 columns", "2 blocks"]);
    fit(576, "--on b200").is(1, &["576 of an SM's 512 columns"]);
    fit(576, "--on sm_107").is(0, &[]);
}

/// cuda_occupancy.h gives 1 for the 128 virtual resources that ptxas notes for both.
#[test]
fn a_cubin_that_allocates_tensor_memory_gets_one_block() {
    let folder = with_fixtures();
    let fit = |options: &str| {
        folder.probe(&format!("fit tensor_memory.cubin --on b200 --threads 128 {options}"))
    };
    assert_eq!(
        pick(&fit("--json").is(0, &[]).json(), "name blocks_per_sm limited_by one_more_block_at"),
        json!([
            ["with_all", 1, "tensor_memory", null],
            ["with_little", 1, "tensor_memory", null],
            ["without", 16, "threads", null]
        ])
    );
    fit("--min-blocks 2").is(1, &["allocates tensor memory", "1 fit, 2 fail"]);
}

#[test]
fn triton_is_judged_by_its_columns() {
    let folder = cached("tensor_memory.cubin", json!({"tmem_size": 128}));
    let rows = folder.probe("fit cache --on b200 --kernel with_little --json").json();
    assert_eq!(pick(&rows, "blocks_per_sm"), json!([[4]]));
}

#[test]
fn a_cluster_needs_as_many_sms_as_it_has_blocks() {
    let folder = with_fixtures();
    let head =
        "format = 1\nname = \"slice\"\ndevice_name = \"slice\"\ncompute_capability = \"9.0\"";
    for (sms, status, words) in [(6, 1, "this GPU has 6"), (8, 0, "1 fit")] {
        folder.write("slice.toml", format!("{head}\n[queried]\nsm_count = {sms}\n"));
        folder.probe("fit clusters.cubin --on slice.toml --kernel of_8").is(status, &[words]);
        folder.probe("fit clusters.cubin --on slice.toml --kernel of_2").is(0, &["1 fit"]);
    }
}

#[test]
fn the_last_line_says_what_a_log_does_not_tell() {
    let folder = with_fixtures();
    folder.write("blackwell.log", logged("k", "sm_100a", 8, 0));
    let last_line = |arguments: &str| {
        let outcome = folder.probe(&format!("fit {arguments} --threads 64")).is(0, &[]);
        outcome.stdout.lines().last().unwrap().to_owned()
    };
    assert!(last_line("kernels.log --on a10").ends_with("tells them: launch bounds"));
    assert!(last_line("kernels.txt --on h200").ends_with(": clusters, launch bounds"));
    assert!(last_line("blackwell.log --on b200").ends_with("launch bounds, tensor memory"));
    assert!(last_line("kernels.log sm_80.cubin --on a10").ends_with("known to spill"));
    folder.probe("fit kernels.log --on a10 --json").is(0, &["not checked", "\"fits\":true"]);
}

//! What `probe tune` sees of a program as it runs: its time, its results and its failed calls. The
//! steps of the stand-in program are in tests/stand-in-capture/src/{program,results}.rs.

use crate::capture::install;
use crate::harness::{Folder, H100, Outcome, repository, run};
use serde_json::json;
use std::fs;

const TUNE: &str = "tune app.tune.toml -o gpu.toml";
const WAYS: [&str; 16] = [
    "copy",
    "async",
    "unified",
    "array",
    "attributes",
    "batch",
    "old_batch",
    "rows",
    "layers_of_rows",
    "batch_of_rows",
    "in_graph",
    "in_changed_graph",
    "freed",
    "staged_for_kernel",
    "mapped",
    "reset",
];

/// Each of `scripts` is a configuration `T`, faster than those before it. `run` is the program.
fn project(keys: &str, scripts: &[impl AsRef<str>]) -> Folder {
    let folder = Folder::with_driver(H100);
    install(&folder);
    let values = Vec::from_iter(0..scripts.len());
    let spec = format!(
        "program = ['sh', 'run.sh']\nsources = ['run.sh']\n{keys}\n[space]\nT = {values:?}"
    );
    folder.write("app.tune.toml", spec);
    let cases = scripts
        .iter()
        .enumerate()
        .map(|(index, script)| format!("{index}) {};;\n", script.as_ref()));
    let run = "run() { ./program launch=work,$((T + 1)),32,$((9000 / (T + 1))) \"$@\"; }";
    folder.write("run.sh", format!("set -f\n{run}\ncase $T in\n{}esac", cases.collect::<String>()));
    folder
}

#[track_caller]
fn assert_winner(keys: &str, scripts: &[impl AsRef<str>], winner: usize, words: &[&str]) {
    let outcome = project(keys, scripts).probe(&format!("{TUNE} --json")).is(0, words);
    let printed = outcome.stderr.clone();
    assert_eq!(outcome.json()["best"]["T"], winner, "{printed}");
}

fn tune_with(folder: &Folder, variable: &str, value: &str) -> Outcome {
    run(folder.probe_command(TUNE).env(variable, value))
}

#[test]
fn the_time_is_that_during_which_any_kernel_of_any_process_ran() {
    let script = "run beside=other,2,64,9500 graph=3 copy=1; ./program launch=child,1,32,470";
    let json = project("", &[script]).probe(&format!("{TUNE} --json")).is(0, &[]).json();
    assert_eq!(json["default_micros"], 10_000.0);
    let micros = |kernel: &serde_json::Value| json!([kernel["name"], kernel["micros"]]);
    let kernels: Vec<_> = json["kernels"].as_array().unwrap().iter().map(micros).collect();
    assert_eq!(
        json!(kernels),
        json!([["other", 9500.0], ["work", 9000.0], ["child", 470.0], ["scale", 30.0]])
    );
}

#[test]
fn long_kernels_are_traced_without_a_cost_for_each_block_unless_they_could_overlap() {
    let micros = |scripts: &[&str]| {
        let folder = project("", scripts);
        let mut tune = folder.probe_command(&format!("{TUNE} --json"));
        let json = run(tune.env("STAND_IN_BLOCK_NANOS", "1000")).is(0, &[]).json();
        json!([json["default_micros"], json["micros"]])
    };
    let [in_a_row, beside] =
        ["launch", "beside"].map(|step| format!("run {step}=b,1,32,4500 copy=1"));
    assert_eq!(micros(&[&in_a_row, &beside]), json!([13_500.0, 4502.0]));
    assert_eq!(micros(&["run graph=200 copy=1"]), json!([11_201.0, 11_201.0]));
}

#[test]
fn a_wrong_element_is_seen_in_each_way_to_the_host() {
    let script = |wrong: &str| {
        let steps = WAYS.map(|way| format!("{way}=1,2,{}", if way == wrong { 4 } else { 3 }));
        format!("run {}", steps.join(" "))
    };
    let scripts: Vec<String> = ["", ""].into_iter().chain(WAYS).map(script).collect();
    assert_winner("", &scripts, 1, &["16 gave a wrong result"]);
}

#[test]
fn what_no_kernel_gave_the_host_is_no_result() {
    assert_winner("", &["run copy=1 staged=1,2", "run copy=1 staged=1,2,3"], 1, &[]);
    assert_winner("", &["run copy=1 disabled=1", "run copy=1 disabled=2"], 1, &[]);
}

#[test]
fn a_mismatch_says_which_result_and_where() {
    let default = "run copy=1 copy=1.5*300000,2.5,7i mapped=3";
    let cases = [
        (
            "copy=1.0001 copy=1.5*300000,2.6,7i mapped=3",
            "copy 2 of 2, of 1.1 MiB, has the largest difference: as f32, its element 300000 is 2.6, and the default's 2.5; `results = \"f32\"` with `tolerance = 3e-2`",
        ),
        (
            "copy=1 copy=1.5*300000,2.5,8i mapped=3",
            "has 8 at byte 1200004, where the default has 7",
        ),
        ("copy=1 copy=1.5*300000,2.5,7i mapped=NaN", "mapped allocation 1 of 1, of 4 B, has NaN"),
        (
            "copy=1,1 copy=1.5*300000,2.5,7i mapped=3",
            "copy 1 of 2 has 8 bytes, and the default's 4",
        ),
        ("copy=1 mapped=3", "it got 2 results from the GPU, and the default 3"),
    ];
    for (steps, message) in cases {
        assert_winner("", &[default, &format!("run {steps}")], 0, &[message]);
    }
}

#[test]
fn a_tolerance_covers_neither_integers_nor_what_a_mask_would_hide() {
    let scripts = ["1.5,2.5,70000i", "1.50001,2.5,70000i", "1.5,2.5,70001i", "1.5,2.6,70000i"];
    assert_winner(
        "results = 'f32'",
        &scripts.map(|words| format!("run copy=-1e9*50,{words}")),
        1,
        &[],
    );
}

#[test]
fn processes_may_end_in_any_order_but_one_may_not_swap_its_results() {
    let scripts = [
        "run copy=1 copy=2; ./program copy=3 copy=4",
        "./program copy=3 copy=4.00001; run copy=1 copy=2",
        "run copy=2 copy=1; ./program copy=3 copy=4",
    ];
    assert_winner("results = 'f32'", &scripts, 1, &[]);
}

#[test]
fn only_calls_that_fail_for_the_default_may_fail() {
    let lost = "launch=lost,0,32,1";
    let scripts = [
        format!("run copy=1 refused {lost}"),
        format!("run copy=1 refused=3 query {lost}"),
        format!("run copy=1 {lost} {lost}"),
        "run copy=1 misconfigured".to_owned(),
        "run copy=1 launch=other,1,2048,1".to_owned(),
    ];
    assert_winner("", &scripts, 1, &[]);
    assert_winner(
        "",
        &["run copy=1", "run copy=1 refused"],
        0,
        &["cuFuncSetAttribute failed with CUDA_ERROR_INVALID_VALUE"],
    );
}

#[test]
fn poison_reaches_launches_graphs_and_new_allocations() {
    let scripts = [
        "copy=0,0 in_graph=0",
        "copy=0,0 in_graph=0",
        "copy=shared,0 in_graph=0",
        "copy=0,new in_graph=0",
        "copy=0,0 graph_finds",
    ];
    assert_winner("", &scripts.map(|steps| format!("run {steps}")), 1, &[]);
    tune_with(&project("", &["run copy=1"]), "STAND_IN_POISON", "1").is(2, &["cannot poison"]);
}

#[test]
fn what_cannot_be_seen_or_timed_is_refused() {
    let cases = [
        ("run copy=1 unknown=1", "it copies with cuMemcpyOfALaterRelease"),
        ("run copy=1 load=managed.cubin", "a `__managed__` variable"),
        ("run copy=1 mapped=1 vanish", "it has pinned memory, and a process ended without"),
        ("run copy=1; ./program scale vanish", "without its exit handlers"),
    ];
    for (script, words) in cases {
        let folder = project("", &[script]);
        fs::copy(repository("tests/fixtures/observe/managed.cubin"), folder.path("managed.cubin"))
            .unwrap();
        folder.probe(TUNE).is(2, &[words]);
    }
    tune_with(&project("", &["run copy=1"]), "STAND_IN_DROPPED", "1").is(2, &["CUPTI lost"]);
    tune_with(&project("", &["run copy=1"]), "STAND_IN_ACTIVITY", "35").is(2, &["only root"]);
    assert_winner("", &["run copy=1", "run copy=1 managed"], 0, &["managed memory"]);
}

#[test]
fn the_expected_text_is_found_far_from_the_end_and_across_two_writes() {
    let scripts = [
        "run copy=1; echo PASS >&2",
        "printf PA; run copy=1 >&2; echo SS; seq 50000",
        "run copy=1",
    ];
    assert_winner("expect = 'PASS'", &scripts, 1, &[]);
}

#[test]
fn no_file_has_the_results_while_they_are_kept() {
    // 0x5a5a5a5a is `ZZZZ`.
    let script = "run copy=1515870810i*64; grep -rlE 'Z{64}' .cache \"$TMPDIR\" >>found; true";
    let folder = project("", &[script, script]);
    fs::create_dir(folder.path("tmp")).unwrap();
    tune_with(&folder, "TMPDIR", folder.path("tmp").to_str().unwrap()).is(0, &["T=1"]);
    assert_eq!(folder.read("found"), "");
    assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs an NVIDIA GPU, nvcc 13 and CUPTI"]
fn on_a_gpu_a_wrong_element_is_seen_in_each_way_to_the_host() {
    let folder = Folder::new();
    let source = repository("tests/fixtures/observe/ways.cu");
    run(folder.command("nvcc").arg(source).args(["-arch=native", "-o", "ways"])).is(0, &[]);
    let ways = "plain unified async default_stream symbol 2d 3d array batch 3d_batch graph nested_graph \
        updated_graph changed_nodes allocating_graph mapped freed staged_and_written registered threads \
        launch reset child";
    let values = Vec::from_iter(["none"].into_iter().chain(ways.split(' ')));
    folder.write(
        "app.tune.toml",
        format!("program = ['./ways', 'all', '{{WRONG}}']\n[space]\nWRONG = {values:?}"),
    );
    let json = folder.probe(&format!("{TUNE} --json")).is(0, &[]).json();
    assert_eq!(json["failed"], values.len() - 1);
    // The poison must not make one program look like two.
    folder.write("app.tune.toml", "program = ['./ways', 'all', 'none']\n[space]\nT = [1, 2]");
    folder.probe(TUNE).is(2, &["ignores the values"]);
    // These faults show only with poison, which the default meets.
    for way in ["shared", "shared_in_graph"] {
        folder.write(
            "app.tune.toml",
            format!("program = ['./ways', '{way}', '{way}']\n[space]\nT = [1]"),
        );
        folder.probe(TUNE).is(2, &["reads shared memory"]);
    }
}

//! What makes a configuration of a whole program right, and what its summary says. The program is
//! the stand-in's, which needs no build.

use crate::capture::install;
use crate::harness::{Folder, H100, Outcome};

pub const TUNE: &str = "tune app.tune.toml -o gpu.toml";

pub fn folder_with(spec: &str) -> Folder {
    let folder = Folder::with_driver(H100);
    install(&folder);
    folder.write("app.tune.toml", spec);
    folder
}

/// `steps` is a script for `sh` that sets `$steps` by the variable `T`.
fn scripted(keys: &str, values: &str, steps: &str) -> Folder {
    let folder = folder_with(&format!(
        "program = ['sh', 'run.sh']\nsources = ['run.sh']\n{keys}\n[space]\nT = {values}"
    ));
    folder
        .write("run.sh", format!("{steps}\nexec ./program launch=scale,1,$T,$((6400 / T)) $steps"));
    folder
}

fn tune(folder: &Folder) -> Outcome {
    folder.probe(TUNE)
}

#[test]
fn the_fastest_wins_and_each_kernel_is_shown_before_and_after() {
    let folder = folder_with(
        "program = ['sh', '-c', 'exec ./program launch=sum,1,1,{n} launch=scale,1,{T},$((6400 / ${T})) copy=1,2']\n\
         [sizes]\nn = 50\n[space]\nT = [32, 64, 128]",
    );
    let json = folder.probe(&format!("{TUNE} --json")).json();
    assert_eq!(
        (&json["best"]["T"], &json["micros"], &json["default_micros"]),
        (&128.into(), &100.0.into(), &250.0.into())
    );
    let kernels = serde_json::json!([
        { "name": "scale", "micros": 50.0, "default_micros": 200.0 },
        { "name": "sum", "micros": 50.0, "default_micros": 50.0 },
    ]);
    assert_eq!(json["kernels"], kernels);
    tune(&folder).is(
        0,
        &[
            "2.50 times",
            ": scale",
            "1 copy (8 ",
            "byte for byte",
            "sum,1,1,50",
            "cannot show",
            "3 came from the cache",
        ],
    );
    folder.probe("tune app.tune.toml --check gpu.toml").is(0, &["current"]);
}

#[test]
fn a_mismatch_names_the_keys_that_accept_it() {
    let steps = "steps=copy=1.5,2.5; [ $T = 64 ] && steps=copy=1.5,2.501";
    let folder = scripted("", "[32, 64]", steps);
    let printed = tune(&folder).is(0, &["T=32", "1 gave a wrong result", "would accept it"]).stderr;
    let keys: Vec<&str> = printed.split('`').filter(|part| part.contains(" = ")).collect();
    assert!(keys.contains(&"results = \"f32\""), "{printed}");
    assert_eq!(
        scripted(&keys.join("\n"), "[32, 64]", steps).probe(&format!("{TUNE} --json")).json()["best"]
            ["T"],
        64
    );
}

#[test]
fn a_default_that_proves_nothing_is_refused_with_the_ways_out() {
    let cases: [(&str, &[&str]); 6] = [
        ("steps=copy=$$", &["vary from run to run", "fixed seed", "unchecked"]),
        ("", &["gets nothing back", "unchecked"]),
        ("steps='managed copy=1'", &["managed memory", "unchecked"]),
        ("steps=copy=1,shared", &["reads shared memory that it has not written"]),
        ("steps='copy=1 exit=3'", &["the default, T=32, failed", "exit status: 3"]),
        ("exit", &["not seen to use CUDA"]),
    ];
    for (steps, words) in cases {
        let folder = scripted("", "[32, 64]", steps);
        tune(&folder).is(2, words);
        assert!(!folder.path("gpu.toml").exists());
    }
}

#[test]
fn unchecked_results_leave_the_text_and_the_calls_to_be_checked() {
    let steps = "steps=managed; [ $T = 128 ] || echo PASS";
    let folder = scripted("results = 'unchecked'\nexpect = 'PASS'", "[32, 64, 128, 2048]", steps);
    let words =
        ["T=128: its output lacks", "T=2048: the launch of scale failed", "only the exit status"];
    assert!(tune(&folder).is(0, &words).stdout.contains("T=64"));
}

#[test]
fn new_allocations_are_poisoned_only_if_the_default_bears_that() {
    tune(&scripted("", "[32, 64]", "steps=copy=1,new"))
        .is(0, &["2.00 times", "but not new allocations"]);
}

#[test]
fn a_launch_that_fails_for_the_default_too_is_pointed_out() {
    let folder = scripted("", "[32, 64]", "steps='launch=wide,1,2048,1 copy=1'");
    tune(&folder).is(0, &["with the default, T=32, the launch of wide failed"]);
}

#[test]
fn a_time_that_repeats_is_taken_twice() {
    let folder = scripted("", "[32, 64]", "steps=copy=1; echo $T >> runs.log");
    tune(&folder).is(0, &["2.00 times"]);
    // The default's checked runs are its record and its repeat, and the winner has one.
    let runs =
        |threads: &str| folder.read("runs.log").lines().filter(|line| *line == threads).count();
    assert_eq!([runs("32"), runs("64")], [2 + 2, 1 + 2]);
}

#[test]
fn another_process_on_the_gpu_is_noticed() {
    let mut folder = scripted("", "[32, 64]", "steps=copy=1");
    folder.set_driver(&format!("{H100}\nlost_ns=900000000"));
    tune(&folder).is(2, &["another process is using the GPU"]);
}

#[test]
fn a_value_that_changes_nothing_never_wins() {
    let folder = scripted("", "[32, 64]\nIDLE = [1, 2]", "steps=copy=1");
    let json =
        folder.probe(&format!("{TUNE} --json")).is(0, &["had a value that changed nothing"]).json();
    assert_eq!(json["best"], serde_json::json!({ "T": 64, "IDLE": 1 }));
    tune(&scripted("", "[32]\nIDLE = [1, 2]", "steps=copy=1"))
        .is(2, &["the program ignores the values"]);
}

#[test]
fn among_many_constants_a_failure_names_those_that_changed() {
    let values = "[32, 2048]\nA = [1]\nB = [1]\nC = [1]";
    tune(&scripted("", values, "steps=copy=1")).is(0, &["  T=2048: the launch of scale failed"]);
}

#[test]
fn each_size_can_have_its_own_winner() {
    let folder = folder_with(
        "program = ['sh', '-c', 'exec ./program launch=scale,{n},{T},$((100 + ({n} - {T}) * ({n} - {T}))) copy={n}']\n\
         winners = 2\n[sizes]\nn = [32, 64]\n[space]\nT = [48, 32, 64]",
    );
    tune(&folder).is(0, &["T=32", "T=64", "copy=32", "copy=64"]);
    assert_eq!(
        folder
            .probe("emit gpu.toml --lang c --tuned app.tune.toml")
            .stdout
            .matches("WINNER_COUNT 2")
            .count(),
        1
    );
}

#[test]
fn mistakes_in_the_keys_are_named_with_their_lines() {
    let cases = [
        ("program = 'make -j'", "1:1: `program` must be a list"),
        ("program = ['a']\nbuild = []", "2:1: `build` must name a program"),
        ("program = ['a']\ncommand = ['b']", "remove one"),
        ("program = ['a']\nresults = 'unchecked'", "add `expect"),
        ("program = ['a']\nresults = 'i32'", "byte for byte"),
        ("program = ['a']\ntolerance = 0.1", "`results = \"f32\"`"),
        ("program = ['a']\nblock = [1]", "add its `source`"),
        ("program = ['{dir}/a']\nbuild = ['make']", "stays empty"),
        (
            "program = ['a']\nbuild = ['cc', '-DN={n}']\n[sizes]\nn = 4",
            "one build serves all sizes",
        ),
        ("program = ['a']\nheader = 'a.h'\nsources = ['./a.h']", "is no source"),
        ("program = ['a']\n[sizes]\nexpect = 1", "move it above the first table"),
        ("command = ['a']\nexpect = 'PASS'", "add `program"),
        ("program = ['a']\nbiuld = ['make']", "did you mean `build`"),
    ];
    let folder = Folder::new();
    for (keys, message) in cases {
        folder.write("app.tune.toml", format!("{keys}\n[space]\nT = [1, 2]"));
        folder.probe("tune app.tune.toml --check h200").is(2, &[message]);
    }
}

#[test]
fn a_released_command_keeps_its_braces_and_its_names() {
    let folder = folder_with(
        "command = ['sh', '-c', 'test {build} = \"{\"build\"}\" && test -z \"$GPU_CONSTS_TRIAL\" && echo $build']\n\
         [space]\nbuild = [2, 1]\nheader = ['a']\nprogram = ['b']\nresults = ['c']\nexpect = ['d']\ndir = 1",
    );
    assert_eq!(folder.probe(&format!("{TUNE} --json")).json()["best"]["build"], 1);
}

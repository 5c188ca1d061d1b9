//! What earlier releases promised. Nothing in `frozen/` or `downstream/release-*` is ever edited:
//! a release that adds to the API or the format adds a file beside them.

use crate::harness::{Folder, H100, H200, Outcome, built, repository, run};
use crate::{capture, tune_checks};
use serde_json::Value;
use std::fs;

#[track_caller]
fn has_every_value(now: &Value, then: &Value) {
    for (name, value) in then.as_object().unwrap() {
        match now.get(name) {
            Some(inner) if value.is_object() => has_every_value(inner, value),
            other => assert_eq!(other, Some(value), "{name}"),
        }
    }
}

fn keeps_commands(list: &str, run_alone: impl Fn(&str) -> Outcome) {
    for line in list.lines().filter(|line| !line.starts_with('#')) {
        let [status, arguments, words] = line.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        run_alone(arguments)
            .is(status.parse().unwrap(), &words.split_whitespace().collect::<Vec<_>>());
    }
}

fn builds_and_runs(release: &str) {
    let manifest = repository(&format!("tests/downstream/{release}/Cargo.toml"));
    fs::copy(repository("Cargo.lock"), manifest.with_file_name("Cargo.lock")).unwrap();
    run(Folder::new().cargo("run --quiet --offline --manifest-path").arg(manifest))
        .is(0, &["all kept"]);
}

fn with_format_1() -> Folder {
    let folder = Folder::new();
    folder.write("old.toml", include_str!("../frozen/format-1.toml"));
    folder
}

fn with_frozen_files() -> Folder {
    add_frozen_files(Folder::with_driver(H100))
}

fn add_frozen_files(folder: Folder) -> Folder {
    for file in fs::read_dir(repository("tests/frozen")).unwrap().flatten() {
        folder.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    folder
}

#[test]
fn a_profile_of_format_1_opens_whole() {
    let folder = with_format_1();
    folder.probe("verify old.toml").is(0, &["1 valid"]);
    let now = folder.probe("emit old.toml --lang json").json();
    has_every_value(&now, &include_str!("../frozen/format-1.json").parse().unwrap());
    folder
        .probe("show old.toml")
        .is(0, &["2026-12-25", "at least 64 KiB", "no such step", "a data sheet"]);
}

#[test]
fn a_profile_of_format_2_opens_whole_and_its_winner_is_current() {
    let folder = with_frozen_files();
    let now = folder.probe("emit format-2.toml --lang json --tuned conv2d.tune.toml").json();
    assert_eq!(now["TUNED"], true);
    has_every_value(&now, &include_str!("../frozen/format-2.json").parse().unwrap());
    folder.probe("show format-2.toml").is(0, &["2026-12-24", "conv2d"]);
}

#[test]
fn a_profile_of_format_3_opens_whole_and_its_winners_are_current() {
    let specs =
        ["rmsnorm", "split_k", "weigh", "mix"].map(|name| format!("--tuned {name}.tune.toml"));
    let now =
        with_frozen_files().probe(&format!("emit format-3.toml --lang json {}", specs.join(" ")));
    has_every_value(&now.json(), &include_str!("../frozen/format-3.json").parse().unwrap());
}

#[test]
fn a_profile_of_format_4_opens_whole_and_its_winners_are_current() {
    let specs = ["layernorm", "quantise", "stricter", "app"]
        .map(|name| format!("--tuned {name}.tune.toml"));
    let now =
        with_frozen_files().probe(&format!("emit format-4.toml --lang json {}", specs.join(" ")));
    has_every_value(&now.json(), &include_str!("../frozen/format-4.json").parse().unwrap());
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_capture_of_format_1_is_replayed() {
    let folder = add_frozen_files(tune_checks::project("mix.cu", ""));
    let outcome = folder.probe("tune mix.tune.toml -o gpu.toml --json");
    assert_eq!(outcome.is(0, &["MODE=2", "should be 38"]).json()["best"]["MODE"], 1);
}

#[test]
fn the_commands_of_release_1_keep_their_flags_status_and_keys() {
    keeps_commands(include_str!("../frozen/commands-1.txt"), |line| with_format_1().probe(line));
}

#[test]
fn the_commands_of_release_2_keep_their_flags_status_and_keys() {
    keeps_commands(include_str!("../frozen/commands-2.txt"), |line| {
        with_frozen_files().probe(line)
    });
}

#[test]
fn the_commands_of_release_3_keep_their_flags_status_and_keys() {
    keeps_commands(include_str!("../frozen/commands-3.txt"), |line| {
        with_frozen_files().probe(line)
    });
    keeps_commands(include_str!("../frozen/commands-3-capture.txt"), |line| {
        capture::capture(&capture::folder(), line)
    });
}

#[test]
fn the_commands_of_release_4_keep_their_flags_status_and_keys() {
    keeps_commands(include_str!("../frozen/commands-4.txt"), |line| {
        let folder = add_frozen_files(Folder::with_driver(H200));
        capture::install(&folder);
        // `--via env` looks for `probe` there.
        let path = format!("{}:{}", built("").display(), std::env::var("PATH").unwrap());
        run(folder.probe_command(line).env("PATH", path))
    });
}

#[test]
fn a_crate_written_against_release_1_builds_and_runs() {
    builds_and_runs("release-1");
}

#[test]
fn a_crate_written_against_release_2_builds_and_runs() {
    builds_and_runs("release-2");
}

#[test]
fn a_crate_written_against_release_3_builds_and_runs() {
    builds_and_runs("release-3");
}

#[test]
fn a_crate_written_against_release_4_builds_and_runs() {
    builds_and_runs("release-4");
}

//! `probe capture` with its real agent, in a stand-in program on a stand-in driver and CUPTI.
//! The program's steps are in tests/stand-in-capture/src/program.rs.

use crate::harness::{Folder, Outcome, built, repository, run};
use serde_json::json;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Command, Stdio};

const SAVE_SCALE: &str = "--kernel scale -o out/k.capture --";
const OLDER: &str = "gpu-consts capt\nolder";

pub fn folder() -> Folder {
    let folder = Folder::new();
    symlink(built("libstand_in_capture.so"), folder.path("libcuda.so.1")).unwrap();
    install(&folder);
    folder
}

/// Gives `folder` the stand-in CUPTI, `./program`, and stand_in.h and stand_in.rs for a program of
/// the test's own. Those programs use that library as their driver too, whichever `probe` has.
pub fn install(folder: &Folder) {
    for name in ["libcupti.so.13", "libcupti.so.12", "libcupti.so.11.4"] {
        symlink(built("libstand_in_capture.so"), folder.path(name)).unwrap();
    }
    symlink(built("stand-in-program"), folder.path("program")).unwrap();
    for name in ["stand_in.h", "stand_in.rs"] {
        fs::copy(repository("tests/stand-in-capture/include").join(name), folder.path(name))
            .unwrap();
    }
}

fn command(folder: &Folder, arguments: &str) -> Command {
    let mut command = folder.probe_command(&format!("capture {arguments}"));
    command.env("LD_LIBRARY_PATH", folder.path(""));
    command
}

pub fn capture(folder: &Folder, arguments: &str) -> Outcome {
    run(&mut command(folder, arguments))
}

/// The starter spec of `kernel`, from a program with these steps.
fn starter(kernel: &str, steps: &str, words: &[&str]) -> String {
    let folder = folder();
    let outcome = capture(&folder, &format!("--kernel {kernel} -o k.capture -- ./program {steps}"));
    outcome.is(0, words);
    folder.read("k.tune.toml")
}

#[track_caller]
pub fn has_lines(text: &str, lines: &[&str]) {
    for line in lines {
        assert!(text.lines().any(|known| known.starts_with(line)), "no {line:?} in:\n{text}");
    }
}

/// Once the program has printed that it serves.
fn server(folder: &Folder, arguments: &str) -> Child {
    let mut command = command(folder, arguments);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "serving"));
    child
}

#[test]
fn kernels_are_listed_by_time_with_the_programs_own_output_and_status() {
    let steps = "blend scale=3 launch=tiny,1,32,1 launch=gemm,8,128,1949 scale=5 graph=2 exit=7";
    let outcome = capture(&folder(), &format!("-- ./program {steps}")).is(0, &["exit status: 7"]);
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    let table = "did graph=2\n\
        time    share  launches         mean    grid              block    kernel\n\
        1.9 ms  97.5%  1                1.9 ms  8x1x1             128x1x1  gemm\n\
        40 us   2.0%   2 + 2 in graphs  10 us   3x1x1 and others  256x1x1  scale\n\
        11 us   0.6%   2                                                   2 more under 1% each, which --json lists\n";
    assert!(outcome.stdout.ends_with(table), "{}", outcome.stdout);
    capture(&folder(), "-- true").is(0, &["never started CUDA", "no kernel was launched"]);
}

#[test]
fn child_processes_are_followed_and_json_stands_alone() {
    let folder = folder();
    folder.write("both.sh", "./program blend & ./program blend blend; wait; exit 3");
    let listed = capture(&folder, "--json -- sh both.sh").is(0, &["did blend"]).json();
    let kernel = json!({"name": "blend", "symbol": "_Z5blend5Batch", "launches": 3,
        "graph_launches": 0, "grid": [4, 1, 1], "block": [256, 1, 1], "varies": false, "micros": 30.0});
    assert_eq!(listed, json!({"exit_status": 3, "signal": null, "kernels": [kernel]}));
    let saved =
        capture(&folder, "--json --kernel blend --skip 2 -o k.capture -- sh both.sh").json();
    assert_eq!(saved["saved"]["memory_bytes"], 3 * (3 << 19) + 16 + 32);
}

#[test]
fn a_struct_a_table_and_a_constant_are_saved_for_their_owner_alone() {
    let folder = folder();
    let save = || capture(&folder, "--kernel blend -o k.capture -- ./program blend scale");
    let outcome = save().is(0, &["did scale", "saved blend in k.capture, with 4.5 MiB"]);
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    assert_eq!(fs::metadata(folder.path("k.capture")).unwrap().permissions().mode() & 0o777, 0o600);
    insta::assert_snapshot!(folder.read("k.tune.toml"));

    folder.write("k.tune.toml", "mine");
    save().is(0, &["kept k.tune.toml"]);
    assert_eq!(folder.read("k.tune.toml"), "mine");
}

#[test]
fn a_long_table_is_followed_to_its_end() {
    starter("blend", "blend=9000", &["4.6 MiB"]);
}

#[test]
fn a_buffer_is_whole_though_it_is_mapped_in_pieces() {
    starter("scale", "pieces", &["1.5 MiB"]);
}

#[test]
fn the_starter_tells_apart_the_buffers_of_one_allocation() {
    let lines = [
        "cluster = [\"2\"]",
        "shared_bytes = \"4096\"",
        "#   arg2: double = 0.5",
        "arg0 = \"f32\" # 1.5 MiB, changed",
        "# arg1 = \"f32\" # 512 B, unchanged",
    ];
    has_lines(&starter("split", "slices", &[]), &lines);
}

#[test]
fn the_launch_is_chosen_by_name_and_count() {
    let steps = "scale_rows=2 graph scale=3 scale=4 scale_rows=5";
    for (choice, grid) in [("scale", 3), ("scale --skip 1", 4), ("rows", 2), ("cal --skip 1", 4)] {
        has_lines(&starter(choice, steps, &[]), &[&format!("grid = [\"{grid}\"]")]);
    }
}

#[test]
fn a_refusal_spares_the_program_and_an_older_capture() {
    let cases: [(&str, &str, &[&str]); 14] = [
        ("", "blend", &["no kernel with `scale`", "nearest:\n  blend"]),
        ("", "graph", &["only into a CUDA graph", "turn the program's graphs off"]),
        ("", "scale_rows graph", &["scale was launched only into a CUDA graph"]),
        ("", "scale_rows node", &["scale was launched only into a CUDA graph"]),
        ("", "recapture", &["only into a CUDA graph"]),
        ("--skip 1", "scale_rows scale_rows scale", &["every launch of scale;"]),
        ("--skip 2", "scale scale", &["passes over every launch", "at most 1"]),
        ("", "host", &["arg0 points to the host's memory"]),
        ("", "peer", &["arg0 points to another GPU's memory"]),
        ("", "gib=17", &["can reach 17 GiB, and the limit is 16 GiB", "--max-gib"]),
        ("--max-gib 100000", "gib=100000", &["the disk of", "choose another folder"]),
        ("", "gib=1", &["cuMemcpyDtoH_v2 gave error 1"]),
        ("", "fault", &["error 700", "compute-sanitizer"]),
        ("", "scale_rows host", &["the host's memory"]),
    ];
    let folder = folder();
    folder.write("out/k.capture", OLDER);
    for (options, steps, words) in cases {
        let outcome = capture(&folder, &format!("{options} {SAVE_SCALE} ./program {steps} blend"));
        outcome.is(2, words).is(2, &["did blend", "exit status: 0"]);
    }
    capture(&folder, &format!("{SAVE_SCALE} ./program die")).is(2, &["status: 9", "ended before"]);
    capture(&folder, "--kernel sample -o out/k.capture -- ./program texture")
        .is(2, &["arg0 is a texture"]);
    assert_eq!(folder.read("out/k.capture"), OLDER);
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 1);
}

#[test]
fn a_disk_that_fills_up_leaves_no_file() {
    let folder = folder();
    let mut limited = folder.command("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 2048; exec \"$@\"", "sh"]).arg(built("probe"));
    limited.args("capture --kernel blend -o out/k.capture -- ./program blend".split(' '));
    run(limited.env("LD_LIBRARY_PATH", folder.path(""))).is(2, &["did blend", "cannot write"]);
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 0);
}

#[test]
fn what_cannot_work_is_refused_before_the_program_runs() {
    let folder = folder();
    fs::create_dir(folder.path("folder.capture")).unwrap();
    folder.write("notes.capture", "mine");
    let version = "STAND_IN_DRIVER_VERSION";
    let cases = [
        ("k.toml", (version, "13000"), "write NAME.capture"),
        ("a.b.capture", (version, "13000"), "write NAME.capture"),
        ("folder.capture", (version, "13000"), "no file"),
        ("notes.capture", (version, "13000"), "is no capture, so it is not replaced"),
        ("program/k.capture", (version, "13000"), "cannot write"),
        ("k.capture", (version, "12020"), "a driver for CUDA 12.4 or later"),
        ("k.capture", (version, "99000"), "pip install nvidia-cuda-cupti`"),
        ("k.capture", ("TMPDIR", "missing"), "set TMPDIR"),
    ];
    for (path, (variable, value), words) in cases {
        let mut command = command(&folder, &format!("--kernel scale -o {path} -- ./program scale"));
        assert_eq!(run(command.env(variable, value)).is(2, &[words]).stdout, "");
    }
    capture(&folder, "-- ./missing").is(2, &["cannot run ./missing"]);
    run(command(&folder, "-- ./program scale").env(version, "11040")).is(0, &["10 us  1x1x1"]);
}

#[test]
fn another_profiler_is_named() {
    let folder = folder();
    let mut list = command(&folder, "-- ./program scale");
    run(list.env("STAND_IN_SUBSCRIBE", "39")).is(2, &["did scale", "a profiler in the program"]);
    run(list.env("CUDA_INJECTION64_PATH", "other.so")).is(2, &["unset it"]);
}

#[test]
fn a_signal_ends_the_server_and_keeps_the_capture() {
    for (signal, number) in [("INT", 2), ("TERM", 15)] {
        let folder = folder();
        let child = server(&folder, &format!("{SAVE_SCALE} ./program scale serve"));
        run(Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", child.id()))).is(0, &[]);
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("signal: {number}")));
        assert!(folder.path("out/k.capture").exists() && folder.path("out/k.tune.toml").exists());
        assert_eq!(folder.processes(), 0);
    }
}

#[test]
fn a_process_that_outlives_the_program_is_not_waited_for() {
    let folder = folder();
    let script =
        "mkfifo pipe; ./program scale serve >pipe 2>&1 & echo $! >pid; grep -m1 serving pipe";
    folder.write("start.sh", script);
    capture(&folder, "-- sh start.sh").is(0, &["256x1x1  scale", "may be missing from the times"]);
    run(folder.command("sh").args(["-c", "kill $(cat pid)"])).is(0, &[]);
}

#[test]
fn a_kill_leaves_no_file_with_the_programs_memory() {
    let folder = folder();
    // It is kept only for now, as a `scale` may still come.
    folder.write("serve.sh", "echo $$ >pid; exec ./program scale_rows serve");
    let mut child = server(&folder, &format!("{SAVE_SCALE} sh serve.sh"));
    child.kill().unwrap();
    child.wait().unwrap();
    run(folder.command("sh").args(["-c", "kill $(cat pid)"])).is(0, &[]);
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 0);
}

#[test]
fn another_threads_launch_stays_out_of_the_capture() {
    let spec = starter("scale", "race", &[]);
    assert!(spec.contains("1.5 MiB, unchanged"), "{spec}");
}

#[test]
fn what_a_replay_drops_or_may_misread_is_named() {
    starter("scale", "carve_out scale", &["warning: the launch has a carve-out"]);
    starter("scale", "access_policy scale", &["warning: the launch has an access policy"]);
    starter("divide", "lookalike", &["warning: arg0 may hold a pointer to the host's"]);
}

#[test]
fn a_jetsons_pinned_memory_is_saved() {
    let folder = folder();
    let mut save = command(&folder, &format!("{SAVE_SCALE} ./program host"));
    run(save.env("STAND_IN_INTEGRATED", "1")).is(0, &["with 1.5 MiB"]);
}

#[test]
fn kernels_are_listed_and_saved_where_cupti_cannot_time_them() {
    let folder = folder();
    let mut list = command(&folder, "-- ./program scale");
    run(list.env("STAND_IN_ACTIVITY", "35")).is(0, &["256x1x1  scale", "only root"]);
    let mut save = command(&folder, &format!("{SAVE_SCALE} ./program scale"));
    run(save.env("STAND_IN_ACTIVITY", "35")).is(0, &["saved scale"]);
}

//! A winner serves only the sizes at which it is right, and may win at just some.

use crate::harness::{Folder, run};
use crate::tune::{calls, project, tune};
use crate::tune_checks;
use serde_json::json;

const DECODE: &str = r#"command = ["sh", "-c", "echo $(( PLANE == 1 ? k : 60 + k / 8 ))"]
winners = 2
require = ["k % PLANE == 0"]
[sizes]
k = [32, 128, 256, 1024]
[space]
PLANE = [1, 32]
"#;

const ROWS: &str = r#"source = "by_size.cu"
kernel = "rows"
block = [256]
grid = [1]
l2 = "warm"
winners = 4
require = ["KEPT == 0 || cols <= 256 * KEPT"]
arguments = ["out f32[cols]", "in f32[cols]", "i32 cols", "i32 KEPT"]
[sizes]
cols = { from = 128, to = 4096 }
[space]
KEPT = [0, 4, 8]
"#;

/// The value of `field` that the emitted Rust gives at each of `sizes`.
fn winners_at(folder: &Folder, arguments: &str, field: &str, sizes: &[usize]) -> String {
    folder.probe(&format!("emit {arguments} --lang rust -o gpu.rs")).is(0, &[]);
    let values = format!("{sizes:?}.map(|size| gpu::WINNERS[gpu::winner_for(size)].{field})");
    folder.write("main.rs", format!("mod gpu;\nfn main() {{ print!(\"{{:?}}\", {values}) }}"));
    run(folder.command("rustc").args(["--edition=2021", "main.rs"])).is(0, &[]);
    run(&mut folder.command("./main")).stdout
}

#[test]
fn a_winner_that_needs_a_multiple_gets_no_other_size_and_tuning_twice_changes_no_file() {
    let folder = project();
    folder.write("k/k.tune.toml", DECODE);
    folder.probe("tune k/k.tune.toml -o gpu.toml").is(0, &["needs k % 32 == 0"]);
    let sizes = [32, 100, 128, 200, 1000, 1024, 4096];
    let planes = winners_at(&folder, "gpu.toml --tuned k/k.tune.toml", "plane", &sizes);
    assert_eq!(planes, "[1, 1, 32, 1, 1, 32, 32]");
    folder.probe("tune k/k.tune.toml -o gpu.toml").is(0, &["nothing changed"]);
}

#[test]
fn without_winners_the_summary_says_what_was_left_out_and_what_the_winner_needs() {
    let folder = project();
    folder.write(
        "k/k.tune.toml",
        DECODE.replace("winners = 2\n", "").replace("32]", "32, 64, 2048]"),
    );
    let words = [
        "PLANE=32",
        "k % 32 == 0",
        "all 2",
        "1 more were left out",
        "k % 64 == 0",
        "`winners = 4`",
    ];
    folder.probe("tune k/k.tune.toml -o gpu.toml").is(0, &words);
}

#[test]
fn a_large_space_whose_rule_reads_a_size_is_searched_within_a_budget() {
    let folder = project();
    let values = Vec::from_iter(1..=58);
    let space: String = ["A", "B", "C"].map(|name| format!("{name} = {values:?}\n")).concat();
    let head = "command = [\"sh\", \"bench.sh\"]\nrequire = [\"n * A >= B + C - 1\"]\n";
    folder.write(
        "k/k.tune.toml",
        format!("{head}[sizes]\nn = {{ from = 64, to = 99 }}\n[space]\n{space}"),
    );
    folder.write("k/bench.sh", "echo $A $B $C >> calls; echo $(( 1000 - A ))");
    assert_eq!(tune(&folder, "--evaluations 3 --budget 100s").is(0, &[]).json()["evaluations"], 3);
    assert!(calls(&folder).iter().any(|call| call != "1 1 1"));
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_path_that_keeps_its_row_in_registers_wins_where_the_row_fits() {
    let folder = tune_checks::project("by_size.cu", "");
    folder.write("k.tune.toml", ROWS);
    folder.probe("tune k.tune.toml -o gpu.toml").is(0, &["needs cols <= 1024"]);
    let sizes = [1, 1024, 1025, 2048, 2049, 99999];
    assert_eq!(
        winners_at(&folder, "gpu.toml --tuned k.tune.toml", "kept", &sizes),
        "[4, 4, 8, 8, 0, 0]"
    );
    folder.probe("report gpu.toml").is(0, &["winner 2"]);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_vector_path_that_is_wrong_at_one_remainder_does_not_win() {
    let folder = tune_checks::project("by_size.cu", "");
    let spec = ROWS.replace("\"rows\"", "\"remainder_of\"").replace("[0, 4, 8]", "[1, 4]");
    folder.write("k.tune.toml", spec.replace("require", "# require"));
    let outcome =
        folder.probe("tune k.tune.toml -o gpu.toml --json").is(0, &["KEPT=4", "(at cols="]);
    assert_eq!(outcome.json()["winners"], json!([{"KEPT": 1}]));
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_threshold_between_two_kernels_is_tuned() {
    let folder = tune_checks::project("by_size.cu", "");
    let launch = |kernel: &str, when: &str| {
        format!(
            "[[launch]]\nkernel = \"{kernel}\"\nwhen = \"{when}\"\nblock = [1]\ngrid = [1]\narguments = [\"o\", \"i32 n\"]\n"
        )
    };
    let spec = [
        "source = \"by_size.cu\"\nl2 = \"warm\"\n[buffers]\no = \"out f32[1]\"\n",
        &launch("small", "n <= CUT"),
        &launch("large", "n > CUT"),
        "[sizes]\nn = { from = 1, to = 16384 }\n[space]\nCUT = [32, 64, 128, 512, 384]\n",
    ];
    folder.write("k.tune.toml", spec.concat());
    let outcome = folder.probe("tune k.tune.toml -o gpu.toml --json").is(0, &[]);
    assert!(!outcome.stderr.contains("changes neither"), "{}", outcome.stderr);
    assert_eq!(outcome.json()["best"]["CUT"], 384);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn from_a_capture_a_winner_asks_no_more_than_the_default_unless_it_may() {
    let folder = crate::capture_replay::project("mix=3072");
    let spec = "source = \"mix.cu\"\ncapture = \"mix.capture\"\nl2 = \"warm\"\nblock = [\"THREADS\"]\n\
        grid = [\"arg0_at16 / THREADS\"]\n[outputs]\narg0_at8 = \"f32\"\n[replace]\narg1 = \"i64 MODE\"\n\
        [space]\nTHREADS = [256, 128, 384]\nMODE = [0, 1]\n";
    folder.write("mix.tune.toml", spec);
    let words = [
        "THREADS=256 MODE=1",
        "THREADS=384 MODE=1 is 1.5",
        "arg0_at16 % 384 == 0",
        "allow_stricter = true",
    ];
    folder.probe("tune mix.tune.toml -o gpu.toml").is(0, &words);
    folder.write("mix.tune.toml", format!("allow_stricter = true\n{spec}"));
    assert_eq!(
        folder.probe("tune mix.tune.toml -o gpu.toml --json").json()["best"]["THREADS"],
        384
    );
}

#[test]
#[cfg(unix)]
fn the_cache_is_private_and_a_tuning_survives_its_loss() {
    use std::os::unix::fs::PermissionsExt;
    let folder = project();
    tune(&folder, "").is(0, &[]);
    let mode = std::fs::metadata(folder.path(".cache/gpu-consts")).unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);

    folder.edit("k/bench.sh", "echo warming up", "rm -rf ../.cache");
    assert_eq!(tune(&folder, "").is(0, &[]).json()["best"]["A"], 4);
    folder.write(".cache", "a file in the way");
    folder.edit("k/bench.sh", "rm -rf ../.cache", "");
    assert_eq!(tune(&folder, "").is(0, &["cache cannot be written"]).json()["best"]["A"], 4);
}

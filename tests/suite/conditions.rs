//! The conditions of winners in a profile: what a build makes of them, also after the spec has changed.

use crate::harness::{Folder, run};
use gpu_consts::gpu_profile;
use gpu_consts_data::decode;
use gpu_consts_data::spec::Spec;
use serde_json::{Value, json};

#[gpu_profile(
    path = "fixtures/tuning/conditional.toml",
    tuned = "fixtures/tuning/decode.tune.toml"
)]
#[forbid(clippy::all, unused)]
mod gpu {}

const LAUNCHED: &str = r#"source = "k.cu"
block = ["T"]
grid = ["n / T", "ceil_div(m, 128 / T)"]
arguments = ["out f32[n]"]
[sizes]
m = { from = 1, to = 65535 }
n = { from = 128, to = 4096, multiple_of = 128 }
[space]
T = [32, 128]
"#;

fn with_fixtures() -> Folder {
    let folder = Folder::new();
    folder.write("gpu.toml", include_str!("../fixtures/tuning/conditional.toml"));
    folder.write("decode.tune.toml", include_str!("../fixtures/tuning/decode.tune.toml"));
    folder
}

fn emitted(folder: &Folder, name: &str) -> Value {
    folder.probe(&format!("emit gpu.toml --tuned {name}.tune.toml --lang json")).is(0, &[]).json()
}

/// `spec` as k.tune.toml, and the profile in which release 3 would have T=128 win.
fn of_release_3(spec: &str) -> Folder {
    let folder = Folder::new();
    folder.write("k.tune.toml", spec);
    folder.write("k.cu", "T");
    let spec = Spec::load(&folder.path("k.tune.toml"), decode).unwrap();
    let by_size = "winners = [{ T = 128 }, { T = 32 }]\nrule = [{ up_to = { m = 9 }, winner = 1 }, { winner = 0 }]";
    let profile = format!(
        "format = 3\nname = \"a\"\ndevice_name = \"a\"\ncompute_capability = \"9.0\"\n[tuned.k]\nbest = {{ T = 128 }}\n\
         micros = 1\ndefault_micros = 2\nfingerprint = {:?}\nrequire_fingerprint = {:?}\n{}",
        spec.fingerprint(&spec.read_sources().unwrap()),
        spec.require_fingerprint(),
        if spec.winners.is_some() { by_size } else { "" }
    );
    folder.write("gpu.toml", profile);
    folder
}

fn tuned_and_t(folder: &Folder) -> Value {
    let constants = emitted(folder, "k");
    json!([constants["TUNED"], constants["T"]])
}

#[test]
fn a_line_holds_only_where_its_condition_does() {
    const CASES: [([usize; 2], usize); 9] = [
        ([1, 64], 0),
        ([1, 100], 0),
        ([1, 128], 2),
        ([1, 1024], 1),
        ([8, 1024], 2),
        ([8, 96], 0),
        ([0, 128], 1),
        ([1, usize::MAX - 31], 0),
        ([usize::MAX, 128], 0),
    ];
    const {
        assert!(
            gpu::TUNED && gpu::winner_for(1, 128) == gpu::TUNINGS.winner_for("decode", &[1, 128])
        )
    };
    for ([heads, k], index) in CASES {
        let indices = [gpu::winner_for(heads, k), gpu::TUNINGS.winner_for("decode", &[heads, k])];
        assert_eq!(indices, [index; 2], "{heads} {k}");
    }
}

#[test]
fn the_plain_rule_of_json_names_no_winner_with_a_condition() {
    let constants = emitted(&with_fixtures(), "decode");
    let plain = json!([{"up_to": {"k": 80}, "winner": 0}, {"up_to": {}, "winner": 0}]);
    assert_eq!(constants["WINNER_RULE"], plain);
    let conditional = constants["WINNER_CONDITIONAL_RULE"].as_array().unwrap();
    assert_eq!((conditional.len(), &conditional[0]), (3, &plain[0]));
    let last = json!({
        "up_to": {"heads": 4, "k": 1u64 << 62},
        "require": "k % 32 == 0",
        "tree": ["==", ["%", "k", 32], 0],
        "winner": 1,
    });
    assert_eq!(conditional[2], last);
}

#[test]
fn conditions_are_shown_and_a_damaged_one_is_refused_with_its_line() {
    let folder = with_fixtures();
    let line = "else winner 1 if heads <= 4 and k % 32 == 0";
    folder.probe("show gpu.toml").is(0, &[line]);
    folder.probe("diff gpu.toml h200").is(1, &[line]);
    folder.probe("report gpu.toml").is(0, &["k % 32 == 0"]);

    let nested = format!("{}k{} > 0", "min(k, ".repeat(9), ")".repeat(9));
    let damage = [
        (
            "k % 32 == 0",
            "k % 32 = 0",
            ":13:30: `require` is no condition on the sizes: this is no expression",
        ),
        ("k % 32 == 0", "k); exit(1", "this is no expression"),
        ("k % 32 == 0", "größe > 1", "no name of a size"),
        ("k % 32 == 0", &nested, "too long"),
        ("k % 32 == 0", &"(".repeat(16000), "too long"),
        ("\"k % 32 == 0\"", "32", "must be text"),
        ("0\", winner = 1", "0\", winner = 0", "a `require` for winner 0"),
        ("{ winner = 0 }", "{ winner = 1 }", "the same `require` on each line of winner 1"),
        (
            "{ winner = 0 }",
            "{ require = \"k % 32 == 0\", winner = 1 }",
            "must end in a line without",
        ),
        ("format = 4", "format = 3", "write `format = 4`"),
    ];
    for (from, to, words) in damage {
        let folder = with_fixtures();
        folder.edit("gpu.toml", from, to);
        folder.probe("verify gpu.toml").is(1, &["gpu.toml:", words]);
    }
}

#[test]
fn only_the_meaning_of_a_condition_reaches_the_generated_code() {
    let header = |condition: &str| {
        let folder = with_fixtures();
        folder.edit("gpu.toml", "k % 32 == 0", condition);
        folder.probe("emit gpu.toml --tuned decode.tune.toml --lang c").is(0, &[]).stdout
    };
    assert_eq!(header("k % 0x20 == 0 /* \\n#error */ // a"), header("k % 32 == 0"));
    assert!(!header("k % 0 == 0").contains("? 1 :"));
    assert!(header("rows > 1").contains("DECODE_WINNER_FOR(heads, k) (0)\n"));
}

#[test]
fn stale_winners_with_conditions_stay_until_what_they_were_proven_for_changes() {
    let winners_after = |from: &str, to: &str| {
        let folder = with_fixtures();
        folder.edit("decode.tune.toml", from, to);
        let constants = emitted(&folder, "decode");
        assert_eq!(constants["TUNED"], false);
        constants["WINNERS"].as_array().unwrap().len()
    };
    assert_eq!(winners_after("\"x\"", "\"y\""), 3);
    assert_eq!(winners_after("64]", "64, 128]\nUNROLL = [1, 2]"), 3);
    assert_eq!(winners_after("1024]", "1000]"), 1);
    assert_eq!(winners_after("[1, 32, 64]", "[32, 1, 64]"), 1);
}

#[test]
fn winners_of_release_3_are_stale_only_where_they_may_need_conditions() {
    let with_winners = format!("winners = 2\n{LAUNCHED}");
    let undivided = with_winners.replace("n / T", "ceil_div(n, T)");
    let cases = [
        (with_winners.clone(), false),
        (format!("require = [\"m <= 1000 * T\"]\n{undivided}"), false),
        (format!("require = [\"T >= 32\"]\n{undivided}"), true),
        (with_winners.replace("{ from = 128, to = 4096, multiple_of = 128 }", "4096"), true),
        (LAUNCHED.to_owned(), true),
    ];
    for (spec, is_current) in cases {
        let folder = of_release_3(&spec);
        assert_eq!(
            tuned_and_t(&folder),
            json!([is_current, if is_current { 128 } else { 32 }]),
            "{spec}"
        );
        let (status, words) =
            if is_current { (0, "is current") } else { (1, "lack the conditions") };
        folder.probe("tune k.tune.toml --check gpu.toml").is(status, &[words]);
    }
}

#[test]
fn a_stale_winner_gives_way_to_the_default_where_it_may_be_invalid() {
    let cases = [
        ("to = 4096", "to = 8192", 128),
        ("[sizes]", "shared_bytes = \"GPU_WARP_SIZE * T\"\n[sizes]", 128),
        ("multiple_of = 128", "multiple_of = 32", 32),
        ("{ from = 128, to = 4096, multiple_of = 128 }", "[1024, 96]", 32),
        ("n / T", "n / (2 * T)", 32),
        ("to = 65535", "to = 65536", 32),
        ("block = [\"T\"]", "block = [\"T\", 16]", 32),
    ];
    for (from, to, t) in cases {
        let folder = of_release_3(LAUNCHED);
        folder.edit("k.tune.toml", from, to);
        assert_eq!(tuned_and_t(&folder), json!([false, t]), "{to}");
    }
    let folder = of_release_3(
        "command = [\"x\"]\nrequire = [\"T == 32 || n <= T\"]\n[sizes]\nn = { from = 1, to = 128 }\n[space]\nT = [32, 128]",
    );
    folder.edit("k.tune.toml", "to = 128", "to = 8192");
    assert_eq!(tuned_and_t(&folder), json!([false, 32]));
}

#[test]
fn a_stale_winner_of_a_capture_stays_only_while_it_may_be_stricter() {
    let spec = "source = \"k.cu\"\ncapture = \"k.capture\"\nblock = [32]\ngrid = [\"arg2 / T\"]\n[space]\nT = [32, 128]";
    assert_eq!(tuned_and_t(&of_release_3(spec)), json!([true, 128]));

    let folder = of_release_3(&format!("allow_stricter = true\n{spec}"));
    let proven =
        Spec::load(&folder.path("k.tune.toml"), decode).unwrap().sizes_fingerprint(&[]).unwrap();
    let profile = folder.read("gpu.toml").replace("format = 3", "format = 4");
    folder.write("gpu.toml", format!("{profile}sizes_fingerprint = {proven:?}"));
    folder.write("k.cu", "T + 1");
    assert_eq!(tuned_and_t(&folder), json!([false, 128]));
    folder.write("k.tune.toml", spec);
    assert_eq!(tuned_and_t(&folder), json!([false, 32]));
}

#[test]
fn allow_stricter_goes_with_a_capture_and_stays_legal_as_a_name() {
    let folder = of_release_3(&format!("{LAUNCHED}allow_stricter = [true]\n"));
    assert_eq!(emitted(&folder, "k")["allow_stricter"], true);
    folder.write("k.tune.toml", format!("allow_stricter = true\n{LAUNCHED}"));
    folder
        .probe("tune k.tune.toml --check gpu.toml")
        .is(2, &[":1:1: `allow_stricter` describes a capture"]);
}

#[test]
#[ignore = "needs a C compiler and Python"]
fn no_name_of_a_spec_hides_one_that_the_generated_code_needs() {
    let folder = with_fixtures();
    let names = ["Sequence", "Sequence_", "Optional", "NamedTuple", "int", "str", "staticmethod"];
    let parameters: String = names.map(|name| format!("{name} = [\"a\"]\n")).concat();
    folder.write(
        "float.tune.toml",
        format!("command = [\"x\"]\nwinners = 2\n[space]\nF = [0.5]\n{parameters}"),
    );
    let checks = [
        ("", "gpu.Sequence, gpu.WINNERS[gpu.winner_for()].int", "a a"),
        ("--tuned decode.tune.toml", "gpu.float.Sequence, gpu.decode.winner_for(1, 128)", "a 2"),
    ];
    for (more, values, printed) in checks {
        folder
            .probe(&format!("emit gpu.toml --tuned float.tune.toml {more} --lang python -o gpu.py"))
            .is(0, &[]);
        run(folder.command("python3").args(["-Bc", &format!("import gpu; print({values})")]))
            .is(0, &[printed]);
    }

    folder.write("k.tune.toml", "command = [\"x\"]\nwinners = 2\n[sizes]\nmin = [1, 9]\nlong = [1, 9]\n[space]\nT = [32, 128]");
    let folder = of_release_3(&folder.read("k.tune.toml"));
    folder.edit("gpu.toml", "format = 3", "format = 4");
    folder.edit("gpu.toml", "up_to = { m = 9 }", "require = \"min(min, long - 1) == 4\"");
    folder.probe("emit gpu.toml --tuned k.tune.toml --lang python -o gpu.py").is(0, &[]);
    run(folder.command("python3").args(["-Bc", "import gpu; print(gpu.winner_for(9, 5))"]))
        .is(0, &["1"]);
    folder.probe("emit gpu.toml --tuned k.tune.toml --lang c -o gpu.h").is(0, &[]);
    folder.write("main.c", "#include \"gpu.h\"\n_Static_assert(K_WINNER_FOR(9, 5) == 1, \"\");");
    run(folder.command("cc").args(["-Wall", "-Werror", "-c", "main.c"])).is(0, &[]);
}

//! Winners by size: from `probe tune` through the profile into each language.

use crate::harness::{Folder, run};
use crate::tune::{calls, project, tune};
use gpu_consts::{Gpu, gpu_profile};
use serde_json::{Value, json};

const SPEC: &str = r#"command = ["sh", "bench.sh"]
sources = ["bench.sh"]
winners = 4
[sizes]
n = { from = 1, to = 5000 }
[space]
T = [64, 16, 256, 17]
"#;
/// 16 is best up to 96, then 64 up to 768, then 256. 17 gains 1% on 16 up to 2, which is not worth a winner.
const SCRIPT: &str = "echo $T $n >> calls
case $T in 16) t=$((n <= 96 ? 1000 : 3000));; 17) t=$((n <= 2 ? 990 : n <= 96 ? 1010 : 3000));;
64) t=$((n > 96 && n <= 768 ? 1000 : 1500));; 256) t=$((n > 768 ? 1000 : 2000));; esac
";

#[gpu_profile(path = "fixtures/tuning/by-size.toml", tuned = "fixtures/tuning/norm.tune.toml")]
#[forbid(clippy::all, unused)]
mod norm {}

#[gpu_profile(path = "fixtures/tuning/by-size.toml", tuned = ["fixtures/tuning/norm.tune.toml", "fixtures/tuning/every-type.tune.toml"])]
mod kernels {}

#[gpu_profile(path = "fixtures/tuning/by-size.toml", tuned = "fixtures/tuning/norm.tune.toml")]
struct Tuned;

#[gpu_profile("orin", tuned = "fixtures/tuning/norm.tune.toml")]
mod untuned {}

/// Tokens and heads, and their winner by the rule of by-size.toml.
const CASES: [([usize; 2], usize); 6] =
    [([0, 8], 1), ([16, 0], 1), ([16, 21], 2), ([17, 20], 0), ([17, 21], 0), ([99999, 99], 2)];

fn by_size(more_script: &str) -> Folder {
    let folder = project();
    folder.write("k/k.tune.toml", SPEC);
    folder.write("k/bench.sh", format!("{SCRIPT}{more_script}\necho $t\n"));
    folder
}

fn emitted(folder: &Folder) -> Value {
    folder.probe("emit gpus/gpu.toml --tuned k/k.tune.toml --lang json").json()
}

fn with_fixtures() -> Folder {
    let folder = Folder::new();
    folder.write("gpu.toml", include_str!("../fixtures/tuning/by-size.toml"));
    folder.write("norm.tune.toml", include_str!("../fixtures/tuning/norm.tune.toml"));
    folder.write("other.tune.toml", "command = [\"x\"]\n[space]\nlambda = [3]\n");
    folder
}

#[test]
fn few_winners_get_exact_borders_and_tuning_twice_changes_no_file() {
    let folder = by_size("");
    let result = tune(&folder, "").is(0, &[]).json();
    assert_eq!(
        (&result["winners"], &result["evaluations"]),
        (&json!([{"T": 64}, {"T": 16}, {"T": 256}]), &json!(4))
    );
    let timed = result["sizes"].as_array().unwrap();
    assert_eq!(
        timed[0],
        json!({"sizes": {"n": 1}, "winner": 1, "micros": 1000.0, "default_micros": 1500.0})
    );
    let calls = calls(&folder);
    let is_checked = |size: &Value| {
        [16, 64, 256].iter().all(|t| calls.contains(&format!("{t} {}", size["sizes"]["n"])))
    };
    assert!(timed.iter().all(is_checked) && timed.last().unwrap()["sizes"]["n"] == 5000);

    let profile = folder.read("gpus/gpu.toml");
    let rule = "rule = [\n    { up_to = { n = 96 }, winner = 1 },\n    { up_to = { n = 768 }, winner = 0 },\n    { winner = 2 },\n]\n";
    assert!(profile.starts_with("format = 4\n") && profile.contains(rule), "{profile}");
    let words = [
        "nothing changed",
        "winner 1 if n <= 96",
        "times as fast as one winner",
        "any other size is unchecked",
    ];
    folder.probe("tune k/k.tune.toml -o gpus/gpu.toml").is(0, &words);
    folder.probe("record --query-only -o gpus/gpu.toml").is(0, &["nothing changed"]);
    folder.probe("verify gpus/gpu.toml").is(0, &["1 valid"]);
    folder.probe("show gpus/gpu.toml").is(0, &["winner 2: T=256", "else winner 0 if n <= 768"]);
    folder.probe("diff gpus/gpu.toml h100-sxm").is(1, &["winner 1 if n <= 96"]);
    folder
        .probe("report gpus/gpu.toml")
        .is(0, &["The winners of k", "<svg", "winner 2", "default"]);
    assert_eq!(folder.read("gpus/gpu.toml"), profile);
}

#[test]
fn what_is_wrong_on_a_remainder_or_only_lucky_is_no_winner() {
    let wrong_somewhere = by_size("[ $T = 256 ] && [ $n = 769 ] && exit 1");
    let result = tune(&wrong_somewhere, "").is(0, &["T=256", "(at n=769)"]).json();
    assert_eq!(result["winners"], json!([{"T": 64}, {"T": 16}]));

    let lucky =
        by_size("[ $T = 17 ] && [ $n -gt 1000 ] && [ $(grep -cx \"$T $n\" calls) = 1 ] && t=10");
    assert_eq!(
        tune(&lucky, "").is(0, &[]).json()["winners"],
        json!([{"T": 64}, {"T": 16}, {"T": 256}])
    );
}

#[test]
fn noise_alone_adds_no_winner() {
    let folder = by_size("t=$((1000 + $(cksum < calls | cut -d' ' -f1) % 80))");
    assert_eq!(tune(&folder, "").is(0, &[]).json()["winners"].as_array().unwrap().len(), 1);
}

#[test]
fn a_range_without_winners_has_one_winner_and_lists_get_the_nearest() {
    let folder = by_size("");
    folder.edit("k/k.tune.toml", "winners = 4\n", "");
    assert_eq!(tune(&folder, "").is(0, &[]).json()["best"]["T"], 64);
    assert!(
        !folder.read("gpus/gpu.toml").contains("rule = ")
            && emitted(&folder).get("WINNERS").is_none()
    );

    folder.write("k/k.tune.toml", SPEC.replace("{ from = 1, to = 5000 }", "[1000, 50]\nfixed = 3"));
    assert_eq!(tune(&folder, "").is(0, &[]).json()["sizes"].as_array().unwrap().len(), 2);
    let constants = emitted(&folder);
    assert_eq!(
        (&constants["WINNER_SIZES"], &constants["WINNER_RULE"][0]["up_to"]),
        (&json!(["n"]), &json!({"n": 525}))
    );
}

#[test]
fn every_winner_meets_require_at_all_sizes_and_limits_hold() {
    let folder = by_size("");
    folder.edit(
        "k/k.tune.toml",
        "winners = 4",
        "winners = 2\nrequire = [\"T != 256 || n % 7 != 3\"]",
    );
    assert_eq!(tune(&folder, "").is(0, &[]).json()["winners"], json!([{"T": 64}, {"T": 16}]));
    let breaks = |call: &String| {
        call.strip_prefix("256 ").is_some_and(|n| n.parse::<u32>().unwrap() % 7 == 3)
    };
    assert!(!calls(&folder).iter().any(breaks));
    assert_eq!(tune(&by_size(""), "--evaluations 2").json()["evaluations"], 2);
    // With no time at all, only the sizes of the search are timed.
    assert_eq!(tune(&by_size(""), "--budget 1ms").json()["sizes"].as_array().unwrap().len(), 4);
}

#[test]
fn stale_winners_are_used_as_far_as_the_spec_allows() {
    let folder = by_size("");
    tune(&folder, "").is(0, &[]);
    let after = |from: &str, to: &str| {
        folder.write("k/k.tune.toml", SPEC.replace(from, to));
        let constants = emitted(&folder);
        let values =
            constants["WINNERS"].as_array().unwrap().iter().map(|winner| winner["t"].clone());
        json!([
            constants["TUNED"],
            values.collect::<Value>(),
            constants["WINNER_RULE"].as_array().unwrap().len()
        ])
    };
    assert_eq!(after("", ""), json!([true, [64, 16, 256], 3]));
    assert_eq!(after("5000", "9000"), json!([false, [64, 16, 256], 3]));
    assert_eq!(after("{ from = 1, to = 5000 }", "200"), json!([false, [64, 16, 256], 1]));
    assert_eq!(after("n = ", "m = "), json!([false, [64], 1]));
    assert_eq!(after("winners = 4", "winners = 2"), json!([false, [64], 1]));
    assert_eq!(after("[64, 16, 256, 17]", "[17, 64, 16]"), json!([false, [17], 1]));
}

#[test]
fn a_mistake_in_a_range_or_a_rule_gives_file_line_and_fix() {
    let five =
        (0..5).map(|index| format!("s{index} = {{ from = 1, to = 2 }}\n")).collect::<String>();
    let mistakes = [
        (
            "from = 1, to = 5000",
            "from = 9, to = 2",
            ":5:1: `n` is empty, as it runs from 9 down to 2; swap",
        ),
        ("to = 5000", "to = 7, multiple_of = 8", ":5:1: `n` holds no multiple of 8"),
        ("to = 5000", "to = 7, multiple_of = 0", "`multiple_of` cannot be 0"),
        ("from = 1, ", "", "without both ends"),
        ("to =", "step = 2, to =", "`step` is no key of a range"),
        ("[sizes]\n", &format!("[sizes]\n{five}"), ":9:1: `s4` is a range too many"),
        ("winners = 4", "winners = 17", ":3:1: `winners` cannot be 17"),
        ("T =", "Winners = 1\nT =", ":7:1: `Winners` is a name that this spec generates"),
        ("winners = 4", "require = [\"n % 5 != 0\"]", ":3: the default, T=64 n="),
    ];
    for (from, to, words) in mistakes {
        let folder = by_size("");
        folder.edit("k/k.tune.toml", from, to);
        tune(&folder, "").is(2, &["k/k.tune.toml", words]);
    }
    tune(&by_size("[ $((n % 2)) = 1 ] && [ $n -gt 1 ] && exit 1"), "")
        .is(2, &["k/k.tune.toml:5: the default must work at every size"]);

    let damage = [
        ("winner = 2 }", "winner = 3 }", "`winner` cannot be 3"),
        ("    { winner = 2 },\n", "", "must end in a line without `up_to`"),
        ("best = { LANES = 32", "best = { LANES = 64", "must start with `best`"),
        ("format = 3", "format = 2", "write `format = 3`"),
        ("[1.5, 1.0, 2.0]", "[1.5]", "a time for each winner"),
    ];
    for (from, to, words) in damage {
        let folder = with_fixtures();
        folder.edit("gpu.toml", from, to);
        folder.probe("verify gpu.toml").is(1, &["gpu.toml:", words]);
    }
}

#[test]
fn the_macro_gives_the_winners_in_each_of_its_forms() {
    fn generic<G: Gpu>(sizes: [usize; 2]) -> (usize, usize, &'static [&'static str]) {
        let index = G::TUNINGS.winner_for("norm", &sizes);
        (
            index,
            G::TUNINGS.winner_values("norm", index).get("LANES"),
            G::TUNINGS.winner_defines("norm", index),
        )
    }
    for ([tokens, heads], index) in CASES {
        let winner = norm::WINNERS[index];
        assert_eq!(
            [
                norm::winner_for(tokens, heads),
                kernels::norm::winner_for(tokens, heads),
                Tuned::winner_for(tokens, heads)
            ],
            [index; 3]
        );
        assert_eq!(generic::<Tuned>([tokens, heads]), (index, winner.lanes, winner.defines));
        assert!(winner.defines.contains(&&*format!("-DLANES={}", winner.lanes)));
    }
    const DECODE: norm::Winner = norm::WINNERS[norm::winner_for(1, 8)];
    assert_eq!((DECODE.lanes, DECODE.type_, DECODE.kernel), (256, "half", "norm<256, half>"));
    assert_eq!(
        (norm::LANES, norm::DEFINES, norm::KERNEL),
        (32, norm::WINNERS[0].defines, "norm<32, float>")
    );
    assert!(
        !norm::DEFINES.iter().any(|define| define.contains("type") || define.contains("KERNEL"))
    );
    assert_eq!((Tuned::WINNERS.len(), kernels::TUNINGS.winner_count("norm")), (3, 3));
    assert_eq!(
        (untuned::WINNERS.len(), untuned::WINNERS[0].lanes, untuned::winner_for(5, 5)),
        (1, 64, 0)
    );
}

/// `program` prints what `calls` makes of each case, and then the second winner's lanes.
fn prints_the_cases(folder: &Folder, program: &str, arguments: &[&str]) {
    let expected: String = CASES.iter().map(|(_, index)| index.to_string()).collect();
    assert_eq!(
        run(folder.command(program).args(arguments)).is(0, &[]).stdout.trim(),
        expected + " 256"
    );
}

fn for_each_case(call: impl Fn(usize, usize) -> String) -> String {
    CASES.iter().map(|([tokens, heads], _)| call(*tokens, *heads)).collect()
}

#[test]
fn emitted_rust_has_the_winners_of_one_spec_or_several() {
    let folder = with_fixtures();
    for (specs, module) in [("", "gpu"), ("--tuned other.tune.toml", "gpu::norm")] {
        folder
            .probe(&format!("emit gpu.toml --tuned norm.tune.toml {specs} --lang rust -o gpu.rs"))
            .is(0, &[]);
        let calls = for_each_case(|tokens, heads| {
            format!("print!(\"{{}}\", {module}::winner_for({tokens}, {heads}));")
        });
        folder.write(
            "main.rs",
            format!(
                "mod gpu;\nfn main() {{ {calls} print!(\" {{}}\", {module}::WINNERS[1].lanes) }}"
            ),
        );
        run(folder.command("rustc").args(["--edition=2021", "-Dwarnings", "main.rs"])).is(0, &[]);
        prints_the_cases(&folder, "./main", &[]);
    }
    let several = folder
        .probe("emit gpu.toml --tuned norm.tune.toml --tuned other.tune.toml --lang json")
        .json();
    assert_eq!(several["TUNINGS"]["norm"]["WINNERS"][1]["kernel"], "norm<256, half>");
    assert_eq!(
        several["TUNINGS"]["other"]["DEFINES"].as_array().unwrap().last().unwrap(),
        "-Dlambda=3"
    );
    for language in ["cmake", "defines"] {
        folder
            .probe(&format!("emit gpu.toml --tuned norm.tune.toml --lang {language}"))
            .is(2, &["needs a function"]);
    }
}

#[test]
#[ignore = "needs a C compiler, Python and CMake"]
fn emitted_c_python_and_cmake_have_the_winners_of_one_spec_or_several() {
    let folder = with_fixtures();
    for (specs, module) in [("", "gpu"), ("--tuned other.tune.toml", "gpu.norm")] {
        folder
            .probe(&format!("emit gpu.toml --tuned norm.tune.toml {specs} --lang python -o gpu.py"))
            .is(0, &[]);
        let calls = for_each_case(|tokens, heads| {
            format!("print({module}.winner_for({tokens}, {heads}), end='');")
        });
        prints_the_cases(
            &folder,
            "python3",
            &["-Bc", &format!("import gpu; {calls} print('', {module}.WINNERS[1].lanes)")],
        );

        folder
            .probe(&format!("emit gpu.toml --tuned norm.tune.toml {specs} --lang c -o gpu.h"))
            .is(0, &[]);
        let calls = for_each_case(|tokens, heads| {
            format!("printf(\"%d\", NORM_WINNER_FOR({tokens}, {heads}));")
        });
        let lanes =
            "const int lanes[NORM_WINNER_COUNT] = NORM_WINNERS_LANES; printf(\" %d\", lanes[1]);";
        folder.write(
            "main.c",
            format!("#include <stdio.h>\n#include \"gpu.h\"\nint main(void) {{ {calls} {lanes} }}"),
        );
        run(folder.command("cc").args(["-Wall", "-Werror", "main.c"])).is(0, &[]);
        prints_the_cases(&folder, "./a.out", &[]);
    }
    assert!(
        folder.read("gpu.h").contains("#define OTHER_LAMBDA 3\n")
            && !folder.read("gpu.h").contains("#define lambda")
    );

    folder.probe("emit gpu.toml --tuned other.tune.toml --lang python -o gpu.py").is(0, &[]);
    run(folder.command("python3").args(["-Bc", "import gpu; print(gpu.lambda_)"])).is(0, &["3"]);

    folder.write("third.tune.toml", folder.read("other.tune.toml").replace('3', "4"));
    folder.probe("emit gpu.toml --tuned other.tune.toml --tuned third.tune.toml --lang cmake -o gpu.cmake").is(0, &[]);
    folder.write(
        "main.cmake",
        "include(gpu.cmake)\nlist(GET THIRD_DEFINES -1 last)\nmessage(\"${OTHER_LAMBDA} ${last}\")",
    );
    run(folder.command("cmake").args(["-P", "main.cmake"])).is(0, &["3 -Dlambda=4"]);
}

//! Over seeded random specs, `winner_for` is the same in every language, and breaks no `require`.

use crate::harness::{Folder, repository, run};
use crate::tune::project;
use gpu_consts_data::decode;
use gpu_consts_data::spec::Spec;
use serde_json::Value;

const SIZES: [&str; 2] = ["m", "n"];
const ARGUMENT_PAIRS: usize = 600;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, end: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % end
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize]
    }

    fn size(&mut self) -> u64 {
        let power = 1u64 << self.below(64);
        match self.below(6) {
            0 => self.below(9),
            1 => 32 * self.below(200),
            2 => power - self.below(2),
            3 => self.pick(&[u64::MAX, u64::MAX - 63, 3 << 61, 3 << 30]),
            _ => self.below(5000),
        }
    }

    /// As the `tree` of JSON has it. `names` are the leaves beside numbers.
    fn number(&mut self, names: &[&str], depth: u64) -> Value {
        match self.below(if depth == 0 { 3 } else { 9 }) {
            0 => self.pick(&[0i64, 1, 2, 3, 8, 32, 100, 4096, -7, 1 << 40]).into(),
            1 | 2 => self.pick(names).into(),
            3 => self.condition(names, depth - 1),
            _ => {
                let sign = self.pick(&["+", "-", "*", "*", "/", "%", "min", "max", "ceil_div"]);
                node(sign, self.number(names, depth - 1), self.number(names, depth - 1))
            }
        }
    }

    fn condition(&mut self, names: &[&str], depth: u64) -> Value {
        match self.below(if depth == 0 { 3 } else { 4 }) {
            0 => {
                let part = node("%", self.number(names, depth), self.number(names, 0));
                node(self.pick(&["==", "==", "!="]), part, 0.into())
            }
            1 | 2 => {
                let sign = self.pick(&["<", "<=", ">", ">=", "!="]);
                node(sign, self.number(names, depth), self.number(names, depth))
            }
            _ => node(
                self.pick(&["&&", "||"]),
                self.condition(names, depth - 1),
                self.number(names, depth),
            ),
        }
    }

    /// What kernels really ask of the sizes, by their parameter `T`.
    fn usual_rule(&mut self) -> Value {
        let [size, t] = [Value::from(self.pick(&SIZES)), "T".into()];
        let product = node("*", "m".into(), "n".into());
        match self.below(5) {
            0 => node("==", node("%", size, t), 0.into()),
            1 => node("==", node("%", product, t), 0.into()),
            2 => node("<=", size, node("*", 64.into(), t)),
            3 => node("!=", node("ceil_div", size, t), (3 + self.below(40)).into()),
            _ => node("<=", product, node("*", 4096.into(), t)),
        }
    }
}

fn node(sign: &str, left: Value, right: Value) -> Value {
    vec![sign.into(), left, right].into()
}

fn text(tree: &Value) -> String {
    let Some([sign, left, right]) = tree.as_array().map(Vec::as_slice) else {
        return tree.to_string().replace('"', "");
    };
    match (sign.as_str().unwrap(), text(left), text(right)) {
        (name, a, b) if name.len() > 2 => format!("{name}({a}, {b})"),
        (sign, a, b) => format!("({a} {sign} {b})"),
    }
}

/// `None` if it divides by zero or exceeds 64 bits.
fn value(tree: &Value, [m, n]: [u64; 2], t: i64) -> Option<i64> {
    let Some([sign, left, right]) = tree.as_array().map(Vec::as_slice) else {
        return match tree.as_str() {
            Some("m") => m.try_into().ok(),
            Some("n") => n.try_into().ok(),
            Some(_) => Some(t),
            None => tree.as_i64(),
        };
    };
    let (a, b) = (value(left, [m, n], t)?, || value(right, [m, n], t));
    match sign.as_str().unwrap() {
        "+" => a.checked_add(b()?),
        "-" => a.checked_sub(b()?),
        "*" => a.checked_mul(b()?),
        "/" => a.checked_div(b()?),
        "%" => a.checked_rem(b()?),
        "min" => Some(a.min(b()?)),
        "max" => Some(a.max(b()?)),
        "ceil_div" => {
            let (b, sign) = (i128::from(b()?), i128::from(b()?.signum()));
            (-(-i128::from(a) * sign).checked_div_euclid(b * sign)?).try_into().ok()
        }
        "&&" => Some((a != 0 && b()? != 0).into()),
        "||" => Some((a != 0 || b()? != 0).into()),
        sign => {
            let order = ["<", "=", ">"][(a.cmp(&b()?) as i8 + 1) as usize];
            Some(if sign == "!=" { order != "=" } else { sign.contains(order) }.into())
        }
    }
}

fn holds(tree: &Value, sizes: [u64; 2], t: i64) -> bool {
    value(tree, sizes, t).is_some_and(|value| value != 0)
}

/// As the manual tells a reader of JSON to.
fn by_json(tuning: &Value, sizes: [u64; 2]) -> usize {
    let rules = ["WINNER_CONDITIONAL_RULE", "WINNER_RULE"].map(|name| tuning[name].as_array());
    let applies = |line: &&Value| {
        let is_within = |(name, size): (&&str, u64)| {
            line["up_to"][name].as_u64().is_none_or(|most| size <= most)
        };
        SIZES.iter().zip(sizes).all(is_within)
            && line
                .get("tree")
                .is_none_or(|tree| value(tree, sizes, 0).expect("it has a value") != 0)
    };
    rules.into_iter().flatten().flatten().find(applies).unwrap()["winner"].as_u64().unwrap()
        as usize
}

/// What JSON says of the specs `s0` and so on, after each language has agreed at all `arguments`.
fn agreed(folder: &Folder, profile: &str, count: usize, arguments: &[[u64; 2]]) -> Vec<Value> {
    let each = |piece: &dyn Fn(usize) -> String| (0..count).map(piece).collect::<String>();
    let emit = format!("emit {profile} {}", each(&|index| format!("--tuned s{index}.tune.toml ")));
    let json = folder.probe(&format!("{emit} --lang json")).is(0, &[]).json();
    let tunings =
        Vec::from_iter((0..count).map(|index| json["TUNINGS"][format!("s{index}")].clone()));
    assert!(tunings.iter().all(|tuning| tuning["TUNED"] == true));
    let agrees = |language: &str, printed: String| {
        assert_eq!(printed.lines().count(), arguments.len(), "{language}");
        for (line, &sizes) in printed.lines().zip(arguments) {
            let expected: String =
                tunings.iter().map(|tuning| by_json(tuning, sizes).to_string()).collect();
            assert_eq!(line, expected, "{language} at {sizes:?}");
        }
    };
    for (language, file) in [("c", "gpu.h"), ("python", "gpu.py"), ("rust", "src/emitted.rs")] {
        folder.write("src/main.rs", "");
        folder.probe(&format!("{emit} --lang {language} -o {file}")).is(0, &[]);
    }

    let calls = each(&|index| format!("gpu.s{index}.winner_for(m, n), "));
    folder.write("main.py", format!("import gpu\nfor m, n in {arguments:?}: print({calls}sep='')"));
    agrees("Python", run(folder.command("python3").args(["-B", "main.py"])).is(0, &[]).stdout);

    let calls = each(&|index| format!("printf(\"%d\", S{index}_WINNER_FOR(at[0], at[1]));\n"));
    let narrow = each(&|index| {
        format!("if (S{index}_WINNER_FOR(m, n) != S{index}_WINNER_FOR(at[0], at[1])) return 1;\n")
    });
    let list: String = arguments.iter().map(|[m, n]| format!("{{{m}u, {n}u}},")).collect();
    let program = format!(
        "#include <stdio.h>\n#include \"gpu.h\"\nconst size_t all[][2] = {{{list}}};\nint main(void) {{\n\
         for (int index = 0; index < {ARGUMENT_PAIRS}; index++) {{\nconst size_t* at = all[index];\n{calls}puts(\"\");\n\
         if ((at[0] | at[1]) >> 31) continue;\nint m = at[0], n = at[1];\n{narrow}}} }}"
    );
    folder.write("main.c", program);
    let options =
        ["-Wall", "-Werror", "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"];
    run(folder.command("cc").args(options).arg("main.c")).is(0, &[]);
    agrees("C", run(&mut folder.command("./a.out")).is(0, &[]).stdout);

    let specs = each(&|index| format!("\"s{index}.tune.toml\","));
    let calls = each(&|index| {
        format!(
            "let index = gpu::s{index}::winner_for(m, n); print!(\"{{index}}\");\n\
             assert_eq!([emitted::s{index}::winner_for(m, n), gpu::TUNINGS.winner_for(\"s{index}\", &[m, n])], [index; 2]);\n"
        )
    });
    let program = format!(
        "#![deny(warnings)]\nmod emitted;\n#[gpu_consts::gpu_profile(path = {profile:?}, tuned = [{specs}])]\nmod gpu {{}}\n\
         fn main() {{ for [m, n] in {arguments:?} {{ {calls} println!(); }} }}"
    );
    folder.write("src/main.rs", program);
    let (name, library) = (format!("winner-for-{count}"), repository("gpu-consts"));
    let manifest = format!(
        "[package]\nname = {name:?}\nedition = \"2024\"\n[dependencies]\ngpu-consts.path = {library:?}"
    );
    folder.write("Cargo.toml", manifest);
    std::fs::copy(repository("Cargo.lock"), folder.path("Cargo.lock")).unwrap();
    agrees("Rust", run(&mut folder.cargo("run --quiet --offline")).is(0, &[]).stdout);
    tunings
}

fn arguments(random: &mut Random) -> Vec<[u64; 2]> {
    (0..ARGUMENT_PAIRS).map(|_| [random.size(), random.size()]).collect()
}

#[test]
#[ignore = "needs a C compiler and Python"]
fn any_condition_is_tested_alike_in_every_language() {
    const SPECS: usize = 40;
    const LINES: usize = 3;
    let (folder, mut random) = (Folder::new(), Random(26));
    let mut profile =
        "format = 4\nname = \"a\"\ndevice_name = \"a\"\ncompute_capability = \"9.0\"\n".to_owned();
    let mut rules = Vec::new();
    for index in 0..SPECS {
        let file = format!("s{index}.tune.toml");
        let sizes = "m = [1, 64]\nn = { from = 1, to = 5000 }";
        folder.write(
            &file,
            format!("command = [\"x\"]\nwinners = 4\n[sizes]\n{sizes}\n[space]\nT = [0, 1, 2, 3]"),
        );
        let spec = Spec::load(&folder.path(&file), decode).unwrap();
        let rule = [(); LINES]
            .map(|()| (random.pick(&[3000, i64::MAX as u64]), random.condition(&SIZES, 2)));
        let line = |(winner, (most, tree)): (usize, &(u64, Value))| {
            format!(
                "{{ up_to = {{ n = {most} }}, require = {:?}, winner = {winner} }},",
                text(tree)
            )
        };
        profile += &format!(
            "[tuned.s{index}]\nbest = {{ T = 0 }}\nwinners = [{{ T = 0 }}, {{ T = 1 }}, {{ T = 2 }}, {{ T = 3 }}]\n\
             rule = [{} {{ winner = 0 }}]\nmicros = 1\ndefault_micros = 1\nfingerprint = {:?}\nrequire_fingerprint = {:?}\n",
            (1..).zip(&rule).map(line).collect::<String>(),
            spec.fingerprint(&[]),
            spec.require_fingerprint()
        );
        rules.push(rule);
    }
    folder.write("gpu.toml", profile);
    let arguments = arguments(&mut random);
    for (tuning, rule) in agreed(&folder, "gpu.toml", SPECS, &arguments).iter().zip(&rules) {
        // Further out, a line gives way where it might overflow.
        for &sizes in arguments.iter().filter(|[m, n]| *m <= 64 && *n <= 5000) {
            let first =
                rule.iter().position(|(most, tree)| sizes[1] <= *most && holds(tree, sizes, 0));
            let may_overflow = rule.iter().any(|(_, tree)| text(tree).contains("1099511627776"));
            assert!(
                by_json(tuning, sizes) == first.map_or(0, |line| line + 1) || may_overflow,
                "{sizes:?} {tuning}"
            );
        }
    }
}

#[test]
#[ignore = "needs a C compiler and Python"]
fn no_tuned_winner_is_given_where_it_breaks_require() {
    const SPECS: usize = 8;
    let (folder, mut random) = (project(), Random(27));
    let mut rules = Vec::new();
    for index in 0..SPECS {
        let odd = random.condition(&["m", "n", "T"], 1);
        let rule =
            if index % 2 == 0 { random.usual_rule() } else { node("||", random.usual_rule(), odd) };
        let rule = node("||", node("==", "T".into(), 1.into()), rule);
        let n = random.pick(&[
            "[32, 96, 1024, 4096]",
            "{ from = 1, to = 4000 }",
            "{ from = 8, to = 512, multiple_of = 8 }",
        ]);
        let spec = format!(
            "command = [\"sh\", \"-c\", \"echo $((1000 + 8000 / T + (T * 7 + m) % 5 * 300))\"]\nwinners = 3\n\
             require = [{:?}]\n[sizes]\nm = [2, 64]\nn = {n}\n[space]\nT = [1, 4, 12, 32]",
            text(&rule)
        );
        folder.write(&format!("s{index}.tune.toml"), spec);
        folder.probe(&format!("tune s{index}.tune.toml -o gpus/gpu.toml")).is(0, &[]);
        rules.push(rule);
    }
    let arguments = arguments(&mut random);
    let tunings = agreed(&folder, "gpus/gpu.toml", SPECS, &arguments);
    assert!(
        tunings.iter().filter(|tuning| tuning.get("WINNER_CONDITIONAL_RULE").is_some()).count()
            > SPECS / 2
    );
    for (tuning, rule) in tunings.iter().zip(&rules) {
        for &sizes in &arguments {
            let t = tuning["WINNERS"][by_json(tuning, sizes)]["t"].as_i64().unwrap();
            assert_ne!(value(rule, sizes, t), Some(0), "T={t} breaks {} at {sizes:?}", text(rule));
        }
    }
}

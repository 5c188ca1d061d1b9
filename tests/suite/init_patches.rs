//! A patch of `probe init` changes no value, in random programs that a real compiler builds.

use crate::harness::{Folder, run};
use crate::init::{folder, init};
use fastrand::Rng;
use std::fs;

const SEEDS: u64 = 6;
const FILES: usize = 3;
const KERNELS_PER_FILE: usize = 5;

/// A kernel and a function that launches it, and prints the value and the type of each name.
fn kernel(name: &str, rng: &mut Rng) -> String {
    let value = 32 << rng.usize(..5);
    let mut pick = |forms: &[String]| forms[rng.usize(..forms.len())].clone();
    let plain = pick(&[
        format!("{value}"),
        format!("{value}u"),
        format!("{value}UL"),
        format!("{value:#x}"),
        format!("0{value:o}"),
    ]);
    let number = pick(&[
        plain.clone(),
        format!("({plain})"),
        format!("({} * 2)", value / 2),
        format!("(1 << {})", u32::ilog2(value)),
    ]);
    let size = format!("{name}_size");
    let declaration = pick(&[
        format!("#define {size} {number} // \u{e9}"),
        format!(
            "#ifndef {size}\n#  define {size} \\\n  {number}\n#endif\n#if {size} != {value}\n#error\n#endif"
        ),
        format!("#define {size} {} * 2", value / 2),
        format!("const int {name}_other = {value}, {size} = {number};"),
        format!("constexpr auto {size} = {number};"),
        format!("static const size_t {size}{{{number}}};"),
        format!("enum {{ {size} = {number} }};"),
    ]);
    let block = pick(&[size.clone(), size.clone(), plain.clone()]);
    let grid = pick(&[
        format!("(n + {}) / {plain}", value - 1),
        format!("(n + {block} - 1) / ({block})"),
        format!("n / {value} + (n % {value} != 0) + 1"),
        format!("ceil(n / {value}.0f)"),
        format!("({} + n) / {value} * {value} / {value}", value - 1),
    ]);
    let launch = pick(&[
        format!("{name}<<<{grid}, {block}>>>();"),
        format!("dim3 grid({grid}), block({block});\n  {name}<<<grid, block>>>();"),
        format!("dim3 block;\n  block.x = {block};\n  {name}<<<dim3({grid}), block>>>();"),
    ]);
    format!(
        "{declaration}\n__global__ void {name}() {{}}\nvoid run_{name}(int n) {{\n  {launch} // {value}\n  \
         printf(\"{value} %ld %zu %d\\n\", long(100000 / {size}), sizeof({size}), {size} - 9999 < 0);\n}}\n"
    )
}

/// As editors save it.
fn encoded(text: &str, rng: &mut Rng) -> Vec<u8> {
    let text = if rng.bool() { text.trim_end() } else { text };
    let text = text.replace('\n', if rng.bool() { "\r\n" } else { "\n" });
    match rng.usize(..3) {
        0 => text.chars().map(|latin_1| latin_1 as u8).collect(),
        1 => format!("\u{FEFF}{text}").into_bytes(),
        _ => text.into_bytes(),
    }
}

fn build_and_run(folder: &Folder) -> String {
    run(folder.command("sh").args(["-c", "sh compile.sh main.cu && ./main"])).is(0, &[]).stdout
}

/// Whether it has a byte-order mark, lines that end in LF alone, and a last line end; and its other bytes.
fn style(bytes: &[u8]) -> (bool, bool, bool, Vec<u8>) {
    let has_bare_lf = bytes.windows(2).any(|pair| pair[0] != b'\r' && pair[1] == b'\n');
    let others = bytes.iter().copied().filter(|byte| !byte.is_ascii()).collect();
    (bytes.starts_with("\u{FEFF}".as_bytes()), has_bare_lf, bytes.ends_with(b"\n"), others)
}

#[test]
#[ignore = "needs git, patch and a C++ compiler"]
fn a_patch_changes_no_value_no_type_and_no_encoding() {
    for seed in 0..SEEDS {
        let (folder, mut rng) = (folder(), Rng::with_seed(seed));
        let paths: [&str; FILES] = ["a.cuh", "src/b.cuh", "my kernels/c.cuh"];
        let (mut includes, mut calls) = (String::new(), String::new());
        for (file, path) in paths.iter().enumerate() {
            let names =
                Vec::from_iter((0..KERNELS_PER_FILE).map(|index| format!("k{file}{index}")));
            let text = String::from_iter(names.iter().map(|name| kernel(name, &mut rng)));
            folder.write(path, encoded(&text, &mut rng));
            includes += &format!("#include \"{path}\"\n");
            calls.extend(names.iter().map(|name| format!("run_{name}(n); ")));
        }
        let main = format!(
            "{includes}int main() {{ for (int n : {{1, 1023, 1024, 1025, 5000}}) {{ {calls} }} }}\n"
        );
        folder.write("main.cu", main);
        let styles = || paths.map(|path| style(&fs::read(folder.path(path)).unwrap()));
        let before = (build_and_run(&folder), styles());

        init(&folder, "true", "-- ./main").is(0, &[]);
        let parameters = folder.read("app.tuned.h").matches("#define").count();
        assert!(parameters >= 10, "seed {seed}: only {parameters} were found");
        let apply = if seed % 2 == 0 {
            "git init -q && git apply app.patch"
        } else {
            "patch -p1 < app.patch"
        };
        run(folder.command("sh").args(["-c", apply])).is(0, &[]);
        assert_eq!((build_and_run(&folder), styles()), before, "seed {seed}");
    }
}

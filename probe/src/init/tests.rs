use super::*;
use crate::observe::{Kernel, Shape};
use find::Source;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn kernel(name: &str, block: [u32; 3]) -> Kernel {
    let shape =
        Shape { grid: [64, 1, 1], block, dynamic_shared_bytes: 0, launches: 1, micros: 100.0 };
    Kernel {
        name: name.to_owned(),
        short_name: name.to_owned(),
        symbol: name.to_owned(),
        micros: 100.0,
        launches: 1,
        registers: 32,
        static_shared_bytes: 0,
        shapes: vec![shape],
    }
}

#[derive(Default)]
struct Proposal {
    /// As in `THREADS [256, 512]`.
    parameters: Vec<String>,
    conditions: Vec<String>,
    /// The files that change, with no prefix in their names.
    patched: Vec<String>,
}

fn propose_within(
    max_trials: usize,
    files: &[(&str, &str)],
    kernels: &[Kernel],
    log: &str,
) -> Proposal {
    let source = |(name, text): &(&str, &str)| {
        Source::new(Path::new("/app").join(name), text.as_bytes().into())
    };
    let signatures = Vec::from_iter(kernels.iter().map(|kernel| Signature::of(&kernel.symbol)));
    let sources = Sources::new(files.iter().map(source).collect()).of_program(&signatures, log);
    let profile = gpu_consts_data::builtin::load("h200").unwrap().profile();
    let parameters =
        parameters::select(find::constants(&sources, kernels), &sources, &profile, max_trials)
            .parameters;
    let changes = patch::changes(&sources, &parameters, Path::new("/app/t.h"));
    let plain = |text: String| text.replace("TUNED_", "");
    Proposal {
        parameters: parameters
            .iter()
            .map(|own| plain(format!("{} {:?}", own.name, own.values)))
            .collect(),
        conditions: parameters::conditions(&parameters, &profile).into_iter().map(plain).collect(),
        patched: changes
            .iter()
            .map(|change| plain(String::from_utf8_lossy(&change.new_bytes).into()))
            .collect(),
    }
}

fn propose(text: &str, kernel: Kernel) -> Proposal {
    propose_within(100, &[("main.cu", text)], &[kernel], "")
}

#[test]
fn a_block_is_followed_to_its_number_and_the_grid_changes_with_it() {
    let cases = [
        ("k<<<(n + 255) / 256, 256>>>();", "k<<<(n + (THREADS - 1)) / THREADS, THREADS>>>();"),
        ("k << <n / 256 + 1, 256u >> > ();", "k << <n / THREADS + 1, (THREADS * 1u) >> > ();"),
        (
            "dim3 g(ceil(n / 256.0f)), b(256); k<<<g, b>>>();",
            "dim3 g(ceil(n / (THREADS * 1.0f))), b(THREADS); k<<<g, b>>>();",
        ),
        ("dim3 g(256), b(256); k<<<g, b>>>();", "dim3 g(256), b(THREADS); k<<<g, b>>>();"),
        (
            "dim3 b; b.x = 256; k<<<ceil_div(n, b.x), b>>>();",
            "dim3 b; b.x = THREADS; k<<<ceil_div(n, b.x), b>>>();",
        ),
        (
            "const int t = 1 << 8; k<<<1, std::min<int>(n, t)>>>();",
            "const int t = T; k<<<1, std::min<int>(n, t)>>>();",
        ),
        (
            "int t = n > 9 ? 256 : 64; k<<<1, t>>>();",
            "int t = n > 9 ? THREADS : 64; k<<<1, t>>>();",
        ),
        (
            "{ int t = 256; } int t = 256u; k<<<1, t>>>();",
            "{ int t = 256; } int t = T; k<<<1, t>>>();",
        ),
        ("int warps = 8; k<<<1, 32 * warps>>>();", "int warps = WARPS; k<<<1, 32 * warps>>>();"),
        (
            "k<256><<<1, 256, 256 * sizeof(int)>>>();",
            "k<THREADS><<<1, THREADS, THREADS * sizeof(int)>>>();",
        ),
        ("auto p = k; p<<<1, 256>>>();", "auto p = k; p<<<1, THREADS>>>();"),
        (
            "cudaLaunchKernel((void*)k, 1, dim3(256), a, 0, s);",
            "cudaLaunchKernel((void*)k, 1, dim3(THREADS), a, 0, s);",
        ),
        (
            "node.func = k; node.blockDim = {256, 1, 1};",
            "node.func = k; node.blockDim = {THREADS, 1, 1};",
        ),
        (
            "size_t b[2] = {256, 1}; k<<<1, dim3(b[0], b[1])>>>();",
            "size_t b[2] = {THREADS, 1}; k<<<1, dim3(b[0], b[1])>>>();",
        ),
        (
            "size_t b[2]; b[1] = 256; b[0] = 9; k<<<b[0], b[1]>>>();",
            "size_t b[2]; b[1] = THREADS; b[0] = 9; k<<<b[0], b[1]>>>();",
        ),
        ("p.size = 256; k<<<1, p.size>>>();", "p.size = SIZE; k<<<1, p.size>>>();"),
        // The other launch did not run, and would get too few blocks.
        (
            "int g = n / 256; k<<<g, 256>>>(); j<<<g, 256>>>();",
            "int g = n / THREADS; k<<<g, THREADS>>>(); j<<<g, THREADS>>>();",
        ),
        (
            "k<<<1, 128>>>(); /* k<<<1, 256>>>() */ k<<<2, 256>>>(R\"(\"k<<<1, 256>>>()\")\");",
            "k<<<1, 128>>>(); /* k<<<1, 256>>>() */ k<<<2, THREADS>>>(R\"(\"k<<<1, 256>>>()\")\");",
        ),
    ];
    let program = |body: &str| format!("__global__ void k() {{}}\nvoid run(int n) {{ {body} }}\n");
    for (before, after) in cases {
        let patched = propose(&program(before), kernel("k", [256, 1, 1])).patched;
        assert_eq!(patched, [format!("#include \"t.h\"\n{}", program(after))]);
    }
}

#[test]
fn a_constant_is_found_through_macros_templates_and_calls() {
    let text = "#define SIZE 64\n#define LAUNCH(kernel) kernel<<<grid, block>>>()\n\
        namespace tuning { enum { kWidth = 128 }; }\n\
        template <int N> __global__ void a() {}\n__global__ void b() {}\n\
        template <int N> void first() { a<N><<<1, N>>>(); }\n\
        void second(int n, int threads) { dim3 grid(n), block(threads); LAUNCH(b); }\n\
        int main() { first<tuning::kWidth>(); second(9, SIZE); }";
    let found = propose_within(
        100,
        &[("main.cu", text)],
        &[kernel("a", [128, 1, 1]), kernel("b", [64, 1, 1])],
        "",
    );
    assert_eq!(found.parameters, ["WIDTH [128, 256, 64, 512, 32]", "SIZE [64, 128, 32, 256, 512]"]);
}

#[test]
fn tiles_and_items_are_proposed_and_what_is_no_choice_is_not() {
    let text = "#define WARP_SIZE 32\n#define N 4096\n#define RADIUS 3\n#define NUM_BLOCKS 128\n\
        constexpr int ROWS = 8, ITEMS_PER_THREAD = 4, SPAN = 2;\n\
        __device__ int each() { return ITEMS_PER_THREAD; }\n\
        __global__ void k() { int tile_row = 2; each(); f(N, RADIUS, NUM_BLOCKS, WARP_SIZE, SPAN); }\n\
        void run() { k<<<dim3(NUM_BLOCKS, 1 + N / (ROWS * SPAN)), dim3(WARP_SIZE, ROWS)>>>(); }";
    let expected =
        ["ROWS [8, 16, 4, 32, 2]", "ITEMS_PER_THREAD [4, 8, 2, 16, 1]", "SPAN [2, 4, 1, 8, 16]"];
    assert_eq!(propose(text, kernel("k", [32, 8, 1])).parameters, expected);

    let of_lanes =
        "__global__ void k() { __shfl_down_sync(m, x, 16); }\nvoid run() { k<<<n, 32>>>(); }";
    assert!(propose(of_lanes, kernel("k", [32, 1, 1])).parameters.is_empty());
    let for_nvrtc = "#define TILE 16\nextern \"C\" __global__ void k() { f(TILE); }";
    assert!(propose(for_nvrtc, kernel("k", [16, 16, 1])).parameters.is_empty());
    let namesake = "__global__ void k() {}\nvoid run() { k<<<n, 256>>>(); }";
    let of_a_library = Kernel { symbol: "_ZN3cub1kEv".to_owned(), ..kernel("k", [256, 1, 1]) };
    assert!(propose(namesake, of_a_library).parameters.is_empty());
}

#[test]
fn a_kernels_own_names_change_with_the_bare_numbers_of_its_launch() {
    let text = "__global__ void k() { constexpr int BlockSize = 256, rows_per_block = 4; f(BlockSize, rows_per_block); }\n\
        void run() { k<<<n / 4, 256>>>(); }";
    let patched = text.replace("256", "BLOCK_SIZE").replace('4', "ROWS_PER_BLOCK");
    assert_eq!(
        propose(text, kernel("k", [256, 1, 1])).patched,
        [format!("#include \"t.h\"\n{patched}")]
    );
}

#[test]
fn values_keep_to_registers_shared_memory_and_the_largest_block() {
    let flat = "__global__ void k() { __shared__ int s[256]; s[threadIdx.x] = 0; }\nvoid run() { k<<<n, 256>>>(); }";
    let hungry = Kernel { registers: 128, ..kernel("k", [256, 1, 1]) };
    assert_eq!(propose(flat, hungry).parameters, ["THREADS [256, 512, 128, 64, 32]"]);
    let large = propose(flat, Kernel { static_shared_bytes: 32 << 10, ..kernel("k", [256, 1, 1]) });
    assert_eq!(large.parameters, ["THREADS [256, 128, 64, 32]"]);
    assert!(large.patched[0].contains("s[THREADS]"));

    let square = propose(
        "__global__ void k() {}\nvoid run() { k<<<n, dim3(32, 16)>>>(); }",
        kernel("k", [32, 16, 1]),
    );
    assert_eq!(square.parameters, ["THREADS_X [32, 64, 16, 8, 4]", "THREADS_Y [16, 32, 8, 4, 2]"]);
    assert_eq!(square.conditions, ["THREADS_X * THREADS_Y <= 1024"]);
}

#[test]
fn a_grid_that_does_not_round_up_gets_only_divisors() {
    let values = |grid: &str| {
        let text = format!(
            "#define B 256\n__global__ void k() {{}}\nvoid run(int n) {{ k<<<{grid}, B>>>(); }}"
        );
        propose(&text, kernel("k", [256, 1, 1])).parameters
    };
    let exact = [
        "n / B",
        "n / 256",
        "dim3(1, n / (4 * B))",
        "n / B / 2",
        "(n + 2) / B",
        "(n - B) / B",
        "n / B - 1",
        "ceil(n / B)",
        "min(n / B, 65535)",
        // A launch that did not run.
        "n, B>>>(); j<<<n / B",
    ];
    for grid in exact {
        assert_eq!(values(grid), ["B [256, 128, 64, 32]"], "{grid}");
    }
    let rounded = [
        "n",
        "(n + B - 1) / B",
        "(n + 255) / 256",
        "(n + 4 * B - 1) / (4 * B)",
        "(n - 1) / B + 1",
        "n / B + (n % B != 0)",
        "n % B ? n / B + 1 : n / B",
        "ceil_div(n, B)",
        "ceil((float)n / B)",
        "(int)std::ceil(n / 256.0)",
        "(n + B - 1) / B * B / B",
    ];
    for grid in rounded {
        assert_eq!(values(grid), ["B [256, 512, 128, 1024, 64]"], "{grid}");
    }
    // A size that the sources fix is the only one.
    assert_eq!(values("(3 * 512) / B"), ["B [256, 512, 128, 64, 32]"]);
    assert_eq!(
        values("1, B>>>(); int m = 4096; scanf(f, &m); k<<<m / B"),
        ["B [256, 128, 64, 32]"]
    );
    assert_eq!(values("size_or(4096) / B"), ["B [256, 128, 64, 32]"]);
    // No other block's interior divides 254.
    assert!(values("n / (B - 2)").is_empty());
}

#[test]
fn a_kernel_that_takes_a_size_for_a_multiple_gets_only_divisors() {
    let values = |body: &str| {
        let text = format!(
            "#define B 256\n__global__ void k(float* a, int n) {{ {body} }}\nvoid run(int n) {{ k<<<m, B>>>(a, n); }}"
        );
        propose(&text, kernel("k", [256, 1, 1])).parameters
    };
    let exact = [
        "for (int t = 0; t < n / B; t++) f(t);",
        "int each = n / blockDim.x;",
        "int pairs = n / (2 * B);",
        "for (int i = 0; i < n; i += B) f(a[i + threadIdx.x]);",
        "if (blockIdx.x >= n) return; for (int i = 0; i < n; i += blockDim.x) f(i);",
    ];
    for body in exact {
        assert_eq!(values(body), ["B [256, 128, 64, 32]"], "{body}");
    }
    let guarded = [
        "int row = threadIdx.x / B * n;",
        "int tiles = (n + B - 1) / B;",
        "int whole = n / B, rest = n % B;",
        "int half = n / 2;",
        "for (int i = threadIdx.x; i < n; i += B) f(i);",
        "for (int i = 0; i < n; i += B) if (i + threadIdx.x < n) f(i);",
        "for (int i = 0; i < n; i += B) f(min(B, n - i));",
    ];
    for body in guarded {
        assert_eq!(values(body), ["B [256, 512, 128, 1024, 64]"], "{body}");
    }
}

#[test]
fn the_side_of_a_square_block_can_be_an_argument() {
    let profile = gpu_consts_data::builtin::load("h200").unwrap().profile();
    let words = ["./main", "16", "100", "16"].map(String::from);
    let argument = Argument::find(&words, &kernel("k", [16, 16, 1]), &profile).unwrap();
    assert_eq!((argument.index, argument.values), (3, vec![16, 32, 8]));
}

#[test]
fn namesakes_stay_apart_and_other_programs_are_left_alone() {
    let file = |name: &str| {
        format!(
            "#define BLOCK 256\n__global__ void {name}() {{}}\nvoid run() {{ {name}<<<n, BLOCK>>>(); }}"
        )
    };
    let (a, b) = (file("a"), file("b"));
    let files = [("a.cu", &*a), ("old/a.cu", &a), ("src/b.cu", &b), ("b.cu", &b)];
    let kernels = [kernel("a", [256, 1, 1]), Kernel { micros: 900.0, ..kernel("b", [256, 1, 1]) }];
    let log = "Building CUDA object CMakeFiles/app.dir/src/b.cu.o";
    let found = propose_within(100, &files, &kernels, log);
    let starts =
        Vec::from_iter(found.patched.iter().map(|text| text.split_once("\n__").unwrap().0));
    assert_eq!(
        starts,
        ["#include \"t.h\"\n#define BLOCK A_BLOCK", "#include \"../t.h\"\n#define BLOCK B_BLOCK"]
    );
    // With little time, the dearer kernel gets it.
    assert_eq!(propose_within(1, &files, &kernels, log).parameters, ["BLOCK [256, 512, 128]"]);
}

#[test]
fn the_header_is_included_where_every_change_sees_it() {
    let rest = "__global__ void k() {}\nvoid run() { k<<<n, B>>>(); }\n";
    let cases = [
        "\u{FEFF}// Title\n@#define B 256\n",
        "#include <a>\n@#ifdef X\n#include <b>\n#endif\n#define B 256\n#include <c>\n",
        "#ifndef GUARD\n#define GUARD\n@#define B 256\n#endif\n",
        "#pragma once /* two\nlines */\n@int table[] = {\n#include \"table\"\n};\nconst int B = 256;\n",
        "@#if X\n#include <a>\n#define B 256\n#else\n#define B 256\n#endif\n",
    ];
    for case in cases {
        let patched = propose(&(case.replace('@', "") + rest), kernel("k", [256, 1, 1])).patched;
        assert_eq!(patched, [case.replace('@', "#include \"t.h\"\n").replace("256", "B") + rest]);
    }
}

#[test]
fn a_name_that_ends_in_colons_is_passed_over() {
    let text =
        "#define B 256\n#define k k ::\n__global__ void k() {}\nvoid run() { k<<<n, B>>>(); }";
    assert_eq!(propose(text, kernel("k", [256, 1, 1])).parameters.len(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn no_text_causes_a_panic(words in prop::collection::vec(prop::sample::select(vec![
        "k", "B", "dim3", "256", "0", "(", ")", "{", "}", "[", "]", "<", ">", "<<<", ">>>(", ",", ";", "=",
        "/", "*", "?", ":", "::", ".", "x", "const int", "\n#define", "\n#if", "\n#endif", "\n#include",
        "\n", "\"", "R\"(", "/*", "é", "template", "__shared__", "blockDim", "cudaLaunchKernel",
    ]), 0..30), place in 0..4usize) {
        let mut parts = ["", "", "", "B"].map(String::from);
        parts[place] = words.join(" ");
        let [before, body, local, block] = parts;
        let text = format!("#define B 256\n{before}\n__global__ void k() {{ {body} }}\nvoid run() {{ {local} k<<<n / B, {block}>>>(); }}");
        propose(&text, kernel("k", [256, 1, 1]));
    }
}

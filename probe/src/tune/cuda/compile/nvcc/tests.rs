use super::*;
use gpu_consts_data::builtin;
use tempfile::TempDir;

const KNOWN: [u32; 10] = [75, 80, 86, 87, 89, 90, 100, 103, 120, 121];

fn invocation(gpu: &str, line: &str, folder: &Path) -> Result<Invocation> {
    let version = Version { major: 13, minor: 0 };
    let nvcc =
        Nvcc { program: PathBuf::new(), arguments: Vec::new(), version, known: KNOWN.into() };
    let place = Place { folder, source: "k.cu", macros: &["UNROLL"] };
    nvcc.invocation(&builtin::load(gpu).unwrap().profile(), &split(line).unwrap(), &place)
}

fn options(gpu: &str, line: &str) -> String {
    match invocation(gpu, line, Path::new(".")) {
        Ok(invocation) => invocation.options.join(" "),
        Err(error) => format!("{error:#}"),
    }
}

#[test]
fn the_target_is_the_code_that_the_driver_would_pick() {
    let both = |number: &str| {
        format!("-gencode=arch=compute_{number},code=[sm_{number},compute_{number}] ")
    };
    let cases = [
        ("h200", String::new(), "90a", "90a"),
        ("h200", "-arch=native".to_owned(), "90", "90"),
        ("h200", "-arch=sm_80 -arch sm_90a".to_owned(), "90a", "90a"),
        ("h200", both("90") + &both("90a"), "90a", "90a"),
        ("h200", both("80") + &both("120"), "80", "90"),
        ("h200", both("80") + "--generate-code arch=compute_89,code=sm_89", "80", "90"),
        ("h200", "-arch=compute_75 -code=sm_80,sm_90".to_owned(), "75", "90"),
        ("h200", "-gencode 'code=\"sm_90,compute_80\",arch=compute_80'".to_owned(), "80", "90"),
        ("l4", "-gencode=arch=compute_89,code=compute_89 -arch=sm_80".to_owned(), "80", "80"),
        ("l4", "-arch=all-major".to_owned(), "80", "80"),
        ("l4", "-arch=all".to_owned(), "89", "89"),
        ("orin", "-arch=sm_80".to_owned(), "80", "87"),
        ("gb10", both("90") + &both("120f"), "120f", "120f"),
        ("gb10", both("90") + &both("120a"), "90", "121"),
        ("b300", "-gencode=arch=compute_100f,code=compute_100f".to_owned(), "100f", "103f"),
        ("b200", "-arch=sm_90a".to_owned(), "90", "100"),
    ];
    for (gpu, line, source, code) in cases {
        let expected = format!("-gencode=arch=compute_{source},code=sm_{code}");
        assert_eq!(options(gpu, &line), expected, "{line} on {gpu}");
    }
}

#[test]
fn of_a_pasted_line_what_shapes_the_code_is_kept() {
    let cases = [
        ("ccache /usr/bin/nvcc -O3 -x cu -c /src/k.cu -o k.cu.o", "-O3"),
        ("-MD -MT k.o -MF k.o.d -Werror all-warnings --keep --keep-dir=x", "-Werror all-warnings"),
        ("-Xcompiler=-fPIC,-MMD,-MF,k.d -Xcompiler '-MD -MF k.d' -Wp,-MD,k.d", "-Xcompiler=-fPIC"),
        ("-Xcompiler -MF -Xcompiler k.d -Xptxas -v", "-Xptxas -v"),
        ("-DUNROLL=4 -D UNROLL -DUNROLLED=1 -include other.cu", "-DUNROLLED=1 -include other.cu"),
        ("-dc k.cu -Xlinker '-rpath,$ORIGIN' '-I/a$b'", "-I/a$b -rdc=true"),
    ];
    for (line, kept) in cases {
        assert_eq!(options("h200", line), format!("{kept} -gencode=arch=compute_90a,code=sm_90a"));
    }
}

#[test]
fn what_cannot_be_tuned_or_would_reach_a_shell_is_named() {
    let cases = [
        ("-G", "`-G` turns the optimiser off"),
        ("-dlto", "with `-dlto`"),
        ("-gencode=arch=compute_90,code=lto_90", "with `lto_90`"),
        (
            "-gencode=arch=compute_89,code=sm_89",
            "none of the targets sm_89; add `-gencode=arch=compute_90,",
        ),
        ("-arch=hopper", "`hopper` is no target"),
        ("-o", "`-o` lacks its value"),
        ("-optf gone.rsp", "no options file gone.rsp"),
        ("'-DA=$(id)'", "a shell act"),
        ("-I '`id`'", "a shell act"),
        ("-Xptxas '-O3;id'", "a shell act"),
        ("'-Xcompiler=-O3|id'", "a shell act"),
    ];
    for (line, words) in cases {
        assert!(options("h200", line).contains(words), "{}", options("h200", line));
    }
}

#[test]
fn options_files_are_followed_into_cmakes_build_folder() {
    let project = TempDir::new().unwrap();
    let root = fs::canonicalize(project.path()).unwrap();
    let write = |name: &str, text: &str| {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text).unwrap();
    };
    write("CMakeLists.txt", "");
    write("build/CMakeFiles/includes.rsp", "-I\"/a b\" -isystem /c\r\n");
    write("src/all.rsp", "\u{FEFF}-arch=sm_80 -o k.o --options-file CMakeFiles/includes.rsp");
    let read = || invocation("h200", "-optf all.rsp -Xcompiler -I/d", &root.join("src"));

    let Invocation { options, reading, .. } = read().unwrap();
    let includes = root.join("build/CMakeFiles/includes.rsp");
    let kept = format!("--options-file={}", includes.display());
    assert_eq!(options, [&kept, "-Xcompiler=-I/d", "-gencode=arch=compute_80,code=sm_90"]);
    assert_eq!(reading.files, [includes, root.join("src/all.rsp")].into());
    assert!(["/a b", "/c", "/d"].iter().all(|folder| reading.folders.contains(Path::new(folder))));

    write("debug/CMakeFiles/includes.rsp", "");
    assert!(read().is_err_and(|error| error.to_string().contains("may be")));
    write("src/all.rsp", "-optf all.rsp");
    assert!(read().is_err_and(|error| error.to_string().contains("names itself")));
}

//! How each configuration of a whole program reaches real make, CMake and cargo, and what is left.

use crate::harness::{Folder, Outcome, built, repository, run};
use crate::tune_program::{TUNE, folder_with};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const MAKEFILE: &str = "main: main.c tuned.h\n\techo >> builds.log; cc main.c -o main -ldl\n";
const WITH_MAKE: &str = "build = ['make']\nheader = 'tuned.h'\nprogram = ['./main']";
/// The exit status of `timeout`.
const TIMED_OUT: i32 = 124;
const EMIT: &str = "emit gpu.toml --lang c --tuned app.tune.toml -o tuned.h";

fn project(keys: &str, threads: &str) -> Folder {
    let folder =
        folder_with(&format!("sources = ['main.c']\n{keys}\n[space]\nTHREADS = {threads}"));
    folder.write("main.c", include_str!("../fixtures/program/main.c"));
    folder.write("Makefile", MAKEFILE);
    folder
}

fn shell(folder: &Folder, line: &str) -> Outcome {
    run(with_probe(folder.command("sh").args(["-c", line])))
}

fn with_probe(command: &mut Command) -> &mut Command {
    let inherited = env::var_os("PATH").unwrap();
    command.env(
        "PATH",
        env::join_paths([built("")].into_iter().chain(env::split_paths(&inherited))).unwrap(),
    )
}

fn tune(folder: &Folder) -> Outcome {
    run(with_probe(&mut folder.probe_command(TUNE)))
}

fn builds(folder: &Folder) -> usize {
    folder.read("builds.log").lines().count()
}

fn wait_until(has_happened: impl Fn() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(60));
        thread::sleep(Duration::from_millis(50));
    }
}

/// A project with the default's header, and its tuning at a configuration that hangs.
fn hanging() -> (Folder, String, Child) {
    let folder = project(WITH_MAKE, "[64, 576]");
    folder.probe("emit h200 --lang c --tuned app.tune.toml -o tuned.h").is(0, &[]);
    let header = folder.read("tuned.h");
    fs::create_dir(folder.path("tmp")).unwrap();
    folder.write("builds.log", "");
    let mut command = folder.probe_command(TUNE);
    let child = command.env("TMPDIR", folder.path("tmp")).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| builds(&folder) == 2 && shell(&folder, "timeout 1 ./main").status == TIMED_OUT);
    (folder, header, child)
}

#[test]
#[ignore = "needs make and cc"]
fn make_leaves_the_winner_built_and_builds_each_configuration_once() {
    let folder = project(WITH_MAKE, "[64, 32, 248, 256]");
    tune(&folder).is(0, &["THREADS=256", "tuned.h has the winner"]);
    assert_eq!(builds(&folder), 4 + 1);
    shell(&folder, "./main && make -q").is(0, &["256 threads"]);
    let header = folder.read("tuned.h");
    folder.probe(EMIT).is(0, &[]);
    assert_eq!(folder.read("tuned.h"), header);
}

#[test]
#[ignore = "needs cc"]
fn no_wrong_configuration_wins() {
    let keys = "build = ['cc', '-include', '{header}', 'main.c', '-o', '{dir}/main', '-ldl']\nprogram = ['{dir}/main']\n\
                expect = 'PASS'\ntimeout_seconds = 5";
    let folder = project(keys, "[64, 256, 320, 384, 448, 512, 576, 640, 704, 768, 2048]");
    let reasons = [
        "THREADS=320: ",
        "THREADS=384: with shared memory and new allocations poisoned",
        "THREADS=448: with shared memory and new allocations poisoned",
        "1 failed:\n  THREADS=512",
        "THREADS=576: it was stopped",
        "THREADS=640: its wall time",
        "THREADS=704: its output lacks",
        "error: #error too many",
        "THREADS=2048: the launch of scale failed",
        "probe emit gpu.toml --lang c --tuned app.tune.toml",
    ];
    assert!(tune(&folder).is(0, &reasons).stdout.contains("THREADS=256"));
    assert!(!folder.path("main").exists() && !folder.path("tuned.h").exists());
}

#[test]
#[ignore = "needs make and cc"]
fn a_build_that_ignores_the_values_is_an_error_until_it_is_mended() {
    let folder = project(WITH_MAKE, "[64, 128]");
    folder.write("Makefile", "include rules.mk");
    folder.write("rules.mk", MAKEFILE.replace(" tuned.h", ""));
    tune(&folder)
        .is(2, &["the build ignores the values", "depend on tuned.h", "rebuild your program"]);
    assert!(!folder.path("tuned.h").exists() && !folder.path("gpu.toml").exists());
    folder.write("rules.mk", MAKEFILE);
    tune(&folder).is(0, &["THREADS=128"]);
}

#[test]
#[ignore = "needs make and cc"]
fn a_makefile_that_knows_the_header_for_only_some_objects_is_refused() {
    let folder = project(WITH_MAKE, "[64, 128]");
    folder.write("src/tile.h", "#include \"../tuned.h\"\n");
    folder.write("src/tile.c", "#include \"tile.h\"\nint tile = THREADS;\n");
    // One is not built, and the other has a header of its own.
    folder.write("old.c", "#include \"tuned.h\"\n");
    folder.write("other/other.c", "#include \"tuned.h\"\n");
    folder.write("other/tuned.h", "");
    let rules = "main: main.o src/tile.o other/other.o\n\tcc $^ -o $@ -ldl\nmain.o: tuned.h\n";
    folder.write("Makefile", rules);
    tune(&folder).is(2, &["does not compile src/tile.c again", "`make -B`"]);
    assert!(!folder.path("tuned.h").exists() && !folder.path("gpu.toml").exists());
    // Behind a script, and with no objects to begin with.
    folder.edit("app.tune.toml", "['make']", "['sh', '-c', 'make -s']");
    shell(&folder, "rm main.o src/tile.o").is(0, &[]);
    tune(&folder).is(2, &["does not compile src/tile.c again", "`make -B`"]);
    folder.write("Makefile", format!("{rules}src/tile.o: src/../tuned.h\n"));
    tune(&folder).is(0, &["THREADS=128"]);
    folder.edit("app.tune.toml", "['sh', '-c', 'make -s']", "['make']");
    tune(&folder).is(0, &["THREADS=128"]);
}

#[test]
#[ignore = "needs make and cc"]
fn an_old_object_or_library_counts_wherever_it_was_made_but_only_if_it_is_linked() {
    let cases = [
        ("$(MAKE) -sC lib tile.o; cc main.c lib/tile.o -o main -ldl", 2),
        (
            "$(MAKE) -sC lib libtile.so; cc main.c -Wl,--no-as-needed,-rpath,lib -Llib -ltile -o main -ldl",
            2,
        ),
        ("$(MAKE) -sC lib tile.o libtile.so; cc main.c -o main -ldl", 0),
    ];
    for (commands, status) in cases {
        let folder = project(WITH_MAKE, "[64, 128]");
        folder.write("lib/tile.c", "#include \"../tuned.h\"\nint tile = THREADS;\n");
        folder.write("lib/Makefile", "libtile.so: tile.c\n\tcc -shared -fPIC $< -o $@\n");
        folder.write("Makefile", format!("main: tuned.h\n\t@{commands}\n"));
        let said = if status == 0 { "THREADS=128" } else { "does not compile lib/tile.c again" };
        tune(&folder).is(status, &[said]);
    }
}

#[test]
#[ignore = "needs make and cc"]
fn a_library_beside_the_executable_is_built_again_for_the_finals() {
    let folder = project(WITH_MAKE, "[64, 256, 384]");
    folder.write("start.c", "#include \"tuned.h\"\nint threads = THREADS, run(int, char**);\nint main() { return run(1, 0); }");
    folder.write("Makefile", "main: tuned.h\n\tcc -shared -fPIC -Dmain=run main.c -o librun.so -ldl; cc start.c -L. -lrun -o main\n");
    assert!(
        tune(&folder)
            .is(0, &["THREADS=384: with shared", "3.73 times"])
            .stdout
            .contains("THREADS=256")
    );
}

#[test]
fn a_header_that_a_person_wrote_is_never_replaced() {
    let folder = project(WITH_MAKE, "[64, 128]");
    folder.write("tuned.h", "#define THREADS 64\n");
    tune(&folder).is(2, &["app.tune.toml:3: tuned.h was not generated"]);
    assert_eq!(folder.read("tuned.h"), "#define THREADS 64\n");
}

#[test]
#[ignore = "needs make and cc"]
fn ctrl_c_puts_the_header_back_so_that_make_notices() {
    let (folder, header, child) = hanging();
    shell(&folder, &format!("kill -INT {}", child.id())).is(0, &[]);
    let printed = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(
        printed.contains("is as it was") && printed.contains("program with `make`"),
        "{printed}"
    );
    assert_eq!((folder.read("tuned.h"), folder.processes()), (header, 0));
    shell(&folder, "make && ./main && ! find tmp -name main | grep .").is(0, &["64 threads"]);
}

#[test]
#[ignore = "needs make and cc"]
fn a_header_that_a_kill_leaves_behind_fails_with_the_fix() {
    let (folder, _, mut child) = hanging();
    shell(&folder, "cc -fsyntax-only main.c").is(0, &[]);
    child.kill().unwrap();
    let printed = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(printed.contains("rebuild your program with `make`"), "{printed}");
    shell(&folder, "make").is(2, &["run probe tune again"]);
    folder.edit("app.tune.toml", "576", "128");
    tune(&folder).is(0, &["THREADS=128"]);
    shell(&folder, "make -B && ./main").is(0, &["128 threads"]);
}

#[test]
#[ignore = "needs make and cc"]
fn the_objects_of_a_build_that_is_killed_are_not_linked_later() {
    let folder = project(WITH_MAKE, "[64, 128]");
    let rules = "main: main.o\n\ttest $$THREADS != 128 || { touch linking; sleep 60; }; cc main.o -o main -ldl\n";
    folder.write("Makefile", format!("{rules}main.o: tuned.h\n"));
    let mut command = folder.probe_command(TUNE);
    let mut child = command.env("TMPDIR", folder.path("")).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| folder.path("linking").exists());
    child.kill().and_then(|()| child.wait_with_output()).unwrap();
    shell(&folder, "THREADS=64 make").is(2, &["run probe tune again"]);
}

#[test]
#[ignore = "needs cc"]
fn values_that_only_the_words_carry_are_printed_as_a_command() {
    let keys = "build = ['sh', '-c', 'echo >> builds.log; cc -DTHREADS={THREADS} main.c -o main -ldl']\n\
                program = ['./main', '{n}']\n[sizes]\nn = [1, 2]";
    let folder = project(keys, "[64, 128, 256]");
    tune(&folder)
        .is(0, &["only this command", "cc -DTHREADS=256 main.c", "`./main 1`, `./main 2`"]);
    assert_eq!(builds(&folder), 3 + 1);
    shell(&folder, "./main").is(0, &["256 threads"]);
}

#[test]
#[ignore = "needs make and cc"]
fn a_winner_that_is_partly_an_argument_says_how_to_run_the_program() {
    let folder =
        project(&WITH_MAKE.replace("main'", "main', '{BLOCKS}'"), "[64, 128]\nBLOCKS = [2, 1]");
    tune(&folder).is(0, &["THREADS=128 BLOCKS=1", "tuned.h has the winner", " ./main 1\n"]);
}

#[test]
#[ignore = "needs make and cc"]
fn a_command_is_built_too() {
    let folder = project(&WITH_MAKE.replace("program", "command"), "[64, 32, 128]");
    folder.write(
        "main.c",
        "#include <stdio.h>\n#include \"tuned.h\"\nint main() { printf(\"%d\", 6400 / THREADS); }",
    );
    tune(&folder).is(0, &["THREADS=128"]);
    shell(&folder, "./main").is(0, &["50"]);
    folder.edit("Makefile", " tuned.h", "");
    tune(&folder).is(2, &["the build ignores the values"]);
}

#[test]
#[ignore = "needs cmake and cc"]
fn cmake_takes_a_header_or_what_emit_gives() {
    let start = "cmake_minimum_required(VERSION 3.18)\nproject(app C)\nadd_executable(main main.c)\ntarget_link_libraries(main dl)\n";
    let folder = project(
        "build = ['cmake', '--build', 'out']\nheader = 'tuned.h'\nprogram = ['out/main']",
        "[64, 256]",
    );
    folder.write("CMakeLists.txt", start);
    shell(&folder, "cmake -B out").is(0, &[]);
    tune(&folder).is(0, &["THREADS=256"]);
    shell(&folder, "out/main && rm tuned.h gpu.toml").is(0, &["256 threads"]);

    let emit = "execute_process(COMMAND probe emit gpu.toml --lang cmake --tuned app.tune.toml -o out/gpu.cmake\n\
                WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})\ninclude(out/gpu.cmake)\n\
                target_compile_definitions(main PRIVATE THREADS=${THREADS})\n";
    folder.write("CMakeLists.txt", format!("{start}{emit}"));
    folder.edit(
        "app.tune.toml",
        "['cmake', '--build', 'out']\nheader = 'tuned.h'",
        "['sh', '-c', 'cmake -B out && cmake --build out']",
    );
    tune(&folder).is(0, &["THREADS=256", "comes from the profile"]);
    shell(&folder, "cmake --build out && out/main").is(0, &["256 threads"]);

    // The last trial fails to end, and a build that does not configure must not keep its values.
    folder.edit("app.tune.toml", "[64, 256]", "[512, 64]");
    tune(&folder).is(2, &["rebuild"]);
    folder.edit("app.tune.toml", "[512, 64]", "[32, 64]");
    shell(&folder, "cmake --build out && out/main").is(0, &["32 threads"]);
}

#[test]
fn cargo_gets_each_trial_through_the_macro_and_the_build_script() {
    let target = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("downstream");
    let build = format!("[{:?}, 'build', '--offline', '--target-dir', {target:?}]", env!("CARGO"));
    let program = target.join("debug/tuned-program");
    let folder = folder_with(&format!(
        "build = {build}\nprogram = [{program:?}]\nsources = ['src/main.rs']\n[space]\nTHREADS = [64, 256, 512]"
    ));
    let dependency =
        format!("gpu-consts = {{ path = {:?}, features = ['build'] }}", repository("gpu-consts"));
    let package = "[package]\nname = 'tuned-program'\nedition = '2024'";
    folder.write(
        "Cargo.toml",
        format!("{package}\n[dependencies]\n{dependency}\n[build-dependencies]\n{dependency}"),
    );
    fs::copy(repository("Cargo.lock"), folder.path("Cargo.lock")).unwrap();
    folder.write(
        "build.rs",
        r#"fn main() { gpu_consts::build::Config::path("gpu.toml").tuned("app.tune.toml").load().unwrap().write_header("gpu.h").unwrap(); }"#,
    );
    folder.write(
        "src/main.rs",
        r#"#[path = "../stand_in.rs"] mod stand_in;
        #[gpu_consts::gpu_profile(path = "gpu.toml", tuned = "app.tune.toml")] mod gpu {}
        fn main() {
            assert_eq!(include_str!(concat!(env!("OUT_DIR"), "/gpu.h")), gpu::C_HEADER);
            stand_in::launch("scale", 1, gpu::THREADS as u32, 6400.0 / gpu::THREADS as f64);
            stand_in::copy_back(&[gpu::THREADS == 512]);
            println!("{} threads, tuned {}", gpu::THREADS, gpu::TUNED);
        }"#,
    );
    let says = |text: &str| run(&mut folder.command(&program)).is(0, &[text]);
    tune(&folder).is(0, &["THREADS=512: ", "comes from the profile"]);
    says("256 threads, tuned true");

    folder.edit("src/main.rs", "path = \"gpu.toml\"", "\"orin\"");
    folder.edit("build.rs", "path(\"gpu.toml\")", "named(\"orin\")");
    tune(&folder).is(0, &["from another profile"]);
    says("256 threads, tuned true");
    run(&mut folder.cargo("build --offline")).is(0, &[]);
    says("64 threads, tuned false");
}

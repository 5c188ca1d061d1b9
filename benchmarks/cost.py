"""What gpu-consts costs a user's crate: a cold build, a rebuild, and code in the binary.

Usage: python3 benchmarks/cost.py
Needs cargo, git, valgrind and `nm`, and no GPU.
"""

import os
import re
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parent.parent
ATTRIBUTES = 50
RELEASE_2 = "dd139e7"
COLD_BUILDS = 9
ROUNDS = 4
EDITS = 3
SERVED = '"h200", shared = "opt-in", element = bf16, cold = true, shape = (16384, 4096, 4096)'
TUNED = f'"h200", tuned = "{REPOSITORY}/tests/frozen/conv2d.tune.toml"'
SERDE = 'serde = { version = "1", features = ["derive"] }\ntoml = "1"'
SERDE_MAIN = """
#[derive(serde::Deserialize)]
struct Gpu { tile_m: usize }
fn main() { println!("{}", toml::from_str::<Gpu>("tile_m = 64").unwrap().tile_m) }
"""


class Seconds(NamedTuple):
    wall: float
    cpu: float


def main_with(attributes: int, arguments: str = '"orin"') -> str:
    modules = "".join(f"#[gpu_consts::gpu_profile({arguments})] mod gpu{index} {{}}\n" for index in range(attributes))
    return modules + 'fn main() { println!("{}", gpu0::SHARED_BUDGET_BYTES) }\n'


def dependency_on(repository: Path) -> str:
    return f"gpu-consts = {{ path = '{repository / 'gpu-consts'}' }}"


def release_2(folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE_2], cwd=REPOSITORY, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x"], cwd=folder, check=True, input=archive)
    return folder


def crate(folder: Path, dependencies: str, source: str) -> Path:
    (folder / "src").mkdir(parents=True)
    manifest = f'[package]\nname = "user"\nedition = "2024"\n[dependencies]\n{dependencies}\n'
    (folder / "Cargo.toml").write_text(manifest)
    (folder / "src/main.rs").write_text(source)
    subprocess.run(["cargo", "fetch", "--quiet"], cwd=folder, check=True)
    return folder


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build(folder: Path, *options: str) -> Seconds:
    start, cpu_start = time.perf_counter(), cpu_seconds_of_children()
    subprocess.run(["cargo", "build", "--quiet", "--offline", *options], cwd=folder, check=True)
    return Seconds(time.perf_counter() - start, cpu_seconds_of_children() - cpu_start)


def cold_builds(crates: dict[str, Path]) -> dict[str, Seconds]:
    """The crates take turns. Other work on the machine only ever adds time, so each one's least counts."""
    timings: dict[str, list[Seconds]] = {name: [] for name in crates}
    for name in list(crates) * COLD_BUILDS:
        shutil.rmtree(crates[name] / "target", ignore_errors=True)
        timings[name].append(build(crates[name]))
    return {name: Seconds(min(run.wall for run in runs), min(run.cpu for run in runs)) for name, runs in timings.items()}


def added_ms(folder: Path, fewer: str, more: str) -> float:
    """How much more CPU time the second source takes to rebuild after an edit. The least counts."""
    timings: dict[str, list[float]] = {fewer: [], more: []}
    for source in list(timings) * ROUNDS:
        for edit in range(EDITS):
            (folder / "src/main.rs").write_text(f"{source}// {edit}\n")
            timings[source].append(build(folder).cpu)
    return (min(timings[more]) - min(timings[fewer])) * 1e3


def instructions(folder: Path, source: str) -> int:
    """What rustc executes to check `source`. Unlike a time, this does not follow the machine's load."""
    rustc = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip(), "bin/rustc")
    (folder / "counted.rs").write_text(source)
    libraries = ["-L", "target/debug/deps", "--extern", f"gpu_consts={next(folder.glob('target/debug/deps/libgpu_consts-*.rlib'))}"]
    command = ["valgrind", "--tool=cachegrind", "--cache-sim=no", str(rustc), "--edition=2024", "--emit=metadata", "counted.rs", *libraries]
    report = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr
    return int(re.findall(r"I\s+refs:\s+([\d,]+)", report)[0].replace(",", ""))


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        ours = crate(Path(root, "ours"), dependency_on(REPOSITORY), main_with(1))
        older = crate(Path(root, "older"), dependency_on(release_2(Path(root, "release-2"))), main_with(1))
        serde = crate(Path(root, "serde"), SERDE, SERDE_MAIN)
        # Cargo builds a dependency incrementally only if it comes by path, and that slows the first build.
        by_git = crate(Path(root, "by-git"), dependency_on(REPOSITORY) + "\n[profile.dev]\nincremental = false", main_with(1))
        cold = cold_builds({"by path": ours, "as by git": by_git, "release 2 by path": older, "serde and toml": serde})
        other = cold["serde and toml"]
        for name, (wall, cpu) in cold.items():
            print(f"cold build, {name}: {wall:.1f} s ({wall / other.wall:.2f} times), and {cpu:.1f} s of CPU ({cpu / other.cpu:.2f} times)")
        print(f"load: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores, these builds included")

        for arguments in ('"orin"', '"h200", shared = "opt-in", element = f16', TUNED):
            fewer, more = main_with(1, arguments), main_with(1 + ATTRIBUTES, arguments)
            now, then = (instructions(folder, more) - instructions(folder, fewer) for folder in (ours, older))
            each_ms = added_ms(ours, fewer, more) / ATTRIBUTES
            print(f"rebuild: {each_ms:.1f} ms for each further #[gpu_profile({arguments})], and {now / then:.3f} times release 2's instructions")
        rows = added_ms(ours, main_with(1, SERVED), main_with(1, SERVED.replace("(16384", "(1..=16384")))
        print(f"rebuild: {rows:.0f} ms for a range of 1 to 16384 rows, against one size")
        for columns in (4096, 256):
            one_size = SERVED.replace("(16384, 4096", f"(16384, {columns}")
            whole = one_size.replace("(16384", "(1..=16384")
            base, *ranges = (instructions(ours, main_with(1, arguments)) for arguments in (one_size, whole, whole + ", splits = 16"))
            print(f"rebuild: with `splits` and {columns} columns, {(ranges[1] - base) / (ranges[0] - base):.1f} times that range's instructions")
        first = added_ms(ours, 'use gpu_consts as _;\nfn main() { println!("{}", 64) }\n', main_with(1))
        print(f"rebuild: {first:.0f} ms for the first, against a crate that only links gpu-consts")

        build(ours, "--release")
        symbols = subprocess.run(["nm", "-C", ours / "target/release/user"], check=True, capture_output=True, text=True)
        print(f"symbols of gpu-consts in the binary: {symbols.stdout.count('gpu_consts')}")


if __name__ == "__main__":
    main()

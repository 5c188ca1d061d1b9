"""What gpu-consts costs a user's crate: a cold build, a rebuild, and code in the binary.

Usage: python3 benchmarks/cost.py [--repeats N] [--no-instructions]
Needs cargo, git, valgrind and `nm`, and no GPU.
"""

import argparse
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
SPECS = 99
SERVED = '"h200", shared = "opt-in", element = bf16, cold = true, shape = (16384, 4096, 4096)'
TUNED = f'"h200", tuned = "{REPOSITORY}/tests/frozen/conv2d.tune.toml"'
ARGUMENTS = ('"orin"', '"h200", shared = "opt-in", element = f16', TUNED)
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


def cold_builds(crates: dict[str, Path], repeats: int) -> dict[str, Seconds]:
    """The crates take turns. Other work on the machine only ever adds time, so each one's least counts."""
    timings: dict[str, list[Seconds]] = {name: [] for name in crates}
    for name in list(crates) * repeats:
        shutil.rmtree(crates[name] / "target", ignore_errors=True)
        timings[name].append(build(crates[name]))
    return {name: Seconds(min(run.wall for run in runs), min(run.cpu for run in runs)) for name, runs in timings.items()}


def rebuild_seconds(folder: Path, sources: list[str], repeats: int) -> list[float]:
    """The CPU time that each source takes to rebuild after an edit. The least counts."""
    timings: dict[str, list[float]] = {source: [] for source in sources}
    for source in sources:
        # The first build of each has nothing to reuse.
        for edit in range(1 + repeats):
            (folder / "src/main.rs").write_text(f"{source}// {edit}\n")
            timings[source].append(build(folder).cpu)
    return [min(timings[source]) for source in sources]


def added_ms(folder: Path, fewer: str, more: str, repeats: int) -> float:
    base, longer = rebuild_seconds(folder, [fewer, more], repeats)
    return (longer - base) * 1e3


def write_large_profile(folder: Path) -> list[str]:
    """Writes gpu.toml with a winner by size for each of many copies of one spec, and gives those."""
    profile = (REPOSITORY / "examples/gpus/h200.toml").read_text()
    winner = profile.partition("[tuned.rmsnorm]")[2].partition("\n[tuned.")[0]
    tables = "".join(f"[tuned.norm{index}]{winner}\n" for index in range(SPECS))
    (folder / "gpu.toml").write_text(profile.partition("[tuned.")[0] + tables)
    shutil.copy(REPOSITORY / "examples/kernels/rmsnorm.cu", folder)
    specs = [f"norm{index}.tune.toml" for index in range(SPECS)]
    for spec in specs:
        shutil.copy(REPOSITORY / "examples/kernels/rmsnorm.tune.toml", folder / spec)
    return specs


def instructions(folder: Path, source: str) -> int:
    """What rustc executes to check `source`. Unlike a time, this does not follow the machine's load."""
    rustc = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip(), "bin/rustc")
    (folder / "counted.rs").write_text(source)
    libraries = ["-L", "target/debug/deps", "--extern", f"gpu_consts={next(folder.glob('target/debug/deps/libgpu_consts-*.rlib'))}"]
    command = ["valgrind", "--tool=cachegrind", "--cache-sim=no", str(rustc), "--edition=2024", "--emit=metadata", "counted.rs", *libraries]
    report = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr
    return int(re.findall(r"I\s+refs:\s+([\d,]+)", report)[0].replace(",", ""))


def print_cold_builds(root: Path, ours: Path, repeats: int) -> None:
    serde = crate(root / "serde", SERDE, SERDE_MAIN)
    # Cargo builds a dependency incrementally only if it comes by path, and that slows the first build.
    by_git = crate(root / "by-git", dependency_on(REPOSITORY) + "\n[profile.dev]\nincremental = false", main_with(1))
    cold = cold_builds({"by path": ours, "as by git": by_git, "serde and toml": serde}, repeats)
    other = cold["serde and toml"]
    for name, (wall, cpu) in cold.items():
        print(f"cold build, {name}: {wall:.1f} s ({wall / other.wall:.2f} times), and {cpu:.1f} s of CPU ({cpu / other.cpu:.2f} times)")
    print(f"load: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores, these builds included")


def print_rebuilds(ours: Path, repeats: int) -> None:
    for arguments in ARGUMENTS:
        each_ms = added_ms(ours, main_with(1, arguments), main_with(1 + ATTRIBUTES, arguments), repeats) / ATTRIBUTES
        print(f"rebuild: {each_ms:.1f} ms for each further #[gpu_profile({arguments})]")
    rows = added_ms(ours, main_with(1, SERVED), main_with(1, SERVED.replace("(16384", "(1..=16384")), repeats)
    print(f"rebuild: {rows:.0f} ms for a range of 1 to 16384 rows, against one size")
    for columns in (4096, 256):
        one_size = SERVED.replace("(16384, 4096", f"(16384, {columns}")
        split = one_size.replace("(16384", "(1..=16384") + ", splits = 16"
        split_ms = added_ms(ours, main_with(1, one_size), main_with(1, split), repeats)
        print(f"rebuild: {split_ms:.0f} ms for that range with `splits` and {columns} columns")
    first = added_ms(ours, 'use gpu_consts as _;\nfn main() { println!("{}", 64) }\n', main_with(1), repeats)
    print(f"rebuild: {first:.0f} ms for the first, against a crate that only links gpu-consts")


def print_large_profile(ours: Path, repeats: int) -> None:
    specs = [f'"{spec}"' for spec in write_large_profile(ours)]
    attribute = '#[gpu_consts::gpu_profile(path = "gpu.toml", tuned = {})] mod {} {{}}\n'
    apart = "".join(attribute.format(spec, f"norm{index}") for index, spec in enumerate(specs))
    together = attribute.format(f"[{', '.join(specs)}]", "gpu") + "use gpu::norm0;\n"
    # A stale winner would cost less.
    rest = "const _: () = assert!(norm0::TUNED);\nfn main() {}\n"
    many, one = rebuild_seconds(ours, [apart + rest, together + rest], repeats)
    kib = (ours / "gpu.toml").stat().st_size / 1024
    print(f"rebuild, with {SPECS} winners by size in {kib:.0f} KiB: {many:.1f} s with an attribute each, {one:.1f} s with one for all")


def print_instructions(root: Path, ours: Path) -> None:
    older = crate(root / "older", dependency_on(release_2(root / "release-2")), main_with(1))
    build(older)
    for arguments in ARGUMENTS:
        fewer, more = main_with(1, arguments), main_with(1 + ATTRIBUTES, arguments)
        now, then = (instructions(folder, more) - instructions(folder, fewer) for folder in (ours, older))
        print(f"each further #[gpu_profile({arguments})]: {now / then:.3f} times release 2's instructions")


def print_symbols(ours: Path) -> None:
    (ours / "src/main.rs").write_text(main_with(1))
    build(ours, "--release")
    symbols = subprocess.run(["nm", "-C", ours / "target/release/user"], check=True, capture_output=True, text=True)
    print(f"symbols of gpu-consts in the binary: {symbols.stdout.count('gpu_consts')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9, help="of each timed build; the least counts")
    parser.add_argument("--no-instructions", action="store_true", help="leave out the slow counts by valgrind")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        ours = crate(root / "ours", dependency_on(REPOSITORY), main_with(1))
        print_cold_builds(root, ours, options.repeats)
        print_large_profile(ours, options.repeats)
        print_rebuilds(ours, options.repeats)
        print_symbols(ours)
        if not options.no_instructions:
            print_instructions(root, ours)


if __name__ == "__main__":
    main()

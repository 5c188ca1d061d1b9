"""Takes `tuning/six_kernels.cu` through the three commands on a real GPU, and holds the winner against the best.

Usage: python3 benchmarks/init.py
Needs `probe`, nvcc and git on the PATH. No kernel there shares a constant with another, or has more than two. So
25 builds give each kernel every pair of its values, and the best is the sum of each kernel's least time.
"""

import itertools
import json
import shutil
import subprocess
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).resolve().parent / "tuning" / "six_kernels.cu"
BUILD = "nvcc -O2 -arch=native six_kernels.cu -o main"
MAX_THREADS = 1024

Configuration = dict[str, int]


def output(command: list[str], folder: Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def covering(space: dict[str, list[int]]) -> list[Configuration]:
    """A kernel's constants start with the same word. The first takes its value at i, and the second at j."""
    configurations = []
    for places in itertools.product(range(5), repeat=2):
        chosen: Configuration = {}
        for _, names in itertools.groupby(sorted(space), lambda name: name.split("_")[1]):
            chosen |= {name: space[name][place] for name, place in zip(names, places)}
        if chosen["TUNED_BLUR_BLOCK_X"] * chosen["TUNED_BLUR_BLOCK_Y"] > MAX_THREADS:
            chosen["TUNED_BLUR_BLOCK_Y"] = space["TUNED_BLUR_BLOCK_Y"][0]
        configurations.append(chosen)
    return configurations


def build(tuned: Path, index: int, configuration: Configuration) -> Path:
    folder = tuned / str(index)
    folder.mkdir()
    shutil.copy(tuned / SOURCE.name, folder)
    (folder / "six.tuned.h").write_text("".join(f"#define {name} {value}\n" for name, value in configuration.items()))
    output(BUILD.split(), folder)
    return folder


def kernel_micros(folder: Path) -> dict[str, float]:
    listing = json.loads(output(["probe", "capture", "--json", "--", "./main"], folder))
    assert listing["exit_status"] == 0
    return {kernel["name"]: kernel["micros"] for kernel in listing["kernels"]}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(SOURCE, folder)
        print(output(["probe", "init", "six.tune.toml", "--build", f"echo >> builds.log && {BUILD}", "--", "./main"], folder))
        output(["git", "apply", "six.patch"], folder)
        summary = json.loads(output(["probe", "tune", "six.tune.toml", "-o", "gpu.toml", "--json"], folder))
        print(json.dumps(summary))

        configurations = covering(tomllib.loads((folder / "six.tune.toml").read_text())["space"])
        with ThreadPoolExecutor() as pool:
            folders = list(pool.map(build, itertools.repeat(folder), itertools.count(), configurations))
        timings = [kernel_micros(own) for own in folders]
        best_micros = sum(min(timing[kernel] for timing in timings) for kernel in timings[0])
        winner_micros = sum(kernel_micros(folder).values())
        builds = len((folder / "builds.log").read_text().splitlines())
        print(f"{builds} builds in all; the winner takes {winner_micros:.1f} us, and the best {best_micros:.1f} us")


if __name__ == "__main__":
    main()

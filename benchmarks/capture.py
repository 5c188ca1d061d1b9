"""Times what the agent adds to a program on a real GPU: to launches that are timed or listed, and to save 1 GiB.

Usage: python3 benchmarks/capture.py
Needs `probe` and nvcc on the PATH, and 2 GiB in the temporary folder.
"""

import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().with_suffix(".cu")
REPEATS = 3


def output(command: list[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def launch_micros(folder: str, name: str, prefix: list[str], runs: int, mode: str = "launches") -> dict[str, float]:
    """Each kernel's least time by the program's own clock. Under `probe tune`, that is of a timed run."""
    log, spec = Path(folder, f"{name}.log"), Path(folder, f"{name}.tune.toml")
    program = ["sh", "-c", f"{folder}/program {mode} >> {log}"]
    spec.write_text(f"program = {program}\n[space]\nUNUSED = [0]")
    for _ in range(runs):
        output(prefix + ([str(spec)] if "tune" in prefix else program))
    least: dict[str, float] = {}
    for line in log.read_text().splitlines():
        micros, kernel = line.split(maxsplit=1)
        least[kernel] = min(float(micros), least.get(kernel, float(micros)))
    return least


def wall_seconds(command: list[str]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        output(command)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program, capture = f"{folder}/program", Path(folder, "large.capture")
        subprocess.run(["nvcc", "-O2", "-arch=native", SOURCE, "-o", program], check=True)

        untouched = launch_micros(folder, "alone", [], REPEATS)
        listed = launch_micros(folder, "listed", ["probe", "capture", "--"], REPEATS)
        tune = ["probe", "tune", "--fresh", "-o", f"{folder}/gpu.toml"]
        timed = launch_micros(folder, "timed", tune, 1)
        for kernel, micros in untouched.items():
            print(f"{kernel}: {micros:.1f} us alone, {timed[kernel]:.1f} us timed, {listed[kernel]:.1f} us listed")
        for kernel, micros in launch_micros(folder, "serial", tune, 1, "long").items():
            print(f"{kernel}: {micros:.1f} us traced serially", flush=True)

        alone = wall_seconds([program, "memory"])
        saved = wall_seconds(["probe", "capture", "--kernel", "increment", "-o", str(capture), "--", program, "memory"])
        print(f"1 GiB, all changed: {alone:.2f} s alone and {saved:.2f} s saved, which adds {saved - alone:.2f} s")
        peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
        print(f"the file has {capture.stat().st_size >> 20} MiB; the largest process, nvcc included, took {peak_mib} MiB")


if __name__ == "__main__":
    main()

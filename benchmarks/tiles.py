"""Scores the planners against timings of every tile. It needs no GPU.

Usage: python3 benchmarks/tiles.py [-v] [--as PROFILE] [PROFILE=FOLDER...]
Needs `probe` on the PATH. A folder holds tables as the sweeps write them; the default is each folder of
benchmarks/timings. -v prints each shape, and --as plans with another profile than that of the timed GPU.
It fails if shapes that took no part in the fit fall below a floor, other than the known misses.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import timed

# A change to the model must not take the first tile below these: the geometric mean on a GPU, and the worst shape.
FLOORS = {
    "gemm": (0.96, 0.80),
    "attention": (0.97, 0.80),
    "causal": (0.97, 0.88),
    "linear": (0.95, 0.75),
    "tma": (0.95, 0.75),
    "split": (0.96, 0.80),
}
# Up to this many rows, the first tile with its split must be as fast as cuBLAS, as a geometric mean.
MOST_DECODING_ROWS = 64
# Shapes that are under their kernel's floor, each with what it reaches. They must not get worse.
# Here the model prefers 176 blocks of 64 x 32 to the faster 88 of 128 x 64, which it ranks third.
KNOWN_MISSES = {("h200", "causal", "4x2816x256"): 0.86}


def offered(profile: str, case: timed.Case) -> list[timed.Tile]:
    options = f"{case.planner} --shape {case.shape} --element {case.element} --math {case.math} --loads {case.loads}"
    if case.most_splits > 1:
        options += f" --splits {case.most_splits}"
    command = ["probe", "tile", profile, *options.split(), *(["--cold"] if case.is_cold else []), "--top", "512", "--json"]
    tiles = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    stages = "triton_stages" if case.math == "tensor" else "stages"
    return [(*(tile[key] for key in ("m", "n", "k", stages, "warps")), tile.get("splits", 1)) for tile in tiles]


def shares(profile: str, case: timed.Case, sweep: timed.Sweep) -> tuple[float, float]:
    """The speed of the first tile and of the best of five, as shares of the best timed one's."""
    tiles = offered(profile, case)
    # Some fitted sweeps stop at five stages, so there the planner chooses among those that were timed.
    if case.use != "fitted" and profile == case.profile and tiles[0] not in sweep:
        sys.exit(f"the first tile {tiles[0]} was not timed for {case}; sweep that shape with --shallow")
    speeds = [min(sweep.values()) / sweep[tile] for tile in tiles if tile in sweep][:5]
    return speeds[0], max(speeds)


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("-v", action="store_true")
    parser.add_argument("--as", dest="profile")
    parser.add_argument("folders", nargs="*")
    arguments = parser.parse_args()
    sweeps = {} if arguments.folders else timed.committed()
    for profile, folder in (argument.split("=") for argument in arguments.folders):
        sweeps |= timed.read(profile, Path(folder))

    misses = []
    groups: dict[tuple[str, str, str], list[tuple[float, float]]] = defaultdict(list)
    against_cublas: dict[tuple[str, str, bool], list[float]] = defaultdict(list)
    for case, sweep in sweeps.items():
        first, of_five = shares(arguments.profile or case.profile, case, sweep)
        if case.cublas_micros:
            is_decoding = int(case.shape.split("x")[0]) <= MOST_DECODING_ROWS
            against_cublas[case.profile, case.use, is_decoding].append(first * case.cublas_micros / min(sweep.values()))
        for gpu in (case.profile, "together"):
            groups[case.kernel, case.use, gpu].append((first, of_five))
        name = f"{case.profile} {case.kernel} {case.element} {case.shape}, {case.use}"
        if arguments.v:
            print(f"{name}: {first:.3f} {of_five:.3f}", file=sys.stderr)
        if case.use != "fitted" and case.kernel in FLOORS and first < FLOORS[case.kernel][1]:
            if first >= KNOWN_MISSES.get((case.profile, case.kernel, case.shape), 1.0):
                print(f"a known miss: {name} reaches {first:.3f}", file=sys.stderr)
            else:
                misses.append(f"{name} reaches {first:.3f}")

    print("| Kernel | GPU | Shapes | First tile | Worst | Best of five |\n|---|---|---|---|---|---|")
    for (kernel, use, profile), scores in sorted(groups.items()):
        firsts, of_fives = zip(*scores)
        first, of_five = statistics.geometric_mean(firsts), statistics.geometric_mean(of_fives)
        print(f"| {kernel} | {profile} | {len(scores)} {use} | {first:.3f} | {min(firsts):.2f} | {of_five:.3f} |")
        if use != "fitted" and kernel in FLOORS and first < FLOORS[kernel][0]:
            misses.append(f"the mean of {kernel} on {profile}, {use}, is {first:.3f}")
    print("\n| Rows | GPU | Shapes | First tile against cuBLAS | Worst |\n|---|---|---|---|---|")
    for (profile, use, is_decoding), speeds in sorted(against_cublas.items()):
        rows, speed = f"{'Up to' if is_decoding else 'Over'} {MOST_DECODING_ROWS}", statistics.geometric_mean(speeds)
        print(f"| {rows} | {profile} | {len(speeds)} {use} | {speed:.3f} | {min(speeds):.2f} |")
        if use != "fitted" and is_decoding and speed < 1:
            misses.append(f"the speed against cuBLAS on {profile}, {use}, is {speed:.3f}")
    for miss in misses:
        print(f"under its floor: {miss}", file=sys.stderr)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())

"""Scores the planner on other people's timings of GPUs that the fit never saw. It needs no GPU.

Usage: python3 benchmarks/public.py FOLDER
Needs what fit.py needs. FOLDER holds three tables that are not ours to pass on; docs/benchmarks.md names their sources.
"""

import csv
import itertools
import lzma
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import fit
import numpy as np
from timed import WARP_THREADS, Case, Sweep, Tile

# The nearest built-in profile.
STAND_INS = {"titan-rtx": "rtx-2080-ti", "rtx-3060-laptop": "rtx-3060"}
# With fewer rows, the winners split k.
LEAST_WINNER_ROWS = 128
UNSPLIT = 1
TRITON_COLUMNS = ("tile_m", "tile_n", "tile_k", "stages", "warps")


def rows(path: Path) -> Iterator[dict[str, str]]:
    with lzma.open(path, "rt") if path.suffix == ".xz" else path.open() as lines:
        yield from csv.DictReader(lines, delimiter="\t")


def first_tiles(sweeps: dict[Case, Sweep]) -> Iterator[Tile]:
    model = fit.Model(sweeps)
    ranking = model.estimates(np.array([float(line[1]) for line in fit.COEFFICIENT.findall(fit.SOURCE.read_text())]))
    for sweep, start in zip(sweeps.values(), model.starts):
        yield list(sweep)[np.argmin(ranking[start : start + len(sweep)])]


def shares(sweeps: dict[Case, Sweep]) -> list[float]:
    return [min(sweep.values()) / sweep[tile] for sweep, tile in zip(sweeps.values(), first_tiles(sweeps))]


def inductor(folder: Path) -> None:
    sweeps: dict[Case, Sweep] = defaultdict(dict)
    for row in rows(folder / "inductor-mm-a100.tsv.xz"):
        case = Case("a100-80gb", row["set"] + row["layout"], "{M}x{N}x{K}".format(**row), "gemm", row["element"], "tensor")
        sweeps[case][(*(int(row[column]) for column in TRITON_COLUMNS), UNSPLIT)] = float(row["micros"])
    scores = shares(sweeps)
    print(f"Inductor on the A100, {len(scores)} cases: {statistics.geometric_mean(scores):.3f}, worst {min(scores):.2f}")


def clblast(folder: Path) -> None:
    sweeps: dict[Case, Sweep] = defaultdict(dict)
    for row in rows(folder / "clblast-sgemm-4096.tsv.xz"):
        if row["SA"] == row["SB"] == "1":
            sweep = sweeps[Case(STAND_INS.get(row["device"], row["device"]), row["device"], "4096x4096x4096", "gemm")]
            tile = (int(row["MWG"]), int(row["NWG"]), int(row["KWG"]), 1, int(row["MDIMC"]) * int(row["NDIMC"]) // WARP_THREADS, UNSPLIT)
            sweep[tile] = min(sweep.get(tile, float("inf")), float(row["micros"]))
    for (case, sweep), share in zip(sweeps.items(), shares(sweeps)):
        usual = min(sweep.values()) / sweep[128, 128, 32, 1, 8, UNSPLIT]
        print(f"CLBlast on {case.kernel}: {share:.3f}; 128x128 with 256 threads: {usual:.3f}")


def gemlite(folder: Path) -> None:
    grid = itertools.product((16, 32, 64, 128, 256), (32, 64, 128, 256), (64, 128, 256), (2, 3, 4, 5), (4, 8), [UNSPLIT])
    untimed: Sweep = {tile: 1.0 for tile in grid if tile[0] * tile[1] <= 128 * WARP_THREADS * tile[4]}
    winners = [row for row in rows(folder / "gemlite-int8-winners.tsv") if int(row["M"]) >= LEAST_WINNER_ROWS]
    cases = [
        Case(STAND_INS.get(row["device"], row["device"]), str(index), "{M}x{N}x{K}".format(**row), "gemm", "i8", "tensor")
        for index, row in enumerate(winners)
    ]
    hits: dict[str, list[bool]] = defaultdict(list)
    for row, tile in zip(winners, first_tiles(dict.fromkeys(cases, untimed))):
        hits[row["device"]].append(tile[:2] == (int(row["tile_m"]), int(row["tile_n"])))
    for device, outcomes in hits.items():
        print(f"GemLite on {device}: the winner's m x n is first in {statistics.mean(outcomes):.0%} of {len(outcomes)}")


if __name__ == "__main__":
    for score in (inductor, clblast, gemlite):
        score(Path(sys.argv[1]))

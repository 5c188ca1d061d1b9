"""Times tiles of a cold bf16 linear layer with each split of k, and cuBLAS beside them. It checks each result.

Usage: python3 benchmarks/in_triton/split.py [--seconds S] PROFILE TABLE split:MxNxK...
Needs PyTorch, Triton, and `probe` on the PATH. 16 divides N and K. It appends to TABLE after each shape, and starts no
shape after S seconds. The planner's first tiles for PROFILE are always timed, and the others where they have a chance.
"""

import argparse
import itertools
import json
import math
import multiprocessing
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import triton.language as tl
from resources import Build, binary, compiled
from sweep import MOST_SHARED_BYTES, TOLERANCE, arrays, expected
from timing import cold_copies, microseconds

SPLITS = (1, 2, 3, 4, 6, 8, 12, 16)
PLANNED_TILES = 5
# A tile has no chance with more than this many times the matrix's rows, or with fewer than this share of them.
MOST_ROWS_FACTOR, LEAST_ROWS_SHARE = 4, 1 / 8
# Nor with fewer blocks than this for each SM, or if a split makes more than this.
LEAST_BLOCKS_PER_SM, MOST_BLOCKS_PER_SM = 0.3, 4.5
# A tile whose first timings are this many times the best so far is not timed again.
HOPELESS = 1.2
COLUMNS = "M N K tile_m tile_n tile_k stages warps splits registers micros cublas_micros"

Shape = tuple[int, ...]


class Tile(NamedTuple):
    m: int
    n: int
    k: int
    stages: int
    warps: int
    splits: int

    def blocks(self, shape: Shape) -> int:
        """Of one part of k."""
        return math.ceil(shape[0] / self.m) * math.ceil(shape[1] / self.n)

    def build(self, arch: int) -> Build:
        return Build(arch, "linear" if self.splits == 1 else "split", "bf16", *self[:5])


def probe(arguments: str) -> Any:
    return json.loads(subprocess.run(["probe", *arguments.split()], check=True, stdout=subprocess.PIPE).stdout)


def planned(profile: str, shape: Shape) -> list[Tile]:
    request = f"--element bf16 --cold --shared opt-in --splits {max(SPLITS)} --shape {'x'.join(map(str, shape))}"
    tiles = probe(f"tile {profile} {request} --top {PLANNED_TILES} --json")
    return [Tile(*(tile[key] for key in ("m", "n", "k", "triton_stages", "warps", "splits"))) for tile in tiles]


def contenders(shape: Shape, sms: int) -> Iterator[Tile]:
    grid = itertools.product((16, 32, 64, 128), (16, 32, 64, 128, 256), (64, 128), (3, 4, 6, 8), (4, 8), SPLITS)
    for tile in itertools.starmap(Tile, grid):
        m, n, k, stages, warps, splits = tile
        fits = (m + n) * k * 2 * (stages - (m < 64)) <= MOST_SHARED_BYTES
        suits_warps = m * n <= 128 * 128 if warps == 4 else m * n >= 64 * 128
        suits_rows = LEAST_ROWS_SHARE * shape[0] <= m <= max(16, MOST_ROWS_FACTOR * shape[0])
        blocks_per_sm = tile.blocks(shape) * splits / sms
        suits_sms = blocks_per_sm >= LEAST_BLOCKS_PER_SM and (splits == 1 or blocks_per_sm <= MOST_BLOCKS_PER_SM)
        if fits and suits_warps and suits_rows and suits_sms:
            yield tile


loaded = cache(binary)


def sweep(shape: Shape, tiles: list[Tile], arch: int) -> Iterator[list[object]]:
    a, w, result = arrays("bf16", shape)
    want, copies, best = expected("bf16", a, w), cold_copies(w), math.inf
    limit = TOLERANCE * float(want.abs().max())
    sums = torch.empty(max(SPLITS), *result.shape, device="cuda")
    arrived = torch.zeros(max(tile.blocks(shape) for tile in tiles), device="cuda", dtype=torch.int32)

    def checked_micros(calls: list[Callable[[], object]], name: object) -> float:
        result.fill_(math.nan)
        micros = microseconds(calls, give_up_above=HOPELESS * best)
        assert (result.float() - want).abs().max() < limit, (shape, name)
        return micros

    # cuBLAS sets itself up in its first call, which a graph cannot hold.
    torch.mm(a, w.T, out=result)
    cublas = checked_micros([partial(torch.mm, a, copy.T, out=result) for copy in copies], "cuBLAS")
    for tile in tiles:
        kernel = loaded(tile.build(arch))
        launch = kernel[tile.blocks(shape), tile.splits, 1]
        sizes = shape if tile.splits == 1 else (sums, arrived, *shape, tile.splits)
        micros = checked_micros([partial(launch, a, copy, result, *sizes, *tile[:3], tl.float32) for copy in copies], tile)
        best = min(best, micros)
        yield [*shape, *tile, kernel.n_regs, f"{micros:.2f}", f"{cublas:.2f}"]


def main(profile: str, table: Path, cases: list[str], seconds: float) -> None:
    start, gpu = time.time(), probe(f"emit {profile} --lang json --kernel none")
    arch = gpu["COMPUTE_CAPABILITY"]
    shapes = [tuple(map(int, case.removeprefix("split:").split("x"))) for case in cases]
    tiles = {shape: list(dict.fromkeys([*planned(profile, shape), *contenders(shape, gpu["SM_COUNT"])])) for shape in shapes}
    builds = {tile.build(arch) for of_shape in tiles.values() for tile in of_shape}
    # This fills Triton's cache. It comes before the first use of CUDA, which a fork would not survive.
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.map(compiled, builds, 1)
    print(len(builds), f"kernels built at {time.time() - start:.0f} s", flush=True)
    if not table.exists():
        table.write_text("\t".join(COLUMNS.split()) + "\n")
    with torch.cuda.stream(torch.cuda.Stream()):
        for shape in itertools.takewhile(lambda _: time.time() - start < seconds, shapes):
            lines = ["\t".join(map(str, row)) + "\n" for row in sweep(shape, tiles[shape], arch)]
            with table.open("a") as output:
                output.writelines(lines)
            print(shape, f"{len(lines)} tiles at {time.time() - start:.0f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seconds", type=float, default=math.inf)
    parser.add_argument("profile")
    parser.add_argument("table", type=Path)
    parser.add_argument("cases", nargs="+")
    options = parser.parse_args()
    main(options.profile, options.table, options.cases, options.seconds)

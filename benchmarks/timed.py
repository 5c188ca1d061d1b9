"""Reads the timings of every tile, for `fit.py` and `tiles.py`.

A time is the least of three timings in a CUDA graph, or of two if both take 1.5 times the best so far. In the held-out f16
sweeps and some fitted ones it is the median of three, and in some fitted ones a slow tile has one timing. Linear layers go
through copies of their weights, so that L2 is cold, and the other kernels reuse their buffers.

A linear layer has 245 tiles with 3 to 8 stages, a plain product 277, and attention 43 to 93. One TMA shape, whose first tile
has two stages, was swept with `--shallow` and has 375. That tile was its fastest, so a shallow one may beat the best of
another shape too.

A shape of `split` has 90 to about 820 pairs of a tile and a split, as in_triton/split.py selects them, and a slow pair has two
timings from 1.2 times the best on. The fitted shapes are those of `shapes.py 11 split:90`.

The shapes under `unseen` are what in_triton/shapes.py draws from these arguments, less those that the other tables have:

| GPU | Arguments | Kinds that are unseen |
|---|---|---|
| H100 | 6 bf16:20 fp8:10 tf32:10 tma:30 causal:36 attention:30 gemm:24 | All but causal and attention |
| H200 | The same with the seed 7 | All but causal and attention |
| H200 | 10 causal:48 attention:48 | Both |
| H200 | 12 split:56 | All |
"""

import csv
import lzma
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

TIMINGS = Path(__file__).resolve().parent / "timings"
HELD_OUT = set((TIMINGS / "held-out.txt").read_text().split())
WARP_THREADS = 32
# What in_triton/split.py allows.
MOST_SPLITS = 16
# The element of each kind of linear layer.
ELEMENTS = {"bf16": "bf16", "fp8": "f8", "tf32": "f32", "tma": "bf16"}

# m, n, k, stages, warps and splits. On tensor cores the stages are Triton's `num_stages`.
Tile = tuple[int, ...]
# Microseconds by tile.
Sweep = dict[Tile, float]


class Case(NamedTuple):
    """One timed kernel on one shape, and what the planner is asked for it."""

    profile: str
    kernel: str
    shape: str
    planner: str
    element: str = "f32"
    math: str = "simt"
    is_cold: bool = False
    loads: str = "threads"
    most_splits: int = 1
    # Of the same product in cuBLAS, where that was timed.
    cublas_micros: float | None = None
    # "fitted"; "held out" of the fit, but scored while the model was chosen; or "unseen" until after the last fit.
    use: str = "fitted"


def case_of(profile: str, table: str, row: dict[str, str]) -> tuple[Case, Tile]:
    """The tile lacks its splits."""

    def numbers(columns: str) -> Tile:
        return tuple(int(row[column]) for column in columns.split())

    if table == "examples":
        tile = (*numbers("m n k stages"), int(row["threads"]) // WARP_THREADS)
        return Case(profile, row["kernel"], row["shape"], row["planner"]), tile
    if table in ("attention", "causal"):
        shape, planner = "{heads}x{seq}x{head_dim}".format(**row), f"attention --head-dim {row['head_dim']}"
        mask = " --causal" if table == "causal" else ""
        case = Case(profile, table, shape, f"{planner}{mask} --shared opt-in", "f16", "tensor")
        return case, numbers("tile_m tile_n head_dim stages warps")
    case = Case(profile, table, "{M}x{N}x{K}".format(**row), "gemm --shared opt-in", "f16", "tensor")
    if table == "linear":
        kind = row["kind"]
        case = case._replace(element=ELEMENTS[kind], is_cold=True)
        case = case._replace(kernel=kind, loads=kind) if kind == "tma" else case
    if table == "split":
        case = case._replace(element="bf16", is_cold=True, most_splits=MOST_SPLITS, cublas_micros=float(row["cublas_micros"]))
    return case, numbers("tile_m tile_n tile_k stages warps")


def read(profile: str, folder: Path) -> dict[Case, Sweep]:
    """The tables in `folder` and in its folder `unseen`, compressed or not."""
    sweeps: dict[Case, Sweep] = defaultdict(dict)
    for path in sorted(folder.rglob("*.tsv*")):
        table = path.name.split(".")[0]
        if table not in ("gemm", "attention", "linear", "split", "causal", "examples"):
            continue
        with lzma.open(path, "rt") if path.suffix == ".xz" else path.open() as lines:
            for row in csv.DictReader(lines, delimiter="\t"):
                case, tile = case_of(profile, table, row)
                if path.parent.name == "unseen":
                    case = case._replace(use="unseen")
                elif f"{case.kernel}:{case.shape}" in HELD_OUT:
                    case = case._replace(use="held out")
                sweeps[case][(*tile, int(row.get("splits", 1)))] = float(row["micros"])
    return sweeps


def committed() -> dict[Case, Sweep]:
    folders = sorted(path for path in TIMINGS.iterdir() if path.is_dir())
    return {case: sweep for folder in folders for case, sweep in read(folder.name, folder).items()}

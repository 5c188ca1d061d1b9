"""Times every tile of the Triton kernels on a real GPU, and checks each one's result.

Usage: python3 benchmarks/in_triton/sweep.py [--shallow] FOLDER KIND:AxBxC...
Needs PyTorch and Triton. It appends to the tables in FOLDER after each shape, and `tiles.py` scores them.
--shallow also times a linear layer's tiles with two stages or little depth, which seldom come first.

| KIND | Sizes | Kernel |
|---|---|---|
| gemm | MxNxK | The plain f16 product from the same buffers; 256 divides N, and 128 K |
| bf16, fp8, tf32, tma | MxNxK | A linear layer whose weights are cold in L2; tma loads bf16 through descriptors |
| attention, causal | HEADSxSEQxHEAD_DIM | A forward pass; 256 divides SEQ |
"""

import argparse
import itertools
import multiprocessing
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import kernels
import torch
import triton
import triton.language as tl
from timing import cold_copies, microseconds
from triton.tools.tensor_descriptor import TensorDescriptor

TYPES = {"gemm": torch.half, "attention": torch.half, "fp8": torch.float8_e4m3fn, "tf32": torch.float32}
# Hopper's limit. Triton refuses a larger tile only after compiling it.
MOST_SHARED_BYTES = 232448
# Of k, in all stages together. A cold tile with less, or with two stages, is shallow.
LEAST_COLD_DEPTH_BYTES = 320
# A tile whose first timings are this many times the best so far is not timed again.
HOPELESS = 1.5
WARM_LAUNCHES = 3
# Each holds a CUDA context.
MOST_WORKERS = 16
# Of the largest result.
TOLERANCE = 0.05

# m, n, k, num_stages and num_warps.
Tile = tuple[int, ...]
Shape = tuple[int, ...]
Tensor = Any


def is_attention(kind: str) -> bool:
    return kind in ("attention", "causal")


def tiles(kind: str, head_dim: int, takes_shallow: bool) -> Iterator[Tile]:
    """What the planners offer on Hopper."""
    if is_attention(kind):
        for m, n, stages, warps in itertools.product((32, 64, 128, 256), (16, 32, 64, 128), (2, 3, 4), (4, 8)):
            if m * (head_dim + n) // (32 * warps) <= 224:
                yield m, n, head_dim, stages, warps
        return
    size, depths = TYPES.get(kind, torch.bfloat16).itemsize, (2, 3, 4, 5) if kind == "gemm" else (2, 3, 4, 5, 6, 8)
    grid = itertools.product((16, 32, 64, 128, 256), (32, 64, 128, 256), (64, 128, 256), depths, (4, 8))
    for m, n, k_bytes, stages, warps in grid:
        fits = (m + n) * k_bytes * (stages - (m < 64)) <= MOST_SHARED_BYTES
        is_shallow = kind != "gemm" and (stages == 2 or k_bytes * stages < LEAST_COLD_DEPTH_BYTES)
        is_wanted = takes_shallow or not is_shallow
        if fits and is_wanted and m * n // (32 * warps) <= 128 and (warps == 4 or m * n >= 64 * 128):
            yield m, n, k_bytes // size, stages, warps


def arrays(kind: str, shape: Shape) -> list[Tensor]:
    """The operands, then room for the result."""
    element = TYPES.get(kind, torch.bfloat16)
    if is_attention(kind):
        return [torch.randn(shape, device="cuda", dtype=element) for _ in range(4)]
    M, N, K = shape
    operands = [torch.randn(size, device="cuda").to(element) for size in ((M, K), (K, N) if kind == "gemm" else (N, K))]
    return [*operands, torch.empty(M, N, device="cuda", dtype=torch.bfloat16 if kind == "fp8" else element)]


def expected(kind: str, a: Tensor, b: Tensor, *rest: Tensor) -> Tensor:
    if is_attention(kind):
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(a[None], b[None], rest[0][None], is_causal=kind == "causal")[0].float()
    return a.float() @ (b.float() if kind == "gemm" else b.float().T)


def launch(kind: str, tile: Tile, *tensors: Tensor) -> Any:
    m, n, k, stages, warps = tile
    options = dict(num_stages=stages, num_warps=warps)
    if is_attention(kind):
        heads, seq, _ = tensors[0].shape
        scale = 1.442695 / k**0.5
        return kernels.attention[seq // m, heads](*tensors, seq, scale, m, n, k, int(kind == "causal"), **options)
    (M, N), K = tensors[2].shape, tensors[0].shape[1]
    grid = (triton.cdiv(M, m) * triton.cdiv(N, n),)
    if kind == "gemm":
        return kernels.matmul[grid](*tensors, M, N, K, m, n, k, **options)
    if kind == "tma":
        descriptors = map(TensorDescriptor.from_tensor, tensors, ([m, k], [n, k], [m, n]))
        return kernels.linear_tma[grid](*descriptors, M, N, K, m, n, k, tl.float32, **options)
    return kernels.linear[grid](*tensors, M, N, K, m, n, k, tl.float32, **options)


def build(job: tuple[str, Tile]) -> Tile | None:
    """Leaves the compiled kernel in Triton's cache. None if it does not fit."""
    kind, tile = job
    try:
        launch(kind, tile, *arrays(kind, (1, 256, tile[2]) if is_attention(kind) else (256, 256, 256)))
    except triton.OutOfResources:
        return None
    return tile


def sweep(kind: str, shape: Shape, built: list[Tile]) -> Iterator[list[object]]:
    a, b, *rest = arrays(kind, shape)
    want, result, best = expected(kind, a, b, *rest), rest[-1], float("inf")
    limit = TOLERANCE * float(want.abs().max())
    copies = [b] * WARM_LAUNCHES if kind == "gemm" or is_attention(kind) else cold_copies(b)
    for tile in built:
        result.fill_(float("nan"))
        kernel = launch(kind, tile, a, b, *rest)
        assert (result.float() - want).abs().max() < limit, (kind, shape, tile)
        calls: list[Callable[[], object]] = [partial(launch, kind, tile, a, copy, *rest) for copy in copies]
        micros = microseconds(calls, give_up_above=HOPELESS * best)
        best = min(best, micros)
        sizes = tile[:2] + tile[3:] if is_attention(kind) else tile
        yield [*shape, *sizes, kernel.metadata.shared, kernel.n_regs, f"{micros:.2f}"]


def append(folder: Path, kind: str, rows: list[list[object]]) -> None:
    header = "heads seq head_dim tile_m tile_n" if is_attention(kind) else "M N K tile_m tile_n tile_k"
    columns: list[object] = [*header.split(), "stages", "warps", "shared_bytes", "registers", "micros"]
    path = folder / f"{kind}.tsv"
    if kind != "gemm" and not is_attention(kind):
        path, columns, rows = folder / "linear.tsv", ["kind", *columns], [[kind, *row] for row in rows]
    lines = rows if path.exists() else [columns, *rows]
    with path.open("a") as table:
        table.writelines("\t".join(map(str, line)) + "\n" for line in lines)


def main(folder: Path, arguments: list[str], takes_shallow: bool) -> None:
    start = time.time()
    cases = [(kind, tuple(map(int, shape.split("x")))) for kind, shape in (case.split(":") for case in arguments)]
    families = [(kind, shape[2] if is_attention(kind) else 0) for kind, shape in cases]
    workers = min(multiprocessing.cpu_count(), MOST_WORKERS)
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        jobs = {
            family: pool.map_async(build, [(family[0], tile) for tile in tiles(*family, takes_shallow)], 1)
            for family in dict.fromkeys(families)
        }
        # Nothing is timed before the last kernel is built, since building launches it.
        built = {family: [tile for tile in job.get() if tile] for family, job in jobs.items()}
    print(sum(map(len, built.values())), f"kernels built at {time.time() - start:.0f} s", flush=True)
    with torch.cuda.stream(torch.cuda.Stream()):
        for (kind, shape), family in zip(cases, families):
            try:
                append(folder, kind, list(sweep(kind, shape, built[family])))
            except AssertionError as error:
                print("a wrong result, so the shape is left out:", error)
            print(kind, shape, f"at {time.time() - start:.0f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--shallow", action="store_true")
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="+")
    options = parser.parse_args()
    main(options.folder, options.cases, options.shallow)

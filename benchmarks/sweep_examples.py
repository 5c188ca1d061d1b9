"""Times every tile that the planners offer, for each kernel of examples/kernels, on a real GPU.

Usage: python3 benchmarks/sweep_examples.py PROFILE OUT.tsv [KERNEL...]
Needs `probe` and nvcc on the PATH, and CuPy. `tiles.py` scores the result.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cupy

KERNELS = Path(__file__).resolve().parent.parent / "examples" / "kernels"
# The source, the planner's arguments, and the shapes.
SWEEPS: dict[str, tuple[str, list[str]]] = {
    "matmul": ("gemm --shared opt-in", ["4096x4096x4096", "2048x3072x1024", "1000x1000x4000", "256x4096x2048",
                                        "3072x3072x3072", "8192x1024x512", "768x1536x3072"]),
    "transpose": ("transpose", ["16384x16384", "12000x12320", "6144x24576"]),
    "stencil": ("stencil --radius 2", ["16384x16384", "12000x12320", "6144x24576"]),
    "reduce": ("stream", ["16384x16384", "12000x12320", "6144x24576"]),
}
COLUMNS = ["m", "n", "k", "stages", "threads", "blocks_per_sm"]
Tile = dict[str, Any]


def probe(*arguments: str) -> Any:
    return json.loads(subprocess.run(["probe", *arguments], check=True, stdout=subprocess.PIPE).stdout)


def defines(tile: Tile) -> tuple[str, ...]:
    """The constants of the layout, which is the same for every shape."""
    layout = {key: value for key, value in tile.items() if key not in ("grid_blocks", "estimated_cycles", "math")}
    return ("-DGPU_WARP_SIZE=32", *(f"-DGPU_TILE_{key.upper()}={int(value)}" for key, value in layout.items()))


def microseconds(launch: Callable[[], None]) -> float:
    timings: list[float] = []
    for _ in range(3):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        launch()
        start.record()
        launch()
        launch()
        end.record()
        end.synchronize()
        timings.append(cupy.cuda.get_elapsed_time(start, end) / 2 * 1e3)
    return statistics.median(timings)


def small_integers(*shape: int) -> cupy.ndarray:
    return cupy.random.randint(-2, 3, shape, dtype=cupy.int32).astype(cupy.float32)


def problem(name: str, sizes: list[int]) -> tuple[list[cupy.ndarray], cupy.ndarray]:
    """The inputs, and the exact result."""
    if name == "matmul":
        a, b = small_integers(sizes[0], sizes[2]), small_integers(sizes[2], sizes[1])
        return [a, b], a @ b
    grid = small_integers(*sizes)
    if name == "transpose":
        return [grid], grid.T.copy()
    if name == "reduce":
        return [grid], grid.sum().reshape(1)
    padded = cupy.pad(grid, 2)
    shifts = (cupy.roll(padded, away, axis) for away in (-2, -1, 1, 2) for axis in (0, 1))
    return [grid], sum(shifts, padded)[2:-2, 2:-2].copy()


def sweep(profile: str, name: str, folder: Path) -> Iterator[list[object]]:
    planner, shapes = SWEEPS[name]
    arch = probe("emit", profile, "--lang", "json")["SM_ARCH"]
    tiles = {shape: probe("tile", profile, *planner.split(), "--shape", shape, "--top", "512", "--json") for shape in shapes}
    layouts = sorted({defines(tile) for listed in tiles.values() for tile in listed})
    cubins = {layout: str(folder / f"{name}{index}.cubin") for index, layout in enumerate(layouts)}

    def build(layout: tuple[str, ...]) -> None:
        source = str(KERNELS / f"{name}.cu")
        subprocess.run(["nvcc", "-cubin", f"-arch={arch}", *layout, source, "-o", cubins[layout]], check=True)

    with ThreadPoolExecutor() as pool:
        list(pool.map(build, layouts))
    for shape in shapes:
        sizes = [int(size) for size in shape.split("x")]
        inputs, expected = problem(name, sizes)
        output = cupy.empty_like(expected)
        arguments = (*inputs, output, *map(cupy.int32, sizes))
        # In an order of their own, so that a drift of the clock favours no rank.
        for tile in sorted(tiles[shape], key=defines):
            kernel = cupy.RawModule(path=cubins[defines(tile)]).get_function(name)
            kernel.max_dynamic_shared_size_bytes = tile["shared_bytes"]
            launch = partial(kernel, (tile["grid_blocks"],), (tile["threads"],), arguments, shared_mem=tile["shared_bytes"])
            output.fill(0)
            launch()
            if not cupy.array_equal(output, expected):
                sys.exit(f"{name} is wrong for {shape} with {tile}")
            resources = [kernel.num_regs, kernel.local_size_bytes]
            yield [name, planner, shape, *(tile[key] for key in COLUMNS), *resources, f"{microseconds(launch):.1f}"]


def main(profile: str, out_path: str, *names: str) -> None:
    with open(out_path, "w") as out, tempfile.TemporaryDirectory() as folder:
        print("kernel", "planner", "shape", *COLUMNS, "registers", "spilled_bytes", "micros", sep="\t", file=out)
        for name in names or SWEEPS:
            for row in sweep(profile, name, Path(folder)):
                print(*row, sep="\t", file=out, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Tunes a normalisation by size, and then sweeps all its valid configurations at random sizes.

Usage: python3 benchmarks/tune_sizes.py SPEC PROFILE [SEED]
SPEC is examples/kernels/rmsnorm.tune.toml or benchmarks/tuning/layernorm.tune.toml.
Needs a GPU, `probe` on the PATH, and CuPy. The sweep has a timer of its own, with a cold L2 as in tuning.
"""

import itertools
import math
import os
import random
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cupy

DRAWN_SIZES = 40
FLUSH_FACTOR = 3
# The least of many noisy times is too low, so the fastest few are timed anew beside the winner.
FIRST_TIMINGS, FINALISTS, FINAL_TIMINGS = 3, 8, 21
HOLD = 'extern "C" __global__ void hold() { for (const long long start = clock64(); clock64() - start < 100000;) {} }'

Configuration = tuple[int, ...]


def tuned(spec: str, profile: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as work:
        for attempt in ("tuning", "again"):
            start = time.perf_counter()
            subprocess.run(["probe", "tune", spec, "-o", profile], env={**os.environ, "XDG_CACHE_HOME": work}, check=True)
            print(f"{attempt}: {time.perf_counter() - start:.1f} s", flush=True)
        subprocess.run(["probe", "emit", profile, "--tuned", spec, "--lang", "python", "-o", f"{work}/norm.py"], check=True)
        return runpy.run_path(f"{work}/norm.py")


def is_valid(spec: dict[str, Any], values: Configuration, cols: int) -> bool:
    """The `require` of both specs is Python too, but for `||`."""
    names = {**dict(zip(spec["space"], values)), "cols": cols}
    return all(eval(rule.replace("||", "or"), {}, names) for rule in spec["require"])


def compiled(spec: dict[str, Any], source: Path) -> dict[Configuration, Any]:
    def build(values: Configuration) -> Any:
        defines = tuple(f"-D{name}={value}" for name, value in zip(spec["space"], values))
        kernel = cupy.RawKernel(source.read_text(), source.stem, ("-std=c++17", *defines))
        kernel.compile()
        return kernel

    least_cols = spec["sizes"]["cols"]["from"]
    allowed = [values for values in itertools.product(*spec["space"].values()) if is_valid(spec, values, least_cols)]
    with ThreadPoolExecutor() as pool:
        return dict(zip(allowed, pool.map(build, allowed)))


def medians(kernels: dict[Configuration, Any], tokens: int, cols: int, timings: int) -> dict[Configuration, float]:
    flush = cupy.ones(FLUSH_FACTOR * cupy.cuda.Device().attributes["L2CacheSize"] // 4, cupy.float32)
    values = cupy.random.uniform(-1, 1, (tokens, cols), cupy.float32).astype(cupy.float16)
    arguments = (cupy.empty_like(values), values, values[0].copy(), cupy.int32(tokens), cupy.int32(cols))
    hold = cupy.RawKernel(HOLD, "hold")
    events: dict[Configuration, list[Any]] = {configuration: [] for configuration in kernels}
    for _, (configuration, kernel) in itertools.product(range(timings), kernels.items()):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        flush.sum()
        hold((1,), (1,), ())
        start.record()
        kernel((math.ceil(tokens / configuration[1]),), configuration[:2], arguments)
        end.record()
        events[configuration].append((start, end))
    cupy.cuda.Device().synchronize()
    return {key: statistics.median(cupy.cuda.get_elapsed_time(*pair) for pair in pairs) for key, pairs in events.items()}


def main(spec_path: str, profile: str, seed: str = "0") -> None:
    norm, spec, draw = tuned(spec_path, profile), tomllib.loads(Path(spec_path).read_text()), random.Random(seed)
    space, kernels = spec["space"], compiled(spec, Path(spec_path).with_name(spec["source"]))
    winners = [tuple(getattr(winner, name.lower()) for name in space) for winner in norm["WINNERS"]]
    shares: dict[str, list[float]] = {"winner_for": [], "the first winner alone": [], "the default": []}
    for _ in range(DRAWN_SIZES):
        tokens, cols = round(2 ** draw.uniform(0, 14)), 8 * round(2 ** draw.uniform(4, 10))
        valid = {values: kernel for values, kernel in kernels.items() if is_valid(spec, values, cols)}
        first = medians(valid, tokens, cols, FIRST_TIMINGS)
        scored = [winners[norm["winner_for"](tokens, cols)], winners[0], next(iter(kernels))]
        assert all(values in valid for values in scored)
        finalists = sorted(first, key=first.__getitem__)[:FINALISTS] + scored
        times = medians({configuration: kernels[configuration] for configuration in finalists}, tokens, cols, FINAL_TIMINGS)
        for own, configuration in zip(shares.values(), scored):
            own.append(min(times.values()) / times[configuration])
    for name, own in shares.items():
        print(f"{name}: {statistics.geometric_mean(own):.3f} of the best, at worst {min(own):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Holds the planned shared memory against Triton's compiler, on one GPU of each architecture. It needs no GPU.

Usage: python3 benchmarks/in_triton/check.py [--sample N]
Needs `probe` on the PATH, and Triton 3.6. Each first tile is compiled to machine code. Of the other offered tiles, N
at random for each request (1 by default) go as far as the allocation of memory.
"""

import argparse
import json
import multiprocessing
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from resources import Build, allocated, compiled

# 10.1 is left out, as the old number of 11.0, and 10.7, which ptxas 13.0 lacks.
PROFILES = ["a100-80gb", "rtx-3090", "orin", "sm_88", "rtx-4090", "h100-sxm", "sm_100", "sm_103", "thor", "rtx-5090", "gb10"]
# The kernel, the element, the constant without which it is not planned, and further options.
REQUESTS = [
    ("matmul", "f16", "HAS_F16_MMA", "gemm"),
    ("linear", "bf16", "HAS_BF16_MMA", "gemm --cold --shared opt-in"),
    ("linear", "f32", "HAS_TF32_MMA", "gemm --cold --shared opt-in --shape 1x4096x4096"),
    ("linear", "f8", "HAS_F8_MMA", "gemm --cold --shared opt-in --shape 100x4096x4096"),
    ("linear", "i8", "HAS_I8_MMA", "gemm --shared opt-in --shape 512x1024x4096"),
    ("split", "bf16", "HAS_BF16_MMA", "gemm --cold --splits 16 --shape 100x256x8192"),
    ("tma", "bf16", "HAS_TMA", "gemm --cold --shared opt-in --loads tma"),
    ("attention", "f16", "HAS_F16_MMA", "attention --head-dim 256 --shared opt-in"),
    ("attention", "f8", "HAS_F8_MMA", "attention --head-dim 128 --shared opt-in"),
    ("causal", "bf16", "HAS_BF16_MMA", "attention --head-dim 64 --causal"),
]
SEED = 1


class Job(NamedTuple):
    build: Build
    is_first: bool
    planned_bytes: int
    most_columns: int


def probe(arguments: str) -> Any:
    return json.loads(subprocess.run(["probe", *arguments.split()], check=True, stdout=subprocess.PIPE).stdout)


def jobs(sample: int) -> Iterator[Job]:
    chance = random.Random(SEED)
    for profile in PROFILES:
        gpu = probe(f"emit {profile} --lang json --kernel none")
        for kernel, element, feature, options in REQUESTS:
            if not gpu[feature]:
                continue
            first, *others = probe(f"tile {profile} {options} --element {element} --math tensor --top 512 --json")
            for tile in [first, *chance.sample(others, min(sample, len(others)))]:
                sizes = [tile[key] for key in ("m", "n", "k", "triton_stages", "warps")]
                built = "linear" if tile.get("splits") == 1 else kernel
                build = Build(gpu["COMPUTE_CAPABILITY"], built, element, *sizes)
                yield Job(build, tile is first, tile["shared_bytes"], gpu["TENSOR_MEMORY_COLUMNS"])


def verdict(job: Job) -> str:
    taken = compiled(job.build) if job.is_first else allocated(job.build)
    if taken.shared_bytes > job.planned_bytes or taken.tensor_memory_columns > job.most_columns:
        print(f"{job} takes {taken}", flush=True)
        return "more than planned"
    spare_bytes = job.planned_bytes - taken.shared_bytes
    return "as planned" if spare_bytes == 0 else "up to 1 KiB less" if spare_bytes <= 1024 else "less"


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--sample", type=int, default=1)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    with multiprocessing.get_context("spawn").Pool(arguments.processes) as pool:
        verdicts = Counter(pool.imap_unordered(verdict, jobs(arguments.sample)))
    print(f"Of {verdicts.total()} tiles, Triton takes:", ", ".join(f"{count} {name}" for name, count in verdicts.most_common()))
    return 1 if verdicts["more than planned"] else 0


if __name__ == "__main__":
    sys.exit(main())

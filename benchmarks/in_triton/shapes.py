"""Draws shapes for sweep.py, and of the kind `split` for split.py, so that nobody picks those that a planner is scored on.

Usage: python3 benchmarks/in_triton/shapes.py SEED KIND:COUNT...
Each size is even on a logarithmic scale, within what language models use.
"""

import math
import random
import sys

# It divides the sizes that the kernels do not mask.
SIZE_UNIT = 256
ROWS = (1, 8192)
# The plain product needs its rows aligned, and is for more of them.
PLAIN_ROWS, PLAIN_ROW_UNIT = (16, 8192), 16
FEATURES = (2048, 14336)
# While a model decodes, with its layers divided among GPUs.
DECODING_ROWS, DECODING_COLUMNS, DECODING_DEPTH, DECODING_UNIT = (1, 256), (256, 14336), (2048, 28672), 128
# With fewer, all the copies that timing.py makes of them would fit L2.
LEAST_WEIGHTS = 1_800_000
HEADS = (2, 128)
SEQUENCE = (512, 8192)
HEAD_DIMS = (32, 64, 64, 64, 128, 128, 128, 256)
# A larger problem takes long to sweep, and its many waves hide what a planner gets wrong.
MOST_MULTIPLY_ADDS = 10**11


def draw(kind: str, source: random.Random) -> tuple[int, int, int]:
    def size(limits: tuple[int, int], unit: int = 1) -> int:
        return unit * round(math.exp(source.uniform(*map(math.log, limits))) / unit)

    while True:
        if kind in ("attention", "causal"):
            shape = size(HEADS), size(SEQUENCE, SIZE_UNIT), source.choice(HEAD_DIMS)
            multiply_adds = 2 * math.prod(shape) * shape[1]
        elif kind == "split":
            shape = size(DECODING_ROWS), size(DECODING_COLUMNS, DECODING_UNIT), size(DECODING_DEPTH, DECODING_UNIT)
            if shape[1] * shape[2] < LEAST_WEIGHTS:
                continue
            multiply_adds = math.prod(shape)
        else:
            rows = size(PLAIN_ROWS, PLAIN_ROW_UNIT) if kind == "gemm" else size(ROWS)
            shape = rows, size(FEATURES, SIZE_UNIT), size(FEATURES, SIZE_UNIT)
            multiply_adds = math.prod(shape)
        if multiply_adds <= MOST_MULTIPLY_ADDS:
            return shape


def main(seed: int, counts: list[str]) -> None:
    source = random.Random(seed)
    for kind, count in (argument.split(":") for argument in counts):
        for _ in range(int(count)):
            print(f"{kind}:" + "x".join(map(str, draw(kind, source))))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])

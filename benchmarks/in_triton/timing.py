"""Times launches on the GPU, without the host's time between them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

# Going through this many bytes of weights leaves none of the first in an L2 of up to 60 MiB.
COLD_BYTES = 150_000_000
MOST_COPIES = 24
TIMINGS = 3
# A single timing is sometimes nearly twice too long, so giving up takes two.
LEAST_TIMINGS = 2


def cold_copies(weights: Any) -> list[Any]:
    return [weights.clone() for _ in range(min(MOST_COPIES, max(2, math.ceil(COLD_BYTES / weights.nbytes))))]


def microseconds(calls: Sequence[Callable[[], object]], give_up_above: float = math.inf) -> float:
    """For one call: the least of three timings of all in one CUDA graph. It needs a stream of its own."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for call in calls:
        call()
    graph.capture_end()
    least = math.inf
    for count in range(1, TIMINGS + 1):
        start, end = torch.cuda.Event(True), torch.cuda.Event(True)
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        least = min(least, start.elapsed_time(end) / len(calls) * 1e3)
        if count >= LEAST_TIMINGS and least > give_up_above:
            break
    return least

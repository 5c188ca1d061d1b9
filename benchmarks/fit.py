"""Fits the planners' coefficients to the committed timings, from fixed starts and a fixed seed.

Usage: python3 benchmarks/fit.py [--write] gemm|attention|split
Needs cargo, the packages of requirements.txt, and no GPU, and takes some minutes.
It minimises `Model.loss` with CMA-ES; the model is the
library's own, run by benchmarks/estimate. `gemm` also fits the coefficients that every kernel shares, so fit
`attention` and `split` again after it. It prints each coefficient beside the committed one, and fails if the committed ones
explain the timings worse. --write puts the new ones into the source.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cma
import numpy as np
import timed

REPOSITORY = Path(__file__).resolve().parent.parent
SOURCE = REPOSITORY / "gpu-consts-core/src/tile/coefficients.rs"
COEFFICIENT = re.compile(r"^    (\w+): ([\d.]+) from ([\d.]+),$", re.MULTILINE)
# In the source, the coefficients of each model start after its line, and end at the next model's.
HEADINGS = {"gemm": "    // The matrix product.\n", "attention": "    // Attention.\n", "split": "    // A split of k.\n"}
SEED = 1
GENERATIONS = 600
POPULATION = 24
# The search works on logarithms, and starts with steps of this size.
FIRST_STEP = 0.4
DIGITS = 3
# Tiles whose estimates differ by this share are about as likely to come first. It makes the loss smooth.
TIE_SHARE = 0.02
# A tile's error counts with its share of the best speed to this power, since slow tiles never come first.
NEARNESS_POWER = 3
ERROR_WEIGHT = 1.0
# Of the error that all tiles of a shape have in common. It changes no rank, but keeps the terms meaningful.
OFFSET_WEIGHT = 0.03
# Holds a coefficient near its start if the timings say little about it. With less, those of L2 trade off
# against each other, which Hopper's timings allow and other GPUs' do not.
START_WEIGHT = 2e-4
# Many sets of coefficients explain the timings about equally well. The committed one may be worse by this share.
LOSS_TOLERANCE = 0.02
# Both GPUs' clock.
CYCLES_PER_MICROSECOND = 1980

Array = Any


class Model:
    """The library's estimates for the tiles of some sweeps."""

    def __init__(self, sweeps: dict[timed.Case, timed.Sweep]) -> None:
        command = ["cargo", "run", "--quiet", "--release", "-p", "gpu-consts-estimate"]
        process = subprocess.Popen(command, cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdin and process.stdout
        self.questions, self.answers = process.stdin, process.stdout
        for case, sweep in sweeps.items():
            kernel, warmth = case.planner.split()[0], "cold" if case.is_cold else "warm"
            mask = "causal" if case.kernel == "causal" else "plain"
            words = [case.profile, kernel, case.element, case.math, warmth, mask, case.loads]
            sizes = [case.most_splits, *case.shape.split("x")]
            self.ask([*words, *sizes, *(number for tile in sweep for number in tile)])
        self.ask([])

        self.counts = np.array([len(sweep) for sweep in sweeps.values()])
        # A kernel with few sweeps counts for more than their number.
        kernels = [case.kernel for case in sweeps]
        self.weights = np.array([kernels.count(kernel) ** -0.5 for kernel in kernels])
        self.starts = np.cumsum(self.counts) - self.counts
        self.times = np.log([micros * CYCLES_PER_MICROSECOND for sweep in sweeps.values() for micros in sweep.values()])
        self.losses = self.times - self.spread(np.minimum.reduceat(self.times, self.starts))
        self.nearness = np.exp(-NEARNESS_POWER * self.losses)

    def ask(self, words: list[Any]) -> None:
        self.questions.write(" ".join(map(str, words)).encode() + b"\n")
        self.questions.flush()

    def spread(self, by_case: Array) -> Array:
        return np.repeat(by_case, self.counts)

    def mean(self, values: Array, weights: Array) -> Array:
        return np.add.reduceat(values * weights, self.starts) / np.add.reduceat(weights, self.starts)

    def estimates(self, values: Array) -> Array:
        """In logarithms of cycles, as `times` is. Infinite for a tile that the planner refuses."""
        self.ask(values.tolist())
        return np.log(np.frombuffer(self.answers.read(self.times.nbytes), "<f8"))

    def loss(self, values: Array) -> float:
        """The time lost against the best tile, plus the error in time near it, as a mean over shapes."""
        estimates = self.estimates(values)
        chances = np.exp((self.spread(np.minimum.reduceat(estimates, self.starts)) - estimates) / TIE_SHARE)
        is_placed = np.isfinite(estimates)
        errors, weights = np.where(is_placed, estimates - self.times, 0), self.nearness * is_placed
        offsets = self.mean(errors, weights)
        scatter = self.mean((errors - self.spread(offsets)) ** 2, weights)
        by_case = self.mean(self.losses, chances) + ERROR_WEIGHT * scatter + OFFSET_WEIGHT * offsets**2
        return float(np.average(by_case, weights=self.weights))


def fit(loss: Callable[[Array], float], starts: Array) -> Array:
    options = dict(seed=SEED, popsize=POPULATION, maxiter=GENERATIONS, verbose=-9)
    search = cma.CMAEvolutionStrategy(np.zeros(len(starts)), FIRST_STEP, options)
    search.optimize(lambda steps: loss(starts * np.exp(steps)) + START_WEIGHT * np.sum(steps**2))
    return np.array([float(f"{value:.{DIGITS}g}") for value in starts * np.exp(search.result.xfavorite)])


def model_of(case: timed.Case) -> str:
    return "split" if case.most_splits > 1 else case.planner.split()[0]


def main(name_of_model: str, writes: bool) -> int:
    source = SOURCE.read_text()
    names, *columns = zip(*COEFFICIENT.findall(source))
    committed, starts = np.array(columns, dtype=float)
    edges = [len(COEFFICIENT.findall(source[: source.index(heading)])) for heading in HEADINGS.values()] + [len(names)]
    place = list(HEADINGS).index(name_of_model)
    free = slice(edges[place], edges[place + 1])
    # With the profile that lies beside the timings, so that a new record of a built-in one changes nothing.
    sweeps = {
        case._replace(profile=f"benchmarks/timings/{case.profile}/profile.toml"): sweep
        for case, sweep in timed.committed().items()
        if case.use == "fitted" and model_of(case) == name_of_model
    }
    model = Model(sweeps)

    def with_free(values: Array) -> Array:
        whole = committed.copy()
        whole[free] = values
        return whole

    values = with_free(fit(lambda trial: model.loss(with_free(trial)), starts[free]))
    loss, committed_loss = model.loss(values), model.loss(committed)
    print(f"{len(model.counts)} sweeps, {len(model.times)} timings, loss {loss:.4f}, committed {committed_loss:.4f}")
    for name, new, old in zip(names[free], values[free], committed[free]):
        print(f"{name:28} {new:>10} {'' if new == old else f'committed: {old}'}")
    if writes:
        fitted = {name: np.format_float_positional(value, trim="0") for name, value in zip(names, values)}
        SOURCE.write_text(COEFFICIENT.sub(lambda line: f"    {line[1]}: {fitted[line[1]]} from {line[3]},", source))
        return 0
    return int(committed_loss > (1 + LOSS_TOLERANCE) * loss)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("model", choices=HEADINGS)
    arguments = parser.parse_args()
    sys.exit(main(arguments.model, arguments.write))

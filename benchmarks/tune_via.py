"""Tunes the convolution on a real GPU from an empty cache: directly, and through a `--via` that adds 50 ms to each round trip.

Usage: python3 benchmarks/tune_via.py PROFILE
Needs `probe` on the PATH. With `--delay WORDS...`, this script is that link.
"""

import json
import os
import queue
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

SPEC = Path(__file__).resolve().parent.parent / "examples/kernels/conv2d.tune.toml"
ONE_WAY_SECONDS = 0.025
PIECE_BYTES = 1 << 16


def pass_on_late(source: int, target: int) -> None:
    """Until `source` ends. The pieces are under way together, as on a long wire."""
    pieces: queue.Queue[tuple[float, bytes]] = queue.Queue()

    def read() -> None:
        while True:
            piece = os.read(source, PIECE_BYTES)
            pieces.put((time.monotonic() + ONE_WAY_SECONDS, piece))
            if not piece:
                return

    threading.Thread(target=read, daemon=True).start()
    with open(target, "wb") as output:
        while True:
            due, piece = pieces.get()
            time.sleep(max(0.0, due - time.monotonic()))
            if not piece:
                return
            output.write(piece)
            output.flush()


def delay(words: list[str]) -> None:
    (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
    with subprocess.Popen(words, stdin=its_input, stdout=its_output):
        os.close(its_input)
        os.close(its_output)
        threading.Thread(target=pass_on_late, args=(sys.stdin.fileno(), to_it), daemon=True).start()
        pass_on_late(from_it, os.dup(sys.stdout.fileno()))


def main(profile: str) -> None:
    slow_link = shlex.join([sys.executable, __file__, "--delay"])
    for name, options in (("directly", []), ("through --via", ["--via", slow_link])):
        with tempfile.TemporaryDirectory() as work:
            command = ["probe", "tune", str(SPEC), "-o", shutil.copy(profile, work), "--json", *options]
            start = time.perf_counter()
            output = subprocess.run(command, env={**os.environ, "XDG_CACHE_HOME": work}, check=True, stdout=subprocess.PIPE).stdout
            seconds, result = time.perf_counter() - start, json.loads(output)
        print(f"{name}: {seconds:.1f} s; {result['best']} takes {result['micros']:.1f} us", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--delay":
        delay(sys.argv[2:])
    else:
        main(sys.argv[1])

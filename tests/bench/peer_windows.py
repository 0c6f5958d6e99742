"""Keeps one of the peers of ../shared/bench warm, and times its steps when it is asked.

usage: peer_windows.py SCRIPT PEER WORKLOAD RANK PORT

Each line of the input is a number of steps, and is answered with the seconds that they took.
"""

import os
import runpy
import sys
import time
from collections.abc import Callable

script, peer, workload, rank, port = sys.argv[1:]
os.environ["KERAS_BACKEND"] = "jax" if peer == "jax" else "tensorflow"
names = runpy.run_path(script)


def serve(step: Callable[[int], object], *_: object) -> None:
    done = 0
    for line in sys.stdin:
        start = time.perf_counter()
        for i in range(done, done + int(line)):
            step(i % names["BATCHES"])
        print(time.perf_counter() - start, flush=True)
        done += int(line)
    sys.exit()


# It takes the place of the script's own timing, and leaves the rest as it is.
names["rate"].__globals__["rate"] = serve
if peer in ("torch", "compile", "ddp"):
    world = 2 if peer == "ddp" else 1
    names["run_torch"](int(rank), world, workload, 0, int(port), peer == "compile")
else:
    names.get(f"run_{peer}", names["run_keras"])(workload, 0)

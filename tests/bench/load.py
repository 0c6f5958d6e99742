"""Times `lockstep runs` on a busy coordinator, and follows the daemons' memory over many runs."""

import argparse
import contextlib
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import BIN, HERE, output_of
from workloads import write_rows

RUNS = 200
WATCHERS = 50


@contextlib.contextmanager
def running(program: str, *flags: object) -> Iterator[subprocess.Popen[bytes]]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen([BIN / program, *map(str, flags)], stdout=quiet, stderr=quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def resident_mib(process: subprocess.Popen[bytes]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024


def connections(process: subprocess.Popen[bytes]) -> int:
    count = 0
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(descriptor).startswith("socket:")
    return count


def time_listings() -> None:
    seconds = []
    for _ in range(10):
        start = time.perf_counter()
        listed = json.loads(output_of(BIN / "lockstep", "runs", "--json"))["runs"]
        seconds.append(time.perf_counter() - start)
    queued = sum(run["state"] == "queued" for run in listed)
    print(
        f"`lockstep runs` with {queued} queued runs, {WATCHERS} watchers and two busy workers: "
        f"median {statistics.median(seconds):.3f} s, longest {max(seconds):.3f} s"
    )


def measure(folder: Path, stack: contextlib.ExitStack) -> None:
    write_rows("mlp", folder / "rows.parquet")
    job = [HERE / "mlp.yaml", f"--set=data.train={folder / 'rows.parquet'}", "--set=workers=2"]
    state = ["--state", folder / "state", "--listen", "127.0.0.1:0"]
    coordinator = stack.enter_context(running("lockstep-coordinator", *state))
    while not (folder / "state/address").exists():
        time.sleep(0.01)
    os.environ["LOCKSTEP_COORDINATOR"] = (folder / "state/address").read_text().strip()
    workers = [stack.enter_context(running("lockstep-worker", "--threads=1")) for _ in range(2)]

    print("Resident MiB after this many finished runs: the coordinator, and each worker")
    for done in range(1, RUNS + 1):
        output_of(BIN / "lockstep", "submit", *job, "--set=epochs=5", "--wait")
        if done == 10 or done % 50 == 0:
            print(f"{done:>5}", *(f"{resident_mib(each):6.1f}" for each in [coordinator, *workers]))

    endless = output_of(BIN / "lockstep", "submit", *job, "--set=epochs=100000").strip()
    while json.loads(output_of(BIN / "lockstep", "inspect", endless, "--json"))["steps"] == 0:
        time.sleep(0.01)
    queue = [output_of(BIN / "lockstep", "submit", *job).strip() for _ in range(RUNS)]
    before = connections(coordinator)
    for run in [endless] * (WATCHERS // 2) + queue[: WATCHERS // 2]:
        stack.enter_context(running("lockstep", "watch", run))
    while connections(coordinator) < before + WATCHERS - 1:
        time.sleep(0.1)
    time_listings()


if __name__ == "__main__":
    argparse.ArgumentParser(prog="./dev bench-load", description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as processes:
        measure(Path(temporary), processes)

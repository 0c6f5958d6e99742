"""What the benchmarks share."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BIN = ROOT / "build" / "bin"
SHARED = ROOT.parent / "shared"
# The daemons' local credentials stay out of the home folder.
os.environ["XDG_STATE_HOME"] = str(ROOT / "build" / "bench-user")


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def with_children(pid: int) -> list[int]:
    with contextlib.suppress(OSError):
        return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
    return [pid]


def largest_peak_mib(pid: int) -> float:
    """Of the process and its children, as far as they are still there."""
    with contextlib.suppress(OSError, IndexError):
        return max(map(peak_mib, with_children(pid)))
    return 0


def output_and_memory(*command: object) -> tuple[str, float]:
    pipe = subprocess.PIPE
    peak = 0.0
    with subprocess.Popen(list(map(str, command)), stdout=pipe, stderr=pipe, text=True) as process:
        while True:
            try:
                output, errors = process.communicate(timeout=0.5)
            except subprocess.TimeoutExpired:
                peak = max(peak, largest_peak_mib(process.pid))
                continue
            if process.returncode != 0:
                sys.exit(errors)
            return output, peak


def output_of(*command: object) -> str:
    return output_and_memory(*command)[0]


def train(job: Path, *flags: object) -> tuple[list[float], float]:
    """Each epoch's rows/s, and the peak memory of the largest process."""
    with tempfile.TemporaryDirectory() as folder:
        files = ["--state", folder, "-o", Path(folder) / "model"]
        report, mib = output_and_memory(BIN / "lockstep", "train", job, "--json", *files, *flags)
    return [epoch["rows_per_second"] for epoch in json.loads(report)["history"]], mib


def summary(values: list[float], decimals: int = 0) -> str:
    median = statistics.median(values)
    return f"{median:>12,.{decimals}f} ±{(max(values) - min(values)) / 2 / median:>4.0%}"

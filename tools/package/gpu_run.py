#!/usr/bin/env python3
"""Tests lockstep on this machine's GPU, and exits with 0 only if every part passes.

It needs an NVIDIA driver, and no network or CUDA toolkit. The parts are:

  kernels   each kernel, and training steps, against the CPU
  daemons   the golden digests, and real runs that move between CPU and GPU and survive kills;
            needs pytest, numpy and safetensors
  bench     training speed beside PyTorch; needs torch
  tiles     the time of each tile shape
"""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ARCHIVE = "files.tar.xz"
TESTS = ["kernels", "daemons"]
BENCHMARKS = ["bench", "tiles"]


def command_of(part: str, on_cpu: bool) -> list[str]:
    """To be run in the unpacked folder."""
    gpu_check = "lockstep/bin/gpu_check"
    return {
        "kernels": [gpu_check, "test-cpu" if on_cpu else "test", "--gtest_brief=1"],
        # The options keep out the settings of any project that the folder lies in.
        "daemons": [
            *(sys.executable, "-m", "pytest", "tests/gpu", "-v", "-ra"),
            *("-c", os.devnull, "--rootdir=.", "--confcutdir=.", "-p", "no:cacheprovider"),
        ],
        "bench": [sys.executable, "tests/bench/gpu_compare.py", "--program", gpu_check],
        "tiles": [gpu_check, "tiles"],
    }[part]


def run_parts(parts: list[str], folder: Path, on_cpu: bool) -> bool:
    print(f"Unpacking into {folder}", flush=True)
    with tarfile.open(Path(__file__).resolve().with_name(ARCHIVE)) as archive:
        archive.extractall(folder, filter="data")
    environment = {"LOCKSTEP_TEST_DEADLINE": "120", **os.environ} | {
        "LOCKSTEP_TEST_BIN": str(folder / "lockstep/bin"),
        "LOCKSTEP_TEST_DEVICE": "cpu" if on_cpu else "cuda",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    search = [str(folder / "tests/support"), os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, search))
    verdicts = []
    passed = True
    for part in parts:
        print(f"\n== {part}", flush=True)
        start = time.monotonic()
        command = command_of(part, on_cpu)
        code = subprocess.run(command, cwd=folder, env=environment, check=False).returncode
        verdict = f"FAILED with code {code}" if code else "passed"
        place = "the CPU, not a GPU" if on_cpu else "the GPU"
        verdicts.append(f"{part}: {verdict} on {place}, in {time.monotonic() - start:.0f} s")
        passed &= code == 0
    print("", *verdicts, sep="\n")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(TESTS)}")
    parser.add_argument("--cpu", action="store_true", help="put the CPU in the GPU's place")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="unpack here, and leave the files")
    options = parser.parse_args()
    known = TESTS if options.cpu else TESTS + BENCHMARKS
    for part in options.parts:
        if part not in known:
            parser.error(f"cannot run {part}; choose among {', '.join(known)}")
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        return 0 if run_parts(options.parts or TESTS, folder, options.cpu) else 1


if __name__ == "__main__":
    sys.exit(main())

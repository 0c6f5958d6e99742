"""The trainers that compare.py times in turn. Between its turns, none uses a core."""

import abc
import contextlib
import os
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from measuring import BIN, HERE, largest_peak_mib, train, with_children
from workloads import WORKLOADS

QUIET = {"GLOO_SOCKET_IFNAME": "lo", "TF_CPP_MIN_LOG_LEVEL": "3", "JAX_PLATFORMS": "cpu"}
# By default glibc returns a step's large arrays to the system, and the next step faults them in
# again. Keeping them, on huge pages, more than doubles PyTorch's rate on `cnn`.
KEPT_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
# Each set-up has a peer of the shared scripts, and its environment.
PEER_SETUPS = {
    "torch": ("torch", KEPT_MEMORY),
    "compile": ("compile", KEPT_MEMORY),
    "ddp": ("ddp", KEPT_MEMORY),
    "keras": ("keras", KEPT_MEMORY),
    "keras, stock malloc": ("keras", {}),
    # The script waits for each step, so handing it to another thread only costs time.
    "jax": ("jax", KEPT_MEMORY | {"JAX_CPU_ENABLE_ASYNC_DISPATCH": "0"}),
}


class Contender(abc.ABC):
    def __init__(self) -> None:
        self.processes: list[subprocess.Popen[str]] = []

    @abc.abstractmethod
    def rate(self) -> float:
        """Trains for one turn, and returns the rows per second."""

    def peak_mib(self) -> float:
        return max((largest_peak_mib(process.pid) for process in self.processes), default=0)

    def close(self) -> None:
        self._signal(signal.SIGKILL)
        for process in self.processes:
            process.communicate()
        self.processes = []

    def _signal(self, number: int) -> None:
        """Each of lockstep's daemons leads a process group of its own."""
        for process in self.processes:
            for pid in with_children(process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(pid, number)

    def _start(self, command: Sequence[object], errors: int, variables: Mapping[str, str]) -> None:
        self.processes.append(
            subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env={**os.environ, **variables},
                process_group=0,
            )
        )


class Peer(Contender):
    """Stays warm, and is stopped between its turns. Only its training steps are timed."""

    def __init__(self, setup: str, workload: str, python: Path, folder: Path, seconds: float):
        super().__init__()
        peer, variables = PEER_SETUPS[setup]
        self._batch, self._log = WORKLOADS[workload].batch, folder / f"{setup}.log"
        self._seconds, self._steps = seconds, 0
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        program = [python, HERE / "peer_windows.py", WORKLOADS[workload].script(), peer, workload]
        with self._log.open("w") as log:
            for rank in range(2 if peer == "ddp" else 1):
                self._start([*program, rank, port], log.fileno(), QUIET | variables)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        self._signal(signal.SIGCONT)
        yield
        self._signal(signal.SIGSTOP)

    def _time(self, steps: int) -> float:
        answers = []
        for process in self.processes:
            print(steps, file=process.stdin, flush=True)
        for process in self.processes:
            assert process.stdout
            answers.append(float(process.stdout.readline() or sys.exit(self._log.read_text())))
        return max(answers)

    def rate(self) -> float:
        with self._turn():
            if not self._steps:
                self._time(3)
                self._steps = max(1, round(self._seconds / self._time(1)))
            # The first steps after a stop only fill the caches.
            self._time(self._steps // 4)
            seconds = self._time(self._steps)
        rate = self._steps * self._batch / seconds
        self._steps = max(1, round(self._steps * self._seconds / seconds))
        return rate


class Lockstep(Contender):
    """Epochs of the real `lockstep train`, with its daemons, shuffling and metrics.

    Each turn is a new run. One that was stopped would take a worker for slow, and move its lanes.
    """

    EPOCHS_IN_A_TURN = 3

    def __init__(self, job: Path, flags: Sequence[str], workload: str, seconds: float):
        super().__init__()
        # The guess need only be good enough to measure the rate by.
        batch, operations = WORKLOADS[workload].batch, WORKLOADS[workload].operations()
        probe = max(1, round(2e9 / (batch * operations)))
        rate = train(job, *flags, "--set=epochs=2", f"--set=steps_per_epoch={probe}")[0][-1]
        steps = seconds * rate / batch
        self._epochs = self.EPOCHS_IN_A_TURN if steps >= 2 * self.EPOCHS_IN_A_TURN else 1
        keys = ["epochs=100000", f"steps_per_epoch={max(1, round(steps / self._epochs))}"]
        self._command = [BIN / "lockstep", "train", job, *flags, *(f"--set={key}" for key in keys)]
        self._peak_mib = 0.0

    def _epoch(self) -> float:
        assert self.processes[0].stdout
        said = ""
        for line in self.processes[0].stdout:
            if line.startswith("epoch") and " step " not in line:
                return float(re.findall(r"([\d,]+) rows/s", line)[0].replace(",", ""))
            said += line
        sys.exit(said)

    def rate(self) -> float:
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            contextlib.closing(self),
        ):
            files = ["--state", folder, "-o", Path(folder) / "model"]
            self._start([*self._command, *files], subprocess.STDOUT, {"TMPDIR": folder})
            self._epoch()  # It only warms up.
            rates = [self._epoch() for _ in range(self._epochs)]
            self._peak_mib = super().peak_mib()
        return float(statistics.harmonic_mean(rates))

    def peak_mib(self) -> float:
        return self._peak_mib


class FirstEpoch(Contender):
    """The first epoch of a new run."""

    def __init__(self, job: Path, flags: Sequence[str]):
        super().__init__()
        self._command = (job, flags)

    def rate(self) -> float:
        return train(self._command[0], *self._command[1])[0][0]

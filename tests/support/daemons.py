"""A coordinator and its workers, as real processes on loopback."""

import os
import subprocess
import sys

from harness import BIN, ROOT, environment, lockstep, report, wait_for


class Cluster:
    """Owns its processes, and prints their logs when it ends, for a failed test's report."""

    def __init__(self, folder, address="127.0.0.1:0", quiet=False, flags=("--all-workers",)):
        """By default no worker is left spare, so that any can be made to fail holding lanes."""
        self.folder = folder
        self.state = folder / "state"
        self.address = address
        self.quiet = quiet
        self.flags = flags
        self.processes = []
        self.workers = {}
        folder.mkdir()

    def __enter__(self):
        self.start_coordinator()
        return self

    def __exit__(self, failure, *_):
        for process in self.processes:
            process.kill()
            process.wait()
        logs = {
            log.name: log.read_text(errors="replace") for log in sorted(self.folder.glob("*.log"))
        }
        for name, text in logs.items():
            if failure or not self.quiet:
                print(f"--- {name}\n{text[-20000:]}")
        assert not any("Sanitizer" in text or "runtime error" in text for text in logs.values())

    def spawn(self, program, name, *flags, prefix=(), **variables):
        with open(self.folder / f"{name}.log", "a") as log:
            process = subprocess.Popen(
                [*prefix, BIN / program, "--parent", str(os.getpid()), *map(str, flags)],
                stdout=log,
                stderr=log,
                env=environment(**variables),
            )
        self.processes.append(process)
        return process

    def start_coordinator(self, *flags, **variables):
        """On a free port at first, and on the same one ever after."""
        address_file = self.state / "address"
        address_file.unlink(missing_ok=True)
        self.coordinator = self.spawn(
            "lockstep-coordinator",
            "coordinator",
            "--listen",
            self.address,
            "--state",
            self.state,
            *self.flags,
            *flags,
            **variables,
        )
        wait_for(lambda: address_file.exists() or self.coordinator.poll() is not None)
        self.address = address_file.read_text().strip()

    def add_worker(self, *flags, threads=1, address=None, **variables):
        name = f"w{len(self.workers) + 1}"
        self.workers[name] = self.spawn(
            "lockstep-worker",
            name,
            "--coordinator",
            address or self.address,
            "--name",
            name,
            "--threads",
            threads,
            *flags,
            **variables,
        )
        return name

    def add_workers(self, count, *flags, **options):
        names = [self.add_worker(*flags, **options) for _ in range(count)]
        wait_for(lambda: set(names) <= set(self.attached()))
        return names

    def slow_address(self, seconds):
        """Leads to the coordinator, with that much delay each way."""
        command = [sys.executable, ROOT / "tests/support/slow_link.py", self.address, str(seconds)]
        self.processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        with self.processes[-1].stdout as output:
            return output.readline().strip()

    def attached(self):
        return {worker["name"]: worker for worker in self.report("workers")["workers"]}

    def command(self, *arguments, code=0):
        return lockstep(*arguments, "--coordinator", self.address, code=code)

    def report(self, *arguments, code=0):
        return report(*arguments, "--coordinator", self.address, code=code)

    def wait_until(self, run, condition):
        return wait_for(lambda: condition(seen := self.report("inspect", run)) and seen)

    def restart_coordinator(self, *flags, fault=None):
        self.coordinator.kill()
        self.coordinator.wait()
        self.start_coordinator(*flags, **({"LOCKSTEP_TEST_FAULT": fault} if fault else {}))

    def add_victim(self, fault):
        """A worker that fails at an exact moment: see common/os/fault_point.h."""
        return self.add_workers(1, LOCKSTEP_TEST_FAULT=fault)[0]

    def wait_for_fault(self, name):
        wait_for(lambda: "test fault" in (self.folder / f"{name}.log").read_text())

    def submit(self, *arguments):
        return self.report("submit", *arguments)["run"]

    def finish(self, run):
        return self.report("watch", run)


def incidents(run):
    return "\n".join(incident["text"] for incident in run["incidents"])

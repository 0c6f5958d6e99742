"""The daemons of `on_spark` and `on_ray` go on to the next port if they lose a race for one."""

import contextlib
import os
import signal
import threading

from harness import wait_for
from platforms import port_range, ports_of, workers_of

import lockstep
from lockstep._clusters.hosted import Request, hosting
from lockstep._clusters.worker_process import run_worker


class WorkerThreads:
    """Stands in for a platform, with two workers that start at the same moment."""

    error = None

    def __init__(self, setup):
        for _ in range(2):
            threading.Thread(target=self._run, args=(setup,), daemon=True).start()

    def _run(self, setup):
        with contextlib.suppress(lockstep.LockstepError):
            run_worker(setup, ["--threads=1"])

    def stop(self):
        pass


def test_a_port_that_is_taken_after_the_check_is_passed_over(monkeypatch):
    # Every port looks free beforehand, as if the first one were taken just after the look.
    monkeypatch.setattr("lockstep._clusters.port_range.is_taken", lambda *_: False)
    with port_range(free=3) as ports:
        request = Request(2, "kept", None, "/", ports)
        with hosting(
            lockstep.RayCluster, request, "127.0.0.1", "127.0.0.1", WorkerThreads
        ) as cluster:
            try:
                cluster._start_workers(2, 600, "a thread")
                assert ports_of(cluster) == list(ports[1:])
            finally:
                for pid in workers_of(cluster):
                    os.kill(pid, signal.SIGTERM)
                wait_for(lambda: not workers_of(cluster))

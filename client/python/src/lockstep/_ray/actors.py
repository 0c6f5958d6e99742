"""Runs each lockstep-worker inside a Ray actor, and replaces any actor that dies."""

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from lockstep._clusters.worker_process import WorkerSetup, run_worker

# Keeps a worker that fails as it starts from being replaced in a tight loop.
_PAUSE_SECONDS = 1


def _work(setup: WorkerSetup, name: str, workers: int, needs: Mapping[str, float]) -> None:
    """Runs in an actor."""
    import ray

    threads = math.ceil(needs["CPU"])
    flags = [f"--name={name}", f"--threads={threads}"]
    if "memory" in needs:
        flags.append(f"--max-memory={int(needs['memory'])}")
    else:
        neighbours = min(workers, int((os.cpu_count() or 1) / needs["CPU"]))
        flags.append(f"--memory-shares={max(neighbours, 1)}")
    run_worker(setup, flags, str(ray.get_gpu_ids()[0]) if "GPU" in needs else None)


def _no_shutdown() -> contextlib.AbstractContextManager[Any]:
    """Holds off `ray.shutdown`, during which a call from another thread ends the whole process."""
    import ray

    return getattr(ray._private.worker, "_connect_or_shutdown_lock", contextlib.nullcontext())


class WorkerActors:
    """The driver replaces actors itself, since Ray restarts none that `ray.kill` has ended."""

    def __init__(self, count: int, setup: WorkerSetup, needs: Mapping[str, float]) -> None:
        import ray

        # Ray sends a local class by value. So a node that lacks this package fails in the call,
        # with an error that says so, and not as an actor that has died.
        class LockstepWorker:
            def run(self, work: Any, *arguments: Any) -> None:
                work(*arguments)

        custom = dict(needs)
        self.error: str | None = None
        self._actor_class = ray.remote(
            num_cpus=custom.pop("CPU"),
            num_gpus=custom.pop("GPU", 0),
            memory=custom.pop("memory", None),
            resources=custom,
        )(LockstepWorker)
        self._count = count
        self._setup = setup
        self._needs = dict(needs)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            self._keep_running()
        except Exception as error:
            # Ray checks an actor's resources only when it is to start one.
            self._fail(f"Ray cannot run the workers' actors: {error}")

    def _fail(self, message: str) -> None:
        if message != self.error:
            print(f"lockstep: {message}", file=sys.stderr)
        self.error = message

    def _keep_running(self) -> None:
        import ray

        actors: dict[str, Any] = {}
        calls: dict[str, Future[None]] = {}
        # When each worker that does not run gets a new actor.
        due = {f"ray-{i}": 0.0 for i in range(1, self._count + 1)}
        while True:
            for name in [name for name in calls if calls[name].done()]:
                self._report(name, calls.pop(name).exception())
                due[name] = time.monotonic() + _PAUSE_SECONDS
            with _no_shutdown():
                if not ray.is_initialized():
                    return
                if self._stopping.is_set():
                    for actor in actors.values():
                        ray.kill(actor)
                    return
                for name in [name for name in due if due[name] <= time.monotonic()]:
                    if name in actors:
                        ray.kill(actors[name])
                    actors[name] = actor = self._actor_class.remote()
                    call = actor.run.remote(_work, self._setup, name, self._count, self._needs)
                    calls[name] = call.future()
                    del due[name]
            self._stopping.wait(0.1)

    def _report(self, name: str, error: BaseException | None) -> None:
        import ray

        if isinstance(error, ray.exceptions.RayActorError):
            print(f"lockstep: the actor of {name} has died, and is replaced", file=sys.stderr)
        elif error is not None:
            # The last line is the cause, below Ray's traceback.
            cause = str(getattr(error, "cause", error)).strip().rpartition("\n")[2]
            message = f"a worker's actor failed: {cause}"
            if "No module named 'lockstep" in cause:
                message += "; install this package on every node"
            self._fail(message)

"""Runs an estimator's job to its end, and leaves no run behind."""

import atexit
import contextlib
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lockstep._clusters.choice import choose_cluster
from lockstep._clusters.local import LocalCluster
from lockstep._epoch import Epoch
from lockstep._errors import LockstepError
from lockstep._fit import fit
from lockstep._model import Model
from lockstep._system.forks import no_fork
from lockstep._system.paths import private_folder


def train(data: Any, y: Any, keys: Mapping[str, Any]) -> tuple[Model, list[Epoch]]:
    """`keys` are keyword arguments of `lockstep.fit`."""
    keys = dict(keys)
    names_cluster = keys.get("coordinator") is not None or keys.get("state") is not None
    if not names_cluster and isinstance(choose_cluster(None, None, None, None), LocalCluster):
        with no_fork:
            keys["state"] = _state_folder()
        # This is how joblib shares out the cores among the processes of a search.
        if keys.get("threads") is None and os.environ.get("OMP_NUM_THREADS", "").isdecimal():
            keys["threads"] = int(os.environ["OMP_NUM_THREADS"])
    run = fit({}, data, y, **keys)
    try:
        return run.result(), run.history
    except BaseException:
        with contextlib.suppress(LockstepError):
            run.cancel()
        raise
    finally:
        with contextlib.suppress(LockstepError):
            run.delete()


@functools.cache
def _state_folder() -> Path:
    """One for all the fits of a process, so that they share its daemons."""
    stack = contextlib.ExitStack()
    # The cluster registers its own end later, so it stops before the folder goes.
    atexit.register(stack.close)
    return stack.enter_context(private_folder("lockstep-sklearn-"))

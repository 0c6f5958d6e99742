"""Keeps or removes the state folder of an `on_spark` or `on_ray` block when the block ends."""

import contextlib
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lockstep._proto import client_pb2
from lockstep._rpc.states import has_ended, is_active, state_of
from lockstep._system.paths import StrPath, absolute, local


def worth_keeping(runs: Sequence[client_pb2.Run], failed: bool) -> list[client_pb2.Run]:
    """The runs whose work would be lost with the folder.

    If the block `failed`, that includes finished runs, since it may not have saved their models.
    """
    unfinished = ("succeeded", "failed", "cancelled") if failed else ("failed",)
    return [
        run for run in runs if not has_ended(run) or (run.steps > 0 and state_of(run) in unfinished)
    ]


class KeptState:
    """The user's folder, or else a temporary one that only `discard` removes."""

    def __init__(self, given: StrPath | None, mirror: StrPath | None, platform: str) -> None:
        self._is_temporary = given is None
        self.mirror = None if mirror is None else absolute(mirror)
        prefix = f"lockstep-{platform}-"
        self.path = Path(tempfile.mkdtemp(prefix=prefix)) if given is None else local(given)
        self.is_kept = True

    def discard(self) -> None:
        if self._is_temporary:
            shutil.rmtree(self.path, ignore_errors=True)
            self.is_kept = False

    def keep(self) -> None:
        """Moves a temporary folder to the working directory if it can, to outlast a reboot."""
        if not self._is_temporary:
            return
        with contextlib.suppress(OSError):
            old, new = self.path, Path.cwd() / f".{self.path.name}"
            try:
                old.rename(new)
            except OSError:
                new.mkdir(0o700)
                try:
                    shutil.copytree(old, new, dirs_exist_ok=True)
                except BaseException:
                    shutil.rmtree(new, ignore_errors=True)
                    raise
            self.path = new
            shutil.rmtree(old, ignore_errors=True)

    def arguments(self) -> str:
        """Those with which a later block finds the runs. Empty if nothing keeps them."""
        return ", ".join(f"{key}={place!r}" for key, place in self._places().items())

    def _places(self) -> dict[str, str]:
        places = {"state": str(self.path) if self.is_kept else None, "mirror": self.mirror}
        return {key: place for key, place in places.items() if place is not None}

    def advice(self, runs: Sequence[client_pb2.Run] | None, call: str) -> str:
        """How to go on with `runs`, which are None if the coordinator could not list them.

        `call` is the start of the call that opened the block.
        """
        names = "the runs" if runs is None else ", ".join(run.id for run in runs)
        lines = [
            f"{next(iter(self._places().values()))} keeps {names}, with the checkpoints. To go on:",
            f"with lockstep.{call}, {self.arguments()}):",
        ]
        for run in runs or ():
            goes_on = is_active(run) or state_of(run) == "succeeded"
            lines.append(
                f"    lockstep.attach({run.id!r}){'' if goes_on else '.resume()'}.result()"
            )
        if runs is None:
            lines.append("    print(lockstep.runs())")
        return "\n    ".join(lines)

"""Holds a large model file open, so that its bytes need not be in this process's memory."""

import mmap
import os
import weakref
from pathlib import Path

from lockstep._errors import BadInputError

# From this size on, lockstep maps a model file, and checks each part only as it is read.
LARGE_BYTES = 64 << 20


class MappedFile:
    """It outlasts the file's removal or replacement, but not a write into it."""

    def __init__(self, path: Path, name: str) -> None:
        """Messages call the file `name`."""
        self._name = name
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._opened_as = self._state()

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        return bytes, (bytes(self.view()),)

    def path(self) -> Path:
        """One by which this process and its children can open it."""
        if self._state() != self._opened_as:
            raise BadInputError(
                f"{self._name} was overwritten while in use; load it again, and replace such a "
                "file by renaming a new one to its name"
            )
        return Path(f"/proc/{os.getpid()}/fd/{self._descriptor}")

    def view(self) -> memoryview:
        with self.path().open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def _state(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns


def view_of(contents: bytes | MappedFile) -> memoryview:
    return memoryview(contents) if isinstance(contents, bytes) else contents.view()

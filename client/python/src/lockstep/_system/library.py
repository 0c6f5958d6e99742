"""Binds liblockstep, which predicts within this process. Its header is lockstep.h.

ctypes releases the GIL for each call, so threads predict side by side.
"""

import ctypes
import functools
import json
import os
import warnings
import weakref
from pathlib import Path
from typing import Any

import pyarrow as pa

from lockstep._errors import BadInputError, LockstepError, LockstepWarning, ProgramNotFoundError
from lockstep._system.forks import native_calls
from lockstep._system.programs import find_program

# The LockstepFlags.
PROBABILITIES, ENCODED, FORECAST = 1, 2, 4
_BAD_INPUT = 2

# Room for an ArrowSchema or an ArrowArray.
_ArrowStruct = ctypes.c_int64 * 10
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Options(ctypes.Structure):
    _fields_ = (
        ("flags", ctypes.c_uint32),
        ("threads", ctypes.c_int32),
        ("prediction_column", ctypes.c_char_p),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    """Takes it from beside the programs, so that both give the same bits."""
    path = Path(find_program()).resolve().parents[1] / "lib" / "liblockstep.so.1"
    try:
        library = ctypes.CDLL(os.fspath(path))
    except OSError as error:
        raise ProgramNotFoundError(
            f"cannot load lockstep's library ({error}); it belongs in lib/, beside the programs' "
            "folder. Install the wheel that `./dev package` makes, or run `./dev build` again"
        ) from None
    pointer, text, size = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t
    library.lockstep_open_bytes.argtypes = (text, size, text, pointer, pointer)
    library.lockstep_predict_stream.argtypes = (pointer,) * 6
    library.lockstep_predict_json.argtypes = (pointer, pointer, text, size, *(pointer,) * 3)
    library.lockstep_describe.restype = text
    library.lockstep_close.restype = library.lockstep_free.restype = None
    return library


def _notes_of(status: int, message: ctypes.c_char_p) -> list[str]:
    """Frees the message, and raises it if the call has failed."""
    text = (message.value or b"").decode(errors="replace")
    _library().lockstep_free(message)
    if status != 0:
        raise (BadInputError if status == _BAD_INPUT else LockstepError)(text)
    return text.split("\n")


def _close(handle: ctypes.c_void_p, process: int) -> None:
    # A forked child lacks the threads that closing would wait for.
    if os.getpid() == process:
        _library().lockstep_close(handle)


class NativeModel:
    """A model that the library has opened. Any thread of the same process may use it."""

    def __init__(self, contents: bytes, name: str) -> None:
        """Messages call the file `name`."""
        self.process = os.getpid()
        self._handle, message = ctypes.c_void_p(), ctypes.c_char_p()
        # By the arguments of `predict`, the options and the schema of the result.
        self._calls: dict[tuple[int, int, str], tuple[Any, pa.Schema]] = {}
        with native_calls:
            status = _library().lockstep_open_bytes(
                contents,
                len(contents),
                os.fsencode(name),
                ctypes.byref(self._handle),
                ctypes.byref(message),
            )
        _notes_of(status, message)
        # At exit, a daemon thread may still be predicting.
        weakref.finalize(self, _close, self._handle, self.process).atexit = False

    def describe(self) -> dict[str, Any]:
        return dict(json.loads(_library().lockstep_describe(self._handle)))

    def predict(
        self, rows: pa.Table | bytes, flags: int, threads: int, column: str
    ) -> pa.RecordBatch:
        """`rows` is a table, or JSON. Notes on them become warnings."""
        key = (flags, threads, column)
        options, schema = self._calls.get(key) or (
            ctypes.byref(_Options(flags, threads, column.encode())),
            None,
        )
        result, message = _ArrowStruct(), ctypes.c_char_p()
        described = _ArrowStruct() if schema is None else None
        outputs = (described, result, ctypes.byref(message))
        with native_calls:
            if isinstance(rows, bytes):
                call = _library().lockstep_predict_json
                status = call(self._handle, options, rows, len(rows), *outputs)
            else:
                capsule = rows.__arrow_c_stream__()
                stream = _capsule_pointer(capsule, b"arrow_array_stream")
                status = _library().lockstep_predict_stream(self._handle, options, stream, *outputs)
        notes = _notes_of(status, message) if status or message else ()
        if described is not None:
            schema = pa.Schema._import_from_c(ctypes.addressof(described))
            self._calls[key] = options, schema
        batch = pa.RecordBatch._import_from_c(ctypes.addressof(result), schema)
        for note in notes:
            warnings.warn(note, LockstepWarning, stacklevel=4)
        return batch

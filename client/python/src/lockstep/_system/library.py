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
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lockstep._errors import BadInputError, LockstepError, LockstepWarning, ProgramNotFoundError
from lockstep._system.forks import native_calls
from lockstep._system.mapped_file import MappedFile
from lockstep._system.programs import find_program

# The LockstepFlags.
PROBABILITIES, ENCODED, FORECAST = 1, 2, 4
_BAD_INPUT = 2

# Room for an ArrowSchema, which only PyArrow reads.
_ArrowSchema = ctypes.c_int64 * 9
_NUMPY_TYPES: dict[pa.DataType, np.dtype[Any]] = {
    pa.float32(): np.dtype(np.float32),
    pa.float64(): np.dtype(np.float64),
}
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Options(ctypes.Structure):
    _fields_ = (
        ("flags", ctypes.c_uint32),
        ("threads", ctypes.c_int32),
        ("prediction_column", ctypes.c_char_p),
        ("layer", ctypes.c_char_p),
    )


class _ArrowArray(ctypes.Structure):
    pass


_ArrowArray._fields_ = (
    *(
        (name, ctypes.c_int64)
        for name in ("length", "null_count", "offset", "n_buffers", "n_children")
    ),
    ("buffers", ctypes.POINTER(ctypes.c_void_p)),
    ("children", ctypes.POINTER(ctypes.POINTER(_ArrowArray))),
    ("dictionary", ctypes.c_void_p),
    ("release", ctypes.PYFUNCTYPE(None, ctypes.c_void_p)),
    ("private_data", ctypes.c_void_p),
)


class _Call(NamedTuple):
    """What is the same in all the calls with the same options."""

    options: Any
    schema: pa.Schema
    # Set if the result is a single column of numbers.
    numbers: np.dtype[Any] | None


def _take_numbers(result: _ArrowArray, kind: np.dtype[Any]) -> npt.NDArray[Any] | None:
    """Copies and releases a result of one column, unless that has nulls."""
    column = result.children[0][0]
    if column.null_count or column.offset or not column.length:
        return None
    stored = (ctypes.c_char * (column.length * kind.itemsize)).from_address(column.buffers[1])
    numbers = np.frombuffer(bytearray(stored), kind)
    result.release(ctypes.addressof(result))
    return numbers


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
    library.lockstep_open.argtypes = (text, pointer, pointer)
    library.lockstep_open_bytes.argtypes = (text, size, text, pointer, pointer)
    library.lockstep_predict_stream.argtypes = (pointer,) * 6
    library.lockstep_predict_json.argtypes = (pointer, pointer, text, size, *(pointer,) * 3)
    library.lockstep_describe.restype = text
    library.lockstep_close.restype = library.lockstep_free.restype = None
    return library


def _close(handle: ctypes.c_void_p, process: int) -> None:
    # A forked child lacks the threads that closing would wait for.
    if os.getpid() == process:
        _library().lockstep_close(handle)


class NativeModel:
    """A model that the library has opened. Any thread of the same process may use it."""

    def __init__(self, contents: bytes | MappedFile, name: str) -> None:
        """Messages call the file `name`."""
        self.process = os.getpid()
        self._handle, message = ctypes.c_void_p(), ctypes.c_char_p()
        self._calls: dict[tuple[int, int, str, str | None], _Call] = {}
        self._name = name
        self._opened_as = name if isinstance(contents, bytes) else os.fspath(contents.path())
        path = os.fsencode(self._opened_as)
        outputs = (ctypes.byref(self._handle), ctypes.byref(message))
        with native_calls:
            if isinstance(contents, bytes):
                status = _library().lockstep_open_bytes(contents, len(contents), path, *outputs)
            else:
                status = _library().lockstep_open(path, *outputs)
        self._notes_of(status, message)
        # At exit, a daemon thread may still be predicting.
        closer = weakref.finalize(self, _close, self._handle, self.process)
        closer.atexit = False  # type: ignore[misc]

    def describe(self) -> dict[str, Any]:
        return dict(json.loads(_library().lockstep_describe(self._handle)))

    def predict(
        self,
        rows: pa.Table | bytes,
        flags: int,
        threads: int,
        column: str,
        as_numbers: bool,
        layer: str | None,
    ) -> Any:
        """Takes a table or JSON, and returns a record batch. Notes on the rows become warnings.

        With `as_numbers`, a result that is just a number for each row comes as a NumPy array. For
        one row, the way through PyArrow would take as long as the prediction.
        """
        known = self._calls.get(key := (flags, threads, column, layer))
        if known:
            options = known.options
        else:
            layer_name = None if layer is None else layer.encode()
            options = ctypes.byref(_Options(flags, threads, column.encode(), layer_name))
        described = None if known else _ArrowSchema()
        result, message = _ArrowArray(), ctypes.c_char_p()
        outputs = (described, ctypes.addressof(result), ctypes.addressof(message))
        with native_calls:
            if isinstance(rows, bytes):
                call = _library().lockstep_predict_json
                status = call(self._handle, options, rows, len(rows), *outputs)
            else:
                capsule = rows.__arrow_c_stream__()
                stream = _capsule_pointer(capsule, b"arrow_array_stream")
                status = _library().lockstep_predict_stream(self._handle, options, stream, *outputs)
        notes = self._notes_of(status, message) if status or message else ()
        if known is None:
            assert described is not None
            schema = pa.Schema._import_from_c(ctypes.addressof(described))
            numbers = _NUMPY_TYPES.get(schema.types[0]) if len(schema) == 1 else None
            known = self._calls[key] = _Call(options, schema, numbers)
        taken = None
        if as_numbers and known.numbers is not None:
            taken = _take_numbers(result, known.numbers)
        if taken is None:
            taken = pa.RecordBatch._import_from_c(ctypes.addressof(result), known.schema)
        for note in notes:
            warnings.warn(note, LockstepWarning, stacklevel=4)
        return taken

    def _notes_of(self, status: int, message: ctypes.c_char_p) -> list[str]:
        """Frees the message, and raises it if the call has failed."""
        text = (message.value or b"").decode(errors="replace").replace(self._opened_as, self._name)
        _library().lockstep_free(message)
        if status != 0:
            raise (BadInputError if status == _BAD_INPUT else LockstepError)(text)
        return text.split("\n")

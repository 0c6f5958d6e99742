"""The parts of liblockstep's C API that the Python package does not call."""

import ctypes
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BIN, lockstep, report
from tables import table

OK, BAD_INPUT = 0, 2


class Options(ctypes.Structure):
    _fields_ = (
        ("flags", ctypes.c_uint32),
        ("threads", ctypes.c_int32),
        ("name", ctypes.c_char_p),
        ("layer", ctypes.c_char_p),
    )


@pytest.fixture
def library():
    return ctypes.CDLL(str(BIN.parent / "lib" / "liblockstep.so.1"))


@pytest.fixture
def model(library):
    lockstep("train", "sold.yaml")
    handle = ctypes.c_void_p()
    assert library.lockstep_open(b"sold.safetensors", ctypes.byref(handle), None) == OK
    yield handle
    library.lockstep_close(handle)


def predict(library, model, rows, options=None):
    """Returns the status, and the result or the message."""
    schema, array, result_schema, result = structs = [(ctypes.c_int64 * 10)() for _ in range(4)]
    rows._export_to_c(ctypes.addressof(array), ctypes.addressof(schema))
    message = ctypes.c_char_p()
    options = options and ctypes.byref(options)
    status = library.lockstep_predict(model, options, *structs, ctypes.byref(message))
    # These are the places of `release`, which is null once a structure has been released.
    assert (schema[7], array[8]) == (0, 0)
    text = message.value
    library.lockstep_free(message)
    if status != OK:
        return status, text.decode()
    return status, pa.RecordBatch._import_from_c(*map(ctypes.addressof, (result, result_schema)))


def test_a_record_batch_gives_the_commands_columns(library, model):
    flags = ["--keep-none", "--probabilities", "--encoded", "--prediction-column=guess"]
    lockstep("predict", "sold.safetensors", "sales.csv", *flags, "-o", "expected.parquet")
    (rows,) = table().slice(7).to_batches()
    status, result = predict(library, model, rows, Options(3, 1, b"guess"))
    assert status == OK
    assert result.to_pylist() == pq.read_table("expected.parquet").slice(7).to_pylist()

    library.lockstep_describe.restype = ctypes.c_char_p
    described, inspected = (
        json.loads(library.lockstep_describe(model)),
        report("inspect", "sold.safetensors"),
    )
    assert described["features"] == ["size", "age", "shop"]
    for key in ("name", "digest", "input_shape"):
        assert described[key] == inspected[key]


def test_mistakes_are_refused_and_the_rows_released(library, model):
    (rows,) = table().to_batches()
    for handle, data, options, message in [
        (None, rows, None, "must not be NULL"),
        (model, pa.array([1.0]), None, "is no Arrow record batch"),
        (model, rows.drop_columns("age"), None, 'has no column "age"'),
        (model, rows, Options(flags=8), "flags: has one that this lockstep lacks"),
        (model, rows, Options(flags=4), "forecast: the model is not one of a time series"),
        (model, rows, Options(flags=1, layer=b"dense"), "layer: gives that layer's values alone"),
        (model, rows, Options(threads=-1), "threads: must not be negative"),
        (model, rows, Options(1, 0, b"probability_no"), "another new column is called"),
    ]:
        status, text = predict(library, handle, data, options)
        assert status == BAD_INPUT and message in text

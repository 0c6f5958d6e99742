"""Turns the images that Python may hold into the two forms that lockstep reads: bytes and paths."""

import io
import os
import re
import struct
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lockstep._data.tables import Array, comes_from, is_record, is_records
from lockstep._errors import BadInputError
from lockstep._job import Job
from lockstep._proto import plan_pb2
from lockstep._system.paths import is_url

_IMAGE_NAME = re.compile(r"\.(jpe?g|jpe|jfif|png)$", re.IGNORECASE)
# By the number of channels: grey, grey with alpha, RGB and RGBA.
_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


class ImageInputs:
    """The inputs of a job or a model that are images."""

    def __init__(self, columns: Mapping[str, str], inputs: int, coloured: bool = False) -> None:
        """`columns` has the column of each such input by its name, of `inputs` in all."""
        self.columns = set(columns.values())
        self._coloured = coloured
        self._keys = self.columns | set(columns)
        self._only_column = next(iter(self.columns)) if columns and inputs == 1 else None

    @classmethod
    def of_job(cls, job: Job) -> "ImageInputs":
        inputs = job.get("inputs")
        if not isinstance(inputs, dict):
            inputs = {"image": {"image": job.get("image")}}
        columns = {name: image_column(spec) for name, spec in inputs.items()}
        return cls({name: column for name, column in columns.items() if column}, len(inputs))

    @classmethod
    def of_model(cls, encoding: plan_pb2.Encoding) -> "ImageInputs":
        columns = {
            encoding.inputs[each.input].name if encoding.inputs else each.column: each.column
            for each in encoding.features
            if each.HasField("image")
        }
        coloured = all(each.image.channels == 3 for each in encoding.features)
        return cls(columns, len(encoding.inputs) or 1, coloured)

    def plain(self, data: Any) -> Any:
        """The same data, with each image as bytes or a path. Bare images get their column."""
        if not self.columns:
            return data
        if is_records(data):
            return [self._plain_record(row) for row in data]
        if isinstance(data, Mapping):
            if any(_is_image(data.get(column)) for column in self.columns) or is_record(data):
                return [self._plain_record(data)]
            return {
                k: _column(v, f"data[{k!r}]") if k in self._keys else v for k, v in data.items()
            }
        if comes_from(data, "pandas") and data.ndim == 2:
            own = [n for n in data.columns if n in self.columns and data[n].dtype == object]
            return data.assign(**{n: _cells(data[n], f"data[{n!r}]") for n in own})
        if self._only_column is not None and _is_image(data):
            return {self._only_column: _column([data], "data")}
        if self._only_column is not None and _are_images(data):
            if self._coloured and isinstance(data, np.ndarray) and data.shape[:-2] == (3,):
                raise BadInputError(
                    f"data: {list(data.shape)} may be one image with its channels first, or three "
                    "grey ones; pass data.transpose(1, 2, 0) or list(data)"
                )
            return {self._only_column: _column(data, "data")}
        return data

    def anchored(self, table: pa.Table) -> pa.Table:
        """Makes relative paths absolute, since those in a file would start in its folder."""
        for index, field in enumerate(table.schema):
            if field.name in self.columns and _holds_strings(field.type):
                paths = [path and _absolute(path) for path in table.column(index).to_pylist()]
                table = table.set_column(index, field.name, pa.array(paths, pa.string()))
        return table

    def _plain_record(self, row: Mapping[Any, Any]) -> dict[Any, Any]:
        return {k: _cell(v, f"data[{k!r}]") if k in self.columns else v for k, v in row.items()}


def image_column(spec: Any) -> str | None:
    """The column that the keys of one input name as an image."""
    image = spec.get("image") if isinstance(spec, dict) else None
    if isinstance(image, dict):
        return str(image.get("column", "image"))
    return None if image is None else str(image)


def _holds_strings(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return not pa.types.is_nested(kind) and "string" in str(kind)


def _absolute(path: str) -> str:
    return path if is_url(path) or path.startswith("file:") else os.path.abspath(path)


def _is_image(value: Any) -> bool:
    """Whether it is one image. An array of three axes may also be several grey ones."""
    if isinstance(value, str | os.PathLike):
        path = os.fspath(value)
        is_glob = re.search(r"[*?[]", path) and not os.path.exists(path)
        return bool(_IMAGE_NAME.search(path)) and not is_glob
    if isinstance(value, np.ndarray):
        return value.ndim == 2 or (value.ndim == 3 and value.shape[-1] in _PNG_COLOUR_TYPES)
    return isinstance(value, bytes | bytearray | memoryview) or comes_from(value, "PIL")


def _are_images(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return any(map(_is_image, data))
    if isinstance(data, np.ndarray):
        return not data.dtype.names
    return isinstance(data, pa.Array | pa.ChunkedArray) or comes_from(data, "pandas")


def _column(values: Any, place: str) -> Any:
    if isinstance(values, list | tuple | np.ndarray) or comes_from(values, "pandas"):
        return pa.array(_cells(values, place), from_pandas=True)
    return values


def _cells(values: Collection[Any], place: str) -> list[Any]:
    cells = [_cell(value, place) for value in values]
    if not any(isinstance(cell, bytes) for cell in cells):
        return cells
    # Arrow would take the paths among bytes for bytes too.
    try:
        return [Path(cell).read_bytes() if isinstance(cell, str) else cell for cell in cells]
    except OSError as error:
        raise BadInputError(f"{place}: cannot read {error.filename}: {error.strerror}") from None


def _cell(value: Any, place: str) -> Any:
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, np.ndarray):
        return _png_of(value, place)
    if comes_from(value, "PIL"):
        file = io.BytesIO()
        is_kept = value.mode in ("L", "I;16")
        picture = value if is_kept else value.convert("RGB")
        picture.save(file, "PNG", compress_level=1, exif=value.getexif())
        return file.getvalue()
    return value


def _png_of(pixels: Array, place: str) -> bytes:
    if pixels.dtype != np.uint8 or not _is_image(pixels) or pixels.size == 0:
        raise BadInputError(
            f"{place}: an image as an array must be uint8 [height, width] or [height, width, "
            f"channels], but one is {pixels.dtype} {list(pixels.shape)}; convert it"
        )

    def chunk(content: bytes) -> bytes:
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    height, width, channels = np.atleast_3d(pixels).shape
    header = struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOUR_TYPES[channels], 0, 0, 0)
    # Each row starts with its filter, which is 0 for none.
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0))).tobytes()
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows, 1), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))

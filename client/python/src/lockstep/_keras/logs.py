"""Honours CSVLogger and TensorBoard: writes each epoch's metrics under Keras's names."""

import os
import struct
import time
import types
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lockstep._epoch import Epoch
from lockstep._keras.described import refuse
from lockstep._proto import client_pb2
from lockstep._system.paths import is_url
from lockstep._watching.link import RunLink


def _logs(epoch: Epoch, names: Mapping[str, str]) -> dict[str, float]:
    return {name: epoch.metrics[own] for name, own in names.items() if own in epoch.metrics}


def _local(path: Any, place: str) -> Path:
    if is_url(os.fspath(path)):
        refuse(place, f"{os.fspath(path)!r} is not supported; give a local path")
    return Path(path).absolute()


class CsvLog:
    """A listener that has a CSVLogger like the user's write the file."""

    def __init__(self, callback: Any, names: Mapping[str, str], has_rate: bool) -> None:
        """Keras logs the learning rate if a callback that sets it comes earlier."""
        self._path = _local(callback.filename, "callback CSVLogger")
        if not self._path.parent.is_dir():
            refuse("callback CSVLogger", f"there is no folder {self._path.parent}; create it")
        self._kind, self._separator, self._appends = type(callback), callback.sep, callback.append
        self._names = names
        is_keras2 = hasattr(callback, "_supports_tf_logs")
        self._rate_key = None if not has_rate else "lr" if is_keras2 else "learning_rate"

    def on_change(self, link: RunLink, view: client_pb2.Run, epochs: Sequence[Epoch]) -> None:
        if not epochs:
            return
        logger = self._kind(str(self._path), self._separator, self._appends)
        self._appends = True
        logger.set_model(types.SimpleNamespace(stop_training=False))
        logger.on_train_begin()
        try:
            for epoch in epochs:
                rate = {self._rate_key: epoch.learning_rate} if self._rate_key else {}
                logger.on_epoch_end(epoch.number - 1, _logs(epoch, self._names) | rate)
        finally:
            logger.on_train_end()


class EventLog:
    """A listener that writes TensorBoard's files as Keras lays them out. It needs no TensorFlow."""

    def __init__(self, folder: Any, names: Mapping[str, str]) -> None:
        self._folder = _local(folder, "callback TensorBoard")
        self._file_name = f"events.out.tfevents.{int(time.time())}.lockstep.{uuid.uuid4().hex[:8]}"
        self._names = names

    def on_change(self, link: RunLink, view: client_pb2.Run, epochs: Sequence[Epoch]) -> None:
        for epoch in epochs:
            logs = _logs(epoch, self._names) | {"learning_rate": epoch.learning_rate}
            validation = {k[4:]: logs.pop(k) for k in list(logs) if k.startswith("val_")}
            for part, values in (("train", logs), ("validation", validation)):
                if values:
                    self._append(self._folder / part / self._file_name, epoch.number - 1, values)

    @staticmethod
    def _append(path: Path, step: int, values: Mapping[str, float]) -> None:
        """The numbers here are the fields of TensorBoard's messages Event, Summary and Value."""
        now = b"\x09" + struct.pack("<d", time.time())
        summary = b"".join(
            _field(1, _field(1, f"epoch_{name}".encode()) + b"\x15" + struct.pack("<f", value))
            for name, value in values.items()
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            if file.tell() == 0:
                file.write(_record(now + _field(3, b"brain.Event:2")))
            file.write(_record(now + b"\x10" + _varint(step) + _field(5, summary)))


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, contents: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(contents)) + contents


def _record(event: bytes) -> bytes:
    """A TFRecord is the event's length and then its bytes, each followed by its masked CRC32C."""
    return b"".join(part + _checksum(part) for part in (struct.pack("<Q", len(event)), event))


def _checksum(contents: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in contents:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

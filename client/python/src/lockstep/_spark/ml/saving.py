"""Saves and loads a stage as Spark's metadata, and a few files beside it. None is a pickle."""

import posixpath
from pathlib import Path
from typing import Any, Self

from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)

from lockstep._errors import BadInputError
from lockstep._spark.files import get_file, put_file
from lockstep._system.programs import scratch_folder

_FORMAT = 1


class Saved(MLReadable, MLWritable):  # type: ignore[misc]
    """A stage that a `Pipeline` or a `CrossValidator` can save."""

    def write(self) -> Any:
        return _Writer(self)

    @classmethod
    def read(cls) -> Any:
        return _Reader(cls)

    def _store(self, folder: Path) -> dict[str, Any]:
        """Writes its files to the local `folder`, and returns the rest in JSON's types."""
        raise NotImplementedError

    @classmethod
    def _restore(cls, folder: Path, stored: dict[str, Any]) -> Self:
        """Reverses `_store`."""
        raise NotImplementedError


class _Writer(MLWriter):  # type: ignore[misc]
    def __init__(self, stage: Saved) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        with scratch_folder() as folder:
            # A stage that cannot be saved must not cost the one that it would overwrite.
            stored = self._stage._store(folder)
            if self.shouldOverwrite:
                self._handleOverwrite(path)
            files = sorted(file.name for file in folder.iterdir())
            own = {"format": _FORMAT, "files": files, "stage": stored}
            # This comes first, because it refuses a path that is in use.
            DefaultParamsWriter.saveMetadata(self._stage, path, self.sc, {"lockstep": own}, {})
            for name in files:
                put_file(self.sparkSession, folder / name, posixpath.join(path, name))


class _Reader(MLReader):  # type: ignore[misc]
    def __init__(self, kind: type[Saved]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Saved:
        metadata = DefaultParamsReader.loadMetadata(path, self.sc)
        if metadata["class"] != f"{self._kind.__module__}.{self._kind.__name__}":
            raise BadInputError(f"{path}: holds a {metadata['class']}; load it with that class")
        own = metadata["lockstep"]
        if own["format"] > _FORMAT:
            raise BadInputError(f"{path}: is newer than this package; upgrade lockstep-trainer")
        with scratch_folder() as folder:
            for name in own["files"]:
                get_file(self.sparkSession, posixpath.join(path, name), folder / Path(name).name)
            stage = self._kind._restore(folder, own["stage"])
        stage._resetUid(metadata["uid"])
        return stage

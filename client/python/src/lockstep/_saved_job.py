"""Defines `job`, which makes a job of a model, to be saved and sent from elsewhere."""

import contextlib
import json
import os
import shutil
import weakref
from pathlib import Path
from typing import Any

import yaml

from lockstep._arguments import with_own_names
from lockstep._errors import BadInputError
from lockstep._job import JOB_FILE
from lockstep._preparing import check_arguments, is_keras, prepare
from lockstep._system.paths import StrPath, local, replacing
from lockstep._system.programs import scratch_folder

# The start of a saved job's first line.
_MARK = "# Saved by lockstep.job, with the files "


class _Dumper(yaml.SafeDumper):
    """Gives each node and each weight of a graph one line."""

    def represent_dict(self, data: Any) -> yaml.MappingNode:
        is_line = "op" in data or {"name", "shape"} <= set(data)
        return self.represent_mapping("tag:yaml.org,2002:map", data, is_line or None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(dict, _Dumper.represent_dict)


class Job:
    """A job with its first weights and any data that was in memory. `lockstep.job` makes one."""

    __module__ = "lockstep"

    def __init__(self, keys: dict[str, Any], folder: Path, cleanup: contextlib.ExitStack) -> None:
        self._keys, self._folder = keys, folder
        weakref.finalize(self, cleanup.close)

    def save(self, folder: StrPath) -> None:
        """Writes job.yaml and the files that it names into a folder, which may be moved.

        It replaces what an earlier `save` wrote there, and refuses to replace anything else.
        """
        target, files = local(folder), set[str]()
        keys, earlier = self._relative(self._keys, files), _saved_in(target)
        for name in sorted({JOB_FILE, *files} - earlier):
            if os.path.lexists(target / name):
                raise BadInputError(
                    f"{target / name}: exists, and is no part of a saved job; choose another folder"
                )
        target.mkdir(parents=True, exist_ok=True)
        # With the list in place first, a save that is cut off can be repeated.
        head = f"{_MARK}{json.dumps(sorted(files | earlier))}\n"
        _write(target / JOB_FILE, head)
        for name in files:
            if (source := self._folder / name).is_dir():
                shutil.rmtree(target / name, ignore_errors=True)
                shutil.copytree(source, target / name)
            else:
                with replacing(target / name) as partial:
                    shutil.copyfile(source, partial)
        text = yaml.dump(keys, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)
        _write(target / JOB_FILE, head + text)

    def _relative(self, value: Any, files: set[str]) -> Any:
        """Names the job's own files by their place in its folder, and adds those to `files`."""
        if isinstance(value, dict):
            return {key: self._relative(each, files) for key, each in value.items()}
        if isinstance(value, list):
            return [self._relative(each, files) for each in value]
        if isinstance(value, str) and value.startswith(f"{self._folder}/"):
            files.add(value := str(Path(value).relative_to(self._folder)))
        return value


def _saved_in(folder: Path) -> set[str]:
    """The files that an earlier `save` wrote."""
    with contextlib.suppress(OSError, ValueError), open(folder / JOB_FILE, "rb") as file:
        if (line := file.readline().decode()).startswith(_MARK):
            return {JOB_FILE, *json.loads(line.removeprefix(_MARK))}
    return set()


def _write(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def job(
    model: Any,
    data: Any = None,
    y: Any = None,
    *,
    spark_folder: StrPath | None = None,
    **job_keys: Any,
) -> Job:
    """Makes the job that `fit` would run, and starts nothing. `job(...).save(FOLDER)` writes it.

    `lockstep submit FOLDER` then sends it from any machine, without PyTorch or Keras.

    Args:
        model: A PyTorch module, a compiled Keras model or its file, or a job as a dict.
        data: As for `fit`. Data in memory is saved with the job, and paths stay as they are.
        y: As for `fit`.
        spark_folder: As for `fit`.
        **job_keys: As for `fit`.
    """
    if isinstance(model, str | os.PathLike) and not is_keras(model):
        raise BadInputError(f"{os.fspath(model)}: is a job already; give job() a model or a dict")
    data, _ = with_own_names(job_keys, data, True)
    check_arguments(model, job_keys, ["data", "y", "spark_folder"])
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        keys = prepare(model, data, y, job_keys, None, folder, spark_folder).job.as_dict()
        return Job(keys, folder, stack.pop_all())

"""Saves, logs and loads models, with the functions that MLflow's own flavors have.

`lockstep export` writes the folder. `save_model` adds only what the program cannot know.
"""

import os
import platform
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mlflow
import mlflow.models
import mlflow.models.utils
import yaml

from lockstep._errors import BadInputError
from lockstep._model import Model, load
from lockstep._system.paths import StrPath, local
from lockstep._system.programs import run_program, scratch_folder
from lockstep.mlflow._pyfunc import PyfuncModel

FLAVOR_NAME = "lockstep"
_DISTRIBUTION = "lockstep-trainer"


def save_model(
    model: Model,
    path: StrPath,
    *,
    probabilities: bool = False,
    prediction_column: str = "prediction",
    wheel: StrPath | None = None,
    extra_pip_requirements: Sequence[str] = (),
    signature: Any = None,
    input_example: Any = None,
    metadata: Mapping[str, Any] | None = None,
    mlflow_model: Any = None,
) -> None:
    """Writes the model as MLflow's folder.

    Args:
        model: From `Run.result` or `lockstep.load`.
        path: A local folder that is new or empty, or that holds an earlier export and no more.
        probabilities: Whether a request gets each class's probability without asking for it.
        prediction_column: What to call the prediction.
        wheel: A wheel of lockstep-trainer, which goes into the folder and its requirements.
        extra_pip_requirements: More lines for its requirements.
        signature: A `ModelSignature` in place of lockstep's. It keeps lockstep's `params`,
            unless it has some.
        input_example: A few rows, which MLflow stores and shows.
        metadata: Anything else for MLmodel to hold.
        mlflow_model: The `mlflow.models.Model` to fill in. `log_model` passes one.
    """
    _check_is_model(model)
    check_wheel(wheel)
    if isinstance(extra_pip_requirements, str):
        raise BadInputError("extra_pip_requirements: takes a list, with one requirement in each")
    folder = local(path)
    with scratch_folder() as scratch:
        model.save(scratch / "model.safetensors")
        run_program(
            "export",
            scratch / "model.safetensors",
            format="mlflow",
            output=folder,
            probabilities=probabilities,
            prediction_column=prediction_column,
        )
    _set_requirements(folder, wheel, extra_pip_requirements)

    exported = mlflow.models.Model.load(str(folder))
    _keep_text_classes(model, exported)
    exported.flavors["python_function"]["python_version"] = platform.python_version()
    described = mlflow.models.Model() if mlflow_model is None else mlflow_model
    for name, settings in exported.flavors.items():
        described.add_flavor(name, **settings)
    chosen = signature or exported.signature
    described.signature = mlflow.models.ModelSignature(
        chosen.inputs, chosen.outputs, chosen.params or exported.signature.params
    )
    if metadata is not None:
        described.metadata = dict(metadata)
    mlflow.models.utils._save_example(described, input_example, str(folder))
    described.save(str(folder / "MLmodel"))


def log_model(model: Model, name: str = "model", **options: Any) -> Any:
    """Logs the model to the active MLflow run, if there is one, and returns its `ModelInfo`.

    It takes the options of `save_model`, and those that MLflow's flavors share, such as
    `registered_model_name`, `run_id`, `tags` and `step`.
    """
    _check_is_model(model)
    return mlflow.models.Model.log(
        artifact_path=None,
        name=name,
        flavor=sys.modules[__name__],
        flavor_name=FLAVOR_NAME,
        model=model,
        **options,
    )


def load_model(model_uri: StrPath, dst_path: StrPath | None = None) -> Model:
    """Reads the `lockstep.Model` in a folder, or at a URI such as `models:/houses/3`."""
    with scratch_folder() as scratch:
        folder = os.fspath(model_uri)
        if dst_path is not None or not os.path.isdir(folder):
            folder = mlflow.artifacts.download_artifacts(
                folder, dst_path=os.fspath(dst_path or scratch)
            )
        return _read(Path(folder), os.fspath(model_uri))[0]


def _load_pyfunc(path: str) -> PyfuncModel:
    """What `mlflow.pyfunc.load_model` calls, with the local folder."""
    return PyfuncModel(*_read(Path(path), path))


def _read(folder: Path, place: str) -> tuple[Model, dict[str, Any]]:
    """Returns the model and its flavor's settings."""
    flavors = mlflow.models.Model.load(str(folder)).flavors
    if FLAVOR_NAME not in flavors:
        raise BadInputError(
            f"{place}: is no lockstep model; load it as one of its flavors, {', '.join(flavors)}"
        )
    flavor = flavors[FLAVOR_NAME]
    model = load(folder / flavor["data"])
    if model.digest != flavor["digest"]:
        raise BadInputError(
            f"{place}: {flavor['data']} is not the model that MLmodel describes; export it again"
        )
    return model, flavor


def check_wheel(wheel: StrPath | None) -> None:
    if wheel is not None and not (local(wheel).is_file() and local(wheel).suffix == ".whl"):
        raise BadInputError(f"wheel: {os.fspath(wheel)} is no .whl file; `./dev package` makes one")


def _check_is_model(model: object) -> None:
    if not isinstance(model, Model):
        raise BadInputError(
            f"model: must be a lockstep.Model, and no {type(model).__name__}; take it from "
            "run.result(), lockstep.load or an estimator's model_"
        )


def _set_requirements(folder: Path, wheel: StrPath | None, more: Sequence[str]) -> None:
    lines = (folder / "requirements.txt").read_text().splitlines()
    if wheel is not None:
        (folder / "wheels").mkdir()
        copy = Path(shutil.copy(local(wheel), folder / "wheels"))
        lines = [f"wheels/{copy.name}" if x.startswith(_DISTRIBUTION) else x for x in lines]
    lines += more
    (folder / "requirements.txt").write_text("".join(f"{line}\n" for line in lines))
    conda = yaml.safe_load((folder / "conda.yaml").read_text())
    conda["dependencies"][-1]["pip"] = lines
    (folder / "conda.yaml").write_text(yaml.safe_dump(conda, sort_keys=False))


def _keep_text_classes(model: Model, exported: Any) -> None:
    """The program takes the class "1" for a number, but a model from `fit` knows if it was text."""
    flavor = exported.flavors[FLAVOR_NAME]
    classes = model.classes if len(model.outputs) > 1 else {model.outputs[0]: model.classes}
    for column in flavor["outputs"]:
        own = column["name"].removeprefix(flavor["prediction_column"]) + "_"
        names = [name for name in classes if len(classes) == 1 or own.startswith(f"_{name}_")]
        if names and column["type"] in ("long", "boolean"):
            known = classes[max(names, key=len)]
            if known is not None and known.dtype == object:
                column["type"] = "string"
    texts = {column["name"] for column in flavor["outputs"] if column["type"] == "string"}
    exported.signature.outputs = mlflow.types.Schema(
        [
            _as_text(spec) if spec.name in texts else spec
            for spec in exported.signature.outputs.inputs
        ]
    )


def _as_text(spec: Any) -> Any:
    text, array = mlflow.types.DataType.string, mlflow.types.schema.Array
    return mlflow.types.ColSpec(array(text) if isinstance(spec.type, array) else text, spec.name)

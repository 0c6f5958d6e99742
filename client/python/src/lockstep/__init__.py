"""Trains PyTorch modules, Keras models and jobs on a lockstep cluster, or on this machine.

```python
run = lockstep.fit(keras_model, frame, label="price", epochs=20)
model = run.result()
model.predict(frame)
```
"""

from lockstep._epoch import Epoch
from lockstep._errors import (
    BadInputError,
    LockstepError,
    LockstepWarning,
    ProgramNotFoundError,
    RunCancelledError,
    RunFailedError,
    RunPausedError,
    UnavailableError,
    UnsupportedError,
)
from lockstep._evaluation import Evaluation
from lockstep._fit import fit
from lockstep._model import Model, load
from lockstep._ray.cluster import RayCluster, on_ray
from lockstep._run import Run, attach, runs
from lockstep._saved_job import Job, job
from lockstep._spark.cluster import SparkCluster, on_spark

__all__ = [
    "BadInputError",
    "Epoch",
    "Evaluation",
    "Job",
    "LockstepError",
    "LockstepWarning",
    "Model",
    "ProgramNotFoundError",
    "RayCluster",
    "Run",
    "RunCancelledError",
    "RunFailedError",
    "RunPausedError",
    "SparkCluster",
    "UnavailableError",
    "UnsupportedError",
    "attach",
    "fit",
    "job",
    "load",
    "on_ray",
    "on_spark",
    "runs",
]

# Type checkers take any variable of this name to be true.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from lockstep.sklearn import LockstepClassifier as LockstepClassifier
    from lockstep.sklearn import LockstepRegressor as LockstepRegressor
else:

    def __getattr__(name: str) -> object:
        """Imports scikit-learn and MLflow only for those who ask for what needs them."""
        import importlib

        if name in ("LockstepClassifier", "LockstepRegressor"):
            return getattr(importlib.import_module("lockstep.sklearn"), name)
        if name in ("mlflow", "sklearn"):
            return importlib.import_module(f"lockstep.{name}")
        raise AttributeError(f"module 'lockstep' has no attribute {name!r}")

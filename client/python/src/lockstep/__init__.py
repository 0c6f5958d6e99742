"""Trains Keras models and jobs on a lockstep cluster, or on this machine.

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
from lockstep._run import Run, attach, runs
from lockstep._spark.cluster import SparkCluster, on_spark

__all__ = [
    "BadInputError",
    "Epoch",
    "Evaluation",
    "LockstepError",
    "LockstepWarning",
    "Model",
    "ProgramNotFoundError",
    "Run",
    "RunCancelledError",
    "RunFailedError",
    "RunPausedError",
    "SparkCluster",
    "UnavailableError",
    "UnsupportedError",
    "attach",
    "fit",
    "load",
    "on_spark",
    "runs",
]

"""Lockstep's flavor of MLflow model, and a callback that logs runs. It needs MLflow 3.

```python
model = lockstep.fit(job, frame, callbacks=[lockstep.mlflow.MlflowCallback()]).result()
lockstep.mlflow.save_model(model, "houses")
```

Every exported folder names this module as its loader, so it must keep its place.
"""

from lockstep.mlflow._callback import MlflowCallback, log_run
from lockstep.mlflow._flavor import FLAVOR_NAME, load_model, log_model, save_model
from lockstep.mlflow._flavor import _load_pyfunc as _load_pyfunc

__all__ = ["FLAVOR_NAME", "MlflowCallback", "load_model", "log_model", "log_run", "save_model"]

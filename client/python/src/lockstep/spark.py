"""Stages for Spark ML's pipelines. Importing this module imports PySpark.

```python
estimator = LockstepEstimator(model="job.yaml", store="s3://shop/lockstep", num_proc=4)
scored = Pipeline(stages=[assembler, estimator]).fit(frame).transform(frame)
```
"""

from lockstep._spark.ml.estimator import LockstepEstimator
from lockstep._spark.ml.model import LockstepModel

__all__ = ["LockstepEstimator", "LockstepModel"]

"""Estimators for scikit-learn's pipelines and searches. They need scikit-learn 1.6 or later.

```python
scores = cross_val_score(lockstep.LockstepClassifier(), frame, labels)
```
"""

from lockstep.sklearn._estimators import LockstepClassifier, LockstepRegressor

__all__ = ["LockstepClassifier", "LockstepRegressor"]

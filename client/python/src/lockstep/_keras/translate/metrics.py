"""Translates a compiled model's metrics, each only where lockstep's has the same meaning."""

from typing import Any

from lockstep._errors import suggestion
from lockstep._job import CLASS_LOSSES, ONE_CLASS_LOSSES
from lockstep._keras.described import Described, refuse
from lockstep._keras.translate.losses import Objective
from lockstep._keras.translate.options import Options

# From Keras's class to the job's name for the metric.
METRICS = {
    "AUC": "auc",
    "BinaryAccuracy": "accuracy",
    "CategoricalAccuracy": "accuracy",
    "F1Score": "f1",
    "MeanAbsoluteError": "mae",
    "MeanSquaredError": "mse",
    "Precision": "precision",
    "R2Score": "r2",
    "Recall": "recall",
    "RootMeanSquaredError": "rmse",
    "SparseCategoricalAccuracy": "accuracy",
    "SparseTopKCategoricalAccuracy": "top_k_accuracy",
    "TopKCategoricalAccuracy": "top_k_accuracy",
}
# From the names of Keras's functions, and its short names, without case and underscores.
_CLASSES = {name.lower(): name for name in METRICS} | {
    "mae": "MeanAbsoluteError",
    "mse": "MeanSquaredError",
}
# What a callback's mode="auto" means for each of a job's metrics. Keras minimises the loss, and
# otherwise asks the metric's class. A metric that is missing here is an error, and not a guess.
AUTO_MODES = {
    "accuracy": "max",
    "auc": "max",
    "f1": "max",
    "loss": "min",
    "mae": "min",
    "mse": "min",
    "precision": "max",
    "r2": "max",
    "recall": "max",
    "rmse": "min",
    "top_k_accuracy": "max",
}


class LogNames:
    """The names that Keras's logs would give to the values which the job computes."""

    def __init__(self) -> None:
        # From Keras's to the job's.
        self.names: dict[str, str] = {}
        self._modes: dict[str, str] = {}
        self.add("loss", "loss", "loss")

    def add(self, in_keras: str, in_job: str, kind: str) -> None:
        for prefix in ("", "val_"):
            self.names[prefix + in_keras] = prefix + in_job
            self._modes[prefix + in_job] = AUTO_MODES[kind]

    def monitor(self, options: Options) -> dict[str, str]:
        """A callback's `monitor` and `mode`, as a job has them."""
        name, mode = options.take("monitor"), options.take("mode")
        monitor = self.names.get(name, name)
        if monitor not in self._modes:
            refuse(
                options.place,
                f"monitor={name!r} is never computed; {suggestion(name, self.names)}the model has "
                + ", ".join(self.names),
            )
        return {"monitor": monitor, "mode": self._modes[monitor] if mode == "auto" else mode}


def translate_metric(
    given: Described | str, objective: Objective
) -> tuple[str, str, dict[str, Any]]:
    """Returns the metric's name in Keras's logs, its name in a job, and its options there."""
    metric = Described(given) if isinstance(given, str) else given
    name = metric.options.get("name") or metric.kind
    place = f"metric {name!r}"
    # Keras 2 saves a function in this wrapper.
    if metric.known_kind == "MeanMetricWrapper" and isinstance(metric.options.get("fn"), str):
        metric = Described(metric.options["fn"])
    spelling = metric.kind.lower().replace("_", "")
    if spelling in ("accuracy", "acc") and not metric.options:
        spelling = "binaryaccuracy" if objective.width == 1 else "categoricalaccuracy"
    if not metric.builtin or spelling not in _CLASSES:
        known = ", ".join(METRICS)
        refuse(place, f"{metric.kind} is not supported; the metrics are Keras's own {known}")
    kind_name = _CLASSES[spelling]
    kind = METRICS[kind_name]
    options = Options(metric, place)
    options.require("dtype", "float32")
    picks_one = objective.kind in ONE_CLASS_LOSSES
    binary = objective.kind in CLASS_LOSSES and not picks_one
    # Lockstep decides a class where the probability is a half.
    threshold = 0.0 if objective.logits else 0.5
    fits = objective.kind not in CLASS_LOSSES
    if "Categorical" in kind_name:
        fits = picks_one
    elif kind == "accuracy":
        fits = binary
        if fits and options.take("threshold", 0.5) != threshold:
            refuse(place, f"is supported only as BinaryAccuracy(threshold={threshold}) here")
    elif kind in ("precision", "recall"):
        fits = binary and objective.outputs == 1
        thresholds = options.take("thresholds")
        if fits and (0.5 if thresholds is None else thresholds) not in (threshold, [threshold]):
            refuse(place, f"is supported only as {kind_name}(thresholds={threshold}) here")
    elif kind == "auc":
        fits = binary
        if options.take("from_logits", False) != objective.logits:
            refuse(place, f"is supported only as AUC(from_logits={objective.logits}) here")
        options.require("curve", "ROC")
        options.require("summation_method", "interpolation")
        # Keras's figure nears lockstep's exact one as these grow.
        options.ignore("num_thresholds")
    elif kind == "f1":
        fits = (binary and not objective.logits) or (picks_one and objective.outputs > 2)
        wanted: dict[str, list[Any]] = {
            "threshold": [0.5 if binary else None],
            "average": ["macro"],
        }
        wanted["average"] += [None, "micro"] if objective.outputs == 1 else []
        for key, allowed in wanted.items():
            if (value := options.take(key)) not in allowed:
                refuse(place, f"{key}={value!r} is not supported; use {key}={allowed[0]!r}")
    elif kind == "r2":
        options.require("class_aggregation", "uniform_average")
    elif kind in ("mae", "mse", "rmse"):
        fits = fits or (binary and not objective.logits)
    if not fits:
        refuse(
            place,
            f"{kind_name} is not supported with the loss {objective.kind} on {objective.outputs} "
            + ("logits" if objective.logits else "outputs")
            + (
                "; for several labels use 'binary_accuracy'"
                if binary and kind == "accuracy"
                else ", where lockstep's would mean something else"
            ),
        )
    keys = options.copy("k") if kind == "top_k_accuracy" else {}
    if kind == "f1":
        keys = {"count_absent": True}
    options.finish()
    return name, kind, keys

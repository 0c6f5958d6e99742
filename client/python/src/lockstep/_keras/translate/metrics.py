"""Translates a compiled model's metrics, each only where lockstep's has the same meaning."""

from typing import Any

import keras

from lockstep._errors import suggestion
from lockstep._job import CLASS_LOSSES
from lockstep._keras.translate.layers import Choice
from lockstep._keras.translate.losses import Objective, for_the_output
from lockstep._keras.translate.options import Options, keras_name, name_of, refuse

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
_BY_FUNCTION = {name.lower(): name for name in METRICS}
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


class Metrics:
    """A job's metrics, and the names that Keras's logs would give them."""

    def __init__(self, model: Any, given: Any, objective: Objective) -> None:
        self.choices: list[Choice] = []
        self.names = {"loss": "loss"}
        for metric in keras.tree.flatten(for_the_output(model, given, "metrics") or []):
            name, kind, keys = _translate(metric, objective)
            self.names[name] = kind
            if {kind: keys} not in self.choices:
                self.choices.append({kind: keys})
        self.names |= {f"val_{name}": f"val_{kind}" for name, kind in self.names.items()}

    def monitor(self, options: Options) -> dict[str, str]:
        """A callback's `monitor` and `mode`, as a job has them."""
        name, mode = options.take("monitor"), options.take("mode")
        monitor = self.names.get(name, name)
        if monitor not in self.names.values():
            refuse(
                options.place,
                f"monitor={name!r} is never computed; {suggestion(name, self.names)}the model has "
                + ", ".join(self.names),
            )
        if mode == "auto":
            mode = AUTO_MODES[monitor.removeprefix("val_")]
        return {"monitor": monitor, "mode": mode}


def _translate(given: Any, objective: Objective) -> tuple[str, str, dict[str, Any]]:
    """Returns the metric's name in Keras's logs, its name in a job, and its options there."""
    name = given if isinstance(given, str) else getattr(given, "name", name_of(given))
    place = f"metric {name!r}"
    metric = _as_object(given, objective, place)
    kind_name = keras_name(metric, keras.metrics) or ""
    if kind_name not in METRICS:
        known = ", ".join(METRICS)
        refuse(place, f"{name_of(metric)} is not supported; the metrics are Keras's own {known}")
    kind = METRICS[kind_name]
    options = Options(metric, place)
    options.require("dtype", "float32")
    binary = objective.kind == "binary_cross_entropy"
    # Lockstep decides a class where the probability is a half.
    threshold = 0.0 if objective.logits else 0.5
    fits = objective.kind not in CLASS_LOSSES
    if "Categorical" in kind_name:
        fits = objective.kind == "cross_entropy"
    elif kind == "accuracy":
        fits = binary
        if fits and options.take("threshold") != threshold:
            refuse(place, f"is supported only as BinaryAccuracy(threshold={threshold}) here")
    elif kind in ("precision", "recall"):
        fits = binary and objective.outputs == 1
        if fits and list(metric.thresholds) != [threshold]:
            refuse(place, f"is supported only as {kind_name}(thresholds={threshold}) here")
        options.ignore("thresholds")
    elif kind == "auc":
        fits = binary
        options.require("from_logits", objective.logits)
        # Keras's figure nears lockstep's exact one as these grow.
        options.ignore("num_thresholds")
    elif kind == "f1":
        fits = (binary and not objective.logits) or (not binary and objective.outputs > 2)
        options.require("threshold", 0.5 if binary else None)
        options.require("average", "macro", *([None, "micro"] if objective.outputs == 1 else []))
    elif kind == "mae":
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


def _as_object(metric: Any, objective: Objective, place: str) -> Any:
    """Turns a name or a function into the metric object that Keras would choose for it."""
    if isinstance(metric, str):
        if metric.lower() in ("accuracy", "acc"):
            metric = "binary_accuracy" if objective.outputs == 1 else "categorical_accuracy"
        try:
            metric = keras.metrics.get(metric)
        except ValueError:
            refuse(place, "is no metric that Keras knows")
    function = keras_name(metric, keras.metrics) if not isinstance(metric, keras.Metric) else None
    if kind := _BY_FUNCTION.get((function or "").replace("_", "")):
        return getattr(keras.metrics, kind)()
    return metric

"""Turns a PyTorch module, with its loss and its optimizer, into a job with the same meaning."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.numpy import save_file

from lockstep._arguments import TORCH_ARGUMENTS, TORCH_OPTIMIZER_ARGUMENTS
from lockstep._data.training import DataSet
from lockstep._errors import BadInputError, UnsupportedError
from lockstep._job import Job
from lockstep._torch import habits, schedulers
from lockstep._torch.examples import Examples
from lockstep._torch.network import Network, Output, Traced
from lockstep._torch.optimizers import as_optimizers, groups_of, translate_groups
from lockstep._torch.outputs import LAYER, OutputKeys, pair_outputs
from lockstep._torch.ports import Ports
from lockstep._torch.program import Program, Signature, is_job_choice, unwrapped
from lockstep._torch.python_state import weights_kept
from lockstep._torch.refusals import Refusals, Refused
from lockstep._torch.survey import Survey, has_words
from lockstep._torch.tracing.export import export

_SCALING = ("standardize", "divide_by")
# With these, the job and not the array decides the shape of an input.
_RESHAPING = ("shape", "window", "text", "categorical")


class ModuleImport:
    """It takes two steps, since the shapes of a table's rows are known only once it is a file.

    First put `keys` and `sets` into a job, and then have `complete` add the model.
    """

    def __init__(
        self, module: torch.nn.Module, job_keys: Mapping[str, Any], sets: Sequence[DataSet]
    ) -> None:
        given = {key: value for key, value in job_keys.items() if value is not None}
        if clash := [key for key in ("model", "init_from", "outputs") if key in given]:
            raise BadInputError(f"{clash[0]}: comes from the module, so fit takes none")
        if not sets:
            raise BadInputError("data: is missing, and a module is traced with its shapes")
        self._module, self._refusals = module, Refusals()
        self._own = {key: given.pop(key, None) for key in (*TORCH_ARGUMENTS, "loss", "optimizer")}
        self._ports = ports = Ports(Signature.of(unwrapped(module)), given, sets)
        self._given, self.sets = given, ports.sets
        self.keys: dict[str, Any] = {"name": type(unwrapped(module)).__name__} | given
        scaling = {"standardize": False} | {key: given[key] for key in _SCALING if key in given}
        for port in ports.inputs:
            port.keys = scaling | (port.keys if ports.are_named else given)
            if "ids" in port.keys:
                raise UnsupportedError(
                    "ids: a module's own embedding takes ids from 0; number them before fit, as "
                    "with pandas.factorize"
                )
        if ports.are_named:
            self.keys = {key: value for key, value in self.keys.items() if key not in _SCALING}
            self.keys["inputs"] = {port.name: port.keys for port in ports.inputs}
        else:
            self.keys = scaling | self.keys
        # Until the outputs are known, the data needs only to know its labels from its features.
        if columns := ports.label_columns:
            self.keys["label"] = columns

    def complete(self, job: Job, folder: Path) -> list[str | None]:
        """Returns the first label column of each output."""
        survey = Survey(job, self._ports, folder)
        own = self._own["optimizer"]
        optimizers = [] if own is None or is_job_choice(own) else as_optimizers(own)
        groups = translate_groups(optimizers, self._refusals)
        trained = [each for group in groups_of(optimizers) for each in group["params"]]
        program = Program(
            unwrapped(self._module),
            self._ports.nesting,
            self._own["loss"],
            self._own["loss_weights"],
            trained,
        )
        with weights_kept(program):
            traced = self._trace(program, survey)
        places = {
            id(parameter): ({"group": index} if index else {})
            | ({"lazy": True} if groups[index]["kind"] == "sparse_adam" else {})
            for index, group in enumerate(groups_of(optimizers))
            for parameter in group["params"]
        }
        try:
            outputs = self._add_model(job, folder, traced, places if optimizers else None)
        except Refused as refused:
            self._refusals.add(refused.place or "The module", str(refused))
            raise self._refusal() from None
        job.set(
            "optimizer", self._optimizer(job, optimizers, groups, survey) if optimizers else own
        )
        if not optimizers and (
            unused := [k for k in TORCH_OPTIMIZER_ARGUMENTS if self._own[k] is not None]
        ):
            raise BadInputError(f"{unused[0]}: goes with an optimizer of torch.optim; give one")
        return [each.labels[0].columns[0] if each.labels else None for each in outputs]

    def _refusal(self) -> UnsupportedError:
        return self._refusals.error(type(unwrapped(self._module)).__name__)

    def _trace(self, program: Program, survey: Survey) -> Traced:
        ports, example, examples = self._ports, self._own["example"], Examples(program)
        if other := {each.dtype for each in program.parameters()} - {torch.float32}:
            raise UnsupportedError(
                f"The module has parameters of {other.pop()}, and lockstep trains only in float32; "
                "call module.float()"
            )
        if habits.check_modes(program, self._refusals):
            # Each trial would change the weights again.
            raise self._refusal()
        if example is not None:
            ports.learn_from_example(example)
        elif any(port.shape is None or set(port.keys) & set(_RESHAPING) for port in ports.inputs):
            survey.learn_inputs()
        ports.name_labels(1 if program.computes_own_loss else examples.choose_inputs(ports.inputs))
        labels = ports.labels if program.has_loss else []
        if labels and example is not None:
            ports.learn_labels_from_example(example)
        elif labels and (labels[0].shape is None or "window" in self._given):
            survey.learn_labels()
        program.labels = ports.label_nesting if labels else None
        if program.computes_own_loss:
            examples.choose_both(ports.inputs, labels)
        elif program.has_loss:
            examples.choose_labels(labels)
        habits.check_parts(program, self._refusals)
        for mode in (True, False):
            habits.check_repeats(program, examples.tensors, mode, self._refusals)
        traces = [export(program, examples.tensors, mode, self._refusals) for mode in (True, False)]
        shapes = [tuple(each.shape[1:]) for each in examples.tensors]
        whole = [each for each in traces if each is not None]
        if not whole:
            raise self._refusal()
        return Traced(program, self._module, whole, shapes, labels, bool(self._own["soft_labels"]))

    def _add_model(
        self, job: Job, folder: Path, traced: Traced, groups: Mapping[int, Any] | None
    ) -> list[Output]:
        ports, last = self._ports, traced.traces[-1]
        paths = list(last.with_rows or last.paths)[: None if traced.program.has_loss else 1]
        if not paths:
            raise Refused("returns no tensor to predict with")
        by_name = ports.label_nesting is not None and ports.label_nesting.kind is dict
        outputs = pair_outputs(paths, ports.labels, by_name)
        keys = OutputKeys(outputs, self._given)
        first = Network(traced, outputs, self._refusals)
        first.check()
        if self._refusals:
            raise self._refusal()
        first.find_readings()
        network = Network(traced, outputs, self._refusals)
        graph, weights = network.write(groups)
        if all(each.get("trainable") is False for each in graph["weights"]):
            raise BadInputError(
                "The loss reaches no parameter that has requires_grad and that the optimizer has; "
                "make the optimizer from this module's parameters()"
            )
        read = {"input": [port.name for port in ports.inputs]} if ports.are_named else {}
        job.set("model", [{"name": LAYER} | read | {"graph": graph}, *keys.layers()])
        job.set("init_from", folder / "weights.safetensors")
        save_file({f"{LAYER}/{name}": each for name, each in weights.items()}, job.get("init_from"))
        own = keys.keys() if traced.program.has_loss else {"loss": self._own["loss"]}
        for key, value in own.items():
            job.set(key, value)
        self._limit_vocabularies(job, network)
        return outputs

    def _limit_vocabularies(self, job: Job, network: Network) -> None:
        """A text's words must have rows in the module's table."""
        for port, value in zip(self._ports.inputs, network.inputs, strict=True):
            sizes = [rows for source, rows in network.tables if source is value]
            if not sizes or not has_words(port.keys):
                continue
            text = port.keys["text"]
            text = dict(text) if isinstance(text, Mapping) else {"columns": text}
            if text.setdefault("vocabulary", min(sizes)) > min(sizes):
                raise BadInputError(
                    f"text.vocabulary: is {text['vocabulary']}, but the module's embedding has "
                    f"only {min(sizes)} rows; leave it out"
                )
            if self._ports.are_named:
                job.set("inputs", job.get("inputs") | {port.name: port.keys | {"text": text}})
            else:
                job.set("text", text)

    def _optimizer(
        self, job: Job, optimizers: Sequence[Any], groups: list[dict[str, Any]], survey: Survey
    ) -> dict[str, Any]:
        own = self._own
        keys: dict[str, Any] = {"groups": groups}
        clipping = {"global_clipnorm": own["clip_grad_norm"], "clipvalue": own["clip_grad_value"]}
        keys |= {key: value for key, value in clipping.items() if value is not None}
        given = schedulers.as_schedulers(own["scheduler"], optimizers)
        if given and "schedule" in self._given:
            raise BadInputError("schedule: does not go with a scheduler; keep one")
        if schedulers.is_plateau(given):
            validates = job.get("validation") or job.get("validation_split")
            if own["scheduler_interval"] not in (None, "epoch"):
                raise BadInputError("scheduler_interval: ReduceLROnPlateau steps after each epoch")
            if given[0].mode == "max" and not own["scheduler_monitor"]:
                raise BadInputError(
                    "scheduler_monitor: is missing; name the metric that ReduceLROnPlateau is to "
                    "maximise, such as val_accuracy"
                )
            monitor = own["scheduler_monitor"] or ("val_loss" if validates else "loss")
            job.set("schedule", schedulers.translate_plateau(given, groups, monitor))
        elif own["scheduler_monitor"]:
            raise BadInputError("scheduler_monitor: goes with ReduceLROnPlateau; remove it")
        elif given:
            interval = schedulers.interval_of(given, own["scheduler_interval"])
            needed = int(job.get("epochs") or 1)
            if interval == "step":
                batch = int(job.get("batch_size") or 32)
                needed *= int(job.get("steps_per_epoch") or math.ceil(survey.rows / batch))
            keys["curves"] = schedulers.translate_curves(
                given, optimizers, groups, interval, needed
            )
        return {"torch": keys}

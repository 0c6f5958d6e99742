"""Declares Spark ML parameters as Horovod names them: `feature_cols`, with `setFeatureCols`."""

from collections.abc import Callable
from typing import Any, Self

from pyspark.ml.param import Param, Params

from lockstep._errors import BadInputError, suggestion


def param(doc: str, convert: Callable[[Any], Any] | None = None) -> Any:
    """Its name is that of the attribute to which it is assigned. It may always be None."""

    def converted(value: Any) -> Any:
        return value if value is None or convert is None else convert(value)

    return Param(Params._dummy(), "", doc, converted)


def names(value: Any) -> list[str]:
    listed = [value] if isinstance(value, str) else list(value)
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{value!r} is no list of names")
    return listed


def _add_accessors(cls: type, name: str) -> None:
    def setter(self: "NamedParams", value: Any) -> Any:
        return self.setParams(**{name: value})

    def getter(self: "NamedParams") -> Any:
        return self._value(name)

    for verb, method in (("set", setter), ("get", getter)):
        method.__name__ = verb + name.title().replace("_", "")
        method.__doc__ = getattr(cls, name).doc
        setattr(cls, method.__name__, method)


class NamedParams(Params):  # type: ignore[misc]
    """Gives each `param` of a subclass its name, a setter and a getter."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, value in list(vars(cls).items()):
            if isinstance(value, Param):
                value.name = name
                _add_accessors(cls, name)

    def setParams(self, **values: Any) -> Self:
        """Sets parameters by name."""
        for name, value in values.items():
            if not isinstance(getattr(type(self), name, None), Param):
                hint = suggestion(name, [each.name for each in self.params])
                raise BadInputError(
                    f"{name}: is no parameter of {type(self).__name__}; {hint}explainParams() "
                    "lists them"
                )
            try:
                self._set(**{name: value})
            except TypeError as error:
                raise BadInputError(f"{name}: cannot be {value!r} ({error})") from None
        return self

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None


class OutputParams(NamedParams):
    """The names of the added columns, which an estimator passes on to its model."""

    output_cols = param("A name for each prediction. By default those of `lockstep predict`", names)
    probability_col = param("The vector of a classifier's probabilities, or None for no column")
    raw_prediction_col = param("A copy of that vector for Spark's evaluators, or None for none")

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(probability_col="probability", raw_prediction_col="rawPrediction")

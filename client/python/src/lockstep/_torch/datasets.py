"""Turns tensors and map-style Datasets into the arrays that `fit` takes."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree
from torch.utils.data import Dataset, IterableDataset

from lockstep._data.tables import comes_from
from lockstep._errors import BadInputError, LockstepWarning, UnsupportedError
from lockstep._torch.program import LABELS, Signature
from lockstep._torch.python_state import global_draws


def as_arrays(data: Any) -> Any:
    """The same data with NumPy's arrays for its tensors."""
    if isinstance(data, torch.Tensor):
        data = data.detach().cpu()
        return (data.float() if data.dtype == torch.bfloat16 else data).numpy()
    if isinstance(data, Mapping):
        return {name: as_arrays(each) for name, each in data.items()}
    if isinstance(data, tuple | list) and any(isinstance(each, torch.Tensor) for each in data):
        return type(data)(map(as_arrays, data))
    return data


def _has_items(data: Any) -> bool:
    if isinstance(data, list):
        first = data[0] if data else None
        return isinstance(first, tuple) and any(map(np.ndim, as_arrays(first)))
    is_own = not isinstance(data, Mapping | Sequence) and not any(
        hasattr(data, name) for name in ("shape", "schema", "__array__")
    )
    return is_own and hasattr(data, "__getitem__") and hasattr(data, "__len__")


def is_dataset(data: Any, place: str) -> bool:
    """As for a DataLoader, any object that gives an item for an index is one."""
    is_any = isinstance(data, Dataset) or comes_from(data, "datasets") or _has_items(data)
    if is_any and (isinstance(data, IterableDataset) or not hasattr(data, "__len__")):
        raise UnsupportedError(
            f"{place}: is an iterable Dataset, and none of your code runs on the workers; write "
            "its rows as Parquet, and give their path"
        )
    return is_any


def _draws() -> object:
    return global_draws(), torch.get_rng_state().numpy().tobytes()


def _as_leaves(item: Any) -> Any:
    """A list of numbers is one array, where a DataLoader would see a field for each."""
    if isinstance(item, Mapping):
        return {name: _as_leaves(each) for name, each in item.items()}
    if isinstance(item, list) and all(isinstance(x, int | float) for x in pytree.tree_leaves(item)):
        return torch.tensor(item)
    return tuple(map(_as_leaves, item)) if isinstance(item, tuple | list) else item


def _read(dataset: Any, place: str) -> Any:
    """Each field of the items as one array."""
    if not (count := len(dataset)):
        raise BadInputError(f"{place}: has no rows")
    columns: list[Any] = []
    for index in range(count):
        fields, form = pytree.tree_flatten(_as_leaves(dataset[index]))
        if index == 0:
            first = form
            columns = [_column_for(each, count, place) for each in fields]
        arrays = [np.asarray(as_arrays(each)) for each in fields]
        shapes = [each.shape for each in arrays]
        if form != first or shapes != [each.shape[1:] for each in columns]:
            raise BadInputError(
                f"{place}[{index}]: has the shapes {shapes}, unlike the first item; pad or resize "
                f"all to {[each.shape[1:] for each in columns]}"
            )
        for at, array in enumerate(arrays):
            if columns[at].dtype != object and not np.can_cast(array.dtype, columns[at].dtype):
                columns[at] = columns[at].astype(np.result_type(array, columns[at]))
            columns[at][index] = array[()]
    return pytree.tree_unflatten(columns, first)


def _column_for(field: Any, count: int, place: str) -> Any:
    array = np.asarray(as_arrays(field))
    if comes_from(field, "PIL") or array.dtype.kind not in "biufU":
        raise BadInputError(
            f"{place}[0]: has a {type(field).__name__}; have the Dataset give tensors, numbers "
            "and strings, as with transforms.ToTensor()"
        )
    return np.empty((count, *array.shape), object if array.dtype.kind == "U" else array.dtype)


def read_dataset(
    dataset: Any, own: Signature, labels: Sequence[str], place: str
) -> tuple[Any, Any]:
    """Returns x and y. A dict's labels stay in it, if `labels` names them."""
    before = _draws()
    fields = _read(dataset, place)
    if _draws() != before:
        warnings.warn(
            f"{place}: the Dataset draws random numbers, but it is read once, so every epoch sees "
            "the same augmentation",
            LockstepWarning,
            stacklevel=6,
        )
    if isinstance(fields, dict):
        has_own = not set(labels).isdisjoint(fields)
        name = None if has_own else next((n for n in (LABELS, "label") if n in fields), None)
        y = fields.pop(name, None)
        if not set(fields).isdisjoint(own.names):
            fields = {
                n: x
                for n, x in fields.items()
                if n in (*own.names, *labels)
                or (own.takes_any_name and getattr(x, "dtype", None) != np.dtype(object))
            }
        return fields, y
    if not isinstance(fields, tuple) or len(fields) == 1:
        return (fields[0] if isinstance(fields, tuple) else fields), None
    count = len(own.required) or len(fields) - 1
    if isinstance(fields[0], dict | tuple):
        count = 1
    x, y = fields[:count], fields[count:]
    return x[0] if len(x) == 1 else x, y[0] if len(y) == 1 else y or None

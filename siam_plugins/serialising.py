"""Nested values as what `torch.load(weights_only=True)` reads: tensors, numbers, text, lists and dicts."""

from enum import Enum
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from .errors import InputError

# Any other type is stored as a dict with one of these keys.
_READERS = {
    "$array": lambda tensor: np.array(tensor.cpu().numpy()),
    "$scalar": lambda tensor: np.asarray(tensor.cpu().numpy())[()],
    "$none": lambda _: None,
    "$tuple": lambda items: tuple(unpack(items)),
    "$namespace": lambda items: SimpleNamespace(**unpack(items)),
}


def pack(value: Any, name: str) -> Any:
    """An independent copy of `value`, which an error calls `name`."""
    if isinstance(value, torch.Tensor):
        return value.detach().to("cpu", copy=True)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        return {"$array" if isinstance(value, np.ndarray) else "$scalar": torch.from_numpy(np.array(value))}
    if value is None:
        return {"$none": 0}
    if isinstance(value, Enum):
        return value.value
    if type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple):
        items = [pack(each, name) for each in value]
        return items if type(value) is list else {"$tuple": items}
    if type(value) is dict:
        return {key: pack(each, f"{name}.{key}") for key, each in value.items()}
    if isinstance(value, SimpleNamespace):
        return {"$namespace": pack(vars(value), name)}
    raise InputError(
        f"The state cannot be saved: {name} holds a {type(value).__name__}. "
        "Only tensors, arrays, numbers, text, and lists or dicts of them can be."
    )


def unpack(value: Any) -> Any:
    """An independent copy of what `pack` was given."""
    if isinstance(value, torch.Tensor):
        return value.to("cpu", copy=True)
    if isinstance(value, list):
        return [unpack(each) for each in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (key := next(iter(value))) in _READERS:
        return _READERS[key](value[key])
    return {key: unpack(each) for key, each in value.items()}

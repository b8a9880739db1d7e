"""What upstream code needs to run on today's NumPy and OpenCV, and without a GPU.

Nothing here is installed globally: hosts get these stand-ins through private globals or a private import.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import cv2
import numpy as np
import torch
from torch.overrides import TorchFunctionMode


def stand_in(module: Any, **changes: Any) -> ModuleType:
    """A module that behaves like `module`, apart from `changes`."""
    proxy = ModuleType(module.__name__)
    vars(proxy).update(vars(module), __getattr__=lambda name: getattr(module, name))
    vars(proxy).update(changes)
    return proxy


def _mean(array: Any, *args: Any, **kwargs: Any) -> Any:
    """`np.mean`, with the mean colour of a frame taken from exact sums: same bits, far sooner."""
    is_frame = isinstance(array, np.ndarray) and array.dtype == np.uint8 and array.shape[2:] == (3,)
    if is_frame and not args and kwargs == {"axis": (0, 1)}:
        return np.array(cv2.sumElems(array)[:3]) / (array.shape[0] * array.shape[1])
    return np.mean(array, *args, **kwargs)


_REMOVED_FROM_NUMPY = {"float": float, "int": int, "int0": np.intp, "NaN": np.nan}
NUMPY = stand_in(np, **_REMOVED_FROM_NUMPY)
FAST_NUMPY = stand_in(NUMPY, mean=_mean)
# Mask trackers test the fifth character from the end for "4" to learn what `findContours` returns.
OPENCV = stand_in(cv2, __version__="4.9.0")


class _ArrayWithPtp(np.ndarray):
    def ptp(self, *args: Any, **kwargs: Any) -> Any:
        return np.ptp(np.asarray(self), *args, **kwargs)


class LegacyTorch(TorchFunctionMode):
    """In this thread, `.cuda()` means `device`, and `.numpy()` arrays have the `.ptp()` of NumPy 1."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.Tensor.cuda:
            return args[0].to(self.device)
        result = func(*args, **(kwargs or {}))
        return result.view(_ArrayWithPtp) if func is torch.Tensor.numpy else result

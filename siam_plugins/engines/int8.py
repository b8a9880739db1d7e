"""Marks a function's heavy convolutions for 8-bit arithmetic, which OpenVINO then carries out."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .tracing import FlatFunction, Tensors

# Input, output and depthwise layers are the sensitive ones, and all have few channels a group.
_FEWEST_CHANNELS = 24
_HEADROOM = 1.25  # later frames will exceed the range seen on this one


class _Quantiser(TorchFunctionMode):
    """Notes each heavy layer's ranges while it runs normally, and applies them while it is traced."""

    def __init__(self) -> None:
        super().__init__()
        self._ranges: dict[int, tuple[float, float, Tensor]] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.conv2d and isinstance(args[1], nn.Parameter):
            inputs, weight, *rest = args
            if not torch.jit.is_tracing() and min(weight.shape[:2]) >= _FEWEST_CHANNELS:
                low, high, _ = self._ranges.get(id(weight), (0.0, 1e-6, None))
                # Seven-bit weights cannot overflow the 16-bit sums of processors without VNNI.
                steps = weight.detach().abs().amax((1, 2, 3)).clamp(min=1e-12) / 63
                self._ranges[id(weight)] = (
                    min(low, float(inputs.min())),
                    max(high, float(inputs.max())),
                    steps,
                )
            elif id(weight) in self._ranges:
                low, high, steps = self._ranges[id(weight)]
                step = _HEADROOM * (high - low) / 255
                inputs = torch.fake_quantize_per_tensor_affine(
                    inputs, step, round(-255 * low / (high - low)), 0, 255
                )
                zeros = torch.zeros_like(steps, dtype=torch.int32)
                args = (
                    inputs,
                    torch.fake_quantize_per_channel_affine(weight, steps, zeros, 0, -127, 127),
                    *rest,
                )
        return func(*args, **(kwargs or {}))


def quantised(function: FlatFunction, calibration: Tensors) -> FlatFunction:
    quantiser = _Quantiser()

    def marked(*inputs: Tensor) -> Tensors:
        with quantiser:
            return function(*inputs)

    marked(*(tensor.clone() for tensor in calibration))
    return marked

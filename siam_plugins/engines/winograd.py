"""Rewrites heavy convolutions to need a quarter of the multiplications, which OpenVINO does not do itself.

The method is that of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016): transform
overlapping tiles, multiply each transformed cell by its own matrix, and transform back.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ..boxes import Array

_TILE = 4  # outputs along each side
_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])
# Below these, the transforms and the larger weights cost more than is saved.
_FEWEST_PRODUCTS_A_VALUE, _FEWEST_POSITIONS = 500, 400


class Winograd(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.conv2d and len(args) == 7 and isinstance(args[1], nn.Parameter):  # as nn.Conv2d calls it
            inputs, weight, bias, stride, padding, dilation, groups = args
            if _pays(inputs, weight, stride, padding, dilation, groups):
                kernels = weight.detach().numpy()
                outputs = _convolve(inputs, kernels, padding[0], dilation[0], groups)
                return outputs if bias is None else outputs + bias.view(-1, 1, 1)
        return func(*args, **(kwargs or {}))


def _pays(inputs: Tensor, weight: Tensor, stride: Any, padding: Any, dilation: Any, groups: int) -> bool:
    if inputs.dim() != 4 or inputs.dtype != torch.float32:
        return False
    batch, _, height, width = map(int, inputs.shape)
    outputs, channels, *kernel = map(int, weight.shape)
    return (
        kernel in ([3, 3], [5, 5])
        and stride == (1, 1)
        and all(isinstance(pair, tuple) for pair in (padding, dilation))
        and all(len(set(pair)) == 1 for pair in ((height, width), padding, dilation))
        and weight.numel() >= _FEWEST_PRODUCTS_A_VALUE * (channels * groups + outputs)
        and batch * (height + 2 * padding[0] - dilation[0] * (kernel[0] - 1)) ** 2 >= _FEWEST_POSITIONS
    )


def _convolve(inputs: Tensor, kernels: Array, padding: int, dilation: int, groups: int) -> Tensor:
    """`conv2d` of (N, C, S, S) with (O, C / groups, k, k), at stride 1."""
    batch, _, side, _ = map(int, inputs.shape)
    outputs, channels, taps, _ = kernels.shape
    span, out_side = _TILE + taps - 1, side + 2 * padding - dilation * (taps - 1)
    place, lines = np.arange(out_side) // dilation % _TILE, np.arange(out_side)
    starts, tile = np.unique(lines - place * dilation, return_inverse=True)

    # Each row holds one group's channels at one position. Padding is a last row of zeros.
    rows = inputs.permute(0, 2, 3, 1).reshape(-1, channels)
    numbers = np.arange(batch * side * side * groups).reshape(batch, side, side, groups)
    border = (padding, padding + span * dilation)
    # Tiles may overhang the outputs. What they read there cancels, so without padding any row will do.
    beyond = {"constant_values": numbers.size} if padding else {"mode": "edge"}
    numbers = np.pad(numbers, ((0, 0), border, border, (0, 0)), **beyond)
    rows = torch.cat([rows, torch.zeros(1, channels)]) if padding else rows
    read = starts + dilation * np.arange(span)[:, None]
    tiles = _rows_at(rows, numbers[:, read][:, :, :, read].transpose(1, 3, 5, 0, 2, 4))

    of_kernel = np.kron(_powers(span, taps), _powers(span, taps)).astype(np.float32)
    matrices = of_kernel @ kernels.reshape(groups, -1, channels, taps**2).transpose(3, 0, 2, 1).reshape(
        taps**2, -1
    )
    tiles = _transformed(tiles, np.linalg.inv(_powers(span, span)).T).reshape(span**2 * groups, -1, channels)
    products = tiles @ torch.from_numpy(matrices.reshape(span**2 * groups, channels, -1))
    rows = _transformed(products, _powers(span, _TILE).T).reshape(-1, outputs // groups)

    shape = (_TILE, _TILE, groups, batch, len(starts), len(starts))
    numbers = np.arange(np.prod(shape)).reshape(shape)[place[:, None], place, :, :, tile[:, None], tile]
    rows = _rows_at(rows, numbers.transpose(3, 0, 1, 2))
    return rows.reshape(batch, out_side, out_side, outputs).permute(0, 3, 1, 2)


def _powers(points: int, terms: int) -> Array:
    """(points, terms): evaluates a polynomial at each point, of which the last is infinity."""
    return np.vstack([np.vander(_POINTS[: points - 1], terms, increasing=True), np.eye(terms)[-1]])


def _transformed(tiles: Tensor, matrix: Array) -> Tensor:
    """Apply `matrix` (a, b) along both leading sides of tiles that are stored as (b, b, ...)."""
    (after, before), factor = matrix.shape, torch.from_numpy(np.ascontiguousarray(matrix, np.float32))
    return factor @ (factor @ tiles.reshape(before, -1)).reshape(after, before, -1)


def _rows_at(rows: Tensor, numbers: Array) -> Tensor:
    return rows.index_select(0, torch.from_numpy(numbers.ravel()))

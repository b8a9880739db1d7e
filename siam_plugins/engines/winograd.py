"""Rewrites an OpenVINO graph's heavy convolutions to need about a quarter of the multiplications.

The method is that of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016): transform
overlapping tiles, multiply each transformed cell by its own matrix, and transform back.
"""

from typing import Any

import numpy as np

from ..boxes import Array

_TILE = 4  # outputs along each side
_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])
# Below these, the transforms and the larger weights cost more than is saved.
_FEWEST_PRODUCTS_A_VALUE, _FEWEST_POSITIONS = 500, 400


def rewrite_convolutions(openvino: Any, model: Any) -> None:
    for node in model.get_ordered_ops():
        if node.get_type_name() in ("Convolution", "GroupConvolution") and _pays(node):
            node.output(0).replace(_convolve(openvino.opset13, node).output(0))


def _pays(node: Any) -> bool:
    (inputs, weights), settings = node.input_values(), node.get_attributes()
    if weights.get_node().get_type_name() != "Constant" or inputs.get_partial_shape().is_dynamic:
        return False
    if len(inputs.get_shape()) != 4 or inputs.get_element_type().get_type_name() != "f32":
        return False
    (batch, channels, *sides), (_, outputs, *out_sides) = inputs.get_shape(), node.output(0).get_shape()
    shape, padding = list(weights.get_shape()), settings["pads_begin"] + settings["pads_end"]
    return (
        shape[-2:] in ([3, 3], [5, 5])
        and (settings["strides"], settings["auto_pad"]) == ([1, 1], "explicit")
        and all(len(set(values)) == 1 for values in (sides, padding, settings["dilations"]))
        and int(np.prod(shape)) >= _FEWEST_PRODUCTS_A_VALUE * (channels + outputs)
        and batch * out_sides[0] ** 2 >= _FEWEST_POSITIONS
    )


def _convolve(ops: Any, node: Any) -> Any:
    """The equal of a convolution of (N, C, S, S) with (groups, O / groups, C / groups, k, k) at stride 1."""
    (inputs, weights), settings = node.input_values(), node.get_attributes()
    (batch, _, side, _), (_, outputs, out_side, _) = inputs.get_shape(), node.output(0).get_shape()
    kernels, padding, dilation = weights.get_node().data, settings["pads_begin"][0], settings["dilations"][0]
    groups, _, channels, taps, _ = kernels.shape if kernels.ndim == 5 else (1, *kernels.shape)
    span, place = _TILE + taps - 1, np.arange(out_side) // dilation % _TILE
    starts, tile = np.unique(np.arange(out_side) - place * dilation, return_inverse=True)

    def shaped(values: Any, *shape: int) -> Any:
        return ops.reshape(values, np.array(shape), False)

    def transformed(tiles: Any, matrix: Array) -> Any:
        """Apply `matrix` (a, b) along both leading sides of tiles that are stored as (b, b, ...)."""
        (after, before), factor = matrix.shape, np.ascontiguousarray(matrix, np.float32)
        halfway = ops.matmul(factor, shaped(tiles, before, -1), False, False)
        return ops.matmul(factor, shaped(halfway, after, before, -1), False, False)

    # Each row holds one group's channels at one position.
    rows = shaped(ops.transpose(inputs, np.array([0, 2, 3, 1])), -1, channels)
    numbers = np.arange(batch * side * side * groups).reshape(batch, side, side, groups)
    border = ((0, 0), *[(padding, padding + span * dilation)] * 2, (0, 0))
    if padding:
        rows = ops.concat([rows, np.zeros((1, channels), np.float32)], 0)
    # Tiles may overhang the outputs. What they read there cancels, so without padding any row will do.
    numbers = np.pad(numbers, border, constant_values=numbers.size if padding else 0)
    read = starts + dilation * np.arange(span)[:, None]
    tiles = ops.gather(rows, numbers[:, read][:, :, :, read].transpose(1, 3, 5, 0, 2, 4).ravel(), 0)

    tiles = shaped(transformed(tiles, np.linalg.inv(_powers(span, span)).T), span**2 * groups, -1, channels)
    of_kernel = np.kron(_powers(span, taps), _powers(span, taps)).astype(np.float32)
    matrices = (of_kernel @ kernels.reshape(-1, taps**2).T).reshape(span**2 * groups, -1, channels)
    products = ops.matmul(tiles, ops.constant(matrices, shared_memory=True), False, True)
    rows = shaped(transformed(products, _powers(span, _TILE).T), -1, outputs // groups)

    shape = (_TILE, _TILE, groups, batch, len(starts), len(starts))
    numbers = np.arange(np.prod(shape)).reshape(shape)[place[:, None], place, :, :, tile[:, None], tile]
    rows = ops.gather(rows, numbers.transpose(3, 0, 1, 2).ravel(), 0)
    return ops.transpose(shaped(rows, batch, out_side, out_side, outputs), np.array([0, 3, 1, 2]))


def _powers(points: int, terms: int) -> Array:
    """(points, terms): evaluates a polynomial at each point, of which the last is infinity."""
    return np.vstack([np.vander(_POINTS[: points - 1], terms, increasing=True), np.eye(terms)[-1]])

"""Rewrites an OpenVINO graph's heavy convolutions to use 8-bit arithmetic.

Each layer's range is measured on the frame in hand. A range fixed on one frame clips on livelier ones.
"""

from typing import Any

import numpy as np

# Input, output and depthwise layers are the sensitive ones, and all have few channels a group.
_FEWEST_CHANNELS = 24


def quantise(ops: Any, model: Any, largest_weight: int) -> None:
    rounded: dict[Any, tuple[Any, Any]] = {}
    for layer in filter(_is_heavy, model.get_ordered_ops()):
        source, weights = layer.input_values()
        if source not in rounded:
            rounded[source] = _rounded_values(ops, source)
        values, scale = rounded[source]
        layer.input(0).replace_source_output(values.output(0))
        layer.input(1).replace_source_output(_rounded_weights(ops, weights.get_node().data, largest_weight))
        readers = layer.output(0).get_target_inputs()
        restored = ops.multiply(layer, scale)
        for reader in readers:
            reader.replace_source_output(restored.output(0))


def _is_heavy(node: Any) -> bool:
    convolves = node.get_type_name() in ("Convolution", "GroupConvolution")
    if not convolves or len(node.output(0).partial_shape) != 4:
        return False
    weights = node.input_value(1).get_node()
    return weights.get_type_name() == "Constant" and min(weights.data.shape[-4:-2]) >= _FEWEST_CHANNELS


def _rounded_values(ops: Any, source: Any) -> tuple[Any, Any]:
    """`source` in 256 steps from 0 or -1 to 1, and the factor that restores its size."""
    origin = source.get_node()
    while origin.get_type_name() == "MaxPool":
        origin = origin.input_value(0).get_node()
    signed = origin.get_type_name() != "Relu"
    largest = ops.reduce_max(ops.abs(source) if signed else source, np.arange(4), True)
    scale = ops.maximum(largest, np.float32(1e-12))
    limits = np.float32(-128 / 127 if signed else 0), np.float32(1)
    scaled = ops.multiply(source, ops.divide(np.float32(1), scale))
    return ops.fake_quantize(scaled, *limits, *limits, 256), scale


def _rounded_weights(ops: Any, weights: Any, largest: int) -> Any:
    """(O, C, k, k) or (groups, O, C, k, k), with a step for each output channel."""
    filters = weights.reshape(-1, *weights.shape[-3:])
    steps = np.maximum(np.abs(filters).max(axis=(1, 2, 3), keepdims=True), 1e-12) / largest
    restored = ops.multiply(ops.convert(np.round(filters / steps).astype(np.int8), "f32"), steps)
    if weights.ndim == 5:
        restored = ops.reshape(restored, np.array(weights.shape), False)
    return restored.output(0)

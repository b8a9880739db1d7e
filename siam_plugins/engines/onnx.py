"""Writing a pure tensor function as an ONNX graph."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import EngineError, require
from ..files import replacing
from .tracing import FlatFunction, PlainCorrelation, Tensors, Traceable, quiet_tracing

_OPSET = 17


def write_graph(
    function: FlatFunction, network: nn.Module, inputs: dict[str, Tensor], outputs: Sequence[str], path: Path
) -> None:
    onnx = require("onnx", "onnx")

    def plain(*tensors: Tensor) -> Tensors:
        with PlainCorrelation():
            return function(*tensors)

    with replacing(path) as scratch, quiet_tracing():
        names: dict[str, Any] = {"input_names": list(inputs), "output_names": list(outputs)}
        examples = tuple(inputs.values())
        # The tracing exporter is the one that every supported torch has.
        torch.onnx.export(
            Traceable(plain, network), examples, str(scratch), opset_version=_OPSET, dynamo=False, **names
        )
        graph = onnx.load(scratch).graph
        variable = {each.name for each in graph.input}
        for node in graph.node:
            if node.op_type == "Conv" and node.input[1] in variable:
                raise EngineError(f"{node.name} takes its kernel as an input, which TensorRT rejects.")
            if node.op_type != "Shape" and variable.intersection(node.input):
                variable.update(node.output)

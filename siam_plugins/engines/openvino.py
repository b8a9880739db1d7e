"""The CPU engine."""

import functools
import sys
import threading
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import require
from .int8 import quantise
from .tracing import FlatFunction, Tensors, freeze, quiet_tracing
from .winograd import rewrite_convolutions

_HINTS = {"fp32": "f32", "bf16": "bf16", "fp16": "f16", "int8": "f32"}
_INT8_PAYS_FROM = 1_000_000  # weights; in a smaller network, the rounding takes as long as it saves


@functools.cache
def _runtime() -> tuple[Any, Any]:
    # OpenVINO reports usage from its first import, unless its telemetry package cannot be imported.
    modules: dict[str, Any] = sys.modules
    telemetry = modules.get("openvino_telemetry")
    modules["openvino_telemetry"] = None
    try:
        openvino = require("openvino", "openvino")
        for part in ("frontend.pytorch.ts_decoder", "opset13", "passes"):
            require(f"openvino.{part}", "openvino")
    finally:
        del modules["openvino_telemetry"]
        if telemetry:
            modules["openvino_telemetry"] = telemetry
    return openvino, openvino.Core()


def fast_precisions(network: nn.Module) -> list[str]:
    """The reduced precisions that speed `network` up on this processor, the fastest first."""
    large = sum(weights.numel() for weights in network.parameters()) >= _INT8_PAYS_FROM
    return ["int8", *_half_precisions()] if large and _has_vnni() else _half_precisions()


def _half_precisions() -> list[str]:
    capabilities = _runtime()[1].get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return [name for name in ("bf16", "fp16") if name.upper() in capabilities]


def _has_vnni() -> bool:
    """Whether the processor sums 8-bit products in 32 bits, with AVX-512 or, as most desktops do, without."""
    if not hasattr(torch.cpu, "get_capabilities"):  # older releases of PyTorch know only AVX-512's
        return torch.cpu._is_vnni_supported()
    return any(map(torch.cpu.get_capabilities().get, ("avx512_vnni", "avx_vnni")))


def _convert(frozen: Any, inputs: Tensors) -> Any:
    # The frontend itself, because `convert_model` reports usage when the user imported OpenVINO first.
    openvino, _ = _runtime()
    decoder = openvino.frontend.pytorch.ts_decoder.TorchScriptPythonDecoder(
        frozen, example_input=tuple(inputs), shared_memory=False
    )
    frontend = openvino.frontend.FrontEndManager().load_by_framework("pytorch")
    model = frontend.convert(frontend.load(decoder))
    for parameter, tensor in zip(model.get_parameters(), inputs, strict=True):
        parameter.set_element_type(openvino.Type(tensor.numpy().dtype))
        parameter.set_partial_shape(openvino.PartialShape(list(tensor.shape)))
    model.validate_nodes_and_infer_types()
    passes = openvino.passes.Manager()
    passes.register_pass(openvino.passes.ConstantFolding())
    passes.run_passes(model)
    return model


class OpenVinoFunction:
    """A compiled function that any number of threads may call."""

    def __init__(self, function: FlatFunction, network: nn.Module, inputs: Tensors, precision: str) -> None:
        if precision in ("bf16", "fp16") and precision not in _half_precisions():
            raise ValueError(f"this processor has no {precision}")
        # Hosts hand over crops with the channels last in memory. Reading them that way saves a copy.
        self._channels_last = [
            tensor.dim() == 4 and tensor.shape[1] == 3 and tensor.stride(1) == 1 for tensor in inputs
        ]

        def on_stored_layout(*stored: Tensor) -> Tensors:
            pairs = zip(stored, self._channels_last, strict=True)
            return function(*(tensor.permute(0, 3, 1, 2) if last else tensor for tensor, last in pairs))

        stored = self._stored(inputs)
        with quiet_tracing():
            model = _convert(freeze(on_stored_layout, network, stored), stored)
        if precision == "fp32":
            rewrite_convolutions(_runtime()[0], model)
        elif precision == "int8":
            # Without VNNI, products are summed in 16 bits, which weights of 8 bits can overflow.
            quantise(_runtime()[0].opset13, model, 127 if _has_vnni() else 63)
        settings = {
            "INFERENCE_PRECISION_HINT": _HINTS[precision],
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "NUM_STREAMS": 1,
            "ENABLE_CPU_PINNING": False,  # parallel jobs would all be pinned to the first core
        }
        self._model = _runtime()[1].compile_model(model, "CPU", settings)
        self._thread = threading.local()

    def _stored(self, inputs: Tensors) -> list[Tensor]:
        pairs = zip(inputs, self._channels_last, strict=True)
        return [(tensor.permute(0, 2, 3, 1) if last else tensor).contiguous() for tensor, last in pairs]

    def __call__(self, *inputs: Tensor) -> Tensors:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._model.create_infer_request()
        request, arrays = self._thread.request, [tensor.numpy() for tensor in self._stored(inputs)]
        # Handing the arrays to `infer` instead adds Python work that a small network feels.
        for index, array in enumerate(arrays):
            request.set_input_tensor(index, _runtime()[0].Tensor(array, shared_memory=True))
        return [torch.from_numpy(array) for array in request.infer().values()]

"""The GPU engine: one graph launch and one synchronisation a call, transfers included."""

import threading

import torch
from torch import Tensor, nn

from .tracing import FlatFunction, Tensors, freeze

_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
_WARM_UP_CALLS = 3


def fast_precisions(network: nn.Module) -> list[str]:
    return ["fp16"]


class CudaGraphFunction:
    """A captured function from CPU tensors to CPU tensors. Threads take turns."""

    def __init__(self, function: FlatFunction, network: nn.Module, inputs: Tensors, precision: str) -> None:
        if precision == "int8":
            raise ValueError("this engine has no int8")
        device = next(network.parameters()).device
        self._lock = threading.Lock()
        self._stream = torch.cuda.Stream(device)
        self._graph = torch.cuda.CUDAGraph()
        self._inputs = [torch.empty_like(tensor, device="cpu").pin_memory() for tensor in inputs]
        on_device = [torch.empty_like(tensor, device=device) for tensor in self._inputs]
        for buffer, tensor in zip(on_device, inputs, strict=True):
            buffer.copy_(tensor)

        def in_fp32(*tensors: Tensor) -> Tensors:
            return [output.float().contiguous() for output in function(*tensors)]

        with torch.autocast("cuda", _DTYPES.get(precision), precision in _DTYPES, cache_enabled=False):
            self._frozen = freeze(in_fp32, network, on_device)
        torch._C._jit_pass_fold_frozen_conv_bn(self._frozen.graph)
        torch.cuda.synchronize(device)
        with torch.jit.optimized_execution(False), torch.cuda.stream(self._stream):
            for _ in range(_WARM_UP_CALLS):
                results = self._frozen(*on_device)
            self._outputs = [torch.empty_like(result, device="cpu").pin_memory() for result in results]
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                for buffer, pinned in zip(on_device, self._inputs, strict=True):
                    buffer.copy_(pinned, non_blocking=True)
                for pinned, result in zip(self._outputs, self._frozen(*on_device), strict=True):
                    pinned.copy_(result, non_blocking=True)
        self._on_device = on_device  # the graph reads this memory

    def __call__(self, *inputs: Tensor) -> Tensors:
        with self._lock, torch.cuda.stream(self._stream):
            for pinned, tensor in zip(self._inputs, inputs, strict=True):
                pinned.copy_(tensor)
            self._graph.replay()
            self._stream.synchronize()
            return [output.clone() for output in self._outputs]

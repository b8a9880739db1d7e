"""Turning a pure tensor function into a frozen graph, and noticing when that would change its meaning."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

Tensors: TypeAlias = Sequence[Tensor]
FlatFunction: TypeAlias = Callable[..., Tensors]

# Tracing keeps process-wide state in torch, so one function is compiled at a time.
COMPILING = threading.RLock()


class ValueWatcher(TorchFunctionMode):
    """Notes whether Python read a tensor's values, after which a trace would hold for one input only."""

    _READS = frozenset(
        {"item", "tolist", "numpy", "__array__", "__bool__", "__float__", "__int__", "__index__"}
    )

    def __init__(self) -> None:
        super().__init__()
        self.read: str | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in self._READS:
            self.read = func.__name__
        return func(*args, **(kwargs or {}))


class PlainCorrelation(TorchFunctionMode):
    """Rewrites each convolution whose kernel is a template, which compilers run slowly or reject."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.conv2d and len(args) == 2 and not isinstance(args[1], nn.Parameter):
            rewritten = _correlate(*args, **(kwargs or {}))
            if rewritten is not None:
                return rewritten
        return func(*args, **(kwargs or {}))


def _correlate(
    search: Tensor, kernel: Tensor, padding: Any = 0, groups: Any = 1, **rest: Any
) -> Tensor | None:
    """`conv2d` of (N, C, H, W) with (O, C / groups, k, k), for the two forms that trackers use."""
    if rest or not isinstance(padding, int):
        return None
    search = F.pad(search, [padding] * 4) if padding else search
    batch, channels, height, width = map(int, search.shape)
    outputs, _, rows, columns = map(int, kernel.shape)
    out_height, out_width = height - rows + 1, width - columns + 1
    if int(groups) == 1:
        # Multiply every kernel cell with every position, then add up the shifted products.
        cells = kernel.permute(0, 2, 3, 1).reshape(-1, channels)
        products = (cells @ search.reshape(batch, channels, -1)).reshape(-1, rows * columns, height, width)
        shifts = torch.from_numpy(np.eye(rows * columns, dtype=np.float32).reshape(1, -1, rows, columns))
        return F.conv2d(products, shifts).reshape(batch, outputs, out_height, out_width)
    if int(groups) == channels == outputs:
        weights = kernel.reshape(1, channels, rows, columns)
        terms = [
            search[:, :, y : y + out_height, x : x + out_width] * weights[:, :, y : y + 1, x : x + 1]
            for y in range(rows)
            for x in range(columns)
        ]
        return sum(terms[1:], terms[0])
    return None


class Traceable(nn.Module):
    """Presents a function as a module that owns the network's weights, which tracers require."""

    def __init__(self, function: FlatFunction, network: nn.Module) -> None:
        super().__init__()
        self.function = function
        self.weights = nn.ParameterList(network.parameters())
        self.eval()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.function(*inputs))


@contextmanager
def quiet_tracing() -> Iterator[None]:
    """Tracers warn about every shape test. `ValueWatcher` and the agreement check catch what matters."""
    with COMPILING, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def freeze(function: FlatFunction, network: nn.Module, inputs: Tensors) -> Any:
    """Trace `function`, turn its weights into constants and drop whatever no output depends on."""
    with quiet_tracing():
        traced = torch.jit.trace(Traceable(function, network), tuple(inputs), check_trace=False)
        # Freezing's own numeric passes crash on a GPU when a convolution is scaled by a single number.
        frozen = torch.jit.freeze(traced, optimize_numerics=False)
    # TorchScript keeps every module's graph, and so the weights in it, until the process ends. A function's
    # graph is freed with the function. So the graph is moved into one, and the modules are left empty.
    graph = frozen.graph.copy()
    graph.eraseInput(0)  # the module, which a frozen graph no longer reads
    for module in (traced, frozen):
        _empty(module.graph)
    return torch._C._create_function_from_graph("forward", graph)


def _empty(graph: Any) -> None:
    graph.return_node().removeAllInputs()
    for node in reversed(list(graph.nodes())):
        node.destroy()

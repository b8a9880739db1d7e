"""Runs a pure function on the chosen engine, but only once that engine has agreed with the real network."""

import importlib.util
import warnings
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

from ..checkpoints import weights_digest
from ..errors import EngineError, EngineWarning, MissingExtraError
from . import cuda, openvino
from .tracing import COMPILING, FlatFunction, Tensors, ValueWatcher
from .weights import WeightWatcher

ENGINES = ("auto", "eager", "openvino", "cuda-graph")
PRECISIONS = ("fp32", "auto", "bf16", "fp16", "int8")

_COMPILERS: dict[str, Callable[..., FlatFunction]] = {
    "openvino": openvino.OpenVinoFunction,
    "cuda-graph": cuda.CudaGraphFunction,
}
_FAST_PRECISIONS = {"openvino": openvino.fast_precisions, "cuda-graph": cuda.fast_precisions}
_MOST_SIGNATURES = 8
_SHORTEST_PAUSE = 32  # calls
_CUDA_ON_REQUEST = 'a GPU compiles only with engine="cuda-graph"'


@dataclass(frozen=True)
class _Compilation:
    """A compiled function or the reason that there is none, and the weights that it was made from."""

    outcome: FlatFunction | str
    weights: WeightWatcher
    digest: str


# Shared by every wrapper of a network.
_shared: "weakref.WeakKeyDictionary[nn.Module, dict[Hashable, _Compilation]]" = weakref.WeakKeyDictionary()


class Nesting:
    """Where the tensors sit in nested lists and dicts. Every other leaf is a constant."""

    def __init__(self, tree: Any) -> None:
        leaves, self._spec = tree_flatten(tree)
        self.constants = [... if isinstance(leaf, Tensor) else leaf for leaf in leaves]

    def fill(self, tensors: Tensors) -> Any:
        remaining = iter(tensors)
        return tree_unflatten(
            [next(remaining) if leaf is ... else leaf for leaf in self.constants], self._spec
        )


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_flatten(tree)[0] if isinstance(leaf, Tensor)]


def disagreement(expected: Tensors, actual: Tensors) -> float:
    """The largest root-mean-square difference of any pair, relative to the expected tensor's size."""
    if [tensor.shape for tensor in expected] != [tensor.shape for tensor in actual]:
        return float("inf")
    errors = [
        (a - b).float().norm() / (a.float().norm() + 1e-12) for a, b in zip(expected, actual, strict=True)
    ]
    return float(torch.stack(errors).nan_to_num(float("inf")).max())


def tolerance(engine: str, precision: str) -> float:
    """The `disagreement` that rounding explains. On a GPU even fp32 convolutions round to 10 bits."""
    if precision != "fp32":
        return 0.08
    return 0.02 if engine == "cuda-graph" else 1e-3


@dataclass(frozen=True)
class _Plan:
    compiled: FlatFunction
    outputs: Nesting


class Runner:
    """Calls `function`, which takes and returns nested tensors, and gives its results on the CPU.

    Attributes:
        engine, precision: what ran last.
        reason: why that was eager although "auto" was asked for, or None.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        network: nn.Module,
        engine: str,
        precision: str,
        variant: Hashable = None,
    ) -> None:
        """Runners of one `network` with the same `name` and `variant` share what they compile."""
        self._name, self._function, self._network, self._variant = name, function, network, variant
        self._wanted_engine, self._wanted_precision = engine, precision
        self.engine, self.precision = "eager", "fp32"
        self.reason: str | None = None
        self.forget()

    def forget(self) -> None:
        """Check against the real network again on the next call: its weights or device may have changed."""
        self._plans: dict[Hashable, _Plan | None] = {}
        self._device = next(self._network.parameters()).device
        self._weights: WeightWatcher | None = None
        self._pause = self._next_pause = 0

    def stay_eager(self, reason: str) -> None:
        """Stop using what was compiled, until `forget`."""
        if any(self._plans.values()):
            self._fall_back(self.engine, reason)
            self._plans = dict.fromkeys(self._plans)

    @property
    def used(self) -> bool:
        return bool(self._plans or self._weights)

    def __call__(self, *inputs: Any) -> Any:
        if self._wanted_engine == "eager":
            return self._eager(inputs)
        if self._weights and self._weights.poll():
            self._drop_compiled()
        if self._pause:
            self._pause -= 1
            return self._eager(inputs)
        leaves = tree_flatten(inputs)[0]
        signature = tuple(leaf.shape if isinstance(leaf, Tensor) else repr(leaf) for leaf in leaves)
        if signature not in self._plans and len(self._plans) < _MOST_SIGNATURES:
            return self._first_call(signature, inputs)
        plan = self._plans.get(signature)
        if plan is None:
            return self._eager(inputs)
        return plan.outputs.fill(plan.compiled(*(leaf for leaf in leaves if isinstance(leaf, Tensor))))

    def _drop_compiled(self) -> None:
        """The first change of weights is compiled at once. Later ones wait longer and longer on PyTorch.

        A tracker that learns online would otherwise compile on every frame.
        """
        self._weights = WeightWatcher(self._network)
        self._device = next(self._network.parameters()).device
        if any(self._plans.values()):
            self._plans = {signature: plan for signature, plan in self._plans.items() if plan is None}
            self._pause, self._next_pause = self._next_pause, max(2 * self._next_pause, _SHORTEST_PAUSE)
            self.engine, self.precision, self.reason = "eager", "fp32", "the weights keep changing"

    def _eager(self, inputs: Any) -> Any:
        if self._device.type == "cpu":
            return self._function(*inputs)
        outputs = self._function(*tree_map_only(Tensor, lambda tensor: tensor.to(self._device), inputs))
        return tree_map_only(Tensor, Tensor.cpu, outputs)

    # What is compiled is shared, so it must not hold tensors that only inference mode may write to.
    @torch.inference_mode(False)
    @torch.no_grad()
    def _first_call(self, signature: Hashable, inputs: Any) -> Any:
        with ValueWatcher() as watcher:
            expected = self._eager(tree_map_only(Tensor, torch.clone, inputs))
        outputs = Nesting(expected)
        engine = self._wanted_engine
        if engine == "auto":
            engine = "cuda-graph" if self._device.type == "cuda" else "openvino"
            if engine == "cuda-graph" and self._wanted_precision in ("fp32", "auto"):
                # Its speed is unmeasured, and most hosts have not been run on it.
                self.engine, self.precision, self.reason = "eager", "fp32", _CUDA_ON_REQUEST
                self._plans[signature] = None
                return expected
        reason = self._obstacle(engine, watcher, Nesting(inputs).constants + outputs.constants)
        weights = WeightWatcher(self._network)
        for precision in [] if reason else self._precisions(engine):
            with COMPILING:
                found = self._agreeing(engine, precision, signature, inputs, tensors_in(expected), weights)
            if not isinstance(found, str):
                self._weights = self._weights or weights
                self._plans[signature] = _Plan(found, outputs)
                self.engine, self.precision, self.reason = engine, precision, None
                return outputs.fill(found(*tensors_in(inputs)))
            reason = found
        self._fall_back(engine, str(reason))
        self._plans[signature] = None
        return expected

    def _fall_back(self, engine: str, reason: str) -> None:
        message = f"{self._name} cannot run on {engine}: {reason}"
        if self._wanted_engine != "auto" or self._wanted_precision not in ("fp32", "auto"):
            raise EngineError(f'{message}. Leave engine and precision at "auto" to fall back to PyTorch.')
        if reason != self.reason:
            warnings.warn(f"{message}. It stays on PyTorch, which is slower.", EngineWarning, stacklevel=2)
        self.engine, self.precision, self.reason = "eager", "fp32", reason

    def _obstacle(self, engine: str, watcher: ValueWatcher, constants: list[Any]) -> str | None:
        if self._device.type != ("cuda" if engine == "cuda-graph" else "cpu"):
            return f"the network is on {self._device}"
        if engine == "openvino" and importlib.util.find_spec("openvino") is None:
            return 'OpenVINO is not installed (in the siam-plugins folder: pip install ".[openvino]")'
        if watcher.read:
            return f"its Python code reads tensor values (Tensor.{watcher.read})"
        if any(layer._forward_hooks or layer._forward_pre_hooks for layer in self._network.modules()):
            return "the network has forward hooks, which compiled code would not call"
        if not all(leaf is None or leaf is ... or isinstance(leaf, int | float | str) for leaf in constants):
            return "it takes or returns objects other than tensors"
        return None

    def _precisions(self, engine: str) -> list[str]:
        if self._wanted_precision == "auto":
            return [*_FAST_PRECISIONS[engine](self._network), "fp32"]
        return [self._wanted_precision]

    def _agreeing(
        self,
        engine: str,
        precision: str,
        signature: Hashable,
        inputs: Any,
        expected: Tensors,
        weights: WeightWatcher,
    ) -> FlatFunction | str:
        """A compiled function that reproduces `expected`, or the reason that there is none."""
        cache = _shared.setdefault(self._network, {})
        key = (self._name, self._variant, signature, engine, precision, self._device, torch.get_num_threads())
        # Rounding to fewer bits would hide a small change, made through `Tensor.data`, from the comparison.
        digest = "" if precision == "fp32" else weights_digest(self._network)
        reusable = key in cache and cache[key].digest == digest and not cache[key].weights.changed()
        for fresh in (False, True) if reusable else (True,):
            if fresh:
                cache[key] = _Compilation(self._compile(engine, precision, inputs), weights, digest)
            compiled = cache[key].outcome
            if isinstance(compiled, str):
                return compiled
            error = disagreement(expected, compiled(*tensors_in(inputs)))
            if error <= tolerance(engine, precision):
                return compiled
            reason = f"at {precision} it differs from the real network by {error:.2%}"
            if precision != "fp32":
                return reason  # that is this frame's doing, so the next `init` may fare better
        # A fresh compilation disagrees too, so a change to the network was not the cause.
        cache[key] = _Compilation(reason, weights, digest)
        return reason

    def _compile(self, engine: str, precision: str, inputs: Any) -> FlatFunction | str:
        nesting = Nesting(inputs)

        def flat(*tensors: Tensor) -> Tensors:
            return tensors_in(self._function(*nesting.fill(tensors)))

        # Traced on other values than it is checked on, so that anything baked in shows up.
        examples = [tensor.detach().clone().copy_(tensor.flip(-1)) for tensor in tensors_in(inputs)]
        try:
            return _COMPILERS[engine](flat, self._network, examples, precision)
        except MissingExtraError:
            raise
        except Exception as error:  # tracers and compilers raise anything
            return " ".join(str(error).split())[:300]

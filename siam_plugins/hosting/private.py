"""Private copies of a host's class and state, so that nothing the user holds is ever changed.

Upstream methods read a mutable `cfg`, and `np` and `cv2`, from their module's globals. Swapping those
around each call is not thread-safe, so the methods are rebuilt instead: same code, other globals.
"""

import copy
from types import CellType, FunctionType, MethodType
from typing import Any, TypeVar

import torch
from torch import nn

T = TypeVar("T")


class Substitutes:
    """Objects that rebuilt methods see in place of the originals. Entries may be added at any time."""

    def __init__(self) -> None:
        self._pairs: dict[int, tuple[Any, Any]] = {}

    def add(self, original: Any, substitute: Any) -> None:
        # Holding the original keeps its id from being reused.
        self._pairs[id(original)] = (original, substitute)

    def get(self, value: Any) -> Any:
        pair = self._pairs.get(id(value))
        return pair[1] if pair else value


class _Globals(dict[str, Any]):
    """A live view of a module's globals, with substitutes. CPython consults `__missing__` on globals."""

    def __init__(self, live: dict[str, Any], substitutes: Substitutes) -> None:
        super().__init__({name: value for name, value in live.items() if name.startswith("__")})
        self.live, self.substitutes = live, substitutes

    def __missing__(self, name: str) -> Any:
        value = self.substitutes.get(self.live[name])
        if isinstance(value, FunctionType) and value.__globals__ is self.live:
            return _rebuilt(value, self.substitutes)  # a helper beside the method reads the same `cfg`
        return value


def _with(function: FunctionType, namespace: dict[str, Any], cells: list[CellType]) -> FunctionType:
    twin = FunctionType(function.__code__, namespace, function.__name__, function.__defaults__, tuple(cells))
    twin.__kwdefaults__ = function.__kwdefaults__
    vars(twin).update(vars(function))
    return twin


def _content(cell: CellType) -> Any:
    return None if cell == CellType() else cell.cell_contents


def _rebuilt(function: FunctionType, substitutes: Substitutes) -> FunctionType:
    cells = list(function.__closure__ or ())
    inner = getattr(function, "__wrapped__", None)
    if not isinstance(inner, FunctionType):
        return _with(function, _Globals(function.__globals__, substitutes), cells)
    # A decorator such as `torch.no_grad()` keeps the real method in its closure.
    private = _rebuilt(inner, substitutes)
    cells = [CellType(private) if _content(cell) is inner else cell for cell in cells]
    twin = _with(function, function.__globals__, cells)
    vars(twin)["__wrapped__"] = private
    return twin


def subclass(cls: type, *more_bases: type, **members: Any) -> type:
    """A subclass that prints like `cls`."""
    return type(cls)(cls.__name__, (cls, *more_bases), {"__module__": cls.__module__, **members})


def private_class(cls: type, substitutes: Substitutes) -> type:
    """A subclass of `cls` whose methods, inherited ones included, see the substitutes.

    Every base gets its own shadow just ahead of it in the lookup order, or `super()` would escape.
    """
    shadows: dict[type, type] = {}
    for base in reversed(cls.__mro__):
        if base.__module__.partition(".")[0] in ("builtins", "abc", "typing", "torch"):
            continue
        methods = {
            name: _rebuilt(member, substitutes)
            for name, member in vars(base).items()
            if isinstance(member, FunctionType) and not name.startswith("__")
        }
        parents = [shadows[parent] for parent in base.__bases__ if parent in shadows]
        shadows[base] = subclass(base, *parents, **methods)
    return shadows.get(cls) or subclass(cls)


def rebound(value: Any, old: object, new: object) -> Any:
    """Point an override that was set on the instance `old`, as a method or a closure, at `new`."""
    if value is old:
        return new
    if isinstance(value, MethodType) and value.__self__ is old:
        return MethodType(rebound(value.__func__, old, new), new)
    if isinstance(value, FunctionType) and value.__closure__:
        cells = [
            CellType(rebound(held, old, new))
            if held is old or getattr(held, "__self__", None) is old
            else cell
            for cell in value.__closure__
            for held in [_content(cell)]
        ]
        return _with(value, value.__globals__, cells)
    return value


def module_view(module: nn.Module, cls: type | None = None) -> Any:
    """A module with its own attributes and list of children, on the same weights."""
    view: Any = object.__new__(cls or type(module))
    vars(view).update({name: rebound(value, module, view) for name, value in vars(module).items()})
    vars(view).update(_modules=dict(module._modules), _buffers=dict(module._buffers))
    return view


def copied(value: T) -> T:
    """Tracker state with arrays and helpers copied, tensors detached, networks and functions shared."""
    item: Any = value
    if isinstance(item, torch.Tensor):
        item = item.detach().clone()
    elif type(item) is dict:
        item = {key: copied(each) for key, each in item.items()}
    elif type(item) in (list, tuple):
        item = type(item)(copied(each) for each in item)
    elif not _is_shared(item):
        networks = {id(each): each for each in _members(item).values() if isinstance(each, nn.Module)}
        try:
            item = copy.deepcopy(item, networks)
        except (TypeError, RuntimeError, copy.Error):  # locks, open files and the like have no copy
            return value
    return item


def version_of(tensor: torch.Tensor) -> int:
    """How often a tensor has been changed in place. One that was made in inference mode keeps no count."""
    return 0 if tensor.is_inference() else tensor._version


def repoint_helpers(host: Any, old: nn.Module, new: nn.Module) -> None:
    """Give `new` to each helper object of `host` that holds the network `old`."""
    for name, helper in vars(host).items():
        held = [key for key, member in _members(helper).items() if member is old]
        if held and not _is_shared(helper):
            vars(host)[name] = twin = copy.copy(helper)
            vars(twin).update(dict.fromkeys(held, new))


def _members(value: object) -> dict[str, Any]:
    return getattr(value, "__dict__", {})


def _is_shared(value: object) -> bool:
    return callable(value) or type(value).__module__.startswith("torch.optim")

"""Wrap an existing Siamese tracker so that it drifts less, runs faster and knows when it is lost."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import EngineWarning, InputError, OptionWarning, SiamError
from .status import State, Status
from .tracking.part import Part
from .version import __version__

if TYPE_CHECKING:
    from .hosting.adapter import Adapter
    from .loading import load
    from .multi_target import MultiTarget
    from .patching import patch
    from .wrappers import MultiBranchWrapper, TripletWrapper
else:
    # These need PyTorch. They are imported on first use, so that the core can be imported without it.
    _MODULES = {
        "Adapter": ".hosting.adapter",
        "load": ".loading",
        "MultiTarget": ".multi_target",
        "patch": ".patching",
        "MultiBranchWrapper": ".wrappers",
        "TripletWrapper": ".wrappers",
    }

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Adapter",
    "EngineWarning",
    "InputError",
    "MultiBranchWrapper",
    "MultiTarget",
    "OptionWarning",
    "Part",
    "SiamError",
    "State",
    "Status",
    "TripletWrapper",
    "__version__",
    "load",
    "patch",
]

"""Wrap an existing Siamese tracker so that it drifts less, runs faster and knows when it is lost."""

from .errors import EngineWarning, InputError, SiamError
from .hosting.adapter import Adapter
from .multi_target import MultiTarget
from .patching import patch
from .setups import load
from .status import State, Status
from .version import __version__
from .wrappers import MultiBranchWrapper, TripletWrapper

__all__ = [
    "Adapter",
    "EngineWarning",
    "InputError",
    "MultiBranchWrapper",
    "MultiTarget",
    "SiamError",
    "State",
    "Status",
    "TripletWrapper",
    "__version__",
    "load",
    "patch",
]

"""Finding adapters through their entry points, and building stock trackers with them."""

import functools
import os
import warnings
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import torch

from ..errors import InputError, MissingExtraError, UnsupportedTrackerError, unknown
from ..files import PathLike
from .adapter import Adapter
from .private import copied, module_view, rebound, repoint_helpers

ENTRY_POINT_GROUP = "siam_plugins.adapters"


@functools.cache
def adapters() -> dict[str, type[Adapter]]:
    found = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            found[entry.name] = entry.load()
        except Exception as error:  # another package's broken adapter must not stop the rest
            warnings.warn(f"The adapter {entry.value} cannot be imported: {error!r}", stacklevel=2)
    return found


def find_adapter(host: Any) -> type[Adapter]:
    """The most specific adapter that recognises `host`."""
    fitting = [adapter for adapter in adapters().values() if adapter.matches(host)]
    if fitting:
        return max(fitting, key=lambda adapter: len(adapter.__mro__))
    looked_for = "\n".join(f"  {name}: {adapter.looks_for}" for name, adapter in sorted(adapters().items()))
    raise UnsupportedTrackerError(
        f"No adapter recognises {_describe(host)}. Looked for:\n{looked_for}\n"
        f"To write an adapter, subclass siam_plugins.Adapter and register it under the entry point "
        f"{ENTRY_POINT_GROUP!r}: see docs/adapters.md."
    )


def stock_copy(host: Any) -> Any:
    """A tracker of the very same class that shares the weights, but has its own state and template."""
    twin = object.__new__(type(host))
    vars(twin).update({name: copied(rebound(value, host, twin)) for name, value in vars(host).items()})
    name = find_adapter(host).network_attribute
    setattr(twin, name, module_view(getattr(host, name)))
    repoint_helpers(twin, getattr(host, name), getattr(twin, name))
    return twin


def _describe(host: Any) -> str:
    if isinstance(host, type):
        return f"the class {host.__name__}: pass an instance of it"
    files = (
        member.__code__.co_filename for member in vars(type(host)).values() if hasattr(member, "__code__")
    )
    where = next(files, None)
    return f"{type(host).__module__}.{type(host).__name__}" + (f", defined in {where}" if where else "")


def load_host(
    name: str,
    repo: PathLike | None = None,
    config: Any = None,
    weights: PathLike | None = None,
    device: str | torch.device | None = None,
) -> Any:
    """The stock tracker that `siam_plugins.load` describes."""
    if name not in adapters():
        raise unknown("tracker", name, adapters())
    if weights is None and repo is not None:
        raise InputError(f"The tracker {name!r} needs `weights`: without them it would follow nothing.")
    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    try:
        with torch.inference_mode(False):  # weights that are made inside it do not record changes
            return adapters()[name].load(repo, locate(config, repo), locate(weights, repo), chosen)
    except MissingExtraError:
        raise
    except ImportError as error:
        raise InputError(f"The checkout {repo} cannot be imported. Is it built? {error}") from error


def locate(path: PathLike | None, repo: PathLike | None) -> PathLike | None:
    """`path` as it is, or inside `repo` when only that exists."""
    if not isinstance(path, str | os.PathLike) or repo is None or Path(path).exists():
        return path
    inside = Path(repo).expanduser() / path
    return inside if inside.exists() else path

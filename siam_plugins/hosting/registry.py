"""Finding adapters through their entry points, and building stock trackers with them."""

import functools
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import torch

from ..errors import InputError, UnsupportedTrackerError, unknown
from ..files import PathLike
from .adapter import Adapter

ENTRY_POINT_GROUP = "siam_plugins.adapters"


@functools.cache
def adapters() -> dict[str, type[Adapter]]:
    return {entry.name: entry.load() for entry in entry_points(group=ENTRY_POINT_GROUP)}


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


def _describe(host: Any) -> str:
    if isinstance(host, type):
        return f"the class {host.__name__}: pass an instance of it"
    files = (member.__code__.co_filename for member in vars(type(host)).values() if hasattr(member, "__code__"))
    where = next(files, None)
    return f"{type(host).__module__}.{type(host).__name__}" + (f", defined in {where}" if where else "")


def load(
    name: str,
    repo: PathLike | None = None,
    config: PathLike | None = None,
    weights: PathLike | None = None,
    device: str | torch.device | None = None,
) -> Any:
    """Build a stock tracker, repaired only as far as today's libraries require.

    Args:
        name: an adapter's name, such as "nanotrack" or "builtin".
        repo: the folder of the upstream checkout.
        config: the upstream's own config file. A relative path is also looked for in `repo`.
        weights: a checkpoint, which must match the network completely. Looked for likewise.
        device: where the network runs. By default, a GPU if there is one.
    """
    if name not in adapters():
        raise unknown("tracker", name, adapters())
    if weights is None and repo is not None:
        raise InputError(f"The tracker {name!r} needs `weights`: without them it would follow nothing.")
    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    return adapters()[name].load(repo, locate(config, repo), locate(weights, repo), chosen)


def locate(path: PathLike | None, repo: PathLike | None) -> PathLike | None:
    """`path` as it is, or inside `repo` when only that exists."""
    if path is None or repo is None or Path(path).exists():
        return path
    inside = Path(repo).expanduser() / path
    return inside if inside.exists() else path

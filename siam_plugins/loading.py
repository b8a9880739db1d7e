"""`load`: a stock tracker by its name, or the trackers of a training folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from .files import PathLike
from .hosting.registry import adapters, load_host
from .setups import FOLDER_SETTINGS, Setup
from .wrappers import MultiBranchWrapper


def load(
    name: PathLike,
    repo: PathLike | None = None,
    config: Any = None,
    weights: PathLike | None = None,
    device: Any = None,
) -> Any | MultiBranchWrapper:
    """Build a stock tracker, repaired only as far as today's libraries require.

    Args:
        name: an adapter's name, such as "nanotrack" or "builtin". Or a folder that `siam-plugins train`
            wrote, which opens as a `MultiBranchWrapper` of its branches.
        repo: the folder of the upstream checkout.
        config: the upstream's own config file. A relative path is also looked for in `repo`.
        weights: a checkpoint, which must match the network completely. Looked for likewise.
        device: where the network runs. By default, a GPU if there is one.
    """
    if name in adapters() or not Path(name, FOLDER_SETTINGS).is_file():
        return load_host(str(name), repo, config, weights, device)
    setup = Setup.from_file(name)
    return Setup(tuple(replace(host, device=device) for host in setup.hosts), None, setup.selection).build()

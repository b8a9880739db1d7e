"""What a host's results depend on: its weights, its code and its settings."""

import inspect
from itertools import takewhile
from pathlib import Path
from typing import Any

from ..checkpoints import weights_digest
from ..files import sha256
from .registry import find_adapter


def weights_hash(host: Any) -> str:
    return weights_digest(find_adapter(host)(host).network)


def source_files(host: Any) -> list[Path]:
    """The Python files that define a host and its network, with the rest of their packages."""
    classes = {*type(host).__mro__, *(type(layer) for layer in find_adapter(host)(host).network.modules())}
    members = (
        member for cls in classes if not cls.__module__.startswith("torch") for member in vars(cls).values()
    )
    files = {Path(inspect.unwrap(each).__code__.co_filename) for each in members if inspect.isfunction(each)}
    for file in list(files):
        packages = list(takewhile(lambda folder: (folder / "__init__.py").exists(), file.parents))
        files.update(packages[-1].rglob("*.py") if packages else ())
    return sorted(file for file in files if file.is_file())


def host_fingerprint(host: Any) -> dict[str, Any]:
    """What a host's results depend on: its weights, its code and its settings."""
    adapter = find_adapter(host)(host)
    return {
        "weights": weights_hash(host),
        "code": [sha256(file) for file in source_files(host)],
        "settings": adapter.settings(),
        "device": adapter.device.type,
    }

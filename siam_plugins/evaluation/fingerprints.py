"""Everything that a run's result depends on, as digests. A stored run is reused only while they match."""

import hashlib
import importlib.util
import inspect
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import torch

from ..files import sha256
from ..hosting.fingerprint import host_fingerprint
from ..hosting.registry import find_adapter
from ..setups import HostSpec, Setup


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def _own_source() -> str:
    """This package's code and its fitted numbers."""
    specs = filter(None, map(importlib.util.find_spec, ("siam_plugins", "siam_adapters")))
    folders = [Path(folder) for spec in specs for folder in spec.submodule_search_locations or ()]
    files = (
        file
        for folder in folders
        for file in folder.rglob("[!.]*")
        if file.suffix in (".py", ".json", ".toml")
    )
    return digest(sorted((file.name, sha256(file)) for file in files))


# Taken on import: a later edit does not change the code that this process runs.
OWN_SOURCE = _own_source()


def setup_fingerprints(variants: Mapping[str, Setup]) -> dict[str, str]:
    """Builds and wraps each tracker, so that a mistake in it stops the evaluation before it starts."""
    built: dict[str, tuple[Any, dict[str, Any]]] = {}

    def host_of(spec: HostSpec) -> tuple[Any, dict[str, Any]]:
        if repr(spec) not in built:
            host = spec.build()
            files = [sha256(file) for file in (*spec.files, *_adapter_files(host))]
            built[repr(spec)] = host, {"name": spec.name, "files": files, **host_fingerprint(host)}
        return built[repr(spec)]

    libraries = [library.__version__ for library in (av, cv2, np, torch)]
    fingerprints = {}
    for name, setup in variants.items():
        hosts, prints = zip(*map(host_of, setup.hosts), strict=True)
        setup.wrap(list(hosts))
        profile = (setup.triplet or {}).get("profile")
        fingerprints[name] = digest([prints, libraries, profile and sha256(Path(profile).expanduser())])
    return fingerprints


def _adapter_files(host: Any) -> list[Path]:
    """An adapter may come from a package of the user's."""
    files = (getattr(inspect.getmodule(cls), "__file__", None) for cls in find_adapter(host).__mro__)
    return [Path(file) for file in files if file and Path(file).is_file()]


def footage_fingerprint(files: Sequence[Path]) -> str:
    """A video by its content. Images by size and time of change, since a benchmark has millions."""
    if len(files) == 1:
        return sha256(files[0])
    return digest([(file.name, (found := file.stat()).st_size, found.st_mtime_ns) for file in files])

"""The files of a training folder, and how each is told from a user's own."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit
import torch

from ..checkpoints import read_checkpoint, read_weights
from ..files import Kind, PathLike, check_output, json_with, read_toml, refuse_overwrite, write_text
from ..options import FORMAT
from ..setups import FOLDER_SETTINGS

_CLUSTERS, _CLUSTERS_FORMAT = "clusters.json", 1
_CLUSTER_LIST = Kind("list of clusters", (".json",), json_with("format", "clusters"))
_PROGRESS = Kind("record of progress", (".pth",), lambda path: "job" in read_checkpoint(path))


def checkpoint_names(clusters: int) -> list[str]:
    return ["general.pth", *(f"context-{index}.pth" for index in range(clusters))]


def progress_file(checkpoint: Path) -> Path:
    return checkpoint.parent / "progress" / checkpoint.name


def check_folder(folder: Path, clusters: int, weights: PathLike | None) -> None:
    """Raise if training into `folder` would replace a file that training did not write."""
    checkpoints = [folder / name for name in checkpoint_names(clusters)]
    refuse_overwrite(checkpoints, [Path(weights) if weights else None])
    check_output(folder / _CLUSTERS, _CLUSTER_LIST)
    check_output(folder / FOLDER_SETTINGS, Kind("settings file", (".toml",), _is_as_written))
    # A checkpoint of ours has no mark, but it repeats the last epoch's record or, untrained, its start.
    kind = Kind("checkpoint", (".pth",), lambda path: _repeats(path, progress_file(path), weights))
    for path in checkpoints:
        check_output(progress_file(path), _PROGRESS)
        check_output(path, kind)


def write_description(folder: Path, members: Sequence[list[str]], classifier: str | None) -> None:
    """`members` are the names of the tracks in each cluster."""
    clusters = dict(zip(checkpoint_names(len(members))[1:], members, strict=True))
    write_text(folder / _CLUSTERS, json.dumps({"format": _CLUSTERS_FORMAT, "clusters": clusters}, indent=1))
    write_text(folder / FOLDER_SETTINGS, _settings(FORMAT, len(members), classifier))


def _settings(version: Any, clusters: int, classifier: str | None) -> str:
    branches: list[dict[str, Any]] = [
        {"name": "builtin", "weights": name} for name in checkpoint_names(clusters)
    ]
    branches += [{"name": "builtin", "config": {"backbone": classifier}}] if classifier else []
    return tomlkit.dumps({"format": version, "branches": branches})


def _is_as_written(path: Path) -> bool:
    """Settings that the user has since edited are the user's."""
    settings = read_toml(path, "settings")
    branches = settings["branches"]
    classifier = branches[-1].get("config", {}).get("backbone")
    written = _settings(settings["format"], len(branches) - 1 - bool(classifier), classifier)
    return path.read_text(encoding="utf-8") == written and path.with_name(_CLUSTERS).exists()


def _repeats(path: Path, *others: PathLike | None) -> bool:
    def values(file: PathLike) -> list[torch.Tensor]:
        return [tensor.float() for tensor in read_weights(file).values() if tensor.is_floating_point()]

    own = values(path)
    candidates = (values(other) for other in others if other and Path(other).exists())
    return any(len(each) == len(own) and all(map(torch.equal, each, own)) for each in candidates)

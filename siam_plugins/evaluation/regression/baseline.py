"""The baseline file, and how changes since it was recorded are put into words."""

import json
import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import cv2
import numpy as np
import torch

from ...errors import InputError
from ...files import Kind, PathLike, check_format, json_with, read_text, write_text
from ...status import State
from ...version import __version__

FORMAT = 2
KIND = Kind("baseline", (".json",), json_with("format", "trackers"))

Record: TypeAlias = dict[str, Any]
_KEYS = {
    "trackers": ("versions", "device", "upstream_commit", "weights_sha256", "settings", "scores", "frames"),
    "wrappers": ("versions", "source", "arithmetic", "options", "defaults", "scenes"),
    "dataset": ("anchors", "max_frames", "sequences"),
}


@dataclass(frozen=True)
class Baseline:
    """A record of each host, of each wrapper, and perhaps of a dataset. Format 1 has only the hosts'."""

    trackers: list[Record]
    wrappers: list[Record]
    dataset: Record | None

    def write(self, path: PathLike) -> None:
        text = json.dumps({"format": FORMAT, **vars(self)}, indent=1)
        # One line for each list of numbers keeps the file short and its diffs readable.
        text = re.sub(r"\[\n[-+\d.e,\sNa]*\]", lambda numbers: "".join(numbers[0].split()), text)
        write_text(path, text + "\n")

    @classmethod
    def read(cls, path: PathLike) -> "Baseline":
        def checked(part: str, record: Record) -> Record:
            return {key: record[key] for key in _KEYS[part]}

        try:
            content = json.loads(read_text(path, "baseline"))
            check_format(content["format"], FORMAT, path)
            if content["format"] == 1:
                content |= {"wrappers": [], "dataset": None}
            scenes = [scene for each in content["wrappers"] for scene in each["scenes"]]
            for state in {state for scene in scenes for state in scene["state"]} - set(State):
                raise TypeError(f"{state!r} is not a state")
            return cls(
                [checked("trackers", each) for each in content["trackers"]],
                [checked("wrappers", each) for each in content["wrappers"]],
                content["dataset"] and checked("dataset", content["dataset"]),
            )
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is not a baseline that `check --record` wrote: {cause}.") from error


def versions() -> dict[str, str]:
    libraries = {"torch": str(torch.__version__), "numpy": np.__version__, "opencv": cv2.__version__}
    return {"siam-plugins": __version__, "python": platform.python_version(), **libraries}


def changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """The text NAME OLD -> NEW for each name that both have, with different values."""
    return {
        name: f"{name} {old[name]} -> {new[name]}" for name in old if new.get(name, old[name]) != old[name]
    }


def changed_since(*found: Mapping[str, str]) -> str:
    """A sentence to end a failure's message with, or nothing."""
    listed = "; ".join(text for each in found for text in each.values())
    return listed and f" Changed since the baseline: {listed}."

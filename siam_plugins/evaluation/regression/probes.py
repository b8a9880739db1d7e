"""A small, readable record of what a stock tracker computes, and the first place where two records differ."""

import inspect
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ... import clip
from ...boxes import context_side, to_pose
from ...engines.runner import tensors_in
from ...hosting.fingerprint import source_files, weights_hash
from ...hosting.registry import find_adapter
from ...locators.recording import Recorder
from .baseline import Record, changed_since, changes, versions

_EVERY = 5
_PROJECTIONS = 8
# Root-mean-square differences relative to a tensor's spread. Another OpenCV build may round a crop
# differently by one grey level, and a GPU rounds convolutions to 10 bits; both carry on downstream.
_CROP_TOLERANCE, _SAME_CROP = 0.02, 1e-5
_TIGHT, _LOOSE = 0.002, 0.05
_BOX_TOLERANCE = 0.006  # of the template's side: just over one step of SiamFC's upsampled response


def record(tracker: Any, scores: dict[str, float]) -> Record:
    """Probe the host on the rendered clip.

    Every probe starts from a set pose, so that a rounding difference in one cannot grow in the next. The
    poses are off the target, and some frames hide it, since only then does the host's window decide.
    """
    branch = Recorder(tracker, {"preset": "off"})
    offsets = np.random.RandomState(0)
    frames = []
    for index, (frame, box) in list(enumerate(clip.render()))[::_EVERY]:
        if np.isfinite(box).all():
            pose = to_pose(box)
        if index == 0:
            branch.start(frame, box)
        else:
            moved = pose + pose[2] * offsets.uniform(-1, 1, 4) * (0.9, 0.9, 0.15, 0.15)
            branch.adapter.reset()
            branch.adapter.set_pose(moved.round(2))
            box = branch.advance(frame)
        stages = {
            stage: [_sketch(tensor) for tensor in tensors_in(seen)] for stage, seen in branch.seen.items()
        }
        frames.append({"frame": index, **stages, "box": box.round(3).tolist()})
    adapter = find_adapter(tracker)(tracker)
    return {
        "adapter": adapter.name,
        "versions": versions(),
        "device": adapter.device.type,
        "upstream_commit": _commit(tracker),
        "weights_sha256": weights_hash(tracker),
        "settings": adapter.settings(),
        "scores": scores,
        "frames": frames,
    }


def first_difference(old: Record, new: Record) -> str | None:
    """The first frame and stage that differ, with whatever is known to have changed. None if they agree."""
    settings = changes(old["settings"], new["settings"])
    found = _frame_difference(old, new)
    if not found and old["weights_sha256"] != new["weights_sha256"]:
        found = "Stage features: the weights changed, though too little to show on the probe frames."
    if not found and settings:
        found = "Stage box: a setting changed, though no probe frame's box moved."
    facts = [
        {**each["versions"], "commit": each["upstream_commit"], "weights": each["weights_sha256"][:12]}
        for each in (old, new)
    ]
    return found and found + changed_since(settings, changes(*facts))


def _frame_difference(old: Record, new: Record) -> str | None:
    exact = old["device"] == new["device"] == "cpu"
    for before, after in zip(old["frames"], new["frames"], strict=True):
        crop = _distance(before["crop"], after["crop"])
        exact = exact and crop < _SAME_CROP
        for stage in (stage for stage in ("crop", "features", "response") if stage in before):
            distance = _distance(before[stage], after.get(stage, []))
            if not distance <= (_CROP_TOLERANCE if stage == "crop" else _TIGHT if exact else _LOOSE):
                size = "has another shape" if np.isinf(distance) else f"differs by {distance:.1%}"
                return f"Frame {before['frame']}, stage {stage}: it {size}."
        # Once inputs round differently, a near tie between cells may fairly go either way.
        moved = np.abs(np.subtract(before["box"], after["box"])).max()
        if exact and not moved <= _BOX_TOLERANCE * context_side(np.array(before["box"][2:])):
            return f"Frame {before['frame']}, stage box: {before['box']} became {after['box']}."
    return None


def _sketch(tensor: torch.Tensor) -> list[float]:
    """Size, spread, then sums under fixed random signs. The sums' differences estimate the tensors'."""
    values = tensor.double().numpy().ravel()
    signs = np.random.RandomState(0).randint(0, 2, (_PROJECTIONS, values.size), dtype=np.int8) * 2 - 1
    sums = [row @ values / np.sqrt(values.size) for row in signs]
    return [values.size, *(float(f"{number:.7g}") for number in (values.std(), *sums))]


def _distance(old: list[list[float]], new: list[list[float]]) -> float:
    if [sketch[0] for sketch in old] != [sketch[0] for sketch in new]:
        return np.inf
    before, after = np.array(old), np.array(new)
    return float((np.sqrt(((before - after)[:, 2:] ** 2).mean(axis=1)) / (before[:, 1] + 1e-12)).max())


def _commit(tracker: Any) -> str | None:
    ours = (Path(__file__).parents[2], Path(inspect.getfile(find_adapter(tracker))).parent)
    files = [file for file in source_files(tracker) if not any(map(file.is_relative_to, ours))]
    files = [file for file in files if "site-packages" not in file.parts]
    if not files or not shutil.which("git"):
        return None
    found = subprocess.run(["git", "rev-parse", "HEAD"], cwd=files[0].parent, capture_output=True, text=True)
    return found.stdout.strip() if found.returncode == 0 else None

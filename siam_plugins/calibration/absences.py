"""Real footage, edited so that the target goes and comes back somewhere else.

Labelled footage has few absences. A profile that has seen none takes a look-alike for a target that has gone.
"""

import zlib
from itertools import islice

import cv2
import numpy as np

from ..boxes import Array
from ..evaluation.sequences import Segment

_BEFORE, _GONE, _AFTER = 25, 20, 30  # frames


def with_absence(segment: Segment, name: str) -> tuple[list[Array], Array, Array] | None:
    """BGR frames, their boxes, and where the target is absent. `name` seeds the place of its return.

    The target is painted out, and then the picture is rolled. None if the segment is too short for that.
    """
    truth = segment.boxes[: _BEFORE + _GONE + _AFTER].copy()
    if len(truth) < _BEFORE + _GONE + _AFTER or not np.isfinite(truth).all():
        return None
    frames, back = list(islice(segment.frames(), len(truth))), _BEFORE + _GONE
    for index in range(_BEFORE, back):
        frames[index] = _painted_out(frames[index], truth[index])
    truth[_BEFORE:back] = np.nan

    size, box = np.array(frames[0].shape[1::-1]), truth[back]
    places = np.random.default_rng(zlib.crc32(name.encode())).uniform(0.1, 0.9, (4, 2)) * (size - box[2:])
    shift = max(places - box[:2], key=np.linalg.norm).astype(int)
    frames[back:] = [np.roll(frame, shift[::-1], (0, 1)) for frame in frames[back:]]
    halves = truth[back:, 2:] / 2
    truth[back:, :2] = (truth[back:, :2] + halves + shift) % size - halves
    return frames, truth, np.isnan(truth[:, 0])


def _painted_out(frame: Array, box: Array) -> Array:
    """The box and a margin, filled in from their surroundings."""
    scale = min(1, 24 / np.sqrt(box[2] * box[3]))
    mask = np.zeros(frame.shape[:2], np.uint8)
    start, end = np.round([box[:2] - 0.15 * box[2:], box[:2] + 1.15 * box[2:]]).astype(int).tolist()
    cv2.rectangle(mask, start, end, (255,), -1)
    small, small_mask = (
        cv2.resize(each, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for each in (frame, mask)
    )
    filled = cv2.resize(cv2.inpaint(small, small_mask, 3, cv2.INPAINT_TELEA), frame.shape[1::-1])
    return cv2.copyTo(filled, mask, frame.copy())

"""Boxes and captions on BGR frames."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from .boxes import Array
from .status import State, Status

WHITE, GREEN, AMBER, RED, BLUE = (255, 255, 255), (80, 220, 60), (0, 190, 255), (60, 60, 240), (255, 150, 40)
_STATE_COLOURS = {State.TRACKING: GREEN, State.UNCERTAIN: AMBER, State.LOST: RED}


def draw_box(frame: Array, box: ArrayLike, colour: tuple[int, int, int], caption: str = "") -> None:
    if not np.isfinite(box).all():
        return
    x, y, width, height = np.asarray(box).round().astype(int).tolist()
    scale = max(1, round(frame.shape[1] / 640))
    cv2.rectangle(frame, (x, y), (x + width, y + height), colour, scale + 1)
    draw_text(frame, caption, (max(x, 2), max(y - 5 * scale, 14 * scale)), colour, 0.45 * scale)


def draw_status(frame: Array, status: Status, prefix: str = "") -> None:
    draw_box(
        frame, status.box, _STATE_COLOURS[status.state], f"{prefix}{status.state} {status.confidence:.2f}"
    )


def draw_text(
    frame: Array, text: str, at: tuple[int, int], colour: tuple[int, int, int], size: float
) -> None:
    for ink, shift in (((0, 0, 0), 1), (colour, 0)):
        cv2.putText(
            frame, text, (at[0] + shift, at[1] + shift), cv2.FONT_HERSHEY_SIMPLEX, size, ink, 1, cv2.LINE_AA
        )

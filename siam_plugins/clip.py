"""Rendered, labelled footage. It is drawn with NumPy alone, so it is the same on every machine."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from .boxes import Array, to_box

WIDTH, HEIGHT, LENGTH = 480, 320, 150
_WALL = slice(190, 330)
_RED = (40, 40, 220)
# For each scene: the target's shell at the start and at the end, and the look-alike's.
_SHELLS = (
    (_RED, (40, 100, 220), (150, 40, 200)),
    ((40, 200, 235), (90, 170, 235), (40, 215, 170)),
    ((220, 120, 40), (220, 70, 90), (210, 170, 60)),
)
SCENES = len(_SHELLS)


def _texture(seed: int, shape: tuple[int, int], grain: int) -> Array:
    """Smooth noise from 0 to 1, (height, width, 3). `RandomState` is NumPy's one frozen stream."""
    noise = np.random.RandomState(seed).rand(shape[0] // grain + 2, shape[1] // grain + 2, 3)
    for axis, size in enumerate(shape):
        index, rest = np.divmod(np.arange(size), grain)
        share = np.expand_dims(rest / grain, (1 - axis, 2))
        noise = noise.take(index, axis) * (1 - share) + noise.take(index + 1, axis) * share
    return noise


@cache
def _ground(shape: tuple[int, int]) -> Array:
    return ((60, 105, 70) + 55 * _texture(1, shape, 40) + 30 * _texture(2, shape, 5)).astype(np.uint8)


@cache
def _wall(shape: tuple[int, int]) -> Array:
    return (105 + 60 * _texture(3, shape, 9).mean(axis=2, keepdims=True)).astype(np.uint8)


def _paint_beetle(frame: Array, centre: ArrayLike, radii: ArrayLike, shell: ArrayLike) -> None:
    """`radii` is one number, or one across and one down."""
    (centre_x, centre_y), (across, down) = np.asarray(centre), np.broadcast_to(radii, 2)
    top, left = max(int(centre_y - down), 0), max(int(centre_x - across), 0)
    frame = frame[top : top + int(2 * down) + 2, left : left + int(2 * across) + 2]
    rows, columns = np.ogrid[top : top + frame.shape[0], left : left + frame.shape[1]]
    x, y = (columns - centre_x) / across, (rows - centre_y) / down
    body = x**2 + y**2 < 1
    frame[body] = shell
    frame[body & ((y < -0.55) | (np.abs(x) < 0.06))] = (20, 20, 20)
    for spot_x, spot_y in ((0.5, -0.15), (0.4, 0.45)):
        frame[(np.abs(x) - spot_x) ** 2 + (y - spot_y) ** 2 < 0.04] = (20, 20, 20)
    frame[(np.abs(x) - 0.25) ** 2 + (y + 0.72) ** 2 < 0.016] = (250, 250, 250)


def render() -> Iterator[tuple[Array, Array]]:
    """BGR frames with the target's 0-based box, NaN while it is hidden.

    A red beetle grows, passes a yellow one, goes behind a wall and comes out on the other side.
    """
    shape = (HEIGHT, WIDTH)
    ground, wall = _ground(shape), _wall(shape)
    for time in np.linspace(0, 1, LENGTH):
        frame = ground.copy()
        centre, radius = (50 + 385 * time, 165 + 65 * np.sin(7 * time)), 19 + 6 * time
        _paint_beetle(frame, (150 - 130 * time, 250 - 170 * time), 19, (40, 200, 235))
        _paint_beetle(frame, centre, radius, _RED)
        frame[:, _WALL] = wall[:, _WALL]
        box = to_box((*centre, 2 * radius, 2 * radius))
        yield frame, box * np.nan if _WALL.start < centre[0] < _WALL.stop else box


def scene(number: int) -> Iterator[tuple[Array, Array]]:
    """One of `SCENES` short scenes that give every part of a wrapper work to do. It yields as `render` does.

    A fast beetle changes its size, shape and colour, and crosses a look-alike. It stays behind a wall for
    some frames, and returns far from where it left.
    """
    shape, (first, last, rival) = (HEIGHT, WIDTH), np.array(_SHELLS[number])
    ground, wall = np.roll(_ground(shape), 70 * number, axis=0), _wall(shape)
    leaves_at, returns_at = ((110, 250), (230, 80), (90, 220))[number]
    for index in range(40):
        frame, time = ground.copy(), index / 39
        radii = (17 + 2 * number) * (1 + time * np.array((0.35, 0.1)))
        if index < 26:
            centre = 40.2 + 8.3 * index, leaves_at + 25 * np.sin(index / 4 + number + 0.05)
        else:
            centre = 105 + 8.3 * index, returns_at + 20 * np.sin(index / 4)
        _paint_beetle(frame, (190 - 7 * index, leaves_at + 60 - 4.5 * index), 18 + 2 * number, rival)
        _paint_beetle(frame, centre, radii, first + time * (last - first))
        frame[:, _WALL] = wall[:, _WALL]
        box = to_box((*centre, *2 * radii))
        yield frame, box * np.nan if _WALL.start < centre[0] < _WALL.stop else box


def orbit(width: int, height: int, target: int, at_border: bool) -> tuple[list[Array], Array]:
    """A loop of frames in which a beetle `target` pixels wide circles in place, and its first box."""
    ground = np.tile(_ground((HEIGHT, WIDTH)), (height // HEIGHT + 1, width // WIDTH + 1, 1))[:height, :width]
    reach = min(target, width // 2, height // 2)
    left, top = (0, 0) if at_border else (width // 2 - reach, height // 2 - reach)
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    centres = reach * (0.7 + 0.15 * np.stack([np.cos(angles), np.sin(angles)], axis=1))
    frames = [ground.copy() for _ in angles]
    for frame, centre in zip(frames, centres, strict=True):
        _paint_beetle(frame[top : top + 2 * reach, left : left + 2 * reach], centre, target / 2, _RED)
    return frames, to_box((*centres[0] + (left, top), target, target))

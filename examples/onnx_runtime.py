"""NanoTrack with the Triplet paper's fusion, from exported files, with neither PyTorch nor this package.

    siam-plugins export exported --preset paper --tracker nanotrack --repo ... --config ... --weights ...
    python examples/onnx_runtime.py exported VIDEO X,Y,W,H

It prints the boxes of `TripletWrapper(tracker, preset="paper")`. The graphs hold the network and the fusion.
Cropping and decoding are the host's, so for another host those parts differ.
"""

import json
import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime

folder, capture = Path(sys.argv[1]), cv2.VideoCapture(sys.argv[2])
description = json.loads((folder / "tracker.json").read_text())
embed, search = (
    onnxruntime.InferenceSession(folder / description[step]["file"]) for step in ("template", "search")
)


def setting(name):
    return float(description["host_settings"][name])


def side_of(size):
    return np.sqrt((size + setting("TRACK.CONTEXT_AMOUNT") * size.sum(axis=0)).prod(axis=0))


def crop(frame, pixels):
    """The square around the target that the network sees as `pixels` wide."""
    side = round(side_of(size) * pixels / setting("TRACK.EXEMPLAR_SIZE"))
    left, top = np.floor(centre - side / 2)
    patch = cv2.warpAffine(
        frame, np.float32([(1, 0, -left), (0, 1, -top)]), (side, side), borderValue=padding
    )
    return cv2.resize(patch, (int(pixels),) * 2).transpose(2, 0, 1)[None].astype(np.float32)


def template(frame):
    return embed.run(None, {"crop_0": crop(frame, setting("TRACK.EXEMPLAR_SIZE"))})[0]


frame = capture.read()[1]
corner, size = np.array(sys.argv[3].split(","), float).reshape(2, 2)
centre, padding = corner + (size - 1) / 2, np.floor(frame.mean(axis=(0, 1))).tolist()
first = recent = template(frame)
while (frame := capture.read()[1]) is not None:
    inputs = {"crop_0": crop(frame, setting("TRACK.INSTANCE_SIZE")), "first_0": first, "recent_0": recent}
    (cls,), (loc,) = search.run(["cls", "loc"], inputs)
    zoom, cells = setting("TRACK.EXEMPLAR_SIZE") / side_of(size), cls.shape[-1]
    sizes = (loc[:2] + loc[2:]) / zoom
    changes = np.log(side_of(sizes) / side_of(size)), np.log(sizes[0] / sizes[1] * size[1] / size[0])
    scores = np.exp(setting("TRACK.PENALTY_K") * (1 - np.exp(np.abs(changes).sum(axis=0)))) / (
        1 + np.exp(cls[0] - cls[1])
    )
    pull, window = setting("TRACK.WINDOW_INFLUENCE"), np.outer(np.hanning(cells), np.hanning(cells))
    row, column = divmod(np.argmax((1 - pull) * scores + pull * window), cells)

    shift = (np.array([column, row]) - cells // 2) * setting("POINT.STRIDE") + (loc[2:] - loc[:2])[
        :, row, column
    ] / 2
    centre = np.clip(centre + shift / zoom, 0, frame.shape[1::-1])
    size = np.clip(
        size + setting("TRACK.LR") * scores[row, column] * (sizes[:, row, column] - size),
        10,
        frame.shape[1::-1],
    )
    recent = template(frame)
    print(*centre - size / 2, *size, sep=",")

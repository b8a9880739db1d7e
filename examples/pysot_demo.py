"""A pysot-style demo script, with the one line that it gains.

PYTHONPATH=pysot python examples/pysot_demo.py CONFIG WEIGHTS VIDEO X,Y,W,H
"""

import sys

import cv2
import torch
from pysot.core.config import cfg
from pysot.models.model_builder import ModelBuilder
from pysot.tracker.tracker_builder import build_tracker

from siam_plugins import TripletWrapper

config, weights, video, box = sys.argv[1:]
cfg.merge_from_file(config)
model = ModelBuilder()
model.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
tracker = build_tracker(model.to("cuda" if torch.cuda.is_available() else "cpu"))
tracker = TripletWrapper(tracker)  # the only change

capture = cv2.VideoCapture(video)
tracker.init(capture.read()[1], [float(number) for number in box.split(",")])
while (frame := capture.read()[1]) is not None:
    print([round(number) for number in tracker.track(frame)["bbox"]], tracker.status.state)

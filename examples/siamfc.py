"""siamfc-pytorch, which takes RGB frames and 1-based boxes. So does its wrapper.

python examples/siamfc.py CHECKOUT WEIGHTS
"""

import sys

import cv2

from siam_plugins import TripletWrapper, clip, load

tracker = TripletWrapper(load("siamfc-pytorch", repo=sys.argv[1], weights=sys.argv[2]))
for number, (frame, box) in enumerate(clip.render()):
    frame = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    if number == 0:
        tracker.init(frame, [box[0] + 1, box[1] + 1, box[2], box[3]])
    else:
        print(tracker.update(frame).round(), tracker.status.state)

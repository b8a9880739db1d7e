"""TripCAR: SiamCAR with the Triplet paper's fusion. Its `hp` argument passes through as before.

python examples/siamcar.py CHECKOUT WEIGHTS
"""

import sys
from itertools import islice

from siam_plugins import TripletWrapper, clip, load

host = load("siamcar", repo=sys.argv[1], config="experiments/siamcar_r50/config.yaml", weights=sys.argv[2])
tracker = TripletWrapper(host, preset="paper")
frames = clip.render()
tracker.init(*next(frames))
for frame, _ in islice(frames, 3):
    result = tracker.track(frame, {"lr": 0.35, "penalty_k": 0.2, "window_lr": 0.45})
    print([round(number) for number in result["bbox"]], tracker.status.state)

"""Two targets on one network, the second added part of the way through.

python examples/many_targets.py [SIAMFC_WEIGHTS]
"""

import sys
from itertools import islice

from siam_plugins import MultiTarget, clip, load

many = MultiTarget(load("builtin", weights=sys.argv[1] if sys.argv[1:] else None))
for number, (frame, box) in enumerate(islice(clip.render(), 20)):
    for target, status in many.update(frame).items():
        print(number, target, [round(value) for value in status.box], status.state)
    if number == 0:
        many.add(frame, box, "red")
    if number == 10:
        many.add(frame, (123, 220, 38, 38), "yellow")

"""Add a step of your own to the algorithm, without editing the package.

This part knows a wall that the target cannot pass. It uses three hooks.
Its memory is saved by `state_dict()` with everything else.
"""

import numpy as np

from siam_plugins import Part, TripletWrapper, clip, load


class Fence(Part):
    """Keeps the target's centre to the left of `limit`, in pixels."""

    def __init__(self, limit):
        self.limit = limit

    def start(self, context, observation):
        context.memory(self).stops = 0

    def bias(self, context, response):
        """Mark down the response's columns beyond the fence, before the host picks its peak."""
        beyond = response.grid.centre[0] + response.grid.offsets > self.limit
        return np.where(beyond, -1.0, 0.0) * np.ones_like(response.scores)

    def correct(self, context, observation):
        if observation.pose[0] > self.limit:
            observation.move(np.array([self.limit, *observation.pose[1:]]))
            context.memory(self).stops += 1
        return observation


def main(tracker):
    tracker = TripletWrapper(tracker, parts=[Fence(120)], recovery=False, steady_size=False)
    (frame, box), *others = list(clip.render())[:45]
    tracker.init(frame, box)
    for frame, _ in others:
        tracker.update(frame)
    x, _, width, _ = tracker.status.box
    print(f"The box's centre stopped at x = {x + (width - 1) / 2:.0f}.")


if __name__ == "__main__":
    main(load("builtin"))

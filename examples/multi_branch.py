"""Two NanoTrack versions as the branches of one tracker.

python examples/multi_branch.py SIAMTRACKERS_CHECKOUT
"""

import sys

from siam_plugins import MultiBranchWrapper, TripletWrapper, clip, load

branches = {
    name: load(
        "nanotrack",
        f"{sys.argv[1]}/NanoTrack",
        f"models/config/config{name}.yaml",
        f"models/pretrained/nanotrack{name}.pth",
    )
    for name in ("v3", "v2")
}
tracker = TripletWrapper(MultiBranchWrapper(branches, interval=7))
frames = clip.render()
tracker.init(*next(frames))
for frame, _ in frames:
    tracker.track(frame)
    print(tracker.status.branch, tracker.branch_scores, tracker.status.state)

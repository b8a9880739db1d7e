"""NanoTrack v1 to v3, from HonglinChu/SiamTrackers."""

from typing import Any

from siam_plugins.checkpoints import mismatches, read_weights
from siam_plugins.files import PathLike
from siam_plugins.hosting.checkout import Checkout

from .pysot_family import PysotFamilyAdapter


class NanoTrackAdapter(PysotFamilyAdapter):
    name = "nanotrack"
    looks_for = "get_subwindow, and model.template, model.track and model.ban_head"
    head_attribute = "ban_head"
    package = "nanotrack"
    subfolder = "NanoTrack"
    fits_distances = True
    tracker_class = "tracker.nano_tracker:NanoTracker"

    @classmethod
    def build_model(cls, checkout: Checkout, weights: PathLike | None) -> Any:
        """Upstream picks the head's version by editing its source. Pick the one that the weights fit."""
        models = [super().build_model(checkout, weights)]
        if weights is None:
            return models[0]
        state = read_weights(weights)
        heads = checkout.module("nanotrack.models.head").BANS
        for file in sorted(checkout.root.glob("nanotrack/models/head/ban_v*.py"), reverse=True):
            if not mismatches(models[-1], state):
                break
            heads["DepthwiseBAN"] = checkout.module(f"nanotrack.models.head.{file.stem}").DepthwiseBAN
            models.append(super().build_model(checkout, weights))
        return min(models, key=lambda model: len(mismatches(model, state)))

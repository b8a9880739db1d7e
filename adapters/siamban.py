"""hqucv/siamban."""

from .pysot_family import PysotFamilyAdapter


class SiamBANAdapter(PysotFamilyAdapter):
    name = "siamban"
    looks_for = "get_subwindow, and model.template, model.track and model.head"
    head_attribute = "head"
    package = "siamban"
    fits_distances = True
    tracker_class = "tracker.siamban_tracker:SiamBANTracker"

"""An adapter in a package of its own, for the renamed pysot in SiamTrackers' SiamRPNpp folder.

pip install ./examples/own_adapter
siam-plugins check --tracker siamrpnpp --repo SiamTrackers/SiamRPNpp/SiamRPNpp --config ... --weights ...
"""

from siam_adapters.pysot_family import PysotFamilyAdapter


class SiamRPNppAdapter(PysotFamilyAdapter):
    name = "siamrpnpp"
    looks_for = "get_subwindow, and model.template, model.track and model.rpn_head"
    head_attribute = "rpn_head"
    package = "siamrpnpp"
    tracker_class = "tracker.siamrpn_tracker:SiamRPNTracker"
    stride_setting = "ANCHOR"

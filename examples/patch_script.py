"""Run an upstream's script, unedited, with every tracker that it builds wrapped.

    PYTHONPATH=pysot python examples/patch_script.py pysot.tracker.siamrpn_tracker:SiamRPNTracker \
        pysot/tools/demo.py --config ... --snapshot ... --video_name ...
"""

import pkgutil
import runpy
import sys

from siam_plugins import patch

tracker_class, sys.argv = pkgutil.resolve_name(sys.argv[1]), sys.argv[2:]
with patch(tracker_class):
    runpy.run_path(sys.argv[0], run_name="__main__")

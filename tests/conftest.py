import gc
import importlib.util
import os
import re

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import cv2
import pytest
import torch
from click.testing import CliRunner
from hosts import SHARED, needs
from hypothesis import settings

from siam_plugins import clip, load
from siam_plugins.cli import main
from siam_plugins.engines import runner
from siam_plugins.siamfc.backbones import AlexNet, Network
from siam_plugins.video import VideoWriter

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
cv2.setNumThreads(1)
LAST_GROUP = pytest.StashKey()
# Each marker, and a module of the extra that it needs.
EXTRAS = {"openvino": "openvino", "upstream": "yacs"}


def pytest_collection_modifyitems(items):
    """With core dependencies alone, `engine="auto"` runs on PyTorch, and tests that need an extra skip."""
    missing = {marker: module for marker, module in EXTRAS.items() if not importlib.util.find_spec(module)}
    for item in items:
        item.add_marker(pytest.mark.filterwarnings("ignore:.*OpenVINO is not installed"))
        for marker in filter(item.get_closest_marker, missing):
            item.add_marker(pytest.mark.skip(f"{missing[marker]} is not installed"))


@pytest.fixture(autouse=True)
def one_hosts_graphs_at_a_time(request):
    """A ResNet-50's compiled graphs take gigabytes, and every host is kept for the whole run."""
    group = request.node.get_closest_marker("xdist_group")
    if group and group.args != request.config.stash.get(LAST_GROUP, None):
        request.config.stash[LAST_GROUP] = group.args
        runner._shared.clear()
        gc.collect()


@pytest.fixture(scope="session")
def real():
    """Real BGR frames and their first box."""
    folder = needs(SHARED / "data/otb_layout/Crossing")
    return [cv2.imread(str(file)) for file in sorted(folder.glob("img/*.jpg"))], [205, 151, 17, 50]


@pytest.fixture(scope="session")
def rendered():
    """Frames and boxes of the rendered clip."""
    frames, boxes = zip(*clip.render(), strict=True)
    return frames, boxes


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """A very narrow SiamFC with seeded weights, for tests that need neither checkouts nor shared data."""
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "tiny.pth"
    torch.save(Network(AlexNet([8, 8, 8, 8, 16])).state_dict(), path)
    return path


@pytest.fixture
def tiny(tiny_weights):
    return load("builtin", weights=tiny_weights)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, rendered):
    """Three short sequences: two videos and a folder of images."""
    root = tmp_path_factory.mktemp("data") / "a set é"
    for name, part in (("one", slice(0, 10)), ("two", slice(15, 27)), ("three", slice(120, 128))):
        (root / name).mkdir(parents=True)
        rows = (",".join(f"{value:.1f}" for value in box) for box in rendered[1][part])
        (root / name / "groundtruth.txt").write_text("\n".join(rows))
        writer = VideoWriter(root / name / "video.mp4", 25)
        for number, frame in enumerate(rendered[0][part], start=1):
            if name == "two":
                cv2.imencode(".png", frame)[1].tofile(root / name / f"{number}.png")
            else:
                writer.write(frame)
        writer.close()
    return root


@pytest.fixture
def cli():
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
        if missing := re.search(r"Error: (\w+ is not installed)", result.output):
            pytest.skip(missing[1])
        assert result.exit_code == status, result.output
        return result

    return run

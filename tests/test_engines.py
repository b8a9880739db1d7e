import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hosts import HOSTS, boxes, build, built, cases

from siam_plugins import EngineWarning, TripletWrapper
from siam_plugins.engines import Runner, openvino, runner
from siam_plugins.engines.openvino import OpenVinoFunction
from siam_plugins.engines.tracing import PlainCorrelation
from siam_plugins.errors import EngineError
from siam_plugins.exporting import export

WATCH_THE_NETWORK = """
import sys
events = []
watched = ("socket.connect", "socket.getaddrinfo", "os.fork")
sys.addaudithook(lambda event, _: event in watched and events.append(event))
import siam_plugins
optional = {"openvino", "onnx", "huggingface_hub", "yacs", "matplotlib", "optuna", "ray", "timm"}
assert not optional & set(sys.modules), optional & set(sys.modules)
from siam_plugins import clip
tracker = siam_plugins.TripletWrapper(siam_plugins.load("builtin", weights=sys.argv[1]), engine="openvino")
frame, box = next(clip.render())
tracker.init(frame, box)
tracker.update(frame)
assert not events and not [name for name in sys.modules if name.startswith("openvino_telemetry")], events
"""


@pytest.mark.openvino
def test_tracking_sends_nothing_and_importing_loads_no_extra(tiny_weights, tmp_path):
    # OpenVINO is silent when it sees CI=true, which would hide a leak.
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | {
        "HOME": str(tmp_path)
    }
    done = subprocess.run(
        [sys.executable, "-c", WATCH_THE_NETWORK, tiny_weights],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / "intel").exists()


@pytest.mark.openvino
def test_wrappers_share_one_compilation_until_the_weights_change(tiny, rendered, monkeypatch):
    frames, box, compiled = rendered[0][:3], rendered[1][0], []
    compile_ = runner._COMPILERS["openvino"]
    monkeypatch.setitem(runner._COMPILERS, "openvino", lambda *given: compiled.append(1) or compile_(*given))
    wrappers = [TripletWrapper(tiny, preset="off") for _ in range(2)]
    for wrapper in wrappers:
        before = boxes(wrapper, frames, box)
    assert len(compiled) == 3  # the template, the embedding and the comparison

    tiny.net.backbone.conv1[0].weight.data.neg_()
    after = boxes(wrappers[0], frames, box)
    assert not np.allclose(after, before)
    np.testing.assert_allclose(after, boxes(tiny, frames, box), atol=1e-3)


@pytest.mark.openvino
def test_a_compiled_function_that_disagrees_is_not_used():
    layer = torch.nn.Linear(4, 4)
    noisy = Runner(
        "It", lambda x: layer(x) + torch.from_numpy(np.random.rand(4)).float(), layer, "auto", "fp32"
    )
    with torch.no_grad(), pytest.warns(EngineWarning, match="differs from the real network"):
        noisy(torch.ones(1, 4))
    assert noisy.engine == "eager"


@pytest.mark.openvino
def test_hooks_keep_firing(tiny, rendered):
    calls = []
    tiny.net.backbone.conv2.register_forward_hook(lambda *_: calls.append(1))
    with pytest.warns(EngineWarning, match="hooks"):
        boxes(TripletWrapper(tiny, preset="off"), rendered[0][:5], rendered[1][0])
    assert len(calls) == 5


def test_an_engine_for_another_device_is_refused(tiny, rendered):
    with pytest.raises(EngineError, match="network is on cpu"):
        TripletWrapper(tiny.__class__(tiny.net.cpu()), engine="cuda-graph").init(
            rendered[0][0], rendered[1][0]
        )


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_auto_leaves_a_gpu_on_pytorch(precision, tiny, monkeypatch):
    step = Runner("The step", torch.neg, tiny.net, "auto", precision)
    monkeypatch.setattr(step, "_device", torch.device("cuda"))
    monkeypatch.setattr(step, "_eager", lambda inputs: torch.neg(*inputs))
    assert [step(torch.ones(1)).item() for _ in range(2)] == [-1, -1]
    assert step.engine == "eager" and "cuda-graph" in step.reason


@pytest.mark.parametrize("precision", ["auto", "int8"])
@pytest.mark.openvino
def test_reduced_precision_stays_on_the_target(precision, real):
    frames, box = real[0][:6], real[1]
    wrapper = TripletWrapper(build("builtin"), precision=precision)
    np.testing.assert_allclose(
        boxes(wrapper, frames, box), boxes(TripletWrapper(build("builtin")), frames, box), atol=2
    )
    assert wrapper.engine.startswith("openvino") and precision in ("auto", wrapper.engine.split()[1])


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.openvino
def test_int8_computes_in_8_bits_and_follows_each_frames_range(groups):
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(size, 64, 3, groups=each) for size, each in ((3, 1), (64, groups), (64, 1))]
    network, dull = torch.nn.Sequential(*layers[:2], torch.nn.ReLU(), layers[2]), torch.rand(2, 3, 20, 20)
    with torch.no_grad():
        compiled = OpenVinoFunction(lambda x: [network(x)], network, [dull], "int8")
        for frame in (dull, 255 * dull, 0 * dull):
            assert runner.disagreement([network(frame)], compiled(frame)) < 0.04
    nodes = [node.get_rt_info() for node in compiled._model.get_runtime_model().get_ordered_ops()]
    used = [node["runtimePrecision"].astype(str) for node in nodes if "Conv" in node["layerType"].astype(str)]
    assert used[0] == "f32" and used[1] in ("i8", "u8") and used[2] == "u8"


@pytest.mark.openvino
def test_auto_tries_int8_first_but_only_for_a_large_network_with_vnni(monkeypatch):
    small, large = torch.nn.Linear(100, 100), torch.nn.Linear(1000, 1000)
    monkeypatch.setattr(openvino, "_has_vnni", lambda: True)
    assert openvino.fast_precisions(large)[0] == "int8" and "int8" not in openvino.fast_precisions(small)
    monkeypatch.setattr(openvino, "_has_vnni", lambda: False)
    assert "int8" not in openvino.fast_precisions(large)


@pytest.mark.openvino
def test_reduced_precision_is_judged_afresh_on_each_first_frame_and_set_of_weights(monkeypatch):
    torch.manual_seed(0)
    layer, compiled, compile_ = torch.nn.Conv2d(32, 32, 1), [], runner._COMPILERS["openvino"]
    monkeypatch.setitem(runner._COMPILERS, "openvino", lambda *given: compiled.append(1) or compile_(*given))
    plain, spiked = torch.rand(1, 32, 8, 8), torch.rand(1, 32, 8, 8)
    layer.weight.data[:, 0], spiked[0, 0, 0, 0] = 0, 1e4

    def run(frame):
        with torch.no_grad():
            return Runner("It", layer, layer, "openvino", "int8")(frame)

    with pytest.raises(EngineError, match="differs from the real network"):
        run(spiked)
    before = run(plain)
    assert len(compiled) == 1
    layer.bias.data += 0.005
    torch.testing.assert_close(run(plain), before + 0.005)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("precision", ["fp32", "auto"])
@pytest.mark.parametrize("name", cases())
def test_cuda_graphs_agree_with_eager(name, precision, real):
    host = built(name, "cuda")
    compiled, eager = TripletWrapper(host, engine="cuda-graph", precision=precision), TripletWrapper(host)
    found, expected = (boxes(each, real[0][:3], real[1]) for each in (compiled, eager))
    assert eager.engine.startswith("eager")
    assert compiled.engine.startswith("cuda-graph") and np.isfinite(found).all()
    if HOSTS[name].weights:  # seeded weights have near ties everywhere, which any rounding flips
        np.testing.assert_allclose(found, expected, atol=1.5)


@pytest.mark.parametrize(
    ("kernel", "options"), [((3, 8, 4, 4), {}), ((8, 1, 3, 3), {"groups": 8, "padding": 1})]
)
def test_plain_correlation_equals_convolution(kernel, options):
    search, kernel = torch.randn(2, 8, 9, 9), torch.randn(kernel)
    with PlainCorrelation():
        plain = torch.nn.functional.conv2d(search, kernel, **options)
    torch.testing.assert_close(
        plain, torch.nn.functional.conv2d(search, kernel, **options), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(
    ("side", "options", "rewritten"),
    [
        (23, {"kernel_size": 3}, True),
        (22, {"kernel_size": 5, "groups": 2, "bias": False}, True),
        (17, {"kernel_size": 3, "padding": 1}, True),
        (19, {"kernel_size": 3, "padding": 4, "dilation": 4}, True),
        (21, {"kernel_size": 3, "dilation": 2}, True),
        (8, {"kernel_size": 3}, False),
        (40, {"kernel_size": 3, "stride": 2}, False),
        (20, {"kernel_size": 3, "padding": "same"}, False),
        (20, {"kernel_size": 3, "padding": (0, 1)}, False),
    ],
)
@pytest.mark.openvino
def test_winograd_equals_convolution(side, options, rewritten):
    layer, inputs = torch.nn.Conv2d(128, 160, **options), torch.randn(2, 128, side, side)
    with torch.no_grad():
        compiled = OpenVinoFunction(lambda x: [layer(x)], layer, [inputs], "fp32")
        torch.testing.assert_close(compiled(inputs)[0], layer(inputs), atol=1e-4, rtol=0)
    kinds = {
        node.get_rt_info()["layerType"].astype(str) for node in compiled._model.get_runtime_model().get_ops()
    }
    assert ("Convolution" not in kinds) == rewritten


@pytest.mark.parametrize("name", cases("siamfc-pytorch", "pysot-alexnet"))
def test_exported_graphs_give_the_hosts_response(name, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    export(build(name), tmp_path, {"preset": "paper"})
    description = json.loads((tmp_path / "tracker.json").read_text())
    sessions = {
        key: onnxruntime.InferenceSession(tmp_path / description[key]["file"])
        for key in ("template", "search")
    }
    z, x = (255 * torch.rand(description[key]["inputs"]["crop_0"]) for key in sessions)
    (template,) = sessions["template"].run(None, {"crop_0": z.numpy()})
    (found,) = sessions["search"].run(
        ["cls"], {"crop_0": x.numpy(), "first_0": template, "recent_0": template}
    )

    host = build(name)
    with torch.no_grad():
        if name == "siamfc-pytorch":
            expected = 1.2 * host.net(z, x)
        else:
            host.model.template(z)
            expected = 1.3 * host.model.track(x)["cls"]
    np.testing.assert_allclose(found, expected, atol=1e-3 * float(expected.abs().max()))

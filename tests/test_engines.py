import copy
import gc
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import toy_host
from hosts import HOSTS, boxes, build, built, cases, footage
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode

from siam_plugins import EngineWarning, TripletWrapper
from siam_plugins.engines import Runner, openvino, runner
from siam_plugins.engines.openvino import OpenVinoFunction
from siam_plugins.engines.tracing import PlainCorrelation
from siam_plugins.engines.weights import WeightWatcher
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


@pytest.fixture
def compiled(monkeypatch):
    """Grows by one with each compilation."""
    calls, compile_ = [], runner._COMPILERS["openvino"]
    monkeypatch.setitem(runner._COMPILERS, "openvino", lambda *given: calls.append(1) or compile_(*given))
    return calls


@pytest.mark.openvino
def test_wrappers_share_one_compilation_until_the_weights_change(tiny, rendered, compiled):
    frames, box = rendered[0][:3], rendered[1][0]
    wrappers = [TripletWrapper(tiny, preset="off") for _ in range(2)]
    for wrapper in wrappers:
        before = boxes(wrapper, frames, box)
    assert len(compiled) == 5  # the template, and the embedding and the comparison at one scale and at three

    tiny.net.backbone.conv1[0].weight.data.neg_()
    after = boxes(wrappers[0], frames, box)
    assert not np.allclose(after, before)
    np.testing.assert_allclose(after, boxes(tiny, frames, box), atol=1e-3)


@pytest.mark.openvino
def test_a_dropped_tracker_leaves_no_tensor_behind(rendered):
    def use_and_drop():
        host = toy_host.build()
        boxes(TripletWrapper(host, engine="openvino"), rendered[0][:2], rendered[1][0])
        # A graph holds its own tensor objects, so only the memory behind them shows a leak.
        return [StorageWeakRef(each.untyped_storage()) for each in host.model.state_dict().values()]

    memory = use_and_drop()
    gc.collect()
    assert memory and all(each.expired() for each in memory)


@pytest.mark.openvino
@pytest.mark.parametrize("change", ["load", "assign", "in place"])
@pytest.mark.parametrize("name", cases("toy", "nanotrack-v2"))
def test_new_weights_are_used_from_the_next_frame(name, change):
    frames, box = footage(name)

    def run(engine, change):
        host = build(name)
        host.model = copy.deepcopy(host.model)
        wrapper = TripletWrapper(host, preset="off", engine=engine)
        boxes(wrapper, frames[:2], box)
        state = {
            key: value + 0.1 * key.endswith(("loc.bias", "bbox_pred.0.bias"))
            for key, value in host.model.state_dict().items()
        }
        if change == "in place":
            with torch.no_grad():
                for key, weights in host.model.named_parameters():
                    weights.copy_(state[key])
        elif change:
            host.model.load_state_dict(state, assign=change == "assign")
        return wrapper.track(frames[2])["bbox"], wrapper.engine

    (found, engine), (expected, _) = run("openvino", change), run("eager", change)
    assert np.abs(np.subtract(expected, run("eager", None)[0])).max() > 0.03
    np.testing.assert_allclose(found, expected, atol=0.01)
    assert engine == "openvino fp32"


def test_a_change_to_any_one_tensor_is_seen_within_a_few_calls():
    network = torch.nn.Sequential(torch.nn.Sequential(*(torch.nn.BatchNorm1d(2) for _ in range(30))))
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            watcher = WeightWatcher(network)
            assert not watcher.changed() and not watcher.poll()
            tensor += 1
            assert watcher.changed() and any(watcher.poll() for _ in range(4)), name


@pytest.mark.openvino
@torch.no_grad()
def test_weights_that_keep_changing_are_followed_without_compiling_each_time(compiled):
    layer, inputs = torch.nn.Linear(4, 4), torch.ones(1, 4)
    step = Runner("It", layer, layer, "openvino", "fp32")
    for _ in range(200):
        layer.bias += 1e-4  # too little for the agreement check to see
        torch.testing.assert_close(step(inputs), layer(inputs))
    assert len(compiled) <= 5 and step.reason == "the weights keep changing"
    for _ in range(200):
        step(inputs)
    assert (step.engine, step.reason) == ("openvino", None)


@pytest.mark.openvino
@pytest.mark.parametrize("built_inside", [False, True])
def test_a_function_compiles_under_inference_mode_and_runs_outside_it_too(built_inside):
    with torch.inference_mode(built_inside):
        network = toy_host.backbone(1).eval()

    def function(crop):
        assert crop._version >= 0  # a seam reads this, and a tensor made under inference mode has none
        return network(crop)

    step = Runner("It", function, network, "openvino", "fp32")
    for mode in (torch.inference_mode, torch.no_grad, torch.inference_mode):
        with mode():
            crop = 255 * torch.rand(1, 3, 31, 31)
            torch.testing.assert_close(step(crop), network(crop), atol=1e-4, rtol=0)
    assert step.engine == "openvino"


@pytest.mark.parametrize("flag", ["avx512_vnni", "avx_vnni", "avx2"])
def test_vnni_is_found_with_and_without_avx_512(flag, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {flag: True}, raising=False)
    assert openvino._has_vnni() == (flag != "avx2")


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
    assert len(calls) == 6  # the template, and a search in each of five frames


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
def test_reduced_precision_is_judged_afresh_on_each_first_frame_and_set_of_weights(compiled):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(32, 32, 1)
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
    search, kernel, kernels_used = torch.randn(2, 8, 9, 9), torch.randn(kernel), []

    class Spy(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func is torch.nn.functional.conv2d:
                kernels_used.append(args[1])
            return func(*args, **(kwargs or {}))

    with Spy(), PlainCorrelation():
        plain = torch.nn.functional.conv2d(search, kernel, **options)
    assert not any(each is kernel for each in kernels_used)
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


@pytest.mark.parametrize("name", cases("toy", "siamfc-pytorch", "pysot-alexnet"))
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

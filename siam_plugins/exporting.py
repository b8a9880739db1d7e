"""A tracker's template step and fused search step as ONNX files, with a description of their use."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from . import clip
from .engines.onnx import write_graph
from .engines.runner import Nesting, tensors_in
from .engines.tracing import Tensors, ValueWatcher
from .errors import EngineError, InputError
from .files import write_text
from .locators.recording import Recorder
from .tracking.option import configured
from .tracking.parts import RecentTemplate
from .version import __version__

FORMAT = 1
FILES = ("template.onnx", "search.onnx", "tracker.json")
_EXPORTED_OPTIONS = (
    "weight",
    "centerness_weight",
    "regression_share",
    "normalise",
    "refresh",
    "memory_rate",
    "anchor",
)


def export(tracker: Any, folder: Path, options: dict[str, Any]) -> None:
    """`tracker` is a stock host, and `options` are those of `TripletWrapper`."""
    branch = Recorder(tracker, options)
    adapter = branch.adapter
    if adapter.device.type != "cpu":
        raise InputError("Export needs the network on the CPU. Pass --device cpu.")
    (first, box), (second, _) = islice(clip.render(), 2)
    branch.start(first, box)
    template_inputs, template = branch.seen["crop"], branch.seen["features"]
    branch.advance(second)
    crop, response = branch.seen["crop"], branch.seen["response"]
    roles = [role for role, value in response.items() if isinstance(value, Tensor) and role[0] != "."]
    templates = {"first": template} | (
        {"recent": template} if configured(RecentTemplate, branch.options).enabled else {}
    )

    def embed(*tensors: Tensor) -> Tensors:
        return tensors_in(adapter.embed_template(*Nesting(template_inputs).fill(tensors)))

    def search(*tensors: Tensor) -> Tensors:
        region, given = Nesting((crop, list(templates.values()))).fill(tensors)
        region = adapter.embed_search(region) if isinstance(region, Tensor) else region
        maps = branch.network.fused_search(region, given)["maps"]
        return [maps[role] for role in roles]

    search_inputs = _named("crop", crop) | {
        k: v for name, each in templates.items() for k, v in _named(name, each).items()
    }
    graphs = {
        "template": (embed, _named("crop", template_inputs), list(_named("template", template))),
        "search": (search, search_inputs, roles),
    }
    description: dict[str, Any] = {"format": FORMAT, "version": __version__, "adapter": adapter.name}
    with torch.no_grad(), adapter.repairs():
        for name, (function, inputs, outputs) in graphs.items():
            with ValueWatcher() as watcher:
                results = function(*(tensor.clone() for tensor in inputs.values()))
            if watcher.read:
                raise EngineError(f"The {name} step reads tensor values in Python, so no graph can hold it.")
            write_graph(function, adapter.network, inputs, outputs, folder / f"{name}.onnx")
            shapes = {"inputs": _shapes(inputs), "outputs": _shapes(dict(zip(outputs, results, strict=True)))}
            description[name] = {"file": f"{name}.onnx", **shapes}
    description |= {
        "colour": adapter.colour,
        "options": {name: branch.options[name] for name in _EXPORTED_OPTIONS},
        "host_settings": adapter.settings(),
    }
    write_text(folder / FILES[-1], json.dumps(description, indent=1) + "\n")


def _named(name: str, tree: Any) -> dict[str, Tensor]:
    """Each is a copy, because an exporter takes one tensor given twice for one input."""
    return {f"{name}_{index}": tensor.contiguous().clone() for index, tensor in enumerate(tensors_in(tree))}


def _shapes(tensors: dict[str, Tensor]) -> dict[str, list[int]]:
    return {name: list(tensor.shape) for name, tensor in tensors.items()}

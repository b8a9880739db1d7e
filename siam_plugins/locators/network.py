"""A host's network, run through the engines. The adapter's seam calls this in place of the real one."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ..engines import Runner
from ..hosting.adapter import Adapter, Maps, Template
from ..options import NetworkOptions
from ..tracking.parts.recent_template import RecentTemplate
from .fusion import fused_outputs
from .pyramid import can_be_lean, embed_lean


class Network:
    """Attributes:
    responder: while it is set, it answers the host's comparison of a search region with its template.
    template_inputs: what the host last gave the network to make a template from.
    """

    def __init__(self, adapter: Adapter, options: NetworkOptions, fusion: RecentTemplate) -> None:
        self._adapter, self._options, self._fusion = adapter, options, fusion
        self._lean: dict[torch.Size, bool] = {}
        self.responder: Callable[[Any, Template], Maps] | None = None
        self.template_inputs: tuple[Any, ...] = ()
        engine = (adapter.network, options.engine, options.precision)
        template_engine = engine if adapter.traceable_template else (adapter.network, "eager", "fp32")
        variant = (fusion.weight, fusion.centerness_weight, fusion.regression_share, fusion.normalise)
        self.runners = {
            "template": Runner("The template step", adapter.embed_template, *template_engine),
            "embed": Runner("The search embedding", self._embed_scales, *engine),
            "search": Runner("The search step", self.fused_search, *engine, variant=variant),
        }

    @property
    def main_runner(self) -> Runner:
        """The runner that does most of a frame's work."""
        return self.runners["embed" if self.runners["embed"].used else "search"]

    def embed_template(self, *inputs: Any) -> Template:
        self.template_inputs = tree_map_only(Tensor, torch.clone, inputs)
        with torch.no_grad():
            return self.runners["template"](*inputs)

    def embed_search(self, crop: Tensor) -> Tensor:
        with torch.no_grad():
            return self.runners["embed"](crop, self._is_lean(crop))

    def respond(self, search: Any, template: Template) -> Maps:
        with torch.no_grad():
            if self.responder:
                return self.responder(search, template)
            return self.search(search, template)["maps"]

    def stay_eager(self, reason: str) -> None:
        self.runners["search"].stay_eager(reason)

    def search(self, search: Any, first: Template, recent: Template = None) -> dict[str, Any]:
        """See `fused_outputs`. The recent template is used only if the options fuse it."""
        fused = recent is not None and self._fusion.enabled
        return self.runners["search"](search, [first, recent] if fused else [first])

    def fused_search(self, search: Any, templates: Sequence[Template]) -> dict[str, Any]:
        """The pure per-frame function. Fusion is inside it, so a compiler drops what fusion never reads."""
        return fused_outputs(*self._adapter.respond(search, templates), self._fusion)

    def _is_lean(self, crops: Tensor) -> bool:
        """Whether to embed only the centre of all these (scales, 3, S, S) but the middle one."""
        if self._options.lean_scales and crops.shape not in self._lean:
            adapter = self._adapter
            self._lean[crops.shape] = can_be_lean(adapter.embed_search, crops.shape, adapter.device)
        return self._lean.get(crops.shape, False)

    def _embed_scales(self, crops: Tensor, lean: bool) -> Tensor:
        embed = self._adapter.embed_search
        return embed_lean(embed, crops) if lean else embed(crops)

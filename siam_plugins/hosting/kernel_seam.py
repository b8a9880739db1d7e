"""The seam for SiamFC-style hosts: `kernel = net.backbone(z)`, then `net.head(kernel, net.backbone(x))`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from torch import Tensor

from .adapter import Adapter, Maps, Tap, Template
from .private import Substitutes, module_view, subclass


class KernelSeamAdapter(Adapter):
    """Replaces both layers. The host still gets real features, so a fork may work on them in between."""

    head = "linear"
    step_method = "update"
    network_attribute = "net"
    embeds_apart = True
    other_fields: ClassVar[tuple[str, ...]] = ("kernel",)
    backbone_attribute: ClassVar[str] = "backbone"

    @property
    def initialised(self) -> bool:
        return getattr(self.host, "kernel", None) is not None

    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        def embed(crop: Tensor) -> Tensor:
            is_template = crop.shape[-1] == self.host.cfg.exemplar_sz
            return tap.embed_template(crop) if is_template else tap.embed_search(crop)

        def compare(kernel: Tensor, features: Tensor) -> Tensor:
            return tap.respond(features, kernel)["cls"]

        # Hosts call `eval()` on every frame, which walks the whole network. It is in eval mode already.
        view = module_view(self.network, subclass(type(self.network), eval=lambda view: view))
        for name, call in ((self.backbone_attribute, embed), ("head", compare)):
            if (layer := view._modules.get(name)) is not None:
                view._modules[name] = module_view(layer, subclass(type(layer), __call__=staticmethod(call)))
        setattr(self.host, self.network_attribute, view)

    def get_template(self) -> Template:
        return self.host.kernel

    def set_template(self, template: Template) -> None:
        self.host.kernel = template

    def embed_template(self, *inputs: Any) -> Template:
        return self.embed_search(*inputs)

    def embed_search(self, crop: Tensor) -> Tensor:
        return getattr(self.network, self.backbone_attribute)(crop)

    def correlate(self, kernel: Tensor, features: Tensor) -> Tensor:
        """(1, C, k, k) and (scales, C, H, W) to (scales, 1, h, w)."""
        return self.network.get_submodule("head")(kernel, features)

    def respond(self, search: Any, templates: Sequence[Template]) -> tuple[Tensor, list[Maps]]:
        return search, [{"cls": self.correlate(kernel, search)} for kernel in templates]

"""The seam for hosts whose network keeps the template: `model.template(z)`, then `model.track(x)`.

The network's own methods run unchanged, a fork's overrides included, once for each template. Layers that
see only the search region remember their result, so they run once a frame.
"""

from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_map_only

from ..errors import UnsupportedTrackerError
from .adapter import Adapter, Maps, Tap, Template
from .private import Substitutes, copied, module_view, private_class, subclass


class ModelSeamAdapter(Adapter):
    """Supplies the seam and the pure functions from a few names."""

    template_method: ClassVar[str] = "template"
    search_method: ClassVar[str] = "track"
    template_attributes: ClassVar[tuple[str, ...]] = ("zf",)
    side_outputs: ClassVar[tuple[str, ...]] = ()
    """Tensors that `search_method` leaves on the network for a later call."""
    search_layers: ClassVar[tuple[str, ...]] = ("backbone", "neck", "*.conv_search")
    """Patterns for submodules that never see the template. The first gives the search features."""
    search_layer_methods: ClassVar[tuple[str, ...]] = ("__call__",)

    def to_maps(self, outputs: Any) -> Maps:
        """Name the outputs of `search_method`."""
        return dict(outputs)

    def from_maps(self, maps: Maps) -> Any:
        return maps

    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        # `_model` has the real methods. The host's view has the seam in their place, and shares its state.
        self._model = module_view(self.network, private_class(type(self.network), substitutes))
        self._template_names = self.template_attributes
        if self.initialised:
            self.set_template(copied(self.get_template()))
        self._memory: dict[Any, Any] = {}
        self._remember_search_layers()

        def template(*inputs: Any) -> None:
            self.set_template(tap.embed_template(*inputs))

        def search(*inputs: Any) -> Any:
            maps = tap.respond(inputs, self.get_template())
            sides = {name: maps.pop(f".{name}") for name in self.side_outputs if f".{name}" in maps}
            vars(self._model).update(tree_map_only(Tensor, lambda side: side.to(self.device), sides))
            return self.from_maps(maps)

        # Properties, because they win over an override that was set on the instance.
        seam = {self.template_method: property(lambda _: template), self.search_method: property(lambda _: search)}
        view: Any = object.__new__(subclass(type(self._model), **seam))
        object.__setattr__(view, "__dict__", vars(self._model))
        setattr(self.host, self.network_attribute, view)

    def get_template(self) -> Template:
        return {name: getattr(self._model, name) for name in self._template_names}

    def set_template(self, template: Template) -> None:
        self._template_names = tuple(template)
        vars(self._model).update(template)

    def embed_template(self, *inputs: Any) -> Template:
        _, changes = self._call(self.template_method, inputs, {})
        self._memory.clear()
        if not changes:
            raise UnsupportedTrackerError(
                f"model.{self.template_method} stored no template on the model it was called on. "
                "If you replaced it on the instance, override it in a subclass instead."
            )
        return changes

    def respond(self, search: Any, templates: Sequence[Template]) -> tuple[Tensor, list[Maps]]:
        self._memory.clear()
        untouched = tree_map_only(Tensor, torch.clone, search) if len(templates) > 1 else None
        versions = _versions(search)
        outputs, changes = self._call(self.search_method, search, templates[0])
        sides = {f".{name}": changes.pop(name) for name in self.side_outputs if name in changes}
        if changes and torch.jit.is_tracing():
            raise ValueError(f"model.{self.search_method} changes the model's {', '.join(changes)}")
        vars(self._model).update(changes)
        responses, features = [self.to_maps(outputs) | sides], self._search_features()
        for template in templates[1:]:
            inputs = search if _versions(search) == versions else copied(untouched)
            responses.append(self.to_maps(self._call(self.search_method, inputs, template)[0]))
        self._memory.clear()
        return features, responses

    def _call(self, method: str, inputs: Sequence[Any], template: Template) -> tuple[Any, dict[str, Any]]:
        """Run a real method on a scratch view. Returns its result, and the attributes that it set."""
        scratch = module_view(self._model)
        vars(scratch).update(template)
        before = dict(vars(scratch))
        result = getattr(scratch, method)(*inputs)
        changes = {k: v for k, v in vars(scratch).items() if k not in before or before[k] is not v}
        return result, changes

    def _search_features(self) -> Tensor:
        for (path, *_), (_, output, _) in self._memory.items():
            if fnmatch(path, self.search_layers[0]):
                return tree_flatten(output)[0][-1]
        raise UnsupportedTrackerError(
            f"model.{self.search_method} did not call {self.search_layers[0]} on the model it was called "
            "on. If you replaced it on the instance, override it in a subclass instead."
        )

    def _remember_search_layers(self) -> None:
        for path, layer in list(self.network.named_modules()):
            if any(fnmatch(path, pattern) for pattern in self.search_layers):
                *parents, name = path.split(".")
                owner = self._model
                for parent in parents:
                    child = owner._modules[parent]
                    owner._modules[parent] = owner = module_view(child)
                owner._modules[name] = self._remembering(path, layer)

    def _remembering(self, path: str, layer: nn.Module) -> nn.Module:
        def remembered(method: Callable[..., Any]) -> Any:
            def call(*args: Any, **kwargs: Any) -> Any:
                inputs = tree_flatten((args, kwargs))[0]
                key = (path, *map(id, inputs), *_versions(inputs))
                # A result that has since been changed in place must be computed again.
                if key not in self._memory or _versions(self._memory[key][1]) != self._memory[key][2]:
                    output = method(*args, **kwargs)
                    self._memory[key] = (inputs, output, _versions(output))
                return self._memory[key][1]

            return staticmethod(call)

        names = [name for name in self.search_layer_methods if hasattr(layer, name)]
        return module_view(layer, subclass(type(layer), **{n: remembered(getattr(layer, n)) for n in names}))


def _versions(tree: Any) -> list[int]:
    return [leaf._version for leaf in tree_flatten(tree)[0] if isinstance(leaf, Tensor)]

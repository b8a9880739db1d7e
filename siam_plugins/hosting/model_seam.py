"""The seam for hosts whose network keeps the template: `model.template(z)`, then `model.track(x)`.

The network's own methods run unchanged, a fork's overrides included, once for each template. Layers that
see only the search region remember their result, so they run once a frame.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_map_only

from ..errors import UnsupportedTrackerError
from .adapter import Adapter, Maps, Tap, Template
from .private import Substitutes, copied, module_view, private_class, subclass, version_of


class ModelSeamAdapter(Adapter):
    """Supplies the seam and the pure functions from a few names."""

    template_method: ClassVar[str] = "template"
    search_method: ClassVar[str] = "track"
    template_attributes: ClassVar[tuple[str, ...]] = ("zf",)
    output_names: ClassVar[tuple[str, ...]] = ()
    """The roles of what `search_method` returns, if that is a tuple and not a dict."""
    side_outputs: ClassVar[tuple[str, ...]] = ()
    """Tensors that `search_method` leaves on the network for a later call."""
    search_layers: ClassVar[tuple[str, ...]] = ("backbone", "neck", "*.conv_search")
    """Patterns for submodules that never see the template. The last plain name to run gives the features."""
    search_layer_methods: ClassVar[tuple[str, ...]] = ("__call__",)

    def to_maps(self, outputs: Any) -> Maps:
        """Name the outputs of `search_method`."""
        return dict(zip(self.output_names, outputs, strict=True) if self.output_names else outputs)

    def from_maps(self, maps: Maps) -> Any:
        return tuple(maps[name] for name in self.output_names) if self.output_names else maps

    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        # `_model` has the real methods. The host's view has the seam in their place, and shares its state.
        self._model = module_view(self.network, private_class(type(self.network), substitutes))
        self._template_names = self.template_attributes
        if self.initialised:
            self.set_template(copied(self.get_template()))
        self._memory: dict[Any, Any] = {}
        self._searching = False
        self._others: dict[str, Any] | None = None
        self._remember_search_layers()

        # Properties, because they win over an override that was set on the instance.
        seam = {name: property(lambda _, call=call: call) for name, call in self.seam(tap).items()}  # type: ignore[misc]
        view: Any = object.__new__(subclass(type(self._model), **seam))
        object.__setattr__(view, "__dict__", vars(self._model))
        setattr(self.host, self.network_attribute, view)

    def reset(self) -> None:
        self._others = None

    def seam(self, tap: Tap) -> dict[str, Callable[..., Any]]:
        """What stands in for each of the network's methods."""
        return {
            self.template_method: lambda *inputs: self.set_template(tap.embed_template(*inputs)),
            self.search_method: lambda *inputs: self.answer(tap, inputs, self.get_template()),
        }

    def answer(self, tap: Tap, inputs: Sequence[Any], template: Template) -> Any:
        """What `search_method` would return, with the side outputs left where the host expects them."""
        known = (*self._template_names, *self.side_outputs)
        others = {name: value for name, value in vars(self._model).items() if name not in known}
        if self._others is None:
            self._others = others
        elif changed := [name for name, value in others.items() if self._others.get(name) is not value]:
            tap.stay_eager(f"the model's {changed[0]} changes between frames")
        maps = tap.respond(inputs, template)
        if sides := {name: maps.pop(f".{name}") for name in self.side_outputs if f".{name}" in maps}:
            vars(self._model).update(tree_map_only(Tensor, lambda side: side.to(self.device), sides))
        return self.from_maps(maps)

    @contextmanager
    def leaving_no_trace(self) -> Iterator[None]:
        before = dict(vars(self._model))
        try:
            yield
        finally:
            vars(self._model).clear()
            vars(self._model).update(before)

    def run_search(self, inputs: Sequence[Any], template: Template) -> tuple[Any, dict[str, Any]]:
        return self.call(self.search_method, *inputs, state=template)

    def get_template(self) -> Template:
        return {name: getattr(self._model, name) for name in self._template_names}

    def set_template(self, template: Template) -> None:
        self._template_names = tuple(template)
        vars(self._model).update(template)

    def embed_template(self, *inputs: Any) -> Template:
        _, changes = self.call(self.template_method, *inputs)
        if not changes:
            raise UnsupportedTrackerError(
                f"model.{self.template_method} stored no template on the model it was called on. "
                "If you replaced it on the instance, override it in a subclass instead."
            )
        return changes

    def respond(self, search: Any, templates: Sequence[Template]) -> tuple[Tensor, list[Maps]]:
        self._searching = True
        try:
            return self._respond(search, templates)
        finally:
            self._searching = False
            self._memory.clear()

    def _respond(self, search: Any, templates: Sequence[Template]) -> tuple[Tensor, list[Maps]]:
        untouched = tree_map_only(Tensor, torch.clone, search) if len(templates) > 1 else ()
        versions = _versions(search)
        outputs, changes = self.run_search(search, templates[0])
        sides = {f".{name}": changes.pop(name) for name in self.side_outputs if name in changes}
        if changes and torch.jit.is_tracing():
            raise ValueError(f"model.{self.search_method} changes the model's {', '.join(changes)}")
        vars(self._model).update(changes)
        responses = [self.to_maps(outputs) | sides]
        features = self._search_features(int(responses[0]["cls"].shape[-1]))
        for template in templates[1:]:
            inputs = search if _versions(search) == versions else copied(untouched)
            responses.append(self.to_maps(self.run_search(inputs, template)[0]))
        return features, responses

    def call(self, method: str, *inputs: Any, state: Any = (), **keywords: Any) -> tuple[Any, dict[str, Any]]:
        """Run a real method on a scratch view. Returns its result, and the attributes that it set."""
        scratch = module_view(self._model)
        vars(scratch).update(state)
        before = dict(vars(scratch))
        result = getattr(scratch, method)(*inputs, **keywords)
        changes = {k: v for k, v in vars(scratch).items() if k not in before or before[k] is not v}
        return result, changes

    def _search_features(self, cells: int) -> Tensor:
        outputs = [
            tree_flatten(output)[0][-1]
            for (path, *_), (_, output, _) in reversed(self._memory.items())
            if path in self.search_layers
        ]
        if outputs:
            # A map narrower than the response is a template's, which some forks pass through these layers.
            return max(outputs, key=lambda output: int(output.shape[-1]) >= cells)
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
                if not self._searching:  # a fork's own method may call this with a crop that is on the CPU
                    return method(
                        *tree_map_only(Tensor, lambda tensor: tensor.to(self.device), args), **kwargs
                    )
                # A result that has since been changed in place must be computed again.
                if key not in self._memory or _versions(self._memory[key][1]) != self._memory[key][2]:
                    output = method(*args, **kwargs)
                    self._memory[key] = (inputs, output, _versions(output))
                return self._memory[key][1]

            return staticmethod(call)

        names = [name for name in self.search_layer_methods if hasattr(layer, name)]
        return module_view(layer, subclass(type(layer), **{n: remembered(getattr(layer, n)) for n in names}))


class StatelessSeamAdapter(ModelSeamAdapter):
    """For a network that keeps nothing: `kernels = net.template(z)`, then `net.track(x, *kernels)`.

    The adapter's `get_template` and `set_template` say where the host keeps the kernels.
    """

    def seam(self, tap: Tap) -> dict[str, Callable[..., Any]]:
        return {
            self.template_method: tap.embed_template,
            self.search_method: lambda crop, *kernels: self.answer(tap, (crop,), list(kernels)),
        }

    def embed_template(self, *inputs: Any) -> Template:
        return list(self.call(self.template_method, *inputs)[0])

    def run_search(self, inputs: Sequence[Any], template: Template) -> tuple[Any, dict[str, Any]]:
        return self.call(self.search_method, *inputs, *template)


def _versions(tree: Any) -> list[int]:
    return [version_of(leaf) for leaf in tree_flatten(tree)[0] if isinstance(leaf, Tensor)]

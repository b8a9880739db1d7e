"""The recent template. The first one stays with the host and is never changed."""

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from ..hosting.adapter import Template
from ..options import Options


class Memory:
    """A running average of templates, mixed with the first. At rate 1 it is the paper's previous frame."""

    def __init__(self, first: Template, options: Options) -> None:
        self._options = options
        self._average = self.recent = first

    def learn(self, first: Template, template: Template) -> None:
        self._average = _mixed(self._average, template, self._options.memory_rate)
        self.recent = _mixed(self._average, first, self._options.anchor)


def _mixed(start: Template, end: Template, share: float) -> Template:
    if share in (0, 1):
        return end if share else start
    (starts, layout), (ends, _) = tree_flatten(start), tree_flatten(end)
    pairs = zip(starts, ends, strict=True)
    return tree_unflatten(
        [a.lerp(b, share) if torch.is_tensor(a) and a.is_floating_point() else b for a, b in pairs], layout
    )

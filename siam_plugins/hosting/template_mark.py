"""Noticing that a user has written a host's template."""

import torch

from ..engines.runner import tensors_in
from .adapter import Template
from .private import version_of


class TemplateMark:
    """A template's tensors, and how often each had been changed in place."""

    def __init__(self, template: Template) -> None:
        self._tensors = tensors_in(template)
        self._versions = [version_of(tensor) for tensor in self._tensors]

    def is_of(self, template: Template) -> bool:
        """Whether `template` is the very same tensors, unchanged."""
        return self._unchanged() and list(map(id, self._tensors)) == list(map(id, tensors_in(template)))

    def has_values_of(self, template: Template) -> bool:
        others = tensors_in(template)
        pairs = zip(self._tensors, others, strict=False)
        return (
            self._unchanged()
            and len(others) == len(self._tensors)
            and all(torch.equal(a, b.to(a.device)) for a, b in pairs)
        )

    def _unchanged(self) -> bool:
        return self._versions == [version_of(tensor) for tensor in self._tensors]

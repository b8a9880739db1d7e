"""What a wrapper is made from, and how that becomes one pipeline for each of its hosts."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .locators.host import HostLocator
from .tracking.option import configured
from .tracking.part import Part
from .tracking.parts import PARTS
from .tracking.pipeline import Pipeline
from .tracking.profile import load_profile
from .tracking.rules import SelectionOptions


@dataclass(frozen=True)
class Recipe:
    """Attributes:
    options: those of `TripletWrapper` that the user gave.
    cfgs: the pysot-style config of each host, or None for its global one.
    parts: the user's own, which run after the built-in ones.
    """

    unwrapped: Any
    hosts: Sequence[Any]
    names: Sequence[str]
    options: Mapping[str, Any]
    selection: SelectionOptions | None = None
    cfgs: Sequence[Any] = ()
    parts: Sequence[Part] = ()

    @property
    def suffix(self) -> str:
        """Empty for the default options, and otherwise a text that tells recipes apart."""
        if not (self.options or self.selection or self.parts):
            return ""
        choices = (self.names, sorted(self.options.items()), self.selection, *self.part_names)
        return f"_{zlib.crc32(repr(choices).encode()):08x}"

    @property
    def part_names(self) -> list[str]:
        return [f"{type(part).__name__}{getattr(part, '__dict__', '')}" for part in self.parts]

    def pipeline(self, locator: HostLocator) -> Pipeline:
        options = locator.options
        parts = [*(configured(each, options) for each in PARTS), *self.parts]
        profile = load_profile(options["profile"], locator.head)
        return Pipeline(
            locator, [part for part in parts if part.enabled], profile, options["preset"] != "off"
        )

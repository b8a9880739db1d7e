"""Profiles hold every number that was fitted to footage. `siam-plugins calibrate` writes them."""

import functools
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from ..errors import InputError
from ..files import PathLike, check_format, read_toml

FORMAT = 1
SHIPPED = Path(__file__).parent / "profiles"
Weights = dict[str, float]


@dataclass(frozen=True)
class Profile:
    """Each model is linear: it has a weight for each named cue, and may have a "constant".

    Attributes:
        head: the kind of head that it was fitted on, "linear" or "logit".
        match: from the cues of one box in one frame to the log-odds that it is on the target.
        confidence: from the history of matches to the log-odds that are reported.
        thresholds: the log-odds above which the state is "tracking", and below which it is "lost".
        switch: from the cues of a dispute to the log-odds that the second hypothesis should be reported.
        centre, scale, aspect: from the parts' proposals to a correction of the reported box.
        provenance: what it was fitted on.
    """

    head: str
    match: Weights
    confidence: Weights
    thresholds: Weights
    switch: Weights
    centre: Weights
    scale: Weights
    aspect: Weights
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls, path: PathLike) -> "Profile":
        tables = read_toml(path, "profile")
        check_format(tables.pop("format", None), FORMAT, path)
        try:
            profile = cls(**tables)
            numbers = [value + 0.0 for weights in profile.models.values() for value in weights.values()]
            numbers += [profile.thresholds[name] for name in ("tracking", "lost")]
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            raise InputError(f"{path} is not a profile from `siam-plugins calibrate`: {error!r}.") from error
        if not all(abs(number) < 1e6 for number in numbers):
            raise InputError(f"The profile {path} holds NaN, infinity or a huge number.")
        return profile

    @property
    def models(self) -> dict[str, Weights]:
        return {name: value for name, value in vars(self).items() if name not in ("head", "provenance")}

    @property
    def digest(self) -> str:
        """Equal for profiles with equal numbers."""
        return f"{zlib.crc32(repr(self.models).encode()):08x}"

    def as_toml(self) -> str:
        return tomlkit.dumps({"format": FORMAT, **asdict(self)})


def load_profile(path: PathLike, head: str) -> Profile:
    """The profile at `path`, if there is one and it is for this kind of head. Otherwise the shipped one."""
    profile = Profile.read(path) if path else None
    return profile if profile and profile.head == head else _shipped(head)


@functools.cache
def _shipped(head: str) -> Profile:
    return Profile.read(SHIPPED / f"{head}.toml")


def predict(weights: Weights, cues: Mapping[str, Any]) -> Any:
    """A linear model's value. A cue that was not measured counts as 0."""
    return sum(weight * (1 if name == "constant" else cues.get(name, 0)) for name, weight in weights.items())

"""Every wrapper option, declared once, and the presets that fill in those left unset."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from .engines import ENGINES, PRECISIONS
from .errors import InputError, unknown
from .files import PathLike, check_format, read_toml

FORMAT = 1


def _number(default: float, low: float, high: float, search: tuple[float, float] | None = None) -> Any:
    """`search` is the range that `siam-plugins tune` tries."""
    return field(default=default, metadata={"range": (low, high), "search": search})


@dataclass(frozen=True)
class Options:
    """Resolved options of one branch. The defaults here are preset "off"; docs/api.md explains each."""

    preset: str = "off"
    engine: str = "auto"
    precision: str = "fp32"

    weight: float = _number(0.0, 0, 10, (0, 0.6))
    centerness_weight: float = _number(0.0, 0, 10)
    regression_share: float = _number(0.0, 0, 1)
    normalise: bool = False

    refresh: int = _number(1, 1, 1000)
    memory_rate: float = _number(1.0, 0, 1)
    anchor: float = _number(0.0, 0, 1, (0.3, 0.9))
    gated: bool = False

    filter_weight: float = _number(0.0, 0, 10, (0, 0.5))
    colour_weight: float = _number(0.0, 0, 10, (0, 1.2))
    views_weight: float = _number(0.0, 0, 1, (0, 0.7))
    sharpness: float = _number(1.0, 0.1, 10)
    momentum: float = _number(0.0, 0, 1, (0, 0.7))
    steady_size: bool = False
    recovery: bool = False
    lean_scales: bool = False

    @property
    def uses_recent_template(self) -> bool:
        return bool(self.weight or self.centerness_weight or self.regression_share)


_GUARDED = {"refresh": 5, "memory_rate": 0.17, "gated": True, "steady_size": True, "recovery": True}
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "default": {
        "linear": _GUARDED
        | {"weight": 0.22, "normalise": True, "filter_weight": 0.22, "colour_weight": 0.56}
        | {"views_weight": 0.3, "sharpness": 1.5, "momentum": 0.35, "lean_scales": True},
        "logit": _GUARDED
        | {"regression_share": 1.0, "anchor": 0.6, "normalise": True}
        | {"filter_weight": 0.17, "colour_weight": 0.1, "momentum": 0.28},
    },
    "paper": {"linear": {"weight": 0.2}, "logit": {"weight": 0.3, "centerness_weight": 0.3}},
    "off": {"linear": {}, "logit": {}},
}
_CHOICES = {"preset": tuple(PRESETS), "engine": ENGINES, "precision": PRECISIONS}
OPTION_FIELDS = {option.name: option for option in fields(Options)}


def gather(source: PathLike | Mapping[str, Any] | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Checked options from a mapping or the [triplet] table of a TOML file, with `overrides` on top."""
    given = (
        dict(source or {}) if isinstance(source, Mapping | None) else read_settings(source).get("triplet", {})
    )
    given.update(overrides)
    for name, value in given.items():
        _check(name, value)
    if given.get("engine") == "eager" and given.get("precision", "fp32") not in ("fp32", "auto"):
        raise InputError(f'The eager engine runs fp32 only, not {given["precision"]}. Use engine="auto".')
    return given


def resolve(given: Mapping[str, Any], head: str) -> Options:
    preset = given.get("preset", "default")
    return Options(**{**PRESETS[preset][head], **given, "preset": preset})


def read_settings(path: PathLike) -> dict[str, Any]:
    """The tables of a settings file."""
    settings = read_toml(path, "settings")
    check_format(settings.pop("format", FORMAT), FORMAT, path)
    tables = ("tracker", "branches", "triplet", "selection")
    for name in settings.keys() - tables:
        raise InputError(f"{path}: {unknown('table', name, tables)}")
    for name, content in settings.items():
        parts = content if name == "branches" and isinstance(content, list) else [content]
        if isinstance(content, list) != (name == "branches") or not all(
            isinstance(each, dict) for each in parts
        ):
            raise InputError(
                f"{path}: write {name} as {'[[branches]]' if name == 'branches' else f'[{name}]'}."
            )
    return settings


def _check(name: str, value: Any) -> None:
    if name not in OPTION_FIELDS:
        raise unknown("option", name, OPTION_FIELDS)
    option = OPTION_FIELDS[name]
    if name in _CHOICES:
        if value not in _CHOICES[name]:
            raise unknown(name, value, _CHOICES[name])
    elif option.type is bool:
        if not isinstance(value, bool):
            raise InputError(f"The option {name} must be true or false, not {value!r}.")
    else:
        low, high = option.metadata["range"]
        check_number(name, value, low, high, whole=option.type is int)


def check_number(name: str, value: Any, low: float, high: float = math.inf, whole: bool = False) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral if whole else Real)
        or not low <= float(value) <= high
    ):
        kind = "a whole number" if whole else "a number"
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"The option {name} must be {kind} {span}, not {value!r}.")

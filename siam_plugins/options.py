"""Every option of both wrappers, the presets that fill in those left unset, and settings files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .engines import ENGINES, PRECISIONS
from .errors import InputError, unknown
from .files import PathLike, check_format, read_toml
from .tracking.option import check, check_number, declared, option
from .tracking.parts import PARTS

__all__ = ["check_number"]
FORMAT = 1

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


@dataclass(frozen=True)
class NetworkOptions:
    """How the host's network is run."""

    engine: str = option("auto", "What runs the network.", choices=ENGINES)
    precision: str = option("fp32", "The number format that the network computes in.", choices=PRECISIONS)
    sharpness: float = option(
        1.0, "An exponent on the response. Above 1, the box can move further.", (0.1, 10), head="linear"
    )
    lean_scales: bool = option(
        False, "Embed only the centre of each scale but the middle one, which is faster.", head="linear"
    )


@dataclass(frozen=True)
class _Presets:
    preset: str = option("default", "The values of all options that are not given.", choices=tuple(PRESETS))


TRIPLET_OPTIONS = declared(_Presets, NetworkOptions, *PARTS)


def gather(source: PathLike | Mapping[str, Any] | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Checked options from a mapping or the [triplet] table of a TOML file, with `overrides` on top."""
    given = (
        dict(source or {}) if isinstance(source, Mapping | None) else read_settings(source).get("triplet", {})
    )
    given.update(overrides)
    check(given, TRIPLET_OPTIONS)
    if given.get("engine") == "eager" and given.get("precision", "fp32") not in ("fp32", "auto"):
        raise InputError(f'The eager engine runs fp32 only, not {given["precision"]}. Use engine="auto".')
    return given


def resolve(given: Mapping[str, Any], head: str) -> dict[str, Any]:
    """The value of every option, for a host with this kind of head."""
    values = {name: each.default for name, each in TRIPLET_OPTIONS.items()}
    values |= PRESETS[given.get("preset", "default")][head]
    return values | {
        name: value for name, value in given.items() if TRIPLET_OPTIONS[name].head in (None, head)
    }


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

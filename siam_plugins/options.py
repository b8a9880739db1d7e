"""Every option of both wrappers, the presets that fill in those left unset, and settings files."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .engines import ENGINES, PRECISIONS
from .errors import InputError, unknown
from .files import PathLike, check_format, read_toml
from .tracking.option import check, configured, declared, option
from .tracking.parts import PARTS, RecentTemplate
from .tracking.profile import Profile

FORMAT = 1
_HOSTS = {"linear": "SiamFC hosts, which only correlate", "logit": "hosts whose head fits the box"}
_RECENT_TEMPLATE_DETAILS = ("normalise", "refresh", "memory_rate", "anchor", "gated")

# What the recent template does if a user gives it a weight.
_GUARDED = {"normalise": True, "refresh": 5, "memory_rate": 0.17, "gated": True}
_DEFAULT = _GUARDED | {"steady_size": True, "recovery": True, "momentum": 0.3, "filter_weight": 0.2}
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "default": {
        "linear": _DEFAULT | {"colour_weight": 0.5, "sharpness": 1.5, "lean_scales": True},
        "logit": _DEFAULT | {"colour_weight": 0.3, "anchor": 0.6},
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
    profile: PathLike = option("", "A file from `siam-plugins calibrate`, in place of the shipped profile.")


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


def without_effect(given: Mapping[str, Any], heads: Collection[str]) -> dict[str, str]:
    """Those of the given options that change nothing on hosts with these heads, each with the reason."""
    resolved = [resolve(given, head) for head in heads]
    recent = any(configured(RecentTemplate, values).enabled for values in resolved)
    reasons = {}
    for name, value in given.items():
        option = TRIPLET_OPTIONS[name]
        if option.head not in (None, *heads) and value != option.default:
            reasons[name] = f"it is only for {_HOSTS[str(option.head)]}"
        elif name in _RECENT_TEMPLATE_DETAILS and not recent:
            reasons[name] = "there is no recent template unless weight or regression_share is above 0"
        elif name == "profile" and value and (head := Profile.read(value).head) not in heads:
            reasons[name] = f"that profile is for {_HOSTS.get(head, head)}"
    return reasons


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
    if isinstance(profile := settings.get("triplet", {}).get("profile"), str) and profile:
        settings["triplet"]["profile"] = str((Path(path).parent / Path(profile).expanduser()).resolve())
    return settings

"""Descriptions of trackers. Stock hosts do not pickle, so these are what files and workers hold."""

import importlib
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from .errors import InputError, unknown
from .files import PathLike
from .hosting.registry import load_host, locate
from .options import gather, read_settings
from .wrappers import MultiBranchWrapper, TripletWrapper, Wrapper

_PATHS = ("repo", "config", "weights")
FOLDER_SETTINGS = "tracker.toml"


@dataclass(frozen=True)
class HostSpec:
    """The arguments of `load`. `name` may also be "package.module:factory", a function of no arguments."""

    name: str = "builtin"
    repo: str | None = None
    config: Any = None
    weights: str | None = None
    device: str | None = None

    @classmethod
    def from_table(cls, table: Mapping[str, Any], base: Path = Path()) -> "HostSpec":
        """Paths become absolute. They are looked for beside `base`, then in the checkout."""
        valid = [each.name for each in fields(cls)]
        for key in table.keys() - valid:
            raise unknown("tracker setting", key, valid)
        values = {key: value for key, value in table.items() if value is not None}
        for key, value in values.items():
            if key != "config" and not isinstance(value, str | os.PathLike):
                raise InputError(f"The tracker's {key} must be text, not {value!r}.")
        for key in _PATHS:
            if isinstance(values.get(key), str | os.PathLike):
                beside = base / Path(values[key]).expanduser()
                inside = Path(values.get("repo", base), values[key])
                values[key] = str((inside if inside.exists() and not beside.exists() else beside).resolve())
        return cls(**values)

    @property
    def files(self) -> list[Path]:
        found = (locate(path, self.repo) for path in (self.config, self.weights) if isinstance(path, str))
        return [Path(path) for path in found if path]

    def build(self) -> Any:
        if ":" not in self.name:
            return load_host(self.name, self.repo, self.config, self.weights, self.device)
        module, _, function = self.name.partition(":")
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        try:
            factory = getattr(importlib.import_module(module), function)
        except (ImportError, AttributeError) as error:
            raise InputError(f"Cannot find the factory {self.name}: {error}.") from error
        tracker = factory()
        if isinstance(tracker, Wrapper):
            raise InputError(f"{self.name} must return the stock tracker. Give wrapper options separately.")
        return tracker


@dataclass(frozen=True)
class Setup:
    """Hosts and how to wrap them.

    Attributes:
        triplet: options of `TripletWrapper`, or None to leave it out.
        selection: options of `MultiBranchWrapper`, which is used when there are several hosts.
    """

    hosts: tuple[HostSpec, ...] = (HostSpec(),)
    triplet: dict[str, Any] | None = field(default_factory=dict)
    selection: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_file(cls, path: PathLike) -> "Setup":
        """`path` is a settings file, or a folder that `siam-plugins train` wrote."""
        path = Path(path, FOLDER_SETTINGS) if Path(path).is_dir() else path
        settings = read_settings(path)
        if "tracker" in settings and "branches" in settings:
            raise InputError(f"{path} has both [tracker] and [[branches]]. List every tracker as a branch.")
        tables = settings.get("branches") or [settings.get("tracker", {})]
        hosts = tuple(HostSpec.from_table(table, Path(path).parent) for table in tables)
        return cls(hosts, gather(settings.get("triplet"), {}), settings.get("selection", {}))

    def as_tables(self) -> dict[str, Any]:
        tables = [{key: value for key, value in asdict(host).items() if value} for host in self.hosts]
        hosts = {"branches": tables, "selection": self.selection} if tables[1:] else {"tracker": tables[0]}
        return {**hosts, "triplet": self.triplet or {}}

    def stock(self) -> "Setup":
        """The first host, unwrapped."""
        return Setup(self.hosts[:1], None)

    def with_options(self, **options: Any) -> "Setup":
        return replace(self, triplet=gather(self.triplet, options))

    def build_hosts(self) -> list[Any]:
        return [host.build() for host in self.hosts]

    def wrap(self, hosts: list[Any]) -> Any:
        tracker = MultiBranchWrapper(hosts, **self.selection) if len(hosts) > 1 else hosts[0]
        return tracker if self.triplet is None else TripletWrapper(tracker, self.triplet)

    def build(self) -> Any:
        return self.wrap(self.build_hosts())

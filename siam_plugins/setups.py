"""Descriptions of trackers. Stock hosts do not pickle, so these are what files and workers hold."""

import importlib
import inspect
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from .checkpoints import weights_digest
from .errors import InputError, unknown
from .files import PathLike, sha256
from .hosting.registry import adapters, find_adapter, load_host, locate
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


def load(
    name: PathLike,
    repo: PathLike | None = None,
    config: Any = None,
    weights: PathLike | None = None,
    device: Any = None,
) -> Any:
    """Build a stock tracker, repaired only as far as today's libraries require.

    Args:
        name: an adapter's name, such as "nanotrack" or "builtin". Or a folder that `siam-plugins train`
            wrote, which opens as a `MultiBranchWrapper` of its branches.
        repo: the folder of the upstream checkout.
        config: the upstream's own config file. A relative path is also looked for in `repo`.
        weights: a checkpoint, which must match the network completely. Looked for likewise.
        device: where the network runs. By default, a GPU if there is one.
    """
    if name in adapters() or not Path(name, FOLDER_SETTINGS).is_file():
        return load_host(str(name), repo, config, weights, device)
    setup = Setup.from_file(name)
    return Setup(tuple(replace(host, device=device) for host in setup.hosts), None, setup.selection).build()


def weights_hash(host: Any) -> str:
    return weights_digest(find_adapter(host)(host).network)


def source_files(host: Any) -> list[Path]:
    """The Python files that define a host and its network, with the rest of their packages."""
    classes = {*type(host).__mro__, *(type(layer) for layer in find_adapter(host)(host).network.modules())}
    members = (
        member for cls in classes if not cls.__module__.startswith("torch") for member in vars(cls).values()
    )
    files = {Path(inspect.unwrap(each).__code__.co_filename) for each in members if inspect.isfunction(each)}
    for file in list(files):
        packages = list(takewhile(lambda folder: (folder / "__init__.py").exists(), file.parents))
        files.update(packages[-1].rglob("*.py") if packages else ())
    return sorted(file for file in files if file.is_file())


def host_fingerprint(host: Any) -> dict[str, Any]:
    """What a host's results depend on: its weights, its code and its settings."""
    adapter = find_adapter(host)(host)
    return {
        "weights": weights_hash(host),
        "code": [sha256(file) for file in source_files(host)],
        "settings": adapter.settings(),
        "device": adapter.device.type,
    }

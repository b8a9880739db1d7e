"""The wrappers that users call. Each one is an instance of its host's own class."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .errors import InputError, UnsupportedTrackerError
from .files import PathLike
from .hosting.host_copy import Call
from .hosting.registry import find_adapter
from .options import gather, read_settings
from .session import Recipe, Session
from .status import Status
from .tracking.rules import SelectionOptions
from .tracking.selection import Selector

if TYPE_CHECKING:
    # An unknown base lets `tracker = TripletWrapper(tracker)` pass a user's type checker.
    _Host: Any
else:
    _Host = object


class Wrapper(_Host):
    """What both wrappers offer on top of their host's interface."""

    _session: Session

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The work is done by `__new__`, and the host's constructor must not run again."""

    @property
    def status(self) -> Status:
        """The latest box, confidence, state and branch."""
        return self._session.status

    @property
    def unwrapped(self) -> Any:
        """The object that was passed in, untouched."""
        return self._session.recipe.unwrapped

    @property
    def engine(self) -> str:
        """The engine and precision that the per-frame network runs on, such as "openvino fp32"."""
        runner = self._session.branches[0].network.main_runner
        return f"{runner.engine} {runner.precision}" + (f" ({runner.reason})" if runner.reason else "")

    @property
    def branch_scores(self) -> dict[str, float]:
        """Each branch's score at the last selection. Empty with one tracker."""
        core = self._session.core
        return dict(core.scores) if isinstance(core, Selector) else {}

    def __deepcopy__(self, memo: Any = None) -> Any:
        """An independent tracker in the same state, on the same network."""
        twin = _build(self._session.front.__bases__[0], self._session.with_snapshots())
        twin._session.take_state(self._session)
        return twin

    __copy__ = __deepcopy__

    def __reduce__(self) -> Any:
        raise UnsupportedTrackerError("A wrapper cannot be pickled. Build it in the process that uses it.")

    def __repr__(self) -> str:
        inside = (
            self.unwrapped if isinstance(self.unwrapped, Wrapper) else ", ".join(self._session.recipe.names)
        )
        return f"{type(self).__name__}({inside})"


class TripletWrapper(Wrapper):
    """Gives a Siamese tracker a recent template, a compiled network and a status.

    Args:
        tracker: a supported tracker or a `MultiBranchWrapper`. It is left untouched.
        settings: a TOML file, such as `siam-plugins tune` writes, whose [triplet] table holds options.
        cfg: the pysot-style config that belongs to `tracker`, if the global one has changed since.
        **options: `preset`, `weight`, `engine`, `precision` and the others in docs/api.md.
    """

    def __new__(
        cls,
        tracker: Any,
        settings: PathLike | Mapping[str, Any] | None = None,
        cfg: Any = None,
        **options: Any,
    ) -> Any:
        if isinstance(tracker, TripletWrapper):
            raise UnsupportedTrackerError(
                "This tracker is already wrapped. To change its options, wrap `tracker.unwrapped`."
            )
        given = gather(settings, options)
        if isinstance(tracker, MultiBranchWrapper):
            inner = tracker._session.with_snapshots()
            engine = {name: value for name, value in inner.options.items() if name != "preset"}
            return _build(cls, replace(inner, unwrapped=tracker, options=engine | given))
        return _build(cls, Recipe(tracker, [tracker], _names([tracker]), given, cfgs=[cfg]))


class MultiBranchWrapper(Wrapper):
    """Runs several trackers on one target, and chooses among them online (MBST).

    Args:
        trackers: supported trackers of any families, or a dict of them by name. The first sets the
            wrapper's class, colour order, box convention and return type.
        settings: a TOML file whose [selection] table holds options.
        cfg: one pysot-style config, or None, for each tracker.
        **options: `preset`, `interval`, `weights`, `rule` and the others in docs/api.md.
    """

    def __new__(
        cls,
        trackers: Sequence[Any] | Mapping[str, Any],
        settings: PathLike | None = None,
        cfg: Sequence[Any] = (),
        engine: str = "auto",
        precision: str = "fp32",
        **options: Any,
    ) -> Any:
        if not isinstance(trackers, Sequence | Mapping) or not trackers:
            raise InputError("MultiBranchWrapper needs a list of at least one tracker.")
        hosts = list(trackers.values() if isinstance(trackers, Mapping) else trackers)
        if any(isinstance(host, Wrapper) for host in hosts):
            raise UnsupportedTrackerError(
                "Branches must be plain trackers. Wrap the other way round: "
                "TripletWrapper(MultiBranchWrapper([a, b]))."
            )
        if cfg and len(cfg) != len(hosts):
            raise InputError(f"There are {len(hosts)} trackers but {len(cfg)} entries in `cfg`.")
        stored = read_settings(settings).get("selection", {}) if settings else {}
        selection = SelectionOptions.checked(stored | options, len(hosts))
        names = [str(name) for name in trackers] if isinstance(trackers, Mapping) else _names(hosts)
        plain = gather(None, {"preset": "off", "engine": engine, "precision": precision})
        return _build(cls, Recipe(trackers, hosts, names, plain, selection, cfg))


def _names(hosts: Sequence[Any]) -> list[str]:
    names = [str(getattr(host, "name", None) or find_adapter(host).name) for host in hosts]
    return [f"{name}-{index}" if names.count(name) > 1 else name for index, name in enumerate(names)]


def _build(cls: type, recipe: Recipe) -> Any:
    host = recipe.hosts[0]
    step_name = find_adapter(host).step_method

    def init(self: Any, *args: Any, **kwargs: Any) -> Any:
        if session.busy:  # the host is calling itself
            return session.branches[0].copy.host_class.init(self, *args, **kwargs)
        (frame, box), rest = _leading(type(host).init, 2, args, kwargs)
        return session.init(frame, box, rest)

    def step(self: Any, *args: Any, **kwargs: Any) -> Any:
        if session.busy:
            return getattr(session.branches[0].copy.host_class, step_name)(self, *args, **kwargs)
        (frame,), rest = _leading(getattr(type(host), step_name), 1, args, kwargs)
        return session.step(frame, rest if rest.args or rest.kwargs else None)

    front: Any = type(cls.__name__, (cls,), {"init": init, step_name: step, "__module__": cls.__module__})
    session = front._session = Session(recipe, front)
    wrapper = session.branches[0].copy.host
    if isinstance(vars(wrapper).get("name"), str):
        # got10k files results by name and skips those it finds, so other options need another name.
        wrapper.name = f"{wrapper.name}_{cls.__name__.removesuffix('Wrapper')}{recipe.fingerprint}"
    return wrapper


def _leading(
    method: Callable[..., Any], count: int, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], Call]:
    """The first `count` arguments of a host's method, however they were passed, and the others."""
    if len(args) < count:
        names = list(inspect.signature(method).parameters)[1 + len(args) : 1 + count]
        if missing := [name for name in names if name not in kwargs]:
            raise TypeError(f"{method.__name__}() is missing its argument {missing[0]!r}.")
        args += tuple(kwargs.pop(name) for name in names)
    return args[:count], Call(args[count:], kwargs)

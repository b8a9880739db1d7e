"""The wrappers that users call. Each one is an instance of its host's own class."""

import functools
import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from . import saved_state
from .errors import InputError, OptionWarning, UnsupportedTrackerError
from .files import PathLike
from .hosting.host_copy import Call
from .hosting.registry import find_adapter
from .keywords import SelectionKeywords, TripletKeywords
from .options import TRIPLET_OPTIONS, gather, read_settings, without_effect
from .recipe import Recipe
from .session import Session
from .status import Status
from .tracking.part import Part
from .tracking.parts import PARTS
from .tracking.rules import SELECTION_OPTIONS, SelectionOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    # An unknown base lets `tracker = TripletWrapper(tracker)` pass a user's type checker.
    _Host: Any
else:
    _Host = object

_KIND = "one target"
_OPTION_NAMES = frozenset({*TRIPLET_OPTIONS, *SELECTION_OPTIONS})


class Wrapper(_Host):
    """What both wrappers offer on top of their host's interface."""

    _session: Session

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The work is done by `__new__`, and the host's constructor must not run again."""

    @property
    def status(self) -> Status:
        """The latest box, confidence and state."""
        return self._session.status

    @property
    def unwrapped(self) -> Any:
        """The object that was passed in, untouched."""
        return self._session.recipe.unwrapped

    @property
    def engine(self) -> str:
        """The engine and precision that the per-frame network runs on, such as "openvino fp32"."""
        runner = self._session.locators[0].network.main_runner
        return f"{runner.engine} {runner.precision}" + (f" ({runner.reason})" if runner.reason else "")

    @property
    def wrapper_options(self) -> Mapping[str, Any]:
        """The value of every option of `TripletWrapper`, for the first branch."""
        return MappingProxyType(self._session.locators[0].options)

    @property
    def branch_scores(self) -> dict[str, float]:
        """Each branch's score at the last selection. Empty with one tracker."""
        state = getattr(self._session.selector, "state", None)
        return dict(state.scores) if state else {}

    def correct(self, frame: Any, box: Any) -> None:
        """Take a detector's or an operator's box for the latest frame, and keep what has been learnt.

        The frame and the box follow the host's conventions, as in `init`.
        """
        self._session.correct(frame, box)

    def state_dict(self) -> dict[str, Any]:
        """A copy of all that is known about the target, which `torch.load(weights_only=True)` can read."""
        return saved_state.with_header(self._session, _KIND, saved_state.save_target(self._session))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Carry on from a `state_dict()` of a wrapper with the same host, weights and options."""
        saved_state.load_target(self._session, saved_state.checked_content(state, self._session, _KIND))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _OPTION_NAMES and not self._session.busy and not hasattr(self, name):
            raise InputError(
                f"The option {name} is fixed when a tracker is wrapped. "
                f"To change it, wrap `tracker.unwrapped` again with {name}={value!r}."
            )
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: Any = None) -> Any:
        """An independent tracker in the same state, on the same network."""
        twin = _build(self._session.front.__bases__[0], self._session.with_snapshots())
        twin._session.take_state(self._session)
        return twin

    __copy__ = __deepcopy__

    def __reduce__(self) -> Any:
        raise UnsupportedTrackerError(
            "A wrapper cannot be pickled. Build it in the process that uses it, and send its state_dict()."
        )

    def __repr__(self) -> str:
        inside = (
            self.unwrapped if isinstance(self.unwrapped, Wrapper) else ", ".join(self._session.recipe.names)
        )
        return f"{type(self).__name__}({inside})"


class TripletWrapper(Wrapper):
    """Gives a Siamese tracker a compiled network, a corrected box, recovery and a status.

    Args:
        tracker: a supported tracker or a `MultiBranchWrapper`. It is left untouched.
        settings: a TOML file, such as `siam-plugins tune` writes, whose [triplet] table holds options.
        cfg: the pysot-style config that belongs to `tracker`, if the global one has changed since.
        parts: your own steps of the algorithm, which run after the built-in ones.
        **options: `preset`, `engine`, `precision` and the others in docs/api.md.
    """

    def __new__(
        cls,
        tracker: Any,
        settings: PathLike | Mapping[str, Any] | None = None,
        cfg: Any = None,
        parts: Sequence[Part] = (),
        **options: "Unpack[TripletKeywords]",
    ) -> "TripletWrapper":
        if isinstance(tracker, TripletWrapper):
            raise UnsupportedTrackerError(
                "This tracker is already wrapped. To change its options, wrap `tracker.unwrapped`."
            )
        given = gather(settings, options)
        _check_parts(parts)
        if isinstance(tracker, MultiBranchWrapper):
            inner = tracker._session.with_snapshots()
            engine = {name: value for name, value in inner.options.items() if name != "preset"}
            recipe = replace(inner, unwrapped=tracker, options=engine | given, parts=parts)
        else:
            recipe = Recipe(tracker, [tracker], _names([tracker]), given, cfgs=[cfg], parts=parts)
        heads = {find_adapter(host).head for host in recipe.hosts}
        for name, reason in without_effect(given, heads).items():
            message = f"The option {name} has no effect on this tracker: {reason}."
            # A settings file may serve several hosts, so it gets only a warning.
            if name == "profile" or (name in options and TRIPLET_OPTIONS[name].head):
                raise InputError(message)
            warnings.warn(message, OptionWarning, stacklevel=2)
        return _build(cls, recipe)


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
        **options: "Unpack[SelectionKeywords]",
    ) -> "MultiBranchWrapper":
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


def _check_parts(parts: Any) -> None:
    if not isinstance(parts, Sequence) or not all(isinstance(part, Part) for part in parts):
        raise InputError(f"`parts` must be a list of instances of siam_plugins.Part, not {parts!r}.")
    names = [each.__name__ for each in (*PARTS, *map(type, parts))]
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two parts are called {name}, so they would share their memory. Rename one class.")


def _names(hosts: Sequence[Any]) -> list[str]:
    names = [str(getattr(host, "name", None) or find_adapter(host).name) for host in hosts]
    return [f"{name}-{index}" if names.count(name) > 1 else name for index, name in enumerate(names)]


def _build(cls: type, recipe: Recipe) -> Any:
    host = recipe.hosts[0]
    step_name = find_adapter(host).step_method

    @functools.wraps(type(host).init)
    def init(self: Any, *args: Any, **kwargs: Any) -> Any:
        if session.busy:  # the host is calling itself
            return session.locators[0].copy.host_class.init(self, *args, **kwargs)
        (frame, box), rest = _leading(type(host).init, 2, args, kwargs)
        return session.init(frame, box, rest)

    @functools.wraps(getattr(type(host), step_name))
    def step(self: Any, *args: Any, **kwargs: Any) -> Any:
        if session.busy:
            return getattr(session.locators[0].copy.host_class, step_name)(self, *args, **kwargs)
        (frame,), rest = _leading(getattr(type(host), step_name), 1, args, kwargs)
        return session.step(frame, rest if rest.args or rest.kwargs else None)

    front: Any = type(cls.__name__, (cls,), {"init": init, step_name: step, "__module__": cls.__module__})
    session = front._session = Session(recipe, front)
    wrapper = session.locators[0].copy.host
    if isinstance(vars(wrapper).get("name"), str):
        # got10k files results by name and skips those it finds, so other options need another name.
        wrapper.name = f"{wrapper.name}_{cls.__name__.removesuffix('Wrapper')}{recipe.suffix}"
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

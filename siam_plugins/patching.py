"""`patch`, for scripts that build their tracker themselves."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from .errors import InputError
from .hosting.private import rebound
from .options import gather
from .wrappers import TripletWrapper, Wrapper


@contextmanager
def patch(tracker_class: type, settings: Any = None, **options: Any) -> Iterator[None]:
    """Inside the block, every new instance of `tracker_class` or a subclass is a `TripletWrapper`.

    The options are those of `TripletWrapper`. Trackers made inside stay wrapped afterwards.
    """
    if not isinstance(tracker_class, type):
        raise InputError(f"patch needs a tracker's class, not an instance of {type(tracker_class).__name__}.")
    given = gather(settings, options)

    def wrap_instances(cls: Any, **_: Any) -> None:
        if issubclass(cls, Wrapper):
            return
        construct = cls.__init__

        @functools.wraps(construct)
        def construct_and_wrap(self: Any, *args: Any, **kwargs: Any) -> None:
            construct(self, *args, **kwargs)
            if type(self) is cls:  # a subclass's constructor has yet to finish
                _become_wrapper(self, given)

        patches.enter_context(mock.patch.object(cls, "__init__", construct_and_wrap))

    with ExitStack() as patches:
        family: list[Any] = [tracker_class]
        for cls in family:
            family += [child for child in cls.__subclasses__() if child not in family]
            wrap_instances(cls)
        patches.enter_context(
            mock.patch.object(tracker_class, "__init_subclass__", classmethod(wrap_instances))
        )
        yield


def _become_wrapper(tracker: Any, options: dict[str, Any]) -> None:
    """A constructor cannot return another object, so `tracker` takes on its wrapper's class and state."""
    stock = object.__new__(type(tracker))
    vars(stock).update({name: rebound(value, tracker, stock) for name, value in vars(tracker).items()})
    wrapper = TripletWrapper(stock, options)
    tracker.__class__, tracker.__dict__ = type(wrapper), vars(wrapper)

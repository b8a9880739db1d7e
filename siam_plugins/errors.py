"""The errors and the warning that this package raises on purpose."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class SiamError(Exception):
    """Base of every error whose message is meant for the user."""


class InputError(SiamError, ValueError):
    """A frame, box, option or file cannot be used."""


class NotInitialisedError(SiamError, RuntimeError):
    """A tracker was asked to track before it was given a target."""


class UnsupportedTrackerError(SiamError, TypeError):
    """No adapter fits the tracker, or it cannot be wrapped."""


class EngineError(SiamError, RuntimeError):
    """The engine or precision that was asked for by name cannot run this network."""


class MissingExtraError(SiamError, ImportError):
    """An optional dependency is not installed."""


class EngineWarning(UserWarning):
    """`engine="auto"` had to leave a network uncompiled."""


class OptionWarning(UserWarning):
    """An option that was given has no effect on this tracker."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest valid one."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed. In the siam-plugins folder, run: pip install ".[{extra}]"'
        ) from error

"""How an option is declared and checked. Each is a field of the dataclass that uses it."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

from ..errors import InputError, unknown

T = TypeVar("T")


@dataclass(frozen=True)
class Option:
    """One option. The type of `default` is the type of its values.

    Attributes:
        meaning: a sentence for the help text.
        limits: the lowest and the highest number that is allowed.
        choices: the names that are allowed.
        head: the only kind of head on which the option has an effect, if there is just one.
        search: the range that `siam-plugins tune` tries.
    """

    default: Any
    meaning: str
    limits: tuple[float, float] = (0, math.inf)
    choices: tuple[str, ...] = ()
    head: str | None = None
    search: tuple[float, float] | None = None

    def check(self, name: str, value: Any) -> None:
        if self.choices:
            if value not in self.choices:
                raise unknown(name, value, self.choices)
        elif isinstance(self.default, bool):
            if not isinstance(value, bool):
                raise InputError(f"The option {name} must be true or false, not {value!r}.")
        elif isinstance(self.default, Real):
            check_number(name, value, *self.limits, whole=isinstance(self.default, int))
        elif self.default == "" and not isinstance(value, str | os.PathLike):
            raise InputError(f"The option {name} must be the path of a file, not {value!r}.")


def option(default: Any, meaning: str, limits: tuple[float, float] = (0, math.inf), **details: Any) -> Any:
    """A dataclass field that users can set by its name."""
    return field(default=default, metadata={"option": Option(default, meaning, limits, **details)})


def declared(*owners: Any) -> dict[str, Option]:
    """The options of some dataclasses, by name."""
    return {each.name: each.metadata["option"] for owner in owners for each in fields(owner) if each.metadata}


def check(given: Mapping[str, Any], options: Mapping[str, Option]) -> None:
    for name, value in given.items():
        if name not in options:
            raise unknown("option", name, options)
        options[name].check(name, value)


def configured(owner: type[T], values: Mapping[str, Any]) -> T:
    """An instance of the dataclass `owner`, with those of `values` that are its options."""
    return owner(**{name: values[name] for name in declared(owner) if name in values})


def check_number(name: str, value: Any, low: float, high: float = math.inf, whole: bool = False) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral if whole else Real)
        or not low <= float(value) <= high
    ):
        kind = "a whole number" if whole else "a number"
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"The option {name} must be {kind} {span}, not {value!r}.")

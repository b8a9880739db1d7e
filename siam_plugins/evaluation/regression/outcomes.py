"""How a check reports its result, and the JUnit file of all results."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from ...files import Kind, PathLike, opens_with, write_text
from ..workers import describe

JUNIT = Kind("JUnit report", (".xml",), opens_with('<testsuites><testsuite [^>]*name="siam-plugins"'))

# A check raises, or returns a note.
Check = Callable[[], str | None]


@dataclass(frozen=True)
class Outcome:
    """`result` is "passed", "failed" or "skipped"."""

    name: str
    result: str
    detail: str
    seconds: float

    def __str__(self) -> str:
        return f"{self.result.upper():8}{self.name}" + (f": {self.detail}" if self.detail else "")


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


def expect(holds: Any, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


def outcome_of(name: str, check: Check) -> Outcome:
    began = time.perf_counter()
    try:
        result, detail = "passed", check() or ""
    except (Failed, Skipped) as error:
        result, detail = "failed" if isinstance(error, Failed) else "skipped", str(error)
    except Exception as error:  # a tracker that now crashes has regressed
        result, detail = "failed", describe(error)
    return Outcome(name, result, detail, time.perf_counter() - began)


def failed(outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.result == "failed"]


def write_junit(path: PathLike, outcomes: list[Outcome]) -> None:
    counts = {
        "tests": len(outcomes),
        "failures": len(failed(outcomes)),
        "skipped": sum(each.result == "skipped" for each in outcomes),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", {name: str(count) for name, count in counts.items()}, name="siam-plugins"
    )
    for outcome in outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname="siam-plugins", name=outcome.name, time=f"{outcome.seconds:.2f}"
        )
        if outcome.result != "passed":
            # XML cannot hold control characters, such as the colour codes in some libraries' errors.
            message = re.sub(r"[\x00-\x08\x0b-\x1f]", " ", outcome.detail)
            ElementTree.SubElement(
                case, "failure" if outcome.result == "failed" else "skipped", message=message
            )
    write_text(path, ElementTree.tostring(root, encoding="unicode"))

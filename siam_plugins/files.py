"""Reading settings files, and writing outputs without losing anything."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import tomlkit

from .errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

# For files of ours that could not otherwise be told from a user's own, such as videos and settings.
MARK = "Written by siam-plugins"
_OPENING_BYTES = 4096


def existing_file(path: PathLike, kind: str) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"The {kind} file {file} does not exist.")
    return file


def read_text(path: PathLike, kind: str) -> str:
    try:
        return existing_file(path, kind).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"The {kind} file {path} is not UTF-8 text. Save it as UTF-8.") from error


def read_toml(path: PathLike, kind: str) -> dict[str, Any]:
    try:
        return tomlkit.parse(read_text(path, kind)).unwrap()
    except tomlkit.exceptions.TOMLKitError as error:
        raise InputError(f"The {kind} file {path} is not valid TOML: {error}") from error


def check_format(stored: Any, newest: int, path: PathLike) -> None:
    """Refuse a file of ours that a later release wrote."""
    if not isinstance(stored, int) or not 1 <= stored <= newest:
        raise InputError(f"{path} has format {stored!r}, but this release reads format {newest} at most.")


def sha256(path: PathLike) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is completely written."""
    target = Path(path).resolve()  # a link stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@dataclass(frozen=True)
class Kind:
    """A kind of file that a command writes.

    Attributes:
        suffixes: those that its name may have, in lower case.
        recognises: whether an existing file is one that we wrote. It may raise for one that it cannot read.
    """

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[Path], object]


def opens_with(pattern: str) -> Callable[[Path], object]:
    """Recognises a file by a regular expression that its first 4 kB match from their start."""

    def recognises(path: Path) -> object:
        with path.open("rb") as file:
            return re.match(pattern.encode(), file.read(_OPENING_BYTES), re.DOTALL)

    return recognises


def json_with(*keys: str) -> Callable[[Path], object]:
    """Recognises a JSON object by keys that it has."""
    return lambda path: opens_with(r"\s*\{")(path) and json.loads(path.read_bytes()).keys() >= set(keys)


def check_output(path: PathLike | None, kind: Kind) -> None:
    """The rule for every output: its name fits its format, and it replaces only a file of its own kind.

    Call it before the work starts, so that a refusal costs nothing.
    """
    if path is None:
        return
    file = Path(path)
    if file.suffix.lower() not in kind.suffixes:
        *others, last = filter(None, kind.suffixes)
        choice = f"{', '.join(others)} or {last}" if others else last
        raise InputError(f"Cannot write {file}: name the {kind.name} {choice}.")
    if not file.exists():
        return
    with suppress(ValueError, LookupError, TypeError, AttributeError):  # a stranger's file may hold anything
        if file.is_file() and (file.stat().st_size == 0 or kind.recognises(file)):
            return
    raise InputError(
        f"{file} already exists, and it is not a {kind.name} that this command wrote. "
        "Choose another output, or move it away."
    )


def refuse_overwrite(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raise if an output is one of the inputs or another output, under any name."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        for other in taken:
            both_exist = output.exists() and other.exists()
            if output.samefile(other) if both_exist else output.resolve() == other.resolve():
                raise InputError(f"Writing {output} would overwrite {other}. Choose another output.")
        taken.append(output)

"""Reading settings files, and writing outputs without losing anything."""

import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import tomlkit

from .errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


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
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def refuse_overwrite(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raise if an output is one of the inputs or another output, under any name."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        for other in taken:
            both_exist = output.exists() and other.exists()
            if output.samefile(other) if both_exist else output.resolve() == other.resolve():
                raise InputError(f"Writing {output} would overwrite {other}. Choose another output.")
        taken.append(output)

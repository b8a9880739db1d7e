"""The rows that `track` writes, in the format that the output's name asks for."""

import csv
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import Kind, check_output, opens_with
from ..status import Status

FORMATS = ("csv", "tsv", "json", "jsonl")
_COLUMNS = ("frame", "target", "x", "y", "w", "h", "confidence", "state", "branch")
# None leaves the choice to --format.
_BY_SUFFIX = {f".{form}": form for form in FORMATS} | {".ndjson": "jsonl", ".txt": None, "": None}
_HEADER, _OBJECT = (
    "[,\t]".join(_COLUMNS) + "\n",
    r"(\[\n)?\{" + "[^\n]*".join(f'"{each}": ' for each in _COLUMNS),
)
_BOXES = Kind("file of boxes", tuple(_BY_SUFFIX), opens_with(f"{_HEADER}|{_OBJECT}"))


def checked_format(output: Path | None, form: str | None) -> str:
    """The format to write, given `--format`. Raises if `output` must not be written."""
    if output is None or output.is_fifo() or output.is_char_device():  # a stream holds nothing to lose
        return form or "csv"
    check_output(output, _BOXES)
    named = _BY_SUFFIX[output.suffix.lower()]
    if named and form and named != form:
        raise InputError(f"--format {form} does not fit the name {output}. Name it .{form} or .txt.")
    return named or form or "csv"


@contextmanager
def row_writer(output: Path | None, form: str) -> Iterator[Callable[[int, Any, Status], None]]:
    """Yields a function of a frame's number, a target and its status. Each row is written at once."""
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
    with output.open("w", encoding="utf-8", newline="") if output else nullcontext(sys.stdout) as file:
        table = csv.writer(file, delimiter="\t" if form == "tsv" else ",", lineterminator="\n")
        started = False

        def write(frame: int, target: Any, status: Status) -> None:
            nonlocal started
            box = (round(value, 2) for value in status.box)
            row = [frame, target, *box, round(status.confidence, 3), str(status.state), status.branch]
            if form in ("csv", "tsv"):
                table.writerows([map(_as_cell, row)] if started else [_COLUMNS, map(_as_cell, row)])
            else:
                text = json.dumps(dict(zip(_COLUMNS, row, strict=True)))
                file.write(text + "\n" if form == "jsonl" else (",\n" if started else "[\n") + text)
            started = True
            file.flush()

        try:
            yield write
        finally:
            if form == "json" and started:  # also after Ctrl-C, so that the file is whole
                file.write("\n]\n")


def _as_cell(value: Any) -> Any:
    """A branch's name is the user's text, and a spreadsheet would run one that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

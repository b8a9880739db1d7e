"""A label file as columns of numbers, each with its role. What cannot be known for certain is refused."""

import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..boxes import Array
from ..errors import InputError
from ..files import read_text
from ..video import natural_order
from .masks import run_length_box

Columns: TypeAlias = dict[str, Array]
Row: TypeAlias = tuple[int, list[str]]  # a line's number and its cells

POLYGON = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
_MOT = ("frame", "id", "x", "y", "w", "h", "counts", "class", "visible")
_NAMES = {
    "x": "x left xmin minx xtl tlx x0 x1 topleftx",
    "y": "y top ymin miny ytl tly y0 y1 toplefty",
    "w": "w width",
    "h": "h height",
    "right": "right xmax maxx xbr brx x2 bottomrightx",
    "bottom": "bottom ymax maxy ybr bry y2 bottomrighty",
    "cx": "cx xc centerx centrex xcenter xcentre",
    "cy": "cy yc centery centrey ycenter ycentre",
    "frame": "frame frames frameid frameno framenr framenum framenumber frameidx frameindex",
    "id": "id track trackid trackerid objectid objid targetid identity",
    "counts": "conf flag consider notignored",
    "visible": "visible visibility present exist exists",
    "absent": "absent absence outside outofview lost",
    "order": "time timestamp seconds index idx file filename image imagename imageid img",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_BOX_FORMS = (
    {"x", "y", "w", "h"},
    {"x", "y", "right", "bottom"},
    {"cx", "cy", "w", "h"},
    set(POLYGON),
)
_BOX_ROLES = set().union(*_BOX_FORMS)
_WORDS = {"true": "1", "false": "0", **dict.fromkeys(("", "na", "n/a", "none", "null"), "nan")}
_NUMBER = re.compile(r"[-+]?(?:[\d.,]*\d[.]?(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_PLAIN = re.compile(r"\d[\d.]*,[\d.,-]+")
_MASK = re.compile(r"m-?\d+(?:,-?\d+){3}(?:,\d+)*")


def read_columns(path: Path, names: Sequence[str] = ()) -> Columns:
    """The columns by role. `names` are those of a benchmark whose files have no header."""
    titles: list[str] = []
    rows: list[Row] = []
    lines = read_text(path, "label").replace("\N{MINUS SIGN}", "-").splitlines()
    for number, line in enumerate(lines, start=1):
        if _PLAIN.fullmatch(line):  # nearly every row of a benchmark, so it is worth a short cut
            rows.append((number, line.split(",")))
            continue
        if _MASK.fullmatch(line.strip()):
            line = ",".join(map(str, run_length_box(line.strip(), f"{path}, line {number}")))
        cells = _cells(line)
        if not any(cells) or re.fullmatch(r"sep=.", line):
            continue
        if re.match(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//)", line) or not (rows or _is_data(cells, titles)):
            titles += [] if rows else [line]
        else:
            rows.append((number, cells))
    if not rows:
        raise InputError(f"{path} holds no boxes.")
    if any(";" in line for line in lines):  # where decimals have commas, thousands have points
        _refuse_thousands(rows, ".", path)
    names = _header(titles, rows[0][1], path) or names
    return _named(rows, names, path) if names else _unnamed(rows, path)


def _cells(line: str) -> list[str]:
    bare = re.sub(r'"[^"]*"', "", line)
    marks = ";|," if re.search(r",\s|\s,", bare) else ";|\t,"
    delimiter = next((mark for mark in marks if mark in bare), " ")
    line = line.strip(" []()") if delimiter == "\t" else line.strip().strip("[]()")
    cells = [
        cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    ]
    if delimiter == "\t" and re.fullmatch(r"[\d.\s-]+", line) and re.search(r"\d +[\d-]", line):
        return line.split()  # OTB mixes tabs and spaces
    return cells


def _is_data(cells: list[str], titles: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in filled)
    if numbers and any(map(_names_a_box, titles)):
        return True
    return numbers >= 4 or numbers > len(filled) / 2 or bool(re.fullmatch(r"[\d\s.,+-]+", " ".join(filled)))


def _key(name: str) -> str:
    """`bb_left`, `Left (px)` and `<bbox left>` are one name."""
    return re.sub(
        r"^(?:boundingbox|bbox|box|bb|rect)|(?<=.)(?:px|pixels)$", "", re.sub(r"[\W_]", "", name.lower())
    )


def _names_a_box(line: str) -> bool:
    words = [*_cells(line), *re.findall(r"\w+", line)]
    return len({_ROLES.get(_key(word)) for word in words} & _BOX_ROLES) >= 2


def _header(titles: list[str], first_row: list[str], path: Path) -> list[str]:
    """The line above the rows that names their columns. Other lines there are titles or units."""
    for title in reversed(titles):
        if _names_a_box(title):
            return _cells(re.sub(r"^\s*(?:[#%/]+ *)?(?:[\w ]+[:=] *)?", "", title))
    cells = [cell for cell in _cells(titles[-1].lstrip("#%/ ")) if cell] if titles else []
    is_row_of_names = len(cells) == len([cell for cell in first_row if cell]) > 1
    if is_row_of_names and re.search(r"\S[,;|\t]", titles[-1]):
        raise _unclear(cells, path)
    return []


def _unclear(names: Sequence[str], path: Path) -> InputError:
    return InputError(
        f"{path}: cannot tell what the columns {', '.join(names)} are. Name the box's columns x, y, w, h "
        "or xmin, ymin, xmax, ymax, and any frame number's column frame."
    )


def _roles(names: Sequence[str], path: Path) -> dict[str, int]:
    keys = [_key(name) for name in names]
    known = _ROLES | ({"x1": "right", "y1": "bottom"} if "x0" in keys else {})
    known |= {name: name for name in POLYGON} if "x3" in keys else {}
    if {"xmin", "xmax", "ymin", "ymax"} <= set(keys):  # beside corners, these are often the image's size
        known = {name: role for name, role in known.items() if role not in ("w", "h")}
    found = [(known[key], index) for index, key in enumerate(keys) if key in known]
    roles = dict(reversed(found))
    repeated = len(roles.keys() - {"order"}) < sum(role != "order" for role, _ in found)
    if repeated or roles.keys() & _BOX_ROLES not in _BOX_FORMS:
        raise _unclear(names, path)
    return roles


def _named(rows: list[Row], names: Sequence[str], path: Path) -> Columns:
    roles = _roles(names, path)
    order = roles.pop("order", None)
    for number, cells in rows:
        if len(cells) <= max(roles.values()) or any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {number}: found {len(cells)} values for the {len(names)} columns "
                f"{', '.join(names)}."
            )
    if order is not None and "frame" not in roles:
        _check_order([cells[order] for _, cells in rows if len(cells) > order], names[order], path)
    columns = {}
    if "id" in roles:  # an identity may be a word
        index = roles.pop("id")
        columns["id"] = np.array([re.sub(r"\.0*$", "", cells[index]) for _, cells in rows])
    chosen = [
        (number, [_WORDS.get(cells[i].lower(), cells[i]) for i in roles.values()]) for number, cells in rows
    ]
    columns |= dict(zip(roles, np.array(_numbers(chosen, path)).T, strict=True))
    gaps = np.isnan([columns[role] for role in columns.keys() & _BOX_ROLES])
    for row in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)):
        raise InputError(f"{path}, line {rows[row][0]}: only a part of the box is given.")
    return columns


def _check_order(cells: list[str], name: str, path: Path) -> None:
    try:
        keys: list = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        keys = [natural_order(Path(cell)) for cell in cells]
    if keys != sorted(keys):
        raise InputError(
            f"{path}: the rows are not in the order of {name}. Sort them, or add a column frame."
        )


def _unnamed(rows: list[Row], path: Path) -> Columns:
    values = _numbers([(number, [cell for cell in cells if cell]) for number, cells in rows], path)
    if len(values[0]) in (9, 10) and all(len(row) == len(values[0]) for row in values):
        table = np.array(values)
        if (table[:, :2] % 1 == 0).all() and (np.abs(table[:, 6]) <= 1).all():
            return _mot(table)
    boxes = []
    for (number, _), row in zip(rows, values, strict=True):
        if row == [0]:  # how newer VOT editions mark an absent target
            row = [np.nan] * 4
        if len(row) not in (4, 8):
            raise InputError(
                f"{path}, line {number}: expected 4 numbers (x, y, w, h) or 8 (a polygon), found {len(row)}. "
                "For other columns, add a header such as frame,x,y,w,h."
            )
        boxes.append(row if len(row) == 4 else polygon_box(np.reshape(row, (4, 2))))
    _check_polygons(np.array([row for row in values if len(row) == 8]).reshape(-1, 4, 2), path)
    return dict(zip("xywh", np.array(boxes).T, strict=True))


def _mot(table: Array) -> Columns:
    columns = dict(zip(_MOT, table.T.copy(), strict=False))
    # MOT15's ten columns end in a position in the world. The nine of later editions end in visibility.
    if table.shape[1] == 10 or (columns["visible"] < 0).any() or (columns["visible"] > 1).any():
        del columns["visible"]
    return columns | {"id": np.array([f"{each:.0f}" for each in columns["id"].tolist()])}


def _check_polygons(corners: Array, path: Path) -> None:
    """Eight numbers may also be four with decimal commas, or a box among other columns."""
    corners = corners[np.isfinite(corners).all(axis=(1, 2)) & corners.any(axis=(1, 2))]
    if not len(corners):
        return
    # The diagonals of a rectangle cross at their middles.
    apart = np.linalg.norm(corners[:, ::2].mean(axis=1) - corners[:, 1::2].mean(axis=1), axis=1)
    skewed = apart > 0.2 * np.linalg.norm(np.ptp(corners, axis=1), axis=1)
    flat = np.ptp(corners, axis=1).min(axis=1) == 0
    if (skewed | flat).mean() > 0.25 or (len(corners) > 1 and np.isin(corners[:, 3], (-1, 0, 1)).all()):
        raise InputError(
            f"{path} has 8 numbers a row, but they are not the corners of a box in order. "
            "Add a header that names the columns, and use decimal points."
        )


def _refuse_thousands(rows: list[Row], mark: str, path: Path) -> None:
    suspects = (row for row in rows if mark in "".join(row[1]))
    marked = [(number, cell) for number, cells in suspects for cell in cells if mark in cell]
    has_both = mark == "," and marked and any("." in cell for _, cells in rows for cell in cells)
    if has_both or (marked and all(re.fullmatch(rf"-?[1-9][{mark}]\d{{3}}", cell) for _, cell in marked)):
        raise InputError(
            f"{path}, line {marked[0][0]}: the {mark!r} in {marked[0][1]} may mark thousands or decimals. "
            "Separate columns with commas, and use decimal points and no thousands separator."
        )


def _numbers(rows: list[Row], path: Path) -> list[list[float]]:
    """A comma that is still inside a cell is a decimal comma."""
    _refuse_thousands(rows, ",", path)
    values = []
    for number, cells in rows:
        try:
            values.append([float(cell.replace(",", ".")) for cell in cells])
        except ValueError:
            if re.fullmatch(r"\d+,\d+( +\d+,\d+){3}", ",".join(cells)):
                raise InputError(
                    f"{path}, line {number} could be 4 numbers or 8. Use decimal points."
                ) from None
            found = next((cell for cell in cells if not _NUMBER.fullmatch(cell)), " ".join(cells))
            raise InputError(f"{path}, line {number}: expected only numbers, found {found!r}.") from None
        if any(map(math.isinf, values[-1])):
            raise InputError(f"{path}, line {number}: a number is infinite.")
    return values


def polygon_box(corners: Array) -> list[float]:
    """VOT's rule: the bounding box, shrunk about the polygon's centre to the polygon's area."""
    extent = corners.max(axis=0) - corners.min(axis=0)
    area = np.linalg.norm(corners[0] - corners[1]) * np.linalg.norm(corners[1] - corners[2])
    if not extent.prod() > 0:
        return [np.nan] * 4
    size = np.sqrt(area / extent.prod()) * extent + 1
    return [*corners.mean(axis=0) - size / 2, *size]

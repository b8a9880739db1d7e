"""Reading label files as benchmarks ship them and as people save them."""

import re
from pathlib import Path

import numpy as np

from ..boxes import Array
from ..errors import InputError
from ..files import read_text

_COLUMNS = {
    **dict.fromkeys(("x", "left", "x1", "xmin"), "x"),
    **dict.fromkeys(("y", "top", "y1", "ymin"), "y"),
    **dict.fromkeys(("w", "width"), "w"),
    **dict.fromkeys(("h", "height"), "h"),
    **dict.fromkeys(("x2", "xmax", "right"), "right"),
    **dict.fromkeys(("y2", "ymax", "bottom"), "bottom"),
    **dict.fromkeys(("cx", "centerx", "centrex", "xcenter", "xcentre"), "cx"),
    **dict.fromkeys(("cy", "centery", "centrey", "ycenter", "ycentre"), "cy"),
}


def read_boxes(path: Path) -> Array:
    """(frames, 4) x, y, width, height. Polygons become boxes; NaN and zero rows are kept as they are."""
    header: list[str] = []
    wanted: list[int] = []
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(path, "label").splitlines(), start=1):
        cells = _cells(line)
        if not any(cells) or line.startswith("# "):
            continue
        where = f"{path}, line {number}"
        if wanted and len(cells) > wanted[-1]:
            cells = [cells[index] for index in wanted]
        try:
            values = [float(cell) for cell in cells]
        except ValueError:
            if rows or sum(bool(re.fullmatch(r"[-+\d.]+", cell)) for cell in cells) > len(cells) / 2:
                raise InputError(f"{where}: expected only numbers, found {line.strip()!r}.") from None
            wanted = _box_columns(cells)
            header = [cells[index] for index in wanted] or cells
            continue
        if values == [0]:  # how newer VOT editions mark an absent target
            values = [np.nan] * 4
        if np.isinf(values).any():
            raise InputError(f"{where}: a number is infinite.")
        if len(values) not in (4, 8):
            raise InputError(
                f"{where}: expected 4 numbers (x, y, w, h) or 8 (a polygon), found {len(values)}."
            )
        if re.fullmatch(r"\d+,\d+( +\d+,\d+){3}", line.strip()):
            raise InputError(f"{where}: {line.strip()!r} could be 4 numbers or 8. Use decimal points.")
        rows.append(values if len(values) == 4 else polygon_box(np.reshape(values, (4, 2))))
    if not rows:
        raise InputError(f"{path} holds no boxes.")
    return _by_header(np.array(rows), header, path)


def read_numbers(path: Path) -> Array:
    """The per-frame or per-attribute numbers of a side file, in a row or in a column."""
    try:
        return np.array(re.findall(r"[^,;\s]+", read_text(path, "label")), dtype=float)
    except ValueError as error:
        raise InputError(f"{path} should hold only numbers: {error}") from error


def is_visible(boxes: Array) -> Array:
    return np.asarray(np.isfinite(boxes).all(axis=-1) & (boxes[..., 2:] > 0).all(axis=-1))


def _cells(line: str) -> list[str]:
    line = line.replace('"', "").strip().rstrip(",;\t ")
    if ";" in line or ("\t" in line and not re.search(r",\s|\s,", line)):
        # With these separators, a comma inside a number is a decimal comma.
        return [cell.strip().replace(",", ".") for cell in re.split(r";" if ";" in line else r"\s+", line)]
    return re.split(r"\s*[,|]\s*|\s+", line)


def polygon_box(corners: Array) -> list[float]:
    """VOT's rule: the bounding box, shrunk about the polygon's centre to the polygon's area."""
    extent = corners.max(axis=0) - corners.min(axis=0)
    area = np.linalg.norm(corners[0] - corners[1]) * np.linalg.norm(corners[1] - corners[2])
    if not extent.prod() > 0:
        return [np.nan] * 4
    size = np.sqrt(area / extent.prod()) * extent + 1
    return [*corners.mean(axis=0) - size / 2, *size]


def _role(name: str) -> str | None:
    return _COLUMNS.get(re.sub(r"[^a-z0-9]|^b?box", "", name.lower()))


def _box_columns(header: list[str]) -> list[int]:
    """Where the box is among other named columns, such as a frame number. Empty if it is not plain."""
    found = [index for index, name in enumerate(header) if _role(name)]
    is_polygon = "x3" in map(str.lower, header)
    return found if len(found) == 4 and not is_polygon else []


def _by_header(rows: Array, header: list[str], path: Path) -> Array:
    roles = [_role(name) for name in header]
    if len(roles) != 4 or not any(roles):
        return rows  # a title, or the names of a polygon's corners
    column = dict(zip(roles, rows.T, strict=True))
    if column.keys() == {"x", "y", "right", "bottom"}:
        column |= {"w": column["right"] - column["x"], "h": column["bottom"] - column["y"]}
    elif column.keys() == {"cx", "cy", "w", "h"}:
        column |= {"x": column["cx"] - column["w"] / 2, "y": column["cy"] - column["h"] / 2}
    elif column.keys() != set("xywh"):
        raise InputError(
            f"{path}: cannot tell what the columns {', '.join(header)} are. Name them x, y, w, h."
        )
    return np.stack([column[role] for role in "xywh"], axis=1)

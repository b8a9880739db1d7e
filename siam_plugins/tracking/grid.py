"""Where a response map's cells lie in the frame."""

from dataclasses import dataclass

import numpy as np

from ..boxes import Array


@dataclass(frozen=True)
class Grid:
    """`cells` by `cells` positions, `step` pixels apart, with number `cells // 2` on `centre` (x, y)."""

    centre: Array
    step: float
    cells: int

    @property
    def offsets(self) -> Array:
        """Pixels from the centre to each row or column."""
        return (np.arange(self.cells) - self.cells // 2) * self.step

    def locate(self, point: Array) -> Array:
        """The fractional column and row of a point in the frame."""
        return (point - self.centre) / self.step + self.cells // 2

    def weights(self, points: Array, cells: int | None = None) -> Array:
        """(2, n, cells) for linear interpolation at (2, n) xs and ys, in this map or a wider one."""
        cells = cells or self.cells
        at = (points - self.centre[:, None]) / self.step + (self.cells // 2 + (cells - self.cells) / 2)
        at = np.minimum(np.maximum(at, 0), cells - 1)
        return np.maximum(1 - np.abs(at[..., None] - np.arange(cells)), 0)

    def point(self, cell: Array | tuple[int, int]) -> Array:
        """The point in the frame at a column and a row, which may be fractional."""
        return self.centre + np.subtract(cell, self.cells // 2) * self.step

    def around(self, point: Array, reach: int = 1) -> tuple[slice, slice]:
        """The rows and columns within `reach` cells of a point."""
        column, row = (min(max(round(each), 0), self.cells - 1) for each in self.locate(point).tolist())
        return slice(max(row - reach, 0), row + reach + 1), slice(max(column - reach, 0), column + reach + 1)

    def best_near(self, values: Array, point: Array) -> tuple[int, int]:
        """The row and column of the highest of (cells, cells) `values` within one cell of a point."""
        rows, columns = self.around(point)
        near = values[rows, columns]
        row, column = divmod(int(near.argmax()), near.shape[1])
        return rows.start + row, columns.start + column


def subcell_peak(values: Array, row: int, column: int) -> Array:
    """The fractional column and row of a peak, from a parabola through it and its neighbours."""
    found = []
    for line, index in ((values[row], column), (values[:, column], row)):
        shift = 0.0
        if 0 < index < len(line) - 1:
            before, peak, after = line[index - 1 : index + 2].tolist()
            shift = min(max((after - before) / max(2 * (2 * peak - before - after), 1e-12), -0.5), 0.5)
        found.append(index + shift)
    return np.array(found)

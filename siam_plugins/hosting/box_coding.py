"""How a head codes the box that it fits at each cell of its response."""

import math
from dataclasses import dataclass

import numpy as np

from ..boxes import Array


@dataclass(frozen=True)
class BoxCoding:
    """Distances from the cell to the left, top, right and bottom, or offsets from anchors if there are any.

    Attributes:
        stride: pixels of the search crop between two cells.
        anchors: (anchors, 2), their widths and heights in pixels of the search crop.
    """

    stride: float
    anchors: Array | None = None

    def decode(self, loc: Array, anchor: int, row: int, column: int) -> Array:
        """From a (4 * anchors, h, w) map: the box's offset (x, y) from this cell and its size, in cells."""
        a, b, c, d = loc[anchor :: len(loc) // 4, row, column].tolist()
        if self.anchors is None:
            return np.array([(c - a) / 2, (d - b) / 2, a + c, b + d]) / self.stride
        width, height = self.anchors[anchor].tolist()
        wider, taller = math.exp(min(c, 10)), math.exp(min(d, 10))
        return np.array([a * width, b * height, wider * width, taller * height]) / self.stride


def anchor_sizes(anchors: Array, count: int) -> Array:
    """(count, 2) from an upstream's (count * cells, 4) table of centres and sizes."""
    return anchors[:: len(anchors) // count, 2:]

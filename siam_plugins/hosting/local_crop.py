"""Keeps a host's crop from copying the whole frame whenever the target nears the border."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_flatten

_MARGIN = 4


def local_crop(crop: Callable[..., Any], side_at: int, centre_order: str = "xy") -> Callable[..., Any]:
    """Wrap `crop(frame, centre, ...)`, whose argument number `side_at` is the window's side in pixels.

    The crop is shown only the part of the frame around its window. The first such call is compared with
    the plain one, so a fork whose crop looks further than its window keeps the whole frame.
    """
    agrees: bool | None = None

    def cropped(*args: Any, **kwargs: Any) -> Any:
        nonlocal agrees
        if agrees is False or len(args) <= side_at:
            return crop(*args, **kwargs)
        frame, centre, *rest = args
        x, y = centre if centre_order == "xy" else centre[::-1]
        reach = args[side_at] / 2 + _MARGIN
        height, width = frame.shape[:2]
        if reach <= x <= width - reach and reach <= y <= height - reach:
            return crop(*args, **kwargs)
        # Even offsets keep round-half-to-even landing on the same pixel.
        left, top = (int(min(max(at - reach, 0), end - 1)) // 2 * 2 for at, end in ((x, width), (y, height)))
        part = frame[top : max(int(y + reach), top + 1), left : max(int(x + reach), left + 1)]
        offset = np.array((left, top) if centre_order == "xy" else (top, left), np.asarray(centre).dtype)
        result = crop(part, centre - offset, *rest, **kwargs)
        if agrees is None and part.shape != frame.shape:
            plain = crop(*args, **kwargs)
            agrees = torch.equal(*(torch.as_tensor(tree_flatten(each)[0][0]) for each in (result, plain)))
            return plain
        return result

    return cropped

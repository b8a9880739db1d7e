"""Adding a bias map to a head's raw output, before the host decodes it."""

import numpy as np

from ..boxes import Array


def steered_logits(cls: Array, bias: Array) -> Array:
    """(1, channels, h, w) logits, with a (h, w) `bias` that is in logits too."""
    cls = cls.copy()
    # The target's channels come after the background's, if there are any of those.
    cls[:, cls.shape[1] // 2 :] += bias
    return cls


def steered_pyramid(cls: Array, bias: Array, sharpness: float, scale_bias: Array | None) -> Array:
    """(scales, 1, h, w) scores. Peak heights are kept, because the host picks a scale by their ratio.

    Args:
        bias: (h, w), as a share of the response's range.
        scale_bias: (scales,), as a share of the highest score.
    """
    scores = cls[:, 0]
    middle = scores[len(scores) // 2]
    change = np.ptp(middle) * bias
    scores = scores + change - change.flat[np.argmax(middle + change)]
    # The host divides by the map's sum before adding its window, so a sharper map can move further.
    low, high = scores.min(axis=(1, 2), keepdims=True), scores.max(axis=(1, 2), keepdims=True)
    scores = low + (high - low) * ((scores - low) / (high - low + 1e-12)) ** sharpness
    if scale_bias is not None:
        scores += np.abs(scores).max() * scale_bias[:, None, None]
    return scores[:, None]

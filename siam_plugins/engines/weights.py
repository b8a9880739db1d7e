"""Noticing that a network's weights have changed, cheaply enough to ask on every frame."""

import itertools
import math
from typing import Any, TypeAlias

from torch import Tensor, nn

# Looking at one tensor takes about 0.3 microseconds, and NanoTrack would feel its 374. So one call looks at
# a number of tensors that grows with the network's size. For all but the lightest networks that is all.
_FEWEST_TENSORS_A_CALL, _WEIGHTS_A_TENSOR = 32, 20_000

# The dict in which a layer keeps a tensor, the tensor's name, the tensor, and its count of changes.
_Entry: TypeAlias = tuple[dict[str, Any], str, Tensor, int | None]


class WeightWatcher:
    """Sees a tensor being replaced or changed in place, as `load_state_dict` and optimisers do.

    It reads PyTorch's count of changes to each tensor. PyTorch does not count writes through `Tensor.data`,
    nor any to a tensor that was made under `inference_mode`.
    """

    def __init__(self, network: nn.Module) -> None:
        self._entries = entries = _entries(network)
        size = sum(tensor.numel() for _, _, tensor, _ in entries)
        turns = math.ceil(len(entries) / max(_FEWEST_TENSORS_A_CALL, size / _WEIGHTS_A_TENSOR))
        firsts = [entry for part in network.children() for entry in _entries(part)[:1]]
        self._turns = itertools.cycle([firsts + entries[turn::turns] for turn in range(turns)])

    def changed(self) -> bool:
        """Looks at every tensor."""
        return _any_changed(self._entries)

    def poll(self) -> bool:
        """Looks at one tensor of each top-level part, such as the head, and at the others in turns."""
        return _any_changed(next(self._turns))


def _entries(network: nn.Module) -> list[_Entry]:
    return [
        (table, name, tensor, None if tensor.is_inference() else tensor._version)
        for layer in network.modules()
        for table in (layer._parameters, layer._buffers)
        for name, tensor in table.items()
        if tensor is not None and name != "num_batches_tracked"
    ]


def _any_changed(entries: list[_Entry]) -> bool:
    for table, name, tensor, version in entries:
        if table.get(name) is not tensor or (version is not None and tensor._version != version):
            return True
    return False

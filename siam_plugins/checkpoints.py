"""Loading weights, whichever way they were saved."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from .errors import InputError
from .files import PathLike, existing_file

_WRAPPING_KEYS = ("state_dict", "model_state_dict", "model", "net")
# Training states often hold a NumPy scalar, such as a learning rate. NumPy 1 and 2 store it differently.
_NUMPY_SCALARS: list[Any] = [
    *((np.float64(0).__reduce__()[0], f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
    *(type(np.dtype(name)) for name in ("float32", "float64", "int64")),
    np.dtype,
]


def read_weights(path: PathLike) -> dict[str, Tensor]:
    """The tensors of a checkpoint, on the CPU, out of any training state or DataParallel prefix."""
    content = read_checkpoint(path)
    for key in _WRAPPING_KEYS:
        if isinstance(content, Mapping) and isinstance(content.get(key), Mapping):
            content = content[key]
    if not isinstance(content, Mapping) or not any(isinstance(value, Tensor) for value in content.values()):
        raise InputError(f"The checkpoint {path} holds no weights.")
    return {name.removeprefix("module."): value for name, value in content.items()}


def read_checkpoint(path: PathLike) -> Any:
    """A safetensors file, or what PyTorch's `weights_only` loader accepts, and NumPy scalars."""
    file = existing_file(path, "weights")
    try:
        # The name says nothing, because a hub's cache stores its files without a suffix.
        with file.open("rb") as stream:
            is_safetensors = stream.read(9)[8:] == b"{"  # eight bytes of length, then a JSON header
        if is_safetensors:
            return safetensors.torch.load_file(file)
        with torch.serialization.safe_globals(_NUMPY_SCALARS):
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file can fail in any way
        raise InputError(
            f"Cannot read {file}: it is corrupt, not a PyTorch or safetensors checkpoint, or holds a whole "
            f"model or other objects, which are unsafe to load ({type(error).__name__}). "
            "Save the network's state_dict() instead."
        ) from error


def mismatches(network: nn.Module, weights: Mapping[str, Tensor]) -> list[str]:
    """Every way in which `weights` fails to be exactly the network's state."""
    wanted, given = (
        {name: tuple(value.shape) for name, value in state.items() if "num_batches_tracked" not in name}
        for state in (network.state_dict(), weights)
    )
    return [
        f"{name}: the network has {wanted.get(name, 'no such tensor')}, the file {given.get(name, 'none')}"
        for name in wanted | given
        if wanted.get(name) != given.get(name)
    ]


def load_weights(network: nn.Module, path: PathLike) -> None:
    """Load a checkpoint that matches the network completely, or change nothing."""
    weights = read_weights(path)
    if problems := mismatches(network, weights):
        raise InputError(
            f"The checkpoint {path} does not match this network in {len(problems)} tensors. "
            f"Is it for another config or version? First: {'; '.join(problems[:3])}."
        )
    network.load_state_dict(weights, strict=False)


def weights_digest(network: nn.Module) -> str:
    """SHA-256 of the network's values, so the way that a checkpoint was saved does not matter."""
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        if tensor.is_floating_point():
            digest.update(tensor.detach().cpu().float().contiguous().numpy().tobytes())
    return digest.hexdigest()

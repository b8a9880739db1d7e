"""Loading weights safely, whichever way they were saved."""

import _codecs
import collections
import hashlib
import pickle
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .errors import InputError
from .files import PathLike, existing_file

_WRAPPING_KEYS = ("state_dict", "model_state_dict", "model", "net")
# Older releases cannot extend `weights_only`, so they get an allow-list of the same reach.
_EXTENSIBLE = torch.__version__ >= "2.6"
_scalar = np.float64(0).__reduce__()[0]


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
    """Unpickle tensors, containers and NumPy scalars, and nothing that could run code."""
    file = existing_file(path, "weights")
    try:
        if not _EXTENSIBLE:
            return torch.load(
                file, map_location="cpu", pickle_module=_ALLOW_LISTED_PICKLE, weights_only=_EXTENSIBLE
            )
        scalars = [(_scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
        dtypes = [type(np.dtype(name)) for name in ("float32", "float64", "int64")]
        with torch.serialization.safe_globals([*scalars, np.dtype, *dtypes]):  # type: ignore[list-item]
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file can fail in any way
        raise InputError(
            f"Cannot read {file}: it is corrupt, not a PyTorch checkpoint, or holds objects other than "
            f"tensors, which are unsafe to load ({type(error).__name__})."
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


class _AllowListedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "collections.OrderedDict": collections.OrderedDict,
            "_codecs.encode": _codecs.encode,
            "numpy.dtype": np.dtype,
            "numpy.core.multiarray.scalar": _scalar,
            "numpy._core.multiarray.scalar": _scalar,
            "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
            "torch._utils._rebuild_parameter": torch._utils._rebuild_parameter,
        }
        if f"{module}.{name}" not in allowed:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a checkpoint")
        return allowed[f"{module}.{name}"]


_ALLOW_LISTED_PICKLE = SimpleNamespace(
    __name__=__name__,
    Unpickler=_AllowListedUnpickler,
    load=lambda file, **options: _AllowListedUnpickler(file, **options).load(),
)

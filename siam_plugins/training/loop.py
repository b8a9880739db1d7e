"""Fitting one network: resumable, in mixed precision on a GPU, and over the processes of torchrun."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
import torch.distributed as distributed
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..checkpoints import read_checkpoint, weights_digest
from ..errors import InputError, SiamError
from ..files import check_format, replacing
from ..siamfc.backbones import Network
from .folder import progress_file
from .pairs import Pairs, balanced_loss
from .schedules import Schedule

FORMAT = 1
_MOMENTUM, _WEIGHT_DECAY = 0.9, 5e-4
_FROZEN_LAYERS = ("conv1", "conv2", "conv3")


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def wait_for_all() -> None:
    if distributed.is_initialized():
        distributed.barrier()


class _PairResponses(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, templates: Tensor, regions: Tensor) -> Tensor:
        """Each template on its own region: (N, 17, 17)."""
        kernels, features = self.network.backbone(templates), self.network.backbone(regions)
        with torch.autocast(features.device.type, enabled=False):  # the sums are too large for half precision
            stacked = features.float().reshape(1, -1, *features.shape[2:])
            return F.conv2d(stacked, kernels.float(), groups=len(kernels))[0] * self.network.head.scale


def fit(
    network: Network,
    tracks: Sequence[Path],
    schedule: Schedule,
    seed: Sequence[int],
    path: Path,
    workers: int,
    recolour: bool = False,
) -> None:
    """Train `network` and save it to `path`. Progress is kept beside it after every epoch."""
    device = next(network.parameters()).device
    optimiser = torch.optim.SGD(network.parameters(), schedule.rate, _MOMENTUM, weight_decay=_WEIGHT_DECAY)
    state_file = progress_file(path)
    job = repr((asdict(schedule), list(seed), [track.name for track in tracks], weights_digest(network)))
    done = 0
    if state_file.exists():
        state = read_checkpoint(state_file)
        check_format(state["format"], FORMAT, state_file)
        if state["job"] != job:
            raise InputError(
                f"{path.parent} holds training with other data or settings. Choose another folder."
            )
        network.load_state_dict(state["state_dict"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["epochs"]

    model: nn.Module = _PairResponses(network)
    processes = distributed.get_world_size() if distributed.is_initialized() else 1
    if processes > 1:
        model = nn.parallel.DistributedDataParallel(model, broadcast_buffers=False)
    share = schedule.pairs // processes
    total, start = schedule.epochs * share, done * share
    with tqdm(
        desc=path.stem, total=total, initial=start, unit="pair", disable=True if rank() else None
    ) as bar:
        for epoch in range(done, schedule.epochs):
            optimiser.param_groups[0]["lr"] = schedule.rate_at(epoch)
            frozen = [
                network.backbone.get_submodule(name)
                for name in _FROZEN_LAYERS
                if epoch < schedule.frozen_epochs
            ]
            model.train()
            for layer in frozen:
                layer.eval()
            pairs = Pairs(tracks, share, [*seed, epoch, rank()], recolour)
            for batch in DataLoader(pairs, schedule.batch, num_workers=workers):
                images = (each.to(device, torch.float32, memory_format=torch.channels_last) for each in batch)
                with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                    loss = balanced_loss(model(*images))
                if not loss.isfinite():
                    raise SiamError(f"Training diverged in epoch {epoch + 1}. Try a lower --rate.")
                optimiser.zero_grad()
                loss.backward()
                for layer in frozen:
                    layer.zero_grad()
                optimiser.step()
                bar.set_postfix(epoch=epoch + 1, loss=f"{loss.item():.3f}", refresh=False)
                bar.update(len(batch[0]))
            progress = {
                "state_dict": network.state_dict(),
                "optimiser": optimiser.state_dict(),
                "epochs": epoch + 1,
            }
            _save({"format": FORMAT, "job": job, **progress}, state_file)
    network.eval()
    _save({name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}, path)


def _save(content: object, path: Path) -> None:
    if rank() == 0:
        with replacing(path) as scratch, scratch.open("wb") as file:
            torch.save(content, file)
    wait_for_all()

"""From a dataset to a folder that `load` opens as an MBST tracker."""

import copy
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import torch
import torch.distributed as distributed
from torch import nn
from tqdm import tqdm

from ..errors import InputError
from ..files import PathLike
from ..loading import load
from ..siamfc.backbones import AlexNet, Network
from .clusters import cluster
from .crops import CropCache, track_name
from .folder import check_folder, checkpoint_names, progress_file, write_description
from .loop import fit, rank, wait_for_all
from .schedules import CONTEXT, SCHEDULES, Schedule
from .tracks import read_tracks


def train(
    dataset: PathLike,
    output: PathLike,
    subset: str | None = None,
    schedule: Schedule = SCHEDULES["mbst"],
    context: Schedule = CONTEXT,
    clusters: int = 10,
    classifier: str | None = "resnet18",
    weights: PathLike | None = None,
    width: float = 1.0,
    seed: int = 0,
    device: str | None = None,
    workers: int = 0,
) -> None:
    """Train the general branch, then a context branch for each cluster. Run it again to resume.

    Args:
        classifier: the backbone of the untrained classification branch, or None for no such branch.
        weights: a SiamFC checkpoint to start from. Otherwise the start is random, at `width` of the paper's.
    """
    folder = Path(output).expanduser()
    names = checkpoint_names(clusters)
    check_folder(folder, clusters, weights)
    if schedule.frozen_epochs and weights is None:
        raise InputError(
            "This schedule freezes pretrained layers at first, so it needs `weights` to start from."
        )
    tracks = read_tracks(Path(dataset), subset)
    if clusters > len(tracks):
        raise InputError(f"{len(tracks)} tracks cannot make {clusters} clusters.")
    with _process_group(device) as chosen:
        general = (
            load("builtin", weights=weights, device=chosen).net if weights else _fresh(width, seed).to(chosen)
        )
        crops = CropCache(folder / "crops", in_use=progress_file(folder / names[0]).exists())
        wait_for_all()  # every process must see the folder as it was before any of them writes
        with ThreadPoolExecutor(workers + 1) as pool:
            mine = tracks[rank() :: int(os.environ.get("WORLD_SIZE", 1))]
            cropping = pool.map(crops.update, mine)
            list(tqdm(cropping, "cropping", len(mine), unit="track", disable=True if rank() else None))
        wait_for_all()
        files = [crops.file_of(track) for track in tracks]
        fit(general, files, schedule, [seed], folder / names[0], workers, recolour=True)
        # Every process must cluster, and go on from, the same batch-norm statistics.
        general = load("builtin", weights=folder / names[0], device=chosen).net
        groups = cluster(general.backbone, files, clusters, seed) if clusters else []
        for index, group in enumerate(groups, start=1):
            fit(copy.deepcopy(general), group, context, [seed, index], folder / names[index], workers)
    if rank() == 0:
        write_description(folder, [list(map(track_name, group)) for group in groups], classifier)


def _fresh(width: float, seed: int) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network(AlexNet.at_width(width))
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    return network


@contextmanager
def _process_group(device: str | None) -> Iterator[torch.device]:
    """This process's device. Under torchrun, it also joins the others."""
    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if "LOCAL_RANK" not in os.environ:
        yield chosen
        return
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield chosen
    finally:
        distributed.destroy_process_group()

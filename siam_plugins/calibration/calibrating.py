"""`calibrate`: fit a profile on half of the videos, and score it on the other half."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import InputError
from ..evaluation import Evaluation, evaluate
from ..evaluation.runs import use_threads
from ..evaluation.sequences import Sequence
from ..evaluation.tuning import halves
from ..files import MARK, Kind, opens_with, write_text
from ..hosting.fingerprint import weights_hash
from ..hosting.registry import find_adapter
from ..setups import Setup
from ..tracking.profile import load_profile
from ..version import __version__
from .absences import with_absence
from .fitting import fit
from .recording import record

_HEADING = f"# {MARK} calibrate, which replaces this file while it starts with this line.\n"
PROFILE = Kind("profile", (".toml",), opens_with(_HEADING.replace("\n", "")))


def calibrate(
    sequences: list[Sequence], setup: Setup, path: Path, seed: int = 0, **running: Any
) -> Evaluation:
    """Write a profile to `path`, and compare it with the present one on the videos that it did not see.

    With several hosts, each is recorded alone and one profile is fitted to all. `running` goes to `evaluate`.
    """
    fitted_on, held_out = halves(sequences, seed)
    hosts, options = setup.build_hosts(), setup.triplet or {}
    heads = {find_adapter(host).head for host in hosts}
    if len(heads) > 1:
        raise InputError(
            "A profile is for one kind of head. Calibrate SiamFC hosts and the others separately."
        )
    use_threads(running.get("threads", 1))
    recordings = []
    for sequence in tqdm(fitted_on, "Recording", disable=None if running.get("progress") else True):
        try:
            segments = sequence.segments(running.get("anchors"))
            edited = with_absence(segments[0], sequence.name)
            for host in hosts:
                runs = [(each.frames(), each.boxes, each.labels.absent) for each in segments]
                recordings += [record(host, options, sequence.name, *run) for run in (*runs, edited) if run]
        except InputError as error:
            raise InputError(f"The sequence {sequence.name} failed. {error}") from error
    provenance = {
        "command": "siam-plugins calibrate",
        "version": __version__,
        "hosts": [f"{find_adapter(host).name}, weights {weights_hash(host)[:16]}" for host in hosts],
        "options": {name: str(value) for name, value in options.items()},
        "sequences": [sequence.name for sequence in fitted_on],
        "frames": sum(len(each.truth) for each in recordings),
    }
    profile = fit(recordings, load_profile(options.get("profile", ""), heads.pop()))
    write_text(path, _HEADING + replace(profile, provenance=provenance).as_toml())
    variants = {"present": setup, "calibrated": setup.with_options(profile=str(path.resolve()))}
    return evaluate(held_out, variants, seed=seed, **running)

"""`evaluate`: run several variants of a tracker on a dataset, reusing what is already stored."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import product
from pathlib import Path

from tqdm import tqdm

from ..errors import InputError, unknown
from ..files import PathLike
from ..setups import Setup
from ..tracking.option import check_number
from .datasets import read_dataset
from .fingerprints import OWN_SOURCE, digest, footage_fingerprint, setup_fingerprints
from .metrics import RULES
from .results import Evaluation
from .runs import Run, Task
from .sequences import Sequence
from .workers import describe, outcomes


def evaluate(
    dataset: PathLike | list[Sequence],
    setups: Setup | Mapping[str, Setup],
    output: PathLike = "siam-results",
    starts: int = 1,
    seed: int = 0,
    jobs: int = 1,
    threads: int = 1,
    ray_address: str | None = None,
    progress: bool = False,
    anchors: int | None = None,
    scoring: str | None = None,
) -> Evaluation:
    """Track every sequence with every variant. A sequence that fails is listed in the result's `failures`.

    Args:
        dataset: a folder, or sequences from `read_dataset`.
        setups: variants by name, the baseline first. One `Setup` is compared with its stock host.
        output: finished runs are kept in its `runs` folder, and reused while nothing has changed.
        starts: runs for each sequence, from slightly different first boxes.
        jobs: processes, each with `threads` threads. With GPUs, they take one each in turn.
        ray_address: run on this Ray cluster instead. Its nodes must see the same paths.
        anchors: also start every so many frames, and run towards the further end of the sequence.
        scoring: "visible", "otb" or "trackingnet", in place of the rule of each sequence's own benchmark.
    """
    for name, value in (("starts", starts), ("jobs", jobs), ("threads", threads)):
        check_number(name, value, 1, 1000, whole=True)
    check_number("seed", seed, 0, whole=True)
    if anchors is not None:
        check_number("anchors", anchors, 1, whole=True)
    sequences = dataset if isinstance(dataset, list) else read_dataset(dataset)
    if scoring not in (None, *RULES):
        raise unknown("scoring", scoring, RULES)
    if not sequences:
        raise InputError("There are no sequences to evaluate.")
    for name, count in Counter(sequence.name for sequence in sequences).items():
        if count > 1:
            raise InputError(f"{count} sequences are named {name}. Give each its own name.")
    variants = {"stock": setups.stock(), "wrapped": setups} if isinstance(setups, Setup) else dict(setups)
    fingerprints = setup_fingerprints(variants)
    store = Path(output) / "runs"
    store.mkdir(parents=True, exist_ok=True)

    evaluation = Evaluation(variants, sequences, starts, anchors, scoring)
    tasks, files = [], {}
    footage_hash = cache(footage_fingerprint)  # the targets of a scene share their footage
    for sequence in sequences:
        name = sequence.name
        try:
            segments = evaluation.segments[name] = sequence.segments(anchors)
            sequence.attributes()
            footage = footage_hash(tuple(segments[0].footage.files))
        except (InputError, OSError) as error:
            evaluation.failures[name] = describe(error)
            continue
        for (variant, setup), (anchor, segment) in product(variants.items(), enumerate(segments)):
            data = [footage, segment.boxes[0].tolist(), segment.numbers, name]
            key = [OWN_SOURCE, fingerprints[variant], setup.triplet, setup.selection, data, threads]
            missing = []
            for start in range(starts):
                place = (variant, name, anchor * starts + start)
                files[place] = store / f"{digest([key, start, seed if start else 0])}.json"
                if run := Run.load(files[place]):
                    evaluation.runs[place] = run
                else:
                    missing.append(start)
            if missing:
                running = (fingerprints[variant], tuple(missing), seed, threads)
                tasks.append(Task(name, segment, anchor, variant, setup, *running))

    def work(task: Task) -> int:
        return len(task.segment) * len(task.starts)

    evaluation.reused = len(evaluation.runs)
    tasks.sort(key=work, reverse=True)  # long ones first, so that no job is left working alone
    with tqdm(total=sum(map(work, tasks)), unit="frame", disable=None if progress and tasks else True) as bar:
        for task, outcome in outcomes(tasks, jobs, ray_address):
            if isinstance(outcome, str):
                evaluation.failures[task.name] = f"{task.variant}: {outcome}"
            else:
                for start, run in outcome.items():
                    place = (task.variant, task.name, task.anchor * starts + start)
                    run.save(files[place])
                    evaluation.runs[place] = run
            bar.update(work(task))
    return evaluation.scored()

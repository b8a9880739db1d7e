"""Finding the sequences of a dataset, whichever benchmark's layout it has."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from ..errors import InputError, unknown
from ..files import PathLike, read_text
from ..tracking.option import check_number
from ..video import footage_in
from . import layouts, otb
from .labels import identities
from .sequences import Sequence, listed_in

_SEARCH_DEPTH = 3
_NFS_RATES = ("30", "240")


def read_dataset(root: PathLike, subset: str | None = None, max_frames: int | None = None) -> list[Sequence]:
    """Every sequence under `root`, in natural order.

    Args:
        subset: "otb2013", "otb50" or "otb2015"; a split or an edition, such as "val", "UAV20L" or NfS's
            "240"; or a file of sequence names, such as LaSOT's testing_set.txt.
        max_frames: the greatest length of a run, for a quicker answer.
    """
    if max_frames is not None:
        check_number("max_frames", max_frames, 2, whole=True)
    folder = Path(root).expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"The dataset folder {root} does not exist.")
    if subset is not None and not subset.strip():
        raise InputError("The subset has no name.")
    found, subset = _find_sequences(folder, subset)
    if not any(sequence.label_file for sequence in found):
        raise InputError(
            f"{folder} holds no sequence: a folder with frames or a video, and a groundtruth.txt."
        )
    found = _with_unique_names(_without_copies(found), folder)
    sequences = [replace(target, max_frames=max_frames) for each in found for target in _targets(each)]
    return _only(sequences, subset, folder) if subset else sequences


def _find_sequences(root: Path, subset: str | None) -> tuple[list[Sequence], str | None]:
    """The sequences, and `subset` if it has yet to be applied to their names."""
    if any(root.glob("anno/UAV*/")) and (root / "data_seq").is_dir():
        names = subset if subset and _list_file(subset, root) else None
        return list(layouts.uav123(root, None if names else subset)), names
    if (root / "JPEGImages").is_dir() and (root / "Annotations").is_dir():
        # The latest edition sorts last, except for 2016's own "480p".
        splits = sorted(root.glob(f"ImageSets/20*/{subset or 'val'}.txt")) or sorted(
            root.glob(f"ImageSets/480p/{subset or 'val'}.txt")
        )
        return list(layouts.davis(root)), str(splits[-1]) if splits else subset
    rate = _NFS_RATES[0]
    if subset in _NFS_RATES and not (root / subset).is_dir():
        rate, subset = subset, None
    if subset is None and (root / "val" / "list.txt").exists():
        subset = "val"
    if splits := _splits(root, subset):
        subset = None
    folders = splits or [root]
    return [each for folder in folders for each in _under(folder, folder, rate, _SEARCH_DEPTH)], subset


def _splits(root: Path, subset: str | None) -> list[Path]:
    """Such as val, VisDrone2019-SOT-val, or TrackingNet's TRAIN_0 to TRAIN_11."""
    if subset is None or (root / subset).is_dir():
        return [root / subset] if subset else []
    name = re.compile(rf"(.*-)?{re.escape(subset)}(_\d+)?", re.IGNORECASE)
    return [child for child in layouts.subfolders(root) if name.fullmatch(child.name)]


def _under(folder: Path, root: Path, rate: str, depth: int) -> list[Sequence]:
    for layout in (
        layouts.mot_scene(folder),
        layouts.nfs(folder, rate),
        layouts.labels_apart(folder),
        layouts.labels_beside_footage(folder, root),
    ):
        if found := list(layout):
            return found
    children = layouts.subfolders(folder) if depth else []
    found = [sequence for child in children for sequence in _under(child, root, rate, depth - 1)]
    if not any(sequence.label_file for sequence in found):
        return [Sequence(folder.name, footage, None)] if (footage := footage_in(folder)) else found
    listed, present = listed_in(folder), {sequence.folder.name for sequence in found}
    if present.isdisjoint(listed):  # it is a list of something else
        return found
    problem = f"{folder / 'list.txt'} names it, but its folder is missing or empty."
    return found + [Sequence(name, None, None, problem=problem) for name in listed if name not in present]


def _without_copies(sequences: list[Sequence]) -> list[Sequence]:
    """People copy Jogging to Jogging-1 for pysot, and MOT17 has each scene once for each detector."""
    kept: dict[object, Sequence] = {}
    for index, each in enumerate(sequences):
        key: object = index
        if each.label_file and each.benchmark in ("otb", "mot"):
            scene = otb.key(re.sub(r"-(DPM|FRCNN|SDP)$", "", each.name))
            key = scene, hash(each.label_file.read_bytes())
        kept.setdefault(key, each)
    return list(kept.values())


def _with_unique_names(sequences: list[Sequence], root: Path) -> list[Sequence]:
    counts = Counter(sequence.name.lower() for sequence in sequences)

    def long_name(sequence: Sequence) -> str:
        path = sequence.label_file.with_suffix("") if sequence.label_file else sequence.folder / sequence.name
        return "_".join(path.relative_to(root if path.is_relative_to(root) else path.anchor).parts)

    return [
        replace(each, name=long_name(each)) if counts[each.name.lower()] > 1 else each for each in sequences
    ]


def _targets(sequence: Sequence) -> list[Sequence]:
    """A sequence for each identity, if the label file has them."""
    if sequence.problem or sequence.label_file is None or sequence.benchmark in ("davis", "nfs"):
        return [sequence]
    try:
        found = identities(sequence.label_file)
    except (InputError, OSError):
        return [sequence]  # it fails when it is read, and the others still run
    if len(found) == 1:
        return [replace(sequence, identity=found[0])]
    targets = [replace(sequence, name=f"{sequence.name}.{quote(each, ' ')}", identity=each) for each in found]
    return targets or [sequence]


def _list_file(subset: str, root: Path) -> Path | None:
    return next(filter(Path.is_file, (Path(subset).expanduser(), root / subset)), None)


def _keys(sequence: Sequence) -> set[str]:
    """A sequence is chosen by its own name, or by that of a scene with several targets."""
    return {otb.key(sequence.name), re.sub(r"\.[^.]+$", "", otb.key(sequence.name))}


def _only(sequences: list[Sequence], subset: str, root: Path) -> list[Sequence]:
    known = {key for sequence in sequences for key in _keys(sequence)}
    edition = re.sub(r"[-_]", "", subset.lower()).replace("otb100", "otb2015")
    if edition in otb.EDITIONS:
        wanted: dict[str, tuple[str, ...]] = dict.fromkeys(otb.EDITIONS[edition], ())
    elif file := _list_file(subset, root):
        wanted = _names_in(file, known)
    else:
        raise unknown("subset", subset, [*otb.EDITIONS, "a subfolder", "a file of names"])
    if missing := sorted(name for name in wanted if otb.key(name) not in known):
        raise InputError(f"{root} lacks {len(missing)} sequences of {subset}: {', '.join(missing[:8])}.")
    tags = {otb.key(name): words for name, words in wanted.items()}
    return [
        replace(sequence, tags=tags[max(keys)])
        for sequence in sequences
        if (keys := _keys(sequence) & tags.keys())
    ]


def _names_in(file: Path, known: set[str]) -> dict[str, tuple[str, ...]]:
    """The name on each line. In OTB's own lists, a tab and the sequence's attributes follow it."""
    names: dict[str, tuple[str, ...]] = {}
    for line in map(str.strip, read_text(file, "subset").splitlines()):
        if match := re.match(r"/JPEGImages/[^/]+/([^/]+)/", line):  # DAVIS 2016 lists each frame
            line = match[1]
        name, *rest = [line] if otb.key(line) in known else re.split(r"\s*[\t,;]\s*", line)
        name = name.strip('"/')
        if name and (otb.key(name) in known or not name.startswith("#")):
            names[name] = tuple(word for word in rest if word.isalpha() and word.isupper())
    if not names:
        raise InputError(f"The subset file {file} names no sequence.")
    return names

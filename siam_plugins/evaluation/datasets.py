"""Finding the sequences of a dataset, whichever benchmark's layout it has."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from ..errors import InputError, unknown
from ..files import PathLike, read_text
from ..options import check_number
from ..video import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Images, Video, files_in, footage_in, natural_order
from . import otb
from .labels import identities
from .sequences import Sequence

_LABEL_SUFFIXES = frozenset({".txt", ".csv", ".tsv"})
_LABEL_NAME = re.compile(r"(?:ground_?truth|gt|labels?|boxes|annotations?)(?:_rect)?(\.\d+)?", re.IGNORECASE)
_SIDE_FILES = frozenset({"attributes", "attrs", "full_occlusion", "list", "nlp", "out_of_view", "readme"})
_SEARCH_DEPTH = 3


def read_dataset(root: PathLike, subset: str | None = None, max_frames: int | None = None) -> list[Sequence]:
    """Every sequence under `root`, in natural order.

    Args:
        subset: "otb2013", "otb50" or "otb2015"; a subfolder or UAV edition, such as "val" or "UAV20L";
            or a file of sequence names, such as LaSOT's testing_set.txt.
        max_frames: the greatest length of a run, for a quicker answer.
    """
    if max_frames is not None:
        check_number("max_frames", max_frames, 2, whole=True)
    return [replace(sequence, max_frames=max_frames) for sequence in _find_sequences(root, subset)]


def _find_sequences(root: PathLike, subset: str | None) -> list[Sequence]:
    folder = Path(root).expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"The dataset folder {root} does not exist.")
    if (folder / "anno").is_dir() and (folder / "data_seq").is_dir():
        return list(_uav_sequences(folder, subset))
    if subset is None and (folder / "val" / "list.txt").exists():
        subset = "val"
    if subset and (folder / subset).is_dir():
        folder, subset = folder / subset, None
    found = _with_unique_names(list(_sequences_under(folder, folder, _SEARCH_DEPTH)), folder)
    sequences = [target for sequence in found for target in _targets(sequence)]
    if not any(sequence.label_file for sequence in sequences):
        raise InputError(
            f"{folder} holds no sequence: a folder with frames or a video, and a groundtruth.txt."
        )
    return _only(sequences, subset, folder) if subset else sequences


def _sequences_under(folder: Path, root: Path, depth: int) -> Iterator[Sequence]:
    if (folder / "gt" / "gt.txt").is_file() and (folder / "img1").is_dir():  # MOTChallenge
        files = files_in(folder / "img1", IMAGE_SUFFIXES)
        yield Sequence(folder.name, Images(files) if files else None, folder / "gt" / "gt.txt")
        return
    texts = [file for file in files_in(folder, _LABEL_SUFFIXES) if file.stem.lower() not in _SIDE_FILES]
    videos = files_in(folder, VIDEO_SUFFIXES)
    named = {file: match[1] or "" for file in texts if (match := _LABEL_NAME.fullmatch(file.stem))}
    if len(videos) > 1 and not named:  # a flat folder of clip.mp4 beside clip.txt
        by_stem = {file.stem.lower(): file for file in texts}
        yield from (Sequence(video.stem, Video(video), by_stem.get(video.stem.lower())) for video in videos)
        return
    footage = footage_in(folder)
    if not named and footage and len(texts) == 1:
        named = {texts[0]: ""}
    if len(named) > 1:  # OTB's Human4 ships an empty file for its first target
        named = {file: target for file, target in named.items() if file.read_bytes().strip()}
    for file, target in named.items():
        name = folder.name + (target if len(named) > 1 else "")
        yield Sequence(name, _labelled_part(footage, folder.name, file), file, root / "att" / f"{name}.txt")
    if named:
        return
    children = sorted((child for child in folder.iterdir() if child.is_dir()), key=natural_order)
    children = [child for child in children if depth and not child.name.startswith((".", "__"))]
    inner = [sequence for child in children for sequence in _sequences_under(child, root, depth - 1)]
    if footage and not any(sequence.label_file for sequence in inner):
        inner = [Sequence(folder.name, footage, None)]
    yield from inner


def _targets(sequence: Sequence) -> list[Sequence]:
    """A sequence for each identity, if the label file has them."""
    try:
        found = identities(sequence.label_file) if sequence.label_file else []
    except (InputError, OSError):
        return [sequence]  # it fails when it is read, and the others still run
    if len(found) == 1:
        return [replace(sequence, identity=found[0])]
    names = (f"{sequence.name}.{quote(identity, safe=' ')}" for identity in found)
    return [replace(sequence, name=n, identity=i) for n, i in zip(names, found, strict=True)] or [sequence]


def _labelled_part(footage: Images | Video | None, name: str, labels: Path) -> Images | Video | None:
    part = otb.LABELLED_FRAMES.get(name.lower())
    if part and isinstance(footage, Images) and footage.count >= part.stop and "_rect" in labels.stem:
        return Images(footage.files[part])
    return footage


def _with_unique_names(sequences: list[Sequence], root: Path) -> list[Sequence]:
    counts = Counter(sequence.name for sequence in sequences)
    return [
        replace(sequence, name="_".join(sequence.label_file.relative_to(root).with_suffix("").parts))
        if counts[sequence.name] > 1 and sequence.label_file
        else sequence
        for sequence in sequences
    ]


def _only(sequences: list[Sequence], subset: str, root: Path) -> list[Sequence]:
    edition = subset.lower().replace("-", "")
    if edition in ("otb2015", "otb100"):
        return sequences
    if edition in otb.EDITIONS:
        wanted = set(otb.EDITIONS[edition])
    elif file := next(filter(Path.is_file, (Path(subset), root / subset)), None):
        wanted = {line.strip().lower() for line in read_text(file, "subset").splitlines() if line.strip()}
    else:
        raise unknown("subset", subset, [*otb.EDITIONS, "otb2015", "a subfolder", "a file of names"])
    keys = [{each.name.lower(), re.sub(r"[.-]\d$", "", each.name.lower())} & wanted for each in sequences]
    if missing := sorted(wanted.difference(*keys)):
        raise InputError(f"{root} lacks {len(missing)} sequences of {subset}: {', '.join(missing[:8])}.")
    return [sequence for sequence, key in zip(sequences, keys, strict=True) if key]


def _uav_sequences(root: Path, edition: str | None) -> Iterator[Sequence]:
    editions = sorted(child.name for child in (root / "anno").iterdir() if child.is_dir())
    edition = edition or next(iter(editions), "UAV123")
    if edition not in editions:
        raise unknown("subset", edition, editions)
    frames = root / "data_seq" / ("UAV123" if edition == "UAV20L" else edition)
    # Long videos are cut into several sequences, at frames that only this MATLAB file gives.
    table = read_text(root / "configSeqs.m", "sequence table") if (root / "configSeqs.m").exists() else ""
    cuts = re.findall(r"'name',\s*'([^']+)'.*?'startFrame',\s*(\d+),\s*'endFrame',\s*(\d+)", table)
    for labels in files_in(root / "anno" / edition, _LABEL_SUFFIXES):
        name = labels.stem
        folder = frames / (name if (frames / name).is_dir() else re.sub(r"_\d+$", "", name))
        files = files_in(folder, IMAGE_SUFFIXES) if folder.is_dir() else []
        length = len(labels.read_bytes().strip().splitlines())
        for first, last in ((int(first), int(last)) for cut, first, last in cuts if cut == name):
            if last - first + 1 == length and len(files) != length:
                files = files[first - 1 : last]
        yield Sequence(name, Images(files) if files else None, labels, labels.parent / "att" / labels.name)

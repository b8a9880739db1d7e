"""Where each benchmark keeps its frames and labels. Each function finds the sequences of one folder."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError, unknown
from ..files import read_text
from ..video import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Images, Video, files_in, footage_in, natural_order
from . import otb
from .masks import objects_in
from .sequences import Sequence

_LABEL_SUFFIXES = frozenset({".txt", ".csv", ".tsv"})
_LABEL_NAME = re.compile(
    r"(?:ground_?truth|gt|labels?|boxes|annotations?)(?:_rect)?(?:[._](\d+))?", re.IGNORECASE
)
_SIDE_FILES = frozenset({"attributes", "attrs", "full_occlusion", "list", "nlp", "out_of_view", "readme"})
_LABEL_FOLDERS = ("anno", "annotations", "initialization", "UAV-benchmark-SOT*/anno")
_FRAME_FOLDERS = (
    "frames",
    "sequences",
    "data_seq",
    "UAV-benchmark-S/UAV-benchmark-S",
    "UAV-benchmark-S",
    ".",
)


def subfolders(folder: Path) -> list[Path]:
    children = (child for child in folder.iterdir() if not child.name.startswith((".", "__")))
    return sorted(filter(Path.is_dir, children), key=natural_order)


def labels_beside_footage(folder: Path, root: Path) -> Iterator[Sequence]:
    """OTB, GOT-10k, LaSOT, VOT and most people's own data."""
    texts = [file for file in files_in(folder, _LABEL_SUFFIXES) if file.stem.lower() not in _SIDE_FILES]
    videos = files_in(folder, VIDEO_SUFFIXES)
    named = [(match[1], file) for file in texts if (match := _LABEL_NAME.fullmatch(file.stem))]
    if len(videos) > 1 and not named:  # a flat folder of clip.mp4 beside clip.txt
        for stem, same in _grouped([(video.stem.lower(), video) for video in videos]).items():
            labels = [file for file in texts if file.stem.lower() == stem]
            problem = _rivals(same, "videos") or _rival_labels(labels)
            yield Sequence(same[0].stem, Video(same[0]), next(iter(labels), None), problem=problem)
        return
    footage = footage_in(folder) if named or len(texts) == 1 else None
    if not named and footage:
        named = [("", texts[0])]
    if len(named) > 1:  # OTB's Human4 ships an empty file for its first target
        named = [(target, file) for target, file in named if file.read_bytes().strip()]
    targets = _grouped([(target or "", file) for target, file in named])
    if (only := otb.target_of(folder.name)) and only in targets:
        targets = {only: targets[only]}
    # LaSOT's toolkit has each sequence's attributes and absent frames.
    toolkit = root / "annos" if (root / "annos").is_dir() else root
    for target, files in targets.items():
        name = f"{folder.name}.{target}" if target and len(targets) > 1 else folder.name
        absent = toolkit / "absent" / f"{name}.txt"
        flags = [absent] if absent.is_file() else [folder / "full_occlusion.txt", folder / "out_of_view.txt"]
        hiding = tuple(filter(Path.is_file, flags))
        benchmark = "lasot" if hiding else _benchmark(name, files[0])
        yield Sequence(
            name,
            _labelled_part(footage, name, benchmark),
            files[0],
            toolkit / "att" / f"{name}.txt",
            benchmark=benchmark,
            absence_files=hiding,
            problem=_rival_labels(files) or (None if footage else _rivals(videos, "videos")),
        )


def labels_apart(folder: Path) -> Iterator[Sequence]:
    """TrackingNet, VisDrone and UAVDT: a folder of label files, and a folder of frames for each."""
    labels = next((each for name in _LABEL_FOLDERS for each in folder.glob(name) if each.is_dir()), None)
    files = (
        {file.stem.removesuffix("_gt"): file for file in files_in(labels, _LABEL_SUFFIXES)} if labels else {}
    )
    for frames in filter(Path.is_dir, map(folder.joinpath, _FRAME_FOLDERS)):
        present = {child.name: child for child in subfolders(frames)} if files else {}
        has_own_labels = (any(child.glob("groundtruth*")) for child in present.values())
        if not present.keys() & files.keys() or (frames == folder and any(has_own_labels)):
            continue
        for name, file in files.items():
            flags = file.parent / "att" / f"{name}_att.txt", folder / "attributes" / f"{name}_attr.txt"
            footage = footage_in(present[name]) if name in present else None
            yield Sequence(
                name, footage, file, next(filter(Path.is_file, flags), None), benchmark=_benchmark(name, file)
            )
        return


def mot_scene(folder: Path) -> Iterator[Sequence]:
    if (labels := folder / "gt" / "gt.txt").is_file():
        frames = folder / "img1" if (folder / "img1").is_dir() else folder
        yield Sequence(folder.name, footage_in(frames), labels, benchmark="mot")


def nfs(folder: Path, rate: str) -> Iterator[Sequence]:
    if (labels := folder / rate / f"{folder.name}.txt").is_file():
        yield Sequence(folder.name, _images(labels.with_suffix("")), labels, benchmark="nfs")


def davis(root: Path) -> Iterator[Sequence]:
    """Each object of a video's first mask is a sequence."""
    sizes = subfolders(root / "JPEGImages")
    size = "480p" if (root / "JPEGImages/480p").is_dir() else sizes[0].name if sizes else ""
    for frames in subfolders(root / "JPEGImages" / size):
        masks = root / "Annotations" / size / frames.name
        try:
            objects = objects_in(files_in(masks, frozenset({".png"}))[0])
            problem = None if objects else f"The first mask in {masks} is empty."
        except InputError as error:
            objects, problem = [], str(error)
        except (OSError, IndexError):
            objects, problem = [], f"{masks} holds no masks."
        for identity in objects or ["1"]:
            name = f"{frames.name}.{identity}" if len(objects) > 1 else frames.name
            yield Sequence(
                name, _images(frames), masks, identity=identity, benchmark="davis", problem=problem
            )


def uav123(root: Path, edition: str | None) -> Iterator[Sequence]:
    editions = [child.name for child in subfolders(root / "anno")]
    editions.sort()
    edition = edition or editions[0]
    if edition not in editions:
        raise unknown("subset", edition, [*editions, "a file of names"])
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
        flags = labels.parent / "att" / labels.name
        yield Sequence(name, Images(files) if files else None, labels, flags, benchmark="uav123")


def _benchmark(name: str, labels: Path) -> str | None:
    """A benchmark's rules apply only to files that have its own names."""
    signs = {
        "got10k": name.startswith("GOT-10k_") or labels.with_name("cover.label").exists(),
        "otb": labels.name.startswith("groundtruth_rect") and otb.key(name) in otb.NAMES,
        "trackingnet": re.fullmatch(r"TEST|TRAIN_\d+", labels.parent.parent.name)
        and labels.parent.name == "anno",
        "uavdt": re.fullmatch(r"S\d{4}_gt", labels.stem),
        "visdrone": re.fullmatch(r"uav\d{7}_\d+_s", labels.stem),
    }
    return next((benchmark for benchmark, sign in signs.items() if sign), None)


def _labelled_part(footage: Images | Video | None, name: str, benchmark: str | None) -> Images | Video | None:
    part = otb.LABELLED_FRAMES.get(name.lower()) if benchmark == "otb" else None
    part = slice(2260) if (benchmark, name) == ("lasot", "monkey-17") else part
    if part and isinstance(footage, Images) and len(footage.files) >= part.stop:
        return Images(footage.files[part])
    return footage


def _images(folder: Path) -> Images | Video | None:
    return footage_in(folder) if folder.is_dir() else None


def _grouped(files: list[tuple[str, Path]]) -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    for key, file in files:
        groups.setdefault(key, []).append(file)
    return groups


def _rivals(files: list[Path], kind: str) -> str | None:
    names = " and ".join(file.name for file in files)
    return f"{files[0].parent} has several {kind} for one sequence: {names}. Keep one." if files[1:] else None


def _rival_labels(files: list[Path]) -> str | None:
    """Copies of one file under two names are no rivals."""
    differ = len(files) > 1 and len({file.read_bytes() for file in files}) > 1
    return _rivals(files, "label files") if differ else None

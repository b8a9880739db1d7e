"""The output folder: the summary, and result files as got10k, pysot and the benchmarks' servers read them."""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..files import MARK, Kind, check_format, check_output, json_with, opens_with, replacing, write_text
from . import otb
from .results import FORMAT, Evaluation
from .runs import Run
from .sequences import Sequence, listed_in

_SERVERS = ("got10k", "trackingnet")
_BOX = r"(?:(?:-?\d+\.\d{3}|nan)[,\r\n]+){4}"


def _is_submission(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        got10k = all(re.fullmatch(r"([^/]+)/\1_(001|time)\.txt", name) for name in archive.namelist())
        return got10k or archive.comment == MARK.encode()


_KINDS = {
    kind.suffixes[0]: kind
    for kind in (
        Kind("summary", (".json",), json_with("format", "baseline", "variants", "failures")),
        Kind("report", (".html",), opens_with(r".*: siam-plugins evaluation</title>")),
        Kind("result file", (".txt",), opens_with(rf"{_BOX}|\d+\.\d{{8}}[,\r\n]")),
        Kind("submission", (".zip",), _is_submission),
    )
}


def check_outputs(output: Path, variants: Iterable[str], sequences: list[Sequence]) -> None:
    """Refuse early, before any tracking, if a user's file is in the way."""
    files = [output / "results" / variant / f"{each.name}.txt" for variant in variants for each in sequences]
    _check([output / "summary.json", output / "report.html", *files])
    _earlier(output)


def write_results(evaluation: Evaluation, output: Path) -> None:
    """Replace the earlier evaluation in `output`, so that none of its files can pass for this one's."""
    texts = {output / "summary.json": json.dumps(evaluation.as_json(), indent=1, default=repr)}
    archives = {}
    for variant in evaluation.variants:
        texts |= {output / "results" / path: text for path, text in _result_files(evaluation, variant)}
        for server in _SERVERS:
            if members := _submission(evaluation, variant, server):
                archives[output / f"{variant}-{server}.zip"] = members
    _check([*texts, *archives])
    variants, names = _earlier(output)
    names |= {sequence.name for sequence in evaluation.sequences}
    for file in set(_own_files(output, variants | set(evaluation.variants), names)) - texts.keys():
        file.unlink()
        for folder in file.relative_to(output).parents[:-1]:
            with suppress(OSError):  # it is not empty
                (output / folder).rmdir()
    for path, text in texts.items():
        write_text(path, text)
    for path, members in archives.items():
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.comment = MARK.encode()
            for name, text in members.items():
                archive.writestr(name, text)


def _check(files: list[Path]) -> None:
    for file in files:
        check_output(file, _KINDS[file.suffix])


def _earlier(output: Path) -> tuple[set[str], set[str]]:
    """The variants and the sequences of the evaluation that is in `output`."""
    file = output / "summary.json"
    if not file.exists() or not file.stat().st_size:
        return set(), set()
    summary = json.loads(file.read_bytes())
    check_format(summary["format"], FORMAT, file)
    scored = (name for variant in summary["variants"].values() for name in variant.get("sequences", ()))
    return set(summary["variants"]), {*scored, *summary["failures"], *summary.get("segments", ())}


def _own_files(output: Path, variants: set[str], names: set[str]) -> Iterator[Path]:
    """The files that have both a name and the content that we give them."""
    files = [
        output / "report.html",
        *(output / f"{each}-{server}.zip" for each in variants for server in _SERVERS),
    ]
    spellings = {spelling for name in names for spelling in otb.spellings(name)}
    for folder in (output / "results").glob("*"):
        if re.sub(r"(_anchor\d+)?(_start\d+)?$", "", folder.name) in variants:
            files += [file for file in folder.glob("*.txt") if file.stem in spellings]
            for file in folder.glob("*/*.txt"):
                name = re.sub(r"_(time|\d{3,})$", "", file.stem)
                files += [file] if name in spellings and file.parent.name in (name, "times") else []
    for file in files:
        with suppress(ValueError):
            if file.is_file() and _KINDS[file.suffix].recognises(file):
                yield file


def _result_files(evaluation: Evaluation, variant: str) -> Iterator[tuple[str, str]]:
    for sequence in evaluation.finished:
        runs = [evaluation.runs[place] for place in evaluation.places(variant, [sequence.name])]
        if sequence.benchmark == "got10k" or sequence.name not in evaluation.truth:
            own = _got10k_files(sequence.name, runs[: evaluation.starts])
            yield from ((f"{variant}/{path}", text) for path, text in own.items())
        for number, run in enumerate(runs):
            anchor, start = divmod(number, evaluation.starts)
            folder = variant + (f"_anchor{anchor}" if anchor else "") + (f"_start{start}" if start else "")
            for name in otb.spellings(sequence.name) if sequence.benchmark == "otb" else [sequence.name]:
                yield f"{folder}/{name}.txt", _rows(run.boxes, 3)
                yield f"{folder}/times/{name}_time.txt", _rows(zip(run.seconds), 8)


def _got10k_files(name: str, runs: list[Run]) -> dict[str, str]:
    files = {f"{name}/{name}_{number:03d}.txt": _rows(run.boxes, 3) for number, run in enumerate(runs, 1)}
    return files | {f"{name}/{name}_time.txt": _rows(zip(*(run.seconds for run in runs), strict=True), 8)}


def _submission(evaluation: Evaluation, variant: str, server: str) -> dict[str, str]:
    """Nothing, unless every sequence of the split was tracked to its end from the benchmark's own box."""
    sequences = [each for each in evaluation.finished if each.benchmark == server]
    if server == "got10k":
        split = {name for folder in {each.folder.parent for each in sequences} for name in listed_in(folder)}
    else:
        sequences = [each for each in sequences if each.name not in evaluation.truth]
        folders = {each.folder for each in sequences}
        split = {file.stem for folder in folders for file in folder.glob("[!.]*.txt")}
    if evaluation.failures or evaluation.max_frames or split - {each.name for each in sequences}:
        return {}
    members: dict[str, str] = {}
    for name in (each.name for each in sequences):
        run = evaluation.runs[variant, name, 0]
        members |= _got10k_files(name, [run]) if server == "got10k" else {f"{name}.txt": _rows(run.boxes, 3)}
    return members


def _rows(rows: Iterable[Iterable[float]], decimals: int) -> str:
    return "".join(",".join(f"{value:.{decimals}f}" for value in row) + "\n" for row in rows)

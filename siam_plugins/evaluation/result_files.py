"""Result files in the layouts that got10k, pysot's toolkit and the GOT-10k server read."""

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path

from ..files import replacing, write_text
from .results import Evaluation


def write_results(evaluation: Evaluation, output: Path) -> None:
    """summary.json, one folder of result files for each variant and start, and GOT-10k's submission zips."""
    write_text(output / "summary.json", json.dumps(evaluation.as_json(), indent=1, default=repr))
    for variant in evaluation.variants:
        files: dict[str, str] = {}
        submission: dict[str, str] = {}
        for sequence in evaluation.finished:
            name = sequence.name
            runs = [evaluation.runs[variant, name, start] for start in range(evaluation.starts)]
            if sequence.is_got10k or name not in evaluation.truth:
                own = {
                    f"{name}/{name}_{index + 1:03d}.txt": _rows(run.boxes, 3)
                    for index, run in enumerate(runs)
                }
                own[f"{name}/{name}_time.txt"] = _rows(zip(*(run.seconds for run in runs), strict=True), 8)
                files |= {f"{variant}/{path}": text for path, text in own.items()}
                # The server takes the benchmark's own first box only.
                submission[f"{name}/{name}_001.txt"] = own[f"{name}/{name}_001.txt"]
                submission[f"{name}/{name}_time.txt"] = _rows(zip(runs[0].seconds), 8)
            for start, run in enumerate(runs):
                folder = f"{variant}_start{start}" if start else variant
                files[f"{folder}/{name}.txt"] = _rows(run.boxes, 3)
                files[f"{folder}/times/{name}_time.txt"] = _rows(zip(run.seconds), 8)
        for path, text in files.items():
            write_text(output / "results" / path, text)
        for name in evaluation.failures:  # an earlier run's file must not pass for this one's
            (output / "results" / variant / f"{name}.txt").unlink(missing_ok=True)
        if submission and not evaluation.failures and not evaluation.max_frames:
            with (
                replacing(output / f"{variant}-got10k.zip") as scratch,
                zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive,
            ):
                for path, text in submission.items():
                    archive.writestr(path, text)


def _rows(rows: Iterable[Iterable[float]], decimals: int) -> str:
    return "".join(",".join(f"{value:.{decimals}f}" for value in row) + "\n" for row in rows)

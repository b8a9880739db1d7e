import json
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
import torch

import siam_plugins
from siam_plugins import TripletWrapper
from siam_plugins.evaluation import HostSpec, Setup, evaluate, read_dataset, workers
from siam_plugins.evaluation.runs import Run


@pytest.fixture
def setup(tiny_weights):
    return Setup((HostSpec(weights=str(tiny_weights)),), {"engine": "eager"})


@pytest.fixture
def flags(tiny_weights):
    return ["--weights", tiny_weights, "--engine", "eager"]


def all_boxes(evaluation):
    assert not evaluation.failures
    return {place: run.boxes for place, run in evaluation.runs.items()}


def test_jobs_and_a_killed_run_give_the_results_of_a_plain_one(dataset, setup, flags, tmp_path):
    pytest.importorskip("matplotlib")  # the command writes a report
    plain = all_boxes(evaluate(dataset, setup, tmp_path / "plain", starts=2))
    assert plain["stock", "one", 0] != plain["stock", "one", 1]

    command = [
        sys.executable,
        "-m",
        "siam_plugins",
        "evaluate",
        dataset,
        "-o",
        tmp_path,
        "--starts",
        "2",
        *flags,
    ]
    with subprocess.Popen(command) as process:
        while not list(tmp_path.glob("runs/[!.]*.json")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    resumed = evaluate(dataset, setup, tmp_path, starts=2, jobs=2)
    assert 0 < resumed.reused < 12 and all_boxes(resumed) == plain


def test_ray_gives_the_results_of_a_plain_run_and_claims_no_gpu_for_a_cpu_host(
    dataset, setup, tmp_path, monkeypatch
):
    ray = pytest.importorskip("ray")
    on_cpu = Setup((HostSpec(weights=setup.hosts[0].weights, device="cpu"),), setup.triplet)
    cluster = {"address": "local", "num_cpus": 1, "include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    with ray.init(num_gpus=1, **cluster):  # Ray's GPUs are only a count
        found = evaluate(dataset, on_cpu, tmp_path / "ray", ray_address="auto")
        with monkeypatch.context() as patch:
            patch.setattr(workers, "_attempt", lambda task: f"{len(ray.get_gpu_ids())} GPU")
            variants = {"cpu": on_cpu}, {"any": setup}
            claims = [
                evaluate(dataset / "one", each, tmp_path, ray_address="auto").failures for each in variants
            ]
    assert claims == [{"one": "cpu: 0 GPU"}, {"one": "any: 1 GPU"}]
    assert all_boxes(found) == all_boxes(evaluate(dataset, on_cpu, tmp_path / "plain"))


def test_a_result_is_reused_only_while_nothing_has_changed(dataset, tiny, tmp_path):
    data, weights = shutil.copytree(dataset / "one", tmp_path / "one"), tmp_path / "w.pth"
    torch.save(tiny.net.state_dict(), weights)

    def reused(config=None, **options):
        setup = Setup((HostSpec(config=config, weights=str(weights)),), {"engine": "eager", **options})
        return evaluate(data, setup, tmp_path / "out").reused

    assert (reused(), reused(), reused(weight=0.5), reused({"context": 0.4})) == (0, 2, 1, 0)
    torch.save({name: 2 * value for name, value in tiny.net.state_dict().items()}, weights)
    assert reused() == 0
    (data / "groundtruth.txt").write_text("1" + (data / "groundtruth.txt").read_text())
    assert reused() == 0
    with open(data / "video.mp4", "ab") as video:
        video.write(b"\0")
    assert reused() == 0


def test_no_run_is_reused_after_our_own_source_has_changed(dataset, tmp_path):
    copy = shutil.copytree(Path(siam_plugins.__file__).parent, tmp_path / "siam_plugins")
    shutil.copy(Path(__file__).with_name("toy_host.py"), tmp_path)  # a host outside our source
    call = f"evaluate({str(dataset)!r}, {{'toy': Setup((HostSpec('toy_host:build'),), None)}})"
    script = f"from siam_plugins.evaluation import *; print({call}.reused)"

    def reused():
        return int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))

    evaluate(dataset, {"toy": Setup((HostSpec("toy_host:build"),), None)}, tmp_path / "siam-results")
    assert reused() == 3
    with open(copy / "evaluation/runs.py", "a") as source:
        source.write("# edited\n")
    assert reused() == 0


def files_under(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if "runs" not in file.parts}


def test_stale_outputs_go_and_a_users_files_stay(dataset, flags, cli, tmp_path):
    cli("evaluate", dataset, "-o", tmp_path / "out", "--starts", 2, "--anchors", 6, *flags)
    own = {"results/wrapped/notes.txt": "mine", "results/wrapped_start1/two.txt": "mine"}
    own |= dict.fromkeys(
        ["results/wrapped/two_best.txt", "results/other/two.txt"], "1.000,2.000,3.000,4.000\n"
    )
    for name, text in own.items():
        (tmp_path / "out" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "out" / name).write_text(text)
    for folder in ("out", "fresh"):
        cli("evaluate", dataset / "one", "-o", tmp_path / folder, *flags)
    kept = files_under(tmp_path / "out") - files_under(tmp_path / "fresh")
    assert kept == {*own, "results/other", "results/wrapped_start1"}

    broken = shutil.copytree(dataset / "one", tmp_path / "one")
    (broken / "groundtruth.txt").write_text("1,2,3,4")
    cli("evaluate", broken, "-o", tmp_path / "fresh", *flags, status=1)
    assert files_under(tmp_path / "fresh") == {"summary.json"}


@pytest.mark.parametrize("name", ["summary.json", "report.html", "results/stock/one.txt"])
def test_a_users_file_of_another_kind_is_never_replaced(name, dataset, flags, cli, tmp_path):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    assert "already exists" in cli("evaluate", dataset, "-o", tmp_path, *flags, status=2).output
    assert (tmp_path / name).read_text() == '{"mine": 1}' and not (tmp_path / "runs").exists()


def test_runs_and_summaries_of_format_1_still_open(dataset, flags, cli, tmp_path):
    run = {"frame_size": [9, 9], "boxes": [[1, 2, 3, 4]], "seconds": [1], "score": [None]}
    (tmp_path / "run.json").write_text(
        json.dumps({"format": 1, **run, "confidence": [], "state": [], "branch": []})
    )
    assert Run.load(tmp_path / "run.json") == Run(**run)
    summary = {
        "format": 1,
        "baseline": "off",
        "failures": {},
        "variants": {"off": {"sequences": {"old": {}}}},
    }
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    (tmp_path / "results/off_start1").mkdir(parents=True)
    (tmp_path / "results/off_start1/old.txt").write_text("1.000,2.000,3.000,4.000\n")
    cli("evaluate", dataset / "one", "-o", tmp_path, *flags)
    assert not (tmp_path / "results/off_start1").exists()
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"format": 99}))
    assert "format 99" in cli("evaluate", dataset / "one", "-o", tmp_path, *flags, status=2).output


def test_max_frames_scores_the_start_of_each_sequence(dataset, setup, flags, cli, tmp_path):
    whole = all_boxes(evaluate(dataset, setup, tmp_path))
    assert "first 9 frames" in cli("evaluate", dataset, "-o", tmp_path, "--max-frames", 9, *flags).output
    assert "first 9 frames" in (tmp_path / "report.html").read_text()
    short = evaluate(read_dataset(dataset, max_frames=9), setup, tmp_path)
    assert all_boxes(short) == {place: boxes[:9] for place, boxes in whole.items()}
    assert "at least 2" in cli("evaluate", dataset, "--max-frames", 0, *flags, status=2).output


def test_failures_are_reported_and_set_the_status(dataset, flags, cli, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "data")
    with open(data / "one/groundtruth.txt", "a") as labels:
        labels.write("\n1,2,3,4")
    (data / "two/5.png").write_text("not an image")
    output = cli("evaluate", data, "-o", tmp_path, *flags, status=1).output
    assert "11 labels, but there are 10 frames" in output and "5.png" in output and "Scored 1 of 3" in output
    assert set(json.loads((tmp_path / "summary.json").read_text())["failures"]) == {"one", "two"}
    assert "5.png" in (tmp_path / "report.html").read_text()


def test_the_report_is_self_contained_and_keeps_names_as_text(dataset, flags, tiny_weights, cli, tmp_path):
    shutil.copytree(dataset / "one", tmp_path / 'data/<b>&"x')
    cli("evaluate", tmp_path / "data", "-o", tmp_path, *flags, "--branch", f"builtin,weights={tiny_weights}")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;&amp;&#34;x" in page and "<b>" not in page
    assert "http" not in page.replace("base64,", "\0").split("\0")[0] and page.count("data:image/svg") == 2
    assert "Which branch ran when" in page and 'title="tiny-0"' in page


def test_got10ks_test_split_gives_a_submission(dataset, flags, cli, tmp_path):
    folder = shutil.copytree(dataset / "two", tmp_path / "data/test/GOT-10k_Test_000001")
    (folder / "groundtruth.txt").write_text((folder / "groundtruth.txt").read_text().splitlines()[0])
    cli("evaluate", tmp_path / "data", "--subset", "test", "-o", tmp_path, *flags)
    with zipfile.ZipFile(tmp_path / "wrapped-got10k.zip") as archive:
        lines = {name: len(archive.read(name).splitlines()) for name in archive.namelist()}
    assert lines == {f"{folder.name}/{folder.name}_{end}.txt": 12 for end in ("001", "time")}

    (folder.parent / "list.txt").write_text(f"{folder.name}\nGOT-10k_Test_000002\n")
    output = cli("evaluate", tmp_path / "data", "--subset", "test", "-o", tmp_path, *flags, status=1).output
    assert "FAILED GOT-10k_Test_000002" in output and not list(tmp_path.glob("*.zip"))
    (tmp_path / "part.txt").write_text(folder.name)
    cli("evaluate", folder.parent, "--subset", tmp_path / "part.txt", "-o", tmp_path, *flags)
    assert not list(tmp_path.glob("*.zip"))


def test_trackingnets_test_split_gives_a_submission(dataset, flags, cli, tmp_path):
    frames = shutil.copytree(dataset / "two", tmp_path / "TEST/frames/a_0")
    (tmp_path / "TEST/anno").mkdir()
    (tmp_path / "TEST/anno/a_0.txt").write_text((frames / "groundtruth.txt").read_text().splitlines()[0])
    for _ in range(2):
        cli("evaluate", tmp_path / "TEST", "-o", tmp_path, *flags)
    with zipfile.ZipFile(tmp_path / "wrapped-trackingnet.zip") as archive:
        assert archive.namelist() == ["a_0.txt"] and len(archive.read("a_0.txt").splitlines()) == 12


def test_tune_writes_settings_that_commands_and_wrappers_accept(dataset, flags, tiny, cli, tmp_path):
    pytest.importorskip("optuna")
    assert "Scored 1 of 1" in cli("tune", dataset, "-o", tmp_path, "--trials", 2, *flags).output
    written = Setup.from_file(tmp_path / "tuned.toml").triplet
    assert TripletWrapper(tiny, tmp_path / "tuned.toml").wrapper_options["momentum"] == written["momentum"]
    assert (
        len(
            cli(
                "track", dataset / "one", "--box", "30,140,40,40", "--settings", tmp_path / "tuned.toml"
            ).stdout.splitlines()
        )
        == 11
    )


def test_sweeps(dataset, flags, tiny_weights, cli, tmp_path):
    table = cli(
        "tune", dataset / "three", "-o", tmp_path, "--preset", "paper", "--sweep", "weight=0,0.4", *flags
    ).output
    assert "weight=0 " in table and "weight=0.4" in table
    assert "several branches" in cli("tune", dataset, "--sweep", "interval=1,3", *flags, status=2).output
    second = ["--branch", f"builtin,weights={tiny_weights}"]
    assert (
        "interval=3"
        in cli("tune", dataset / "three", "-o", tmp_path, "--sweep", "interval=1,3", *flags, *second).output
    )

"""The speed tables of docs/results.md.

    python benchmarks/speed.py hosts nanotrack-v3 siamcar --precision auto
    python benchmarks/speed.py sizes nanotrack-v3
    python benchmarks/speed.py targets nanotrack-v3
    python benchmarks/speed.py branches siamfc-pytorch
    python benchmarks/speed.py opencv nanotrack-v2
    python benchmarks/speed.py endurance nanotrack-v3 --frames 100000

Hosts are named and built as in tests/hosts.py, so those without public weights run on seeded ones.
"""

import re
import sys
import time
from pathlib import Path

import click
import cv2
import numpy as np

from siam_plugins import MultiBranchWrapper, MultiTarget, TripletWrapper, clip
from siam_plugins.cli.common import echo_table
from siam_plugins.driver import Driver
from siam_plugins.evaluation.runs import use_threads
from siam_plugins.evaluation.speed import TURN, time_trackers
from siam_plugins.hosting.registry import stock_copy
from siam_plugins.video import Video

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hosts import HOSTS, SHARED, built


def footage(count):
    """Real 640x480 video that no setting was chosen on, and its first box."""
    frames = Video(SHARED / "data/dev/otb_Boy/video.mp4").frames()
    return [frame for frame, _ in zip(frames, range(count + 3), strict=False)], np.array([288.0, 143, 35, 42])


def compared(trackers, frames, box, count):
    """Milliseconds for the first tracker, then each other's speed relative to it."""
    first, *others = time_trackers(trackers, frames, box, count).values()
    return [
        f"{1000 * first.mean:.1f}",
        *(
            f"{first.mean / each.mean:.2f}x {each.engine}" if hasattr(each, "mean") else "refused"
            for each in others
        ),
    ]


def hosts(host, name, count, engine):
    trackers = {"stock": host} | {
        each: TripletWrapper(host, HOSTS[name].options, **engine | {"precision": each})
        for each in dict.fromkeys(("fp32", engine["precision"]))
    }
    return [["Host", "Stock ms", *list(trackers)[1:]], [name, *compared(trackers, *footage(count), count)]]


def sizes(host, name, count, engine):
    rows = [["Frame", "Target", "Place", "Stock ms", "Wrapped ms"]]
    for size in ((854, 480), (1920, 1080), (3840, 2160)):
        for target, at_border in ((32, False), (32, True), (200, False), (200, True)):
            trackers = {"stock": host, "wrapped": TripletWrapper(host, **engine)}
            timings = time_trackers(trackers, *clip.orbit(*size, target, at_border), count).values()
            place = "corner" if at_border else "middle"
            rows.append(
                [
                    f"{size[0]}x{size[1]}",
                    f"{target} px",
                    place,
                    *(f"{1000 * each.mean:.1f}" for each in timings),
                ]
            )
    return rows


def targets(host, name, count, engine):
    rows, (frames, box) = [["Targets", "Stock ms a target", "Wrapped ms a target"]], footage(count)
    for number in (1, 10, 32, 100):
        many = MultiTarget(TripletWrapper(host, HOSTS[name].options, **engine))
        stock = [Driver(stock_copy(host)) for _ in range(number)]
        for index, driver in enumerate(stock):
            driver.init(frames[0], box + index / 100)
            many.add(driver.in_host_colour(frames[0]), box + index / 100)
        seconds = np.zeros(2)
        for frame in map(stock[0].in_host_colour, frames[1:]):
            began = time.perf_counter()
            for driver in stock:
                driver.step(frame)
            middle = time.perf_counter()
            many.update(frame)
            seconds += middle - began, time.perf_counter() - middle
        rows.append([str(number), *(f"{1000 * each / number / len(frames[1:]):.2f}" for each in seconds)])
    return rows


def branches(host, name, count, engine):
    options = {"one": None, "paper": {"preset": "paper"}, "default": {}, "on demand": {"interval": 0}}
    trackers = {
        key: MultiBranchWrapper([host] * 12, **each, **engine)
        if each is not None
        else TripletWrapper(host, preset="off", **engine)
        for key, each in options.items()
    }
    return [["One branch, ms", *list(options)[1:]], compared(trackers, *footage(count), count)]


def opencv(host, name, count, engine):
    frames, box = footage(count)
    files, settings = HOSTS[name].root / "models/nanotrackv2", cv2.TrackerNano_Params()
    settings.backbone, settings.neckhead = (
        str(files / f"nanotrack_{part}_sim.onnx") for part in ("backbone", "head")
    )
    trackers = [
        cv2.TrackerNano_create(settings),
        Driver(TripletWrapper(host, preset="off", **engine)),
    ]
    seconds = np.zeros((len(frames), 2))
    for turn in range(0, len(frames), TURN):
        for column, tracker in enumerate(trackers):
            for index, frame in enumerate(frames[turn : turn + TURN], turn):
                began = time.perf_counter()
                tracker.update(frame) if index else tracker.init(frame, box.astype(int).tolist())
                seconds[index, column] = time.perf_counter() - began
    return [["cv2.TrackerNano ms", "Ours ms"], [f"{1000 * each:.2f}" for each in seconds[3:].mean(axis=0)]]


def endurance(host, name, count, engine):
    """The rendered clip back and forth, losing the target each way, with a new start every 1,500 frames."""
    frames, boxes = zip(*clip.render(), strict=True)
    frames, rows = frames + frames[::-1], [["Frames", "Resident MB", "ms a frame"]]
    driver, began = Driver(TripletWrapper(host, **engine)), time.thread_time()
    for index in range(count):
        driver.update(frames[index % len(frames)]) if index % 1500 else driver.init(frames[0], boxes[0])
        if (index + 1) % (count // 10) == 0:
            resident = int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
            rows.append(
                [str(index + 1), f"{resident:.0f}", f"{1e4 * (time.thread_time() - began) / count:.2f}"]
            )
            began = time.thread_time()
    return rows


TABLES = {table.__name__: table for table in (hosts, sizes, targets, branches, opencv, endurance)}


@click.command()
@click.argument("table", type=click.Choice(list(TABLES)))
@click.argument("names", type=click.Choice(list(HOSTS)), nargs=-1, required=True)
@click.option("--frames", "count", default=200)
@click.option("--precision", default="fp32")
@click.option("--device", default="cpu")
@click.option("--threads", default=1)
def main(table, names, count, precision, device, threads):
    use_threads(threads)
    engine = {"engine": "auto" if device == "cpu" else "cuda-graph", "precision": precision}
    for name in names:
        echo_table(TABLES[table](built(name, device), name, count, engine))


if __name__ == "__main__":
    main()

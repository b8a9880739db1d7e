import time
from contextlib import closing
from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from .. import clip
from ..boxes import iou
from ..drawing import BLUE, WHITE, draw_box, draw_status, draw_text
from ..driver import Driver
from ..files import check_output, refuse_overwrite
from ..setups import Setup
from ..video import VIDEO, VideoWriter
from .common import PATH, echo_table, input_files, tracker_options


@click.command("demo")
@click.option("-o", "--output", type=PATH, default="demo.mp4", help="The side-by-side video.")
@tracker_options
def command(output: Path, setup: Setup) -> None:
    """Track a rendered clip, stock and wrapped, and write a side-by-side video."""
    refuse_overwrite([output], input_files(setup))
    check_output(output, VIDEO)
    hosts = setup.build_hosts()
    drivers = {"stock": Driver(hosts[0]), "wrapped": Driver(setup.wrap(hosts))}
    overlaps: dict[str, list[float]] = {name: [] for name in drivers}
    seconds: dict[str, list[float]] = {name: [] for name in drivers}
    with closing(VideoWriter(output, 25)) as writer:
        for index, (frame, truth) in enumerate(
            tqdm(clip.render(), total=clip.LENGTH, unit="frame", disable=None)
        ):
            panels = []
            for name, driver in drivers.items():
                began = time.perf_counter()
                if index == 0:
                    driver.init(frame, truth)
                box = driver.update(frame) if index else truth
                seconds[name].append(time.perf_counter() - began)
                overlaps[name].append(float(iou(box, truth)))
                panels.append(panel := frame.copy())
                if driver.wrapped:
                    draw_status(panel, driver.tracker.status)
                else:
                    draw_box(panel, box, BLUE)
                draw_text(panel, name, (10, 25), WHITE, 0.7)
            writer.write(np.hstack(panels))
    rows = [
        [name, f"{np.nanmean(overlaps[name]):.2f}", f"{1 / np.median(seconds[name]):.0f}"] for name in drivers
    ]
    echo_table([["Tracker", "Mean IoU", "FPS"], *rows])
    click.echo(
        f"Wrote {output}. One rendered clip proves little: `siam-plugins evaluate` measures on your data."
    )

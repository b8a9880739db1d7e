from itertools import islice

import click
import numpy as np
import torch

from .. import clip
from ..errors import InputError
from ..evaluation import speed
from ..evaluation.runs import use_threads
from ..hosting.registry import find_adapter
from ..inputs import MAX_FRAME_SIDE
from ..setups import Setup
from ..video import open_source
from .common import echo_table, parsed_box, tracker_options

_HEADINGS = [
    "Variant",
    "Engine",
    "Mean ms",
    "Median",
    "99%",
    "Speed-up",
    "Network",
    "Template",
    "Other",
    "Start s",
    "Peak MB",
]
_SIDE = click.IntRange(64, MAX_FRAME_SIDE)


@click.command("bench")
@click.argument("source", required=False)
@click.option("--box", metavar="X,Y,W,H", help="The target in SOURCE.")
@click.option("--size", type=(_SIDE, _SIDE), default=(854, 480), help="Width and height of rendered frames.")
@click.option(
    "--target", type=click.IntRange(8, 2000), default=64, help="The rendered target's size in pixels."
)
@click.option("--border", is_flag=True, help="Put the rendered target in a corner.")
@click.option("--frames", "count", type=click.IntRange(1), default=100)
@click.option("--threads", type=click.IntRange(1), help="[default: PyTorch's]")
@tracker_options
def command(
    source: str | None,
    box: str | None,
    size: tuple[int, int],
    target: int,
    border: bool,
    count: int,
    threads: int | None,
    setup: Setup,
) -> None:
    """Time the stock tracker beside each engine and precision, on SOURCE or on rendered frames."""
    use_threads(threads or torch.get_num_threads())
    if bool(source) != bool(box):
        raise InputError("SOURCE and --box go together.")
    if source and box:
        frames, first_box = list(islice(open_source(source).frames(), count + 3)), np.array(parsed_box(box))
        frames += frames[-2:0:-1]  # a short source plays back and forth
    else:
        frames, first_box = clip.orbit(*size, target, border)
    variants = {"stock": setup.stock(), "eager": setup.with_options(engine="eager", precision="fp32")}
    hosts = setup.build_hosts()
    if find_adapter(hosts[0])(hosts[0]).device.type == "cuda" and "engine" not in (setup.triplet or {}):
        setup = setup.with_options(engine="cuda-graph")
    asked = (setup.triplet or {}).get("precision")
    for precision in [asked] if asked else ["fp32", "bf16", "fp16", "int8", "auto"]:
        variants[precision] = setup.with_options(precision=precision)
    trackers = {name: each.wrap(hosts[: len(each.hosts)]) for name, each in variants.items()}
    timings = speed.time_trackers(trackers, frames, first_box, count)

    rows, stock = [_HEADINGS], timings["stock"]
    for name, timing in timings.items():
        if isinstance(timing, str):
            click.echo(f"{name}: {timing}", err=True)
        elif isinstance(stock, speed.Timing):
            stages = [timing.stages[stage] / count for stage in ("network", "template")]
            seconds, peak = speed.start_up(variants[name], frames, first_box)
            rows.append(
                [
                    name,
                    timing.engine,
                    *(
                        f"{1000 * each:.2f}"
                        for each in (timing.mean, *np.percentile(timing.frames, (50, 99)))
                    ),
                    f"{stock.mean / timing.mean:.2f}x",
                    *(
                        f"{1000 * each:.2f}" if timing.engine else ""
                        for each in (*stages, timing.mean - sum(stages))
                    ),
                    f"{seconds:.1f}",
                    f"{peak / 1e6:.0f}" if peak else "",
                ]
            )
    echo_table(rows)

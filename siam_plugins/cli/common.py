"""Options and output that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import tomlkit
from tabulate import tabulate

from ..engines import ENGINES, PRECISIONS
from ..errors import InputError
from ..evaluation import Evaluation, tables
from ..evaluation.tuning import changed
from ..options import PRESETS
from ..setups import HostSpec, Setup

Command = Callable[..., Any]
PATH = click.Path(path_type=Path)

_TRACKER_OPTIONS = [
    click.option(
        "--tracker", metavar="NAME", help="An adapter's name, or package.module:factory. [default: builtin]"
    ),
    click.option("--repo", metavar="DIR", help="The upstream checkout."),
    click.option("--config", metavar="FILE", help="The upstream's config file."),
    click.option("--weights", metavar="FILE", help="The checkpoint."),
    click.option("--device", help="cpu, cuda or cuda:N. [default: a GPU if there is one]"),
    click.option(
        "--branch",
        "branches",
        metavar="NAME[,KEY=VALUE...]",
        multiple=True,
        help="One more branch, with its repo, config and weights. Repeatable.",
    ),
    click.option("--settings", type=PATH, help="A TOML file of trackers and options. Flags win over it."),
    click.option("--preset", type=click.Choice(list(PRESETS))),
    click.option("--engine", type=click.Choice(ENGINES)),
    click.option("--precision", type=click.Choice(PRECISIONS)),
    click.option(
        "--set", "assignments", metavar="OPTION=VALUE", multiple=True, help="Any wrapper option. Repeatable."
    ),
]
_RUNNING_OPTIONS = [
    click.argument("dataset", type=PATH),
    click.option("--subset", help="otb2013, otb50, a split such as val, or a file of sequence names."),
    click.option("--max-frames", type=int, help="The greatest length of a run."),
    click.option(
        "--anchors", type=int, metavar="N", help="Also start every N frames, towards the further end."
    ),
    click.option("-o", "--output", type=PATH, default="siam-results", help="The folder for results."),
    click.option("--starts", default=1, help="Runs for each sequence, from slightly different first boxes."),
    click.option("--seed", default=0),
    click.option("-j", "--jobs", default=1, help="Processes."),
    click.option("--threads", default=1, help="Threads for each process."),
    click.option("--ray", "ray_address", metavar="ADDRESS", help="Run on this Ray cluster."),
]


def _decorated(command: Command, decorators: list[Any]) -> Command:
    return functools.reduce(lambda inner, decorator: decorator(inner), reversed(decorators), command)


def running_options(command: Command) -> Command:
    return _decorated(command, _RUNNING_OPTIONS)


def tracker_options(command: Command) -> Command:
    """Adds the options that name a tracker, and hands the command one `setup` in their place."""

    @functools.wraps(command)
    def with_setup(tracker: str | None, branches: list[str], assignments: list[str], **given: Any) -> Any:
        def taken(*names: str) -> dict[str, Any]:
            return {name: value for name in names if (value := given.pop(name)) is not None}

        settings = given.pop("settings")
        setup = Setup.from_file(settings) if settings else Setup()
        flags = taken("repo", "config", "weights") | ({"name": tracker} if tracker else {})
        stored = {} if tracker else vars(setup.hosts[0])
        hosts = [HostSpec.from_table(stored | flags), *(() if tracker else setup.hosts[1:])]
        if branches and not flags and not settings:
            hosts = []
        hosts += [_branch(text) for text in branches]
        device = taken("device")
        setup = replace(setup, hosts=tuple(replace(host, **device) for host in hosts))
        options = dict(map(assignment, assignments)) | taken("preset", "engine", "precision")
        setup = changed(setup, {name: parsed(value) for name, value in options.items()})
        if len(hosts) > 1 and options.get("preset") == "paper":
            setup = replace(setup, selection=setup.selection | {"preset": "paper"})
        return command(setup=setup, **given)

    return _decorated(with_setup, _TRACKER_OPTIONS)


def input_files(setup: Setup) -> list[Path | None]:
    """What no output may overwrite."""
    return [
        click.get_current_context().params["settings"],
        *(file for host in setup.hosts for file in host.files),
    ]


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"Expected NAME=VALUE, not {text!r}.")
    return name.strip().replace("-", "_"), value.strip()


def parsed(value: str) -> Any:
    """A number, boolean or list if it reads as one in TOML, and otherwise the text."""
    try:
        return tomlkit.value(value.lower() if value in ("True", "False") else value).unwrap()
    except tomlkit.exceptions.TOMLKitError:
        return value


def parsed_box(text: str) -> list[float]:
    try:
        x, y, width, height = map(float, text.strip("()[] ").replace(",", " ").replace(";", " ").split())
    except ValueError:
        raise InputError(f"--box must be four numbers, x,y,w,h, not {text!r}.") from None
    return [x, y, width, height]


def _branch(text: str) -> HostSpec:
    name, *rest = text.split(",")
    table: dict[str, Any] = dict(map(assignment, rest))
    if "backbone" in table:
        table["config"] = {"backbone": table.pop("backbone")}
    return HostSpec.from_table({"name": name, **table})


def echo_table(rows: list[list[str]]) -> None:
    alignment = ["left"] + ["right"] * (len(rows[0]) - 1)
    click.echo(tabulate(rows[1:], rows[0], disable_numparse=True, colalign=alignment))


def echo_outcome(evaluation: Evaluation) -> None:
    """Print the scores and the failures. Any failure sets the exit status to 1."""
    if evaluation.truth:
        echo_table(tables.overall(evaluation))
    counts = f"{len(evaluation.truth)} of {len(evaluation.sequences)} sequences"
    if evaluation.anchors:
        counts += f" from an anchor every {evaluation.anchors} frames"
    if evaluation.max_frames:
        counts += f" (the first {evaluation.max_frames} frames)"
    click.echo(f"Scored {counts}, {evaluation.starts} start(s) each. Reused {evaluation.reused} stored runs.")
    for name, reason in evaluation.failures.items():
        click.echo(f"FAILED {name}: {reason}", err=True)
    if evaluation.failures:
        raise click.exceptions.Exit(1)

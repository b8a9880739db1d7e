"""The accuracy of the defaults on eight trained hosts, and the command that makes the shipped profiles.

    python benchmarks/accuracy.py run open|sealed [HOST]... [--as NAME] [--set OPTION=VALUE]...
    python benchmarks/accuracy.py table open|sealed [HOST]... [--of NAME]
    python benchmarks/accuracy.py profiles NAME...

footage.py has the videos, the sealed part and each host's sample of the anchors. Finished runs are kept in
`--store` under their name, so delete them or choose another name after a change to the code.
"""

import functools
import pickle
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from footage import ANCHORS, GROUPS, HOSTS, clips

from siam_plugins import __version__
from siam_plugins.boxes import iou
from siam_plugins.calibration import fit, record
from siam_plugins.calibration.absences import with_absence
from siam_plugins.cli.common import assignment, echo_table, parsed
from siam_plugins.evaluation.metrics import paired_difference
from siam_plugins.evaluation.runs import use_threads
from siam_plugins.files import write_text
from siam_plugins.tracking.profile import SHIPPED, load_profile

PARTS = click.argument("part", type=click.Choice(["open", "sealed"]))
NAMES = click.argument("hosts", nargs=-1, type=click.Choice(list(HOSTS)))


@click.group()
@click.option("--store", type=click.Path(path_type=Path), default="siam-results/accuracy")
@click.pass_context
def main(context, store):
    context.obj = store


@functools.cache
def chosen(part):
    return [clip for clip in clips() if clip.sealed == (part == "sealed")]


def place(store, host, name, clip, segment):
    return store / host / name / f"{clip.sequence.name}@{segment.numbers[0]}"


@functools.cache
def recordings(store, name, host):
    """A host's recordings of the open part, each with its clip."""
    by_name = {clip.sequence.name: clip for clip in chosen("open")}
    found = (pickle.loads(file.read_bytes()) for file in sorted((store / host / name).glob("*.pickle")))
    return [(by_name[each.clip], replace(each, clip=f"{host} {each.clip}")) for each in found]


def same_head(head):
    return [name for name, host in HOSTS.items() if host.head == head]


@main.command()
@PARTS
@NAMES
@click.option("--as", "name", default="default", help="The name under which the runs are kept.")
@click.option("--set", "assignments", multiple=True, metavar="OPTION=VALUE")
@click.option(
    "--folds", metavar="NAME", help="Cross-validate: fit to these runs, less the host and the benchmark."
)
@click.option("--absences", is_flag=True, help="Record the clips with an edited absence, to fit to.")
@click.pass_obj
def run(store, part, hosts, name, assignments, folds, absences):
    """Track the sample of each host."""
    use_threads(1)
    hosts = hosts or list(HOSTS)
    options = {key: parsed(value) for key, value in map(assignment, assignments)}
    built = {host: HOSTS[host].build() for host in hosts}

    def fold_profile(host, source):
        """Fitted without the host, unless no other host with its kind of head has such runs."""
        head = HOSTS[host].head
        others = [each for each in same_head(head) if each != host and (store / each / folds).exists()] or [
            host
        ]
        path = store / "folds" / folds / f"{' '.join(others)} without {source}.toml"
        if not path.exists():
            found = [
                each
                for other in others
                for clip, each in recordings(store, folds, other)
                if clip.source != source
            ]
            write_text(path, fit(found, load_profile("", head), from_scratch=True).as_toml())
        return path

    def options_for(host, clip):
        return options | ({"profile": fold_profile(host, clip.source)} if folds else {})

    for clip in chosen(part):
        wanted = {}
        for host in hosts:
            (store / host / name).mkdir(parents=True, exist_ok=True)
            for segment in HOSTS[host].sample(clip):
                if not Path(f"{place(store, host, name, clip, segment)}.npz").exists():
                    wanted.setdefault(segment.numbers[0], []).append((host, segment))
        edited = with_absence(clip.segments[0], clip.sequence.name) if absences and not clip.sealed else None
        for host in (each for each in hosts if edited and HOSTS[each].sample(clip)):
            found = record(built[host], options_for(host, clip), clip.sequence.name, *edited)
            (store / host / name / f"{clip.sequence.name}@absence.pickle").write_bytes(pickle.dumps(found))
        for runs in wanted.values():
            frames = list(
                max((segment for _, segment in runs), key=len).frames()
            )  # decoded once for all hosts
            for host, segment in runs:
                labels = segment.boxes, segment.labels.absent
                found = record(
                    built[host], options_for(host, clip), clip.sequence.name, frames[: len(segment)], *labels
                )
                keep(found, segment, place(store, host, name, clip, segment), part == "open")
        click.echo(clip.sequence.name)


def keep(recording, segment, path, with_cues):
    """The cues of sealed videos are not kept, so nothing can be fitted to them."""
    if with_cues:
        Path(f"{path}.pickle").write_bytes(pickle.dumps(recording))
    np.savez(
        f"{path}.npz",
        boxes=[segment.boxes[0], *(status.box for status in recording.statuses)],
        confidence=[status.confidence for status in recording.statuses],
        state=[str(status.state) for status in recording.statuses],
    )


def outcome(store, host, name, clip):
    """A clip's AUC with its runs pooled, and each tracked frame's IoU, confidence and state."""
    overlaps, frames = [], []
    for segment in HOSTS[host].sample(clip):
        found = np.load(f"{place(store, host, name, clip, segment)}.npz")
        each = np.where(segment.labels.absent, 0, iou(found["boxes"], segment.boxes))
        overlaps.append(each[segment.labels.visible])
        if name != "stock":
            frames.append(np.column_stack([each[1:], found["confidence"], found["state"] == "tracking"]))
    return 100 * (np.concatenate(overlaps)[:, None] > np.linspace(0, 1, 21)).mean(), frames


def interval(gains):
    difference = paired_difference(np.array(gains))
    return f"{difference.mean:+.1f} [{difference.low:+.1f}, {difference.high:+.1f}]"


@main.command()
@PARTS
@NAMES
@click.option("--of", "name", default="default", help="The runs to score.")
@click.option("--against", default="stock")
@click.pass_obj
def table(store, part, hosts, name, against):
    """Gains in AUC with their paired intervals over clips, and how far the state can be believed."""
    gains_table = [["Host", "Clips", "Stock", "Gain", *GROUPS, "Lose over 10", "Worst"]]
    state_table = [
        [
            "Host",
            '"tracking" on wrong frames',
            "in crowds",
            "elsewhere",
            "on right frames",
            "On the target near 0.9",
        ]
    ]
    everything = chosen(part)
    for host in hosts or HOSTS:
        used = [clip for clip in everything if HOSTS[host].sample(clip)]
        stock = np.array([outcome(store, host, against, clip)[0] for clip in used])
        scores, frames = zip(*(outcome(store, host, name, clip) for clip in used), strict=True)
        gains, groups = np.array(scores) - stock, np.array([clip.group for clip in used])
        by_group = [interval(gains[groups == group]) for group in GROUPS]
        title = HOSTS[host].title
        losers = str((gains < -10).sum()), f"{gains.min():+.1f}"
        gains_table.append(
            [title, str(len(used)), f"{stock.mean():.1f}", interval(gains), *by_group, *losers]
        )

        overlap, confidence, tracking = np.concatenate([run for runs in frames for run in runs]).T
        crowd = np.repeat(groups == "crowds", [sum(map(len, runs)) for runs in frames])
        wrong, near = overlap < 0.1, (np.abs(confidence - 0.9) < 0.05) & np.isfinite(overlap)
        shares = [tracking[each] for each in (wrong, wrong & crowd, wrong & ~crowd, overlap > 0.5)]
        shares.append(overlap[near] > 0.3)
        state_table.append([title, *(f"{each.mean():.0%}" if len(each) else "none" for each in shares)])
    echo_table(gains_table)
    echo_table(state_table)


@main.command()
@click.argument("names", nargs=-1, required=True)
@click.pass_obj
def profiles(store, names):
    """Fit the shipped profiles to the open part's runs of these names."""
    for head in ("linear", "logit"):
        found = [
            (host, *each)
            for host in same_head(head)
            for name in names
            for each in recordings(store, name, host)
        ]
        provenance = {
            "command": "python benchmarks/accuracy.py profiles",
            "version": __version__,
            "hosts": sorted({HOSTS[host].title for host, _, _ in found}),
            "footage": f"The open part of benchmarks/footage.py, from anchors {ANCHORS} frames apart",
            "sequences": len({clip.sequence.name for _, clip, _ in found}),
            "frames": sum(len(each.truth) for _, _, each in found),
        }
        profile = fit([each for _, _, each in found], load_profile("", head), from_scratch=True)
        (SHIPPED / f"{head}.toml").write_text(replace(profile, provenance=provenance).as_toml())


if __name__ == "__main__":
    main()

"""The regression check: which checks run, in which order, and against what."""

from collections.abc import Sequence as Several
from functools import partial
from typing import Any

from ..errors import InputError
from ..files import PathLike, check_output
from ..setups import Setup
from ..wrappers import MultiBranchWrapper, TripletWrapper, Wrapper
from .datasets import Sequence, read_dataset
from .regression.baseline import KIND, Baseline
from .regression.footage import FootageCheck
from .regression.host_checks import HostChecks
from .regression.outcomes import Check, Outcome, Skipped, failed, outcome_of
from .regression.wrapper_checks import WrapperChecks, hosts_of, rewrapped


def run_checks(
    *trackers: Any,
    against: PathLike | None = None,
    record: PathLike | None = None,
    dataset: PathLike | list[Sequence] | None = None,
    anchors: int | None = None,
    jobs: int = 1,
    **options: Any,
) -> list[Outcome]:
    """Check a wrapper, a `Setup`, or stock trackers, of which several are the branches of one wrapper.

    Args:
        against: a baseline to compare with.
        record: where to store a new baseline, which happens only if nothing failed.
        dataset: labelled footage whose AUC is recorded or compared too. It needs a `Setup`.
        anchors, jobs: as in `evaluate`, for `dataset`.
        **options: those of `TripletWrapper`. They go on top of a wrapper's own.
    """
    check_output(record, KIND)
    old = Baseline.read(against) if against else None
    setup = trackers[0].with_options(**options) if trackers and isinstance(trackers[0], Setup) else None
    footage = None if dataset is None else _footage_check(setup, dataset, anchors, jobs, old)
    wrappers = [WrapperChecks(each) for each in _wrapped(trackers, options)]
    hosts = [HostChecks(host) for each in wrappers for host in hosts_of(each.wrapper)]
    if old and (len(old.trackers) != len(hosts) or len(old.wrappers) not in (0, len(wrappers))):
        raise InputError(
            f"{against} records {len(old.trackers)} trackers, but {len(hosts)} were given."
            if len(old.trackers) != len(hosts)
            else f"{against} records {len(old.wrappers)} wrappers, but {len(wrappers)} were given."
        )

    outcomes = _run("branch", [[each.adapter_fits, each.off_equals_stock] for each in hosts])
    outcomes += _run("wrapper", [[each.engine_agrees_with_eager, each.runs_repeat] for each in wrappers])
    outcomes += _run("branch", [[each.host_unchanged] for each in hosts])
    if old:
        outcomes += _compare(old, hosts, wrappers)
    if footage or (old and old.dataset):
        outcomes.append(outcome_of("AUC on the dataset", footage.compare if footage else _no_dataset))
    if record and not failed(outcomes):
        records = [each.record for each in hosts], [each.record for each in wrappers]
        Baseline(*records, footage.record if footage else None).write(record)
    return outcomes


def assert_checks_pass(*trackers: Any, **arguments: Any) -> None:
    """`run_checks` as one call for a test: it raises AssertionError with each failure."""
    if failures := failed(run_checks(*trackers, **arguments)):
        raise AssertionError("\n".join(map(str, failures)))


def _wrapped(trackers: Several[Any], options: dict[str, Any]) -> list[Any]:
    if not trackers:
        raise InputError("There is nothing to check. Pass a tracker, a wrapper or a Setup.")
    built = [each.with_options().build() if isinstance(each, Setup) else each for each in trackers]
    if len(built) > 1 and not any(isinstance(each, Wrapper) for each in built):
        return [TripletWrapper(MultiBranchWrapper(built), options)]
    return [
        rewrapped(each, **options) if isinstance(each, Wrapper) else TripletWrapper(each, options)
        for each in built
    ]


def _footage_check(
    setup: Setup | None,
    dataset: PathLike | list[Sequence],
    anchors: int | None,
    jobs: int,
    old: Baseline | None,
) -> FootageCheck:
    if setup is None:
        raise InputError('To check on a dataset, pass a Setup, such as Setup.from_file("tracker.toml").')
    if old and not old.dataset:
        raise InputError("The baseline was recorded without a dataset. Record it again with this one.")
    sequences = dataset if isinstance(dataset, list) else read_dataset(dataset)
    return FootageCheck(setup, sequences, anchors, jobs, old.dataset if old else None)


def _compare(old: Baseline, hosts: list[HostChecks], wrappers: list[WrapperChecks]) -> list[Outcome]:
    """The hosts come first, because a change in one explains a change in its wrapper."""
    pairs = list(zip(hosts, old.trackers, strict=True))
    outcomes = _run("branch", [[partial(each.matches_baseline, record)] for each, record in pairs])
    if not old.wrappers:
        owners = [each for each in wrappers for _ in hosts_of(each.wrapper)]
        return outcomes + _run(
            "branch",
            [
                [partial(owner.wrapper_keeps_its_overlap, *pair)]
                for owner, pair in zip(owners, pairs, strict=True)
            ],
        )
    host_changed = bool(failed(outcomes))
    comparisons: list[list[Check]] = [
        [
            partial(each.options_match_baseline, record),
            partial(each.defaults_match_baseline, record),
            partial(each.wrapper_matches_baseline, record, host_changed),
        ]
        for each, record in zip(wrappers, old.wrappers, strict=True)
    ]
    return outcomes + _run("wrapper", comparisons)


def _run(subject: str, groups: Several[Several[Check]]) -> list[Outcome]:
    """There is a group of checks for each branch or wrapper. A check is named after its method."""
    return [
        outcome_of(prefix + getattr(check, "func", check).__name__.replace("_", " "), check)
        for index, group in enumerate(groups)
        for prefix in [f"{subject} {index}: " if len(groups) > 1 else ""]
        for check in group
    ]


def _no_dataset() -> None:
    raise Skipped("The baseline records a dataset, but none was given.")

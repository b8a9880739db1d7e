"""Checks of a wrapper as a whole: its engine, its options and what it does."""

import copy
import json
from dataclasses import asdict
from functools import cached_property
from typing import Any

import torch

from ...boxes import Array
from ...driver import Driver
from ...engines.runner import disagreement, tensors_in, tolerance
from ...hosting.modes import tracking_modes
from ...locators.host import HostLocator
from ...wrappers import MultiBranchWrapper, TripletWrapper
from ..fingerprints import OWN_SOURCE
from . import scenes
from .baseline import Record, changed_since, changes, versions
from .host_checks import HostChecks, expect_kept, expect_same, mean_iou, short_clip, track
from .outcomes import Failed, Skipped, expect

_SELECTION = "selection."


def hosts_of(wrapper: Any) -> list[Any]:
    return list(wrapper._session.recipe.hosts)


def rewrapped(wrapper: Any, **options: Any) -> Any:
    """A twin of `wrapper`, with `options` on top of its own."""
    if not options:
        return copy.deepcopy(wrapper)
    inner = wrapper if isinstance(wrapper, MultiBranchWrapper) else wrapper.unwrapped
    recipe = wrapper._session.recipe
    return TripletWrapper(inner, {**recipe.options, **options}, Driver(wrapper).adapter.cfg, recipe.parts)


def resolved_options(wrapper: Any) -> dict[str, Any]:
    """Every option's value, as JSON stores it. A function, such as a user's rule, is stored by name."""

    def storable(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        return getattr(value, "__qualname__", type(value).__qualname__)

    session = wrapper._session
    selection = asdict(session.recipe.selection) if session.recipe.selection else {}
    options = {**wrapper.wrapper_options, **{_SELECTION + name: value for name, value in selection.items()}}
    # A profile counts by its numbers, since its path differs between machines.
    options["profile"] = ", ".join(dict.fromkeys(pipeline.profile.digest for pipeline in session.pipelines))
    options["parts"] = [type(part).__name__ for part in session.recipe.parts]
    del options["engine"]  # every engine must give the same results, which another check sees to
    return json.loads(json.dumps(options, default=storable))


class WrapperChecks:
    """`wrapper` is only read. Each check runs on a twin."""

    def __init__(self, wrapper: Any) -> None:
        self.wrapper = wrapper

    def engine_agrees_with_eager(self) -> str:
        compiled, eager = (
            rewrapped(self.wrapper, **engine)._session.locators
            for engine in ({}, {"engine": "eager", "precision": "fp32"})
        )
        notes, (frames, truth) = [], short_clip()
        for branch, reference in zip(compiled, eager, strict=True):
            worst = max(
                disagreement(*(_outputs(each, frames[0], frame, box) for each in (reference, branch)))
                for frame, box in zip(frames[::4], truth[::4], strict=True)
            )
            runner = branch.network.main_runner
            if runner.engine != "eager":
                # Twice the allowance of one step, because the template's rounding adds to the search's.
                allowed = 2 * tolerance(runner.engine, runner.precision)
                expect(worst <= allowed, f"The outputs of {branch.name} differ by {worst:.2%}.")
                notes.append(f"{runner.engine} {runner.precision}, within {worst:.0e}")
        if not notes:
            raise Skipped(f"Nothing was compiled: {runner.reason or 'the eager engine was asked for'}.")
        return "; ".join(notes)

    def runs_repeat(self) -> None:
        twin = rewrapped(self.wrapper)
        expect_same(track(twin), track(twin))

    def options_match_baseline(self, old: Record) -> None:
        theirs = self._option_changes(old)[0]
        expect(not theirs, f"Your options changed: {'; '.join(theirs)}.")

    def defaults_match_baseline(self, old: Record) -> str | None:
        if ours := self._option_changes(old)[1]:
            raise Failed(
                f"{_release(old)} changed its defaults: {'; '.join(ours)}. "
                "Record the baseline again to accept them, or set these options to their old values."
            )
        added, removed = self._options.keys() - old["options"], old["options"].keys() - self._options
        notes = [
            f"{verb} {', '.join(names)}"
            for verb, found in (("added", added), ("removed", removed))
            if (names := sorted(name for name in found if not name.startswith(_SELECTION)))
        ]
        return f"{_release(old)} {' and '.join(notes)}" if notes else None

    def wrapper_matches_baseline(self, old: Record, host_changed: bool) -> None:
        new = self.record
        theirs, ours = self._option_changes(old)
        causes = {"the host": host_changed, "your options": theirs, "the defaults of siam-plugins": ours}
        named = [cause for cause, changed in causes.items() if changed]
        # With a known cause another check has failed already, so there is no need to rule rounding out.
        noise = None if named else scenes.noise_between(old["arithmetic"], new["arithmetic"])
        difference = scenes.first_difference(old["scenes"], new["scenes"], rewrapped(self.wrapper), noise)
        if not difference:
            return
        if named:
            cause = f"This follows from the change in {' and '.join(named)}."
        elif old["source"] != new["source"]:
            cause = (
                f"The host and the options are as recorded, so {_release(old)} changed its own algorithm. "
                "Record the baseline again to accept that."
            )
        else:
            cause = "The options and the code of siam-plugins are as recorded."
        facts = (changes(old[part], new[part]) for part in ("versions", "arithmetic"))
        raise Failed(f"{difference} {cause}{changed_since(*facts)}")

    def wrapper_keeps_its_overlap(self, host: HostChecks, old: Record) -> str:
        """All that a baseline of format 1 says about a wrapper is its mean IoU with each host alone."""
        alone = TripletWrapper(host.tracker, self.wrapper._session.recipe.options)
        expect_kept(old, "wrapped mean IoU", mean_iou(alone))
        return "This baseline does not hold the wrapper's options and results. Record it again to add them."

    @cached_property
    def record(self) -> Record:
        twin = rewrapped(self.wrapper)
        results = scenes.record(twin)
        return {
            "versions": versions(),
            "source": OWN_SOURCE,
            "arithmetic": scenes.arithmetic(twin),
            "options": self._options,
            "defaults": self._defaults,
            "scenes": results,
        }

    @cached_property
    def _options(self) -> dict[str, Any]:
        return resolved_options(self.wrapper)

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        """What the options would be if only the presets had been chosen."""
        hosts, selection = hosts_of(self.wrapper), self._options.get(f"{_SELECTION}preset")
        inner = MultiBranchWrapper(hosts, preset=selection) if selection else hosts[0]
        return resolved_options(TripletWrapper(inner, preset=self._options["preset"]))

    def _option_changes(self, old: Record) -> tuple[list[str], list[str]]:
        """Those that the user made, and those that came with our defaults."""
        options, defaults = self._options, self._defaults
        # The user may have set an option that is new, or have had to give up one that is gone.
        before = {name: defaults[name] for name in options} | old["options"]
        theirs, ours = [], []
        for name, text in changes(before, options).items():
            preset = f"{_SELECTION}preset" if name.startswith(_SELECTION) else "preset"
            by_default = before[name] == old["defaults"].get(name) and options[name] == defaults[name]
            if by_default and before[preset] == options[preset]:
                ours.append(text)
            elif name == preset or not by_default:  # what another preset brings along goes without saying
                theirs.append(text)
        return theirs, ours


def _release(old: Record) -> str:
    was, now = old["versions"]["siam-plugins"], versions()["siam-plugins"]
    return f"siam-plugins ({was} -> {now})" if was != now else f"siam-plugins (another build of {now})"


def _outputs(locator: HostLocator, first: Array, frame: Array, box: Array) -> list[torch.Tensor]:
    """The network's outputs for one frame, searched from the true box."""
    seen: list[torch.Tensor] = []

    def respond(search: Any, template: Any) -> Any:
        outputs = locator.network.search(search, template, template)
        seen.extend(tensor.clone() for tensor in tensors_in(outputs))
        return outputs["maps"]

    with tracking_modes([locator.copy]):
        locator.init(first, box)
        locator.run_host(frame, respond, None)
    return seen

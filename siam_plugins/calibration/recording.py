"""Running a wrapper over labelled frames, and keeping what its models were shown."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..boxes import Array
from ..driver import Driver
from ..status import Status
from ..tracking.observation import Observation
from ..tracking.part import Context, Part
from ..wrappers import TripletWrapper


@dataclass
class Recording:
    """One run. Every list and array has an entry for each frame after the first.

    Attributes:
        clip: the name of the sequence. Each sequence weighs the same in a fit, however many runs it has.
        truth: (frames, 4), NaN where the target is absent or not labelled.
        absent: (frames,), where it is known to be absent.
        host_boxes: the boxes that the host itself gave.
        observations: the values of each frame's observation, or None if nothing was measured.
    """

    clip: str
    truth: Array
    absent: Array
    statuses: list[Status] = field(default_factory=list)
    host_boxes: list[Array] = field(default_factory=list)
    observations: list[dict[str, Any] | None] = field(default_factory=list)


class _Recorder(Part):
    def __init__(self) -> None:
        self.latest: Observation | None = None

    def learn(self, context: Context, observation: Observation) -> None:
        self.latest = observation


def record(
    host: Any, options: Mapping[str, Any], clip: str, frames: Iterable[Array], truth: Array, absent: Array
) -> Recording:
    """Wrap a stock `host` and track BGR `frames` from the first box of `truth`."""
    recorder = _Recorder()
    driver = Driver(TripletWrapper(host, options, parts=[recorder]))
    recording = Recording(clip, truth[1:], absent[1:])
    for index, frame in enumerate(frames):
        if index == 0:
            driver.init(frame, truth[0])
            continue
        box, seen, recorder.latest = driver.update(frame), recorder.latest, None
        recording.statuses.append(driver.tracker.status)
        recording.host_boxes.append(driver.adapter.read_result(seen.result)[0] if seen else box)
        names = ("pose", "cues", "proposals", "dispute", "jumped")
        recording.observations.append({name: getattr(seen, name) for name in names} if seen else None)
    return recording

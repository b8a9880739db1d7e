"""Follows one target with one branch."""

from dataclasses import dataclass
from typing import Any

from ..boxes import Array
from ..hosting.adapter import Maps, Template
from ..status import State, Status
from .branch import Branch, Call


@dataclass
class Sighting:
    result: Any
    box: Array
    pose: Array
    first: Array
    confidence: float


class Follower:
    def __init__(self, branch: Branch) -> None:
        self.branch = branch

    def start(self, frame: Array | None) -> None:
        self.recent = self.branch.adapter.get_template() if self.branch.options.uses_recent_template else None

    def step(self, frame: Array, call: Call | None) -> Any:
        def respond(search: Any, template: Template) -> Maps:
            return self.branch.search(search, [template] if self.recent is None else [template, self.recent])["maps"]

        result = self.branch.step(frame, call, respond)
        if self.recent is not None and not self.branch.adapter.searching:
            self.recent = self.branch.crop_template(frame)
        self.status = Status(tuple(self.branch.adapter.read_result(result)[0]), 1.0, State.TRACKING, self.branch.name)
        return result

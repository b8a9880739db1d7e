"""The Triplet paper's second template, taken from recent frames. The first template never changes."""

from dataclasses import dataclass

from ..observation import Observation
from ..option import option
from ..part import Context, Part


@dataclass(frozen=True)
class RecentTemplate(Part):
    """Keeps a running average of templates. At a rate of 1, that is the paper's previous frame.

    The locator fuses the two templates' responses, inside the compiled network.
    """

    weight: float = option(
        0.0, "How much the recent template's classification map counts.", (0, 10), search=(0, 0.6)
    )
    centerness_weight: float = option(
        0.0, "How much the recent template's centerness map counts.", (0, 10), head="logit"
    )
    regression_share: float = option(
        0.0, "The recent template's share in the box that the head fits.", (0, 1), head="logit"
    )
    normalise: bool = option(False, "Divide fused maps by 1 + weight, so that scores keep their scale.")
    refresh: int = option(1, "The number of frames between two recent templates.", (1, 1000))
    memory_rate: float = option(1.0, "How much of the recent template each new one replaces.", (0, 1))
    anchor: float = option(0.0, "The first template's share in the recent one.", (0, 1), search=(0.3, 0.9))
    gated: bool = option(False, "Take templates only from frames whose box is trusted.")

    @property
    def enabled(self) -> bool:
        return bool(self.weight or self.centerness_weight or self.regression_share)

    def start(self, context: Context, observation: Observation) -> None:
        memory = context.memory(self)
        memory.average, memory.frame = context.target.first_template, 0

    def learn(self, context: Context, observation: Observation) -> None:
        due = context.target.frames - context.memory(self).frame >= self.refresh
        if (due or context.given) and (context.trusted or not self.gated) and not context.locator.searching:
            self.take_template(context)
            context.memory(self).frame = context.target.frames

    def take_template(self, context: Context) -> None:
        """Learn from what is at the host's current pose."""
        memory, locator = context.memory(self), context.locator
        memory.average = locator.blend(memory.average, locator.embed(context.frame), self.memory_rate)
        context.target.recent_template = locator.blend(memory.average, locator.get_template(), self.anchor)

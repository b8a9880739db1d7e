"""The two papers' training schedules."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """SGD with momentum, at a rate that falls exponentially from `rate` to `last_rate`.

    Attributes:
        pairs: drawn in each epoch.
        frozen_epochs: during which the first three convolutions do not learn.
    """

    epochs: int
    rate: float
    last_rate: float
    pairs: int = 50_000
    batch: int = 8
    frozen_epochs: int = 0

    def rate_at(self, epoch: int) -> float:
        return self.rate * (self.last_rate / self.rate) ** (epoch / max(self.epochs - 1, 1))


SCHEDULES = {
    "mbst": Schedule(epochs=50, rate=1e-2, last_rate=1e-2 * 0.869**49),
    "triplet": Schedule(epochs=50, rate=1e-3, last_rate=1e-5, frozen_epochs=20),
}
CONTEXT = Schedule(epochs=10, rate=1e-5, last_rate=1e-5, pairs=5_000)

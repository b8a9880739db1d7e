"""Measuring trackers on labelled sequences, and checking that an upgrade changed nothing."""

from ..setups import HostSpec, Setup
from .datasets import Sequence, read_dataset
from .results import Evaluation
from .runner import evaluate

__all__ = ["Evaluation", "HostSpec", "Sequence", "Setup", "evaluate", "read_dataset"]

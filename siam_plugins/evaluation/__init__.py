"""Measuring trackers on labelled sequences, and checking that an upgrade changed nothing."""

from ..setups import HostSpec, Setup
from .checks import assert_checks_pass, run_checks
from .datasets import read_dataset
from .results import Evaluation
from .runner import evaluate
from .sequences import Segment, Sequence

__all__ = [
    "Evaluation",
    "HostSpec",
    "Segment",
    "Sequence",
    "Setup",
    "assert_checks_pass",
    "evaluate",
    "read_dataset",
    "run_checks",
]

"""Fitting a profile: record cues on labelled footage, then fit linear models to them."""

from .calibrating import calibrate
from .fitting import fit
from .recording import Recording, record

__all__ = ["Recording", "calibrate", "fit", "record"]

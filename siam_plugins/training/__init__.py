"""Training MBST's branches: a general SiamFC, and a fine-tuned copy for each cluster of videos."""

from .pipeline import train
from .schedules import SCHEDULES, Schedule

__all__ = ["SCHEDULES", "Schedule", "train"]

"""Engines compile pure tensor functions. They know nothing of trackers."""

from .runner import ENGINES, PRECISIONS, Runner

__all__ = ["ENGINES", "PRECISIONS", "Runner"]

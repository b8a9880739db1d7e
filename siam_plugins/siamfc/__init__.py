"""The built-in SiamFC tracker, its backbones and its training."""

from .tracker import Settings, SiamFC

__all__ = ["Settings", "SiamFC"]

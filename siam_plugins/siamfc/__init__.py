"""The built-in SiamFC tracker and its backbones."""

from .tracker import Settings, SiamFC

__all__ = ["Settings", "SiamFC"]

"""Streaming BGR frames from a video, a folder of images or a camera, and writing videos."""

from .folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES, files_in, footage_in, natural_order, open_source
from .reader import Video
from .sources import Camera, Footage, Frame, Images, read_ahead, read_image
from .writer import VIDEO, VideoWriter

__all__ = [
    "IMAGE_SUFFIXES",
    "VIDEO",
    "VIDEO_SUFFIXES",
    "Camera",
    "Footage",
    "Frame",
    "Images",
    "Video",
    "VideoWriter",
    "files_in",
    "footage_in",
    "natural_order",
    "open_source",
    "read_ahead",
    "read_image",
]

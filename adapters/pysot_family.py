"""What pysot and the trackers forked from it have in common."""

import functools
from typing import Any, ClassVar

import cv2
import numpy as np
import torch

from siam_plugins.boxes import Array, context_side
from siam_plugins.checkpoints import load_weights
from siam_plugins.errors import InputError, require
from siam_plugins.files import PathLike, read_text
from siam_plugins.hosting.adapter import Tap, has, method_global
from siam_plugins.hosting.box_coding import BoxCoding
from siam_plugins.hosting.checkout import Checkout
from siam_plugins.hosting.local_crop import local_crop
from siam_plugins.hosting.model_seam import ModelSeamAdapter
from siam_plugins.hosting.private import Substitutes, subclass
from siam_plugins.hosting.repairs import LegacyTorch


class DictResultAdapter(ModelSeamAdapter):
    """Hosts that keep `center_pos` and `size`, and return a dict with `bbox`."""

    has_score: ClassVar[bool] = True
    target_fields: ClassVar[tuple[str, ...]] = ("center_pos", "size", "channel_average", "longterm_state")

    @property
    def initialised(self) -> bool:
        return hasattr(self.host, "center_pos")

    def get_pose(self) -> Array:
        return np.array([*self.host.center_pos, *self.host.size], dtype=float)

    def set_pose(self, pose: Array) -> None:
        self.host.center_pos, self.host.size = pose[:2].copy(), pose[2:].copy()

    def read_result(self, result: Any) -> tuple[Array, float | None]:
        return np.array(result["bbox"], dtype=float), result.get("best_score")

    def make_result(self, box: Array, score: float, frame: Array, like: Any = None) -> Any:
        others = like or ({"best_score": np.float32(score)} if self.has_score else {})
        result = {"bbox": None, **others} | {"bbox": list(box)}
        return result | _moved_outline(like, box) if like and "polygon" in like else result


class PysotFamilyAdapter(DictResultAdapter):
    """A variant names its head and says where its classes are."""

    head_attribute: ClassVar[str]
    package: ClassVar[str] = "pysot"
    subfolder: ClassVar[str] = ""
    tracker_class: ClassVar[str]
    """Module and class below `package`, such as "tracker.siamban_tracker:SiamBANTracker"."""
    model_module: ClassVar[str] = "models.model_builder"
    stride_setting: ClassVar[str] = "POINT"
    """The section of `cfg` that holds STRIDE."""
    fits_distances: ClassVar[bool] = False
    """Whether its "loc" map holds each cell's distances to the box's four sides, in pixels of the crop."""

    def __init__(self, host: Any) -> None:
        super().__init__(host)
        self.cfg = method_global(host, "cfg")

    @classmethod
    def matches(cls, host: Any) -> bool:
        calls = ("get_subwindow", "init", "track", "model.template", "model.track")
        return has(host, *calls, f"model.{cls.head_attribute}") and has(method_global(host, "cfg"), "TRACK")

    @property
    def cell_size(self) -> float:
        return float(self.cfg[self.stride_setting].STRIDE * self.template_side / self.cfg.TRACK.EXEMPLAR_SIZE)

    def settings(self) -> dict[str, str]:
        sections = {
            name: self.cfg[name] for name in ("TRACK", "ANCHOR", "POINT", "HP_SEARCH") if name in self.cfg
        }
        return {f"{name}.{key}": str(value) for name, part in sections.items() for key, value in part.items()}

    @property
    def template_side(self) -> float:
        return context_side(self.host.size, self.cfg.TRACK.CONTEXT_AMOUNT)

    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        snapshot = (self.cfg if cfg is None else cfg).clone()
        snapshot.defrost()
        snapshot.CUDA = False  # crops stay on the CPU until an engine moves them
        substitutes.add(self.cfg, snapshot)
        self.cfg = snapshot
        super().connect(tap, substitutes, cfg)
        type(self.host).get_subwindow = staticmethod(local_crop(self.host.get_subwindow, side_at=3))

    def template_inputs(self, frame: Array) -> tuple[Any, ...]:
        host, size = self.host, self.cfg.TRACK.EXEMPLAR_SIZE
        return (
            host.get_subwindow(frame, host.center_pos, size, round(self.template_side), host.channel_average),
        )

    def search_inputs(self, frame: Array, pose: Array) -> tuple[Any, ...]:
        host, track = self.host, self.cfg.TRACK
        side = context_side(pose[2:], track.CONTEXT_AMOUNT) * (track.INSTANCE_SIZE / track.EXEMPLAR_SIZE)
        return (host.get_subwindow(frame, pose[:2], track.INSTANCE_SIZE, round(side), host.channel_average),)

    @property
    def box_coding(self) -> BoxCoding | None:
        return BoxCoding(self.cfg[self.stride_setting].STRIDE) if self.fits_distances else None

    @classmethod
    def load(
        cls, repo: PathLike | None, config: PathLike | None, weights: PathLike | None, device: torch.device
    ) -> Any:
        module = cls.tracker_class.partition(":")[0]
        checkout = Checkout(repo, f"{cls.package}/{module.replace('.', '/')}.py", cls.subfolder)
        cfg = checkout.module(f"{cls.package}.core.config").cfg
        cls.configure(cfg, config)
        cfg.CUDA = device.type != "cpu"
        with LegacyTorch(device):
            model = cls.build_model(checkout, weights)
        if weights is not None:
            load_weights(model, weights)
        host = cls.build_tracker(checkout, model.to(device).eval(), cfg)
        # Upstream moves its crops with a bare `.cuda()`, which means the default GPU and no other device.
        elsewhere = device.type != "cpu" and device != torch.device("cuda")
        return with_legacy_torch(host, device) if cls.needs_legacy_torch or elsewhere else host

    @classmethod
    def configure(cls, cfg: Any, config: PathLike | None) -> None:
        if config is None:
            raise InputError(f"The tracker {cls.name!r} needs `config`: one of the checkout's YAML files.")
        text = read_text(config, "config")
        try:
            settings = require("yacs.config", "upstreams").CfgNode.load_cfg(text)
            if "BACKBONE" not in settings:
                raise KeyError("it has no BACKBONE section")
            cls.mend_config(settings)
            cfg.merge_from_other_cfg(settings)
        except Exception as error:  # yaml and yacs raise assertions and several unrelated types
            raise InputError(f"{config} is not a config of {cls.name}: {error}") from error

    @classmethod
    def mend_config(cls, settings: Any) -> None:
        """Adjust a config file that the upstream ships but cannot read."""

    @classmethod
    def build_model(cls, checkout: Checkout, weights: PathLike | None) -> Any:
        return checkout.module(f"{cls.package}.{cls.model_module}").ModelBuilder()

    @classmethod
    def build_tracker(cls, checkout: Checkout, model: Any, cfg: Any) -> Any:
        module, _, name = cls.tracker_class.partition(":")
        return getattr(checkout.module(f"{cls.package}.{module}"), name)(model)


def _moved_outline(result: dict[str, Any], box: Array) -> dict[str, Any]:
    """A result's polygon and mask, moved and stretched as its own box would have to be to become `box`."""
    old = np.array(result["bbox"], dtype=float)
    stretch = box[2:] / old[2:]
    shift = box[:2] - stretch * old[:2]
    if not np.isfinite([stretch, shift]).all():
        return {}
    moved = {"polygon": (np.reshape(result["polygon"], (-1, 2)) * stretch + shift).ravel().tolist()}
    if (mask := result.get("mask")) is not None:
        # Outside the picture is background, which a mask of logits marks with its lowest value.
        transform = np.column_stack([np.diag(stretch), shift])
        moved["mask"] = cv2.warpAffine(mask, transform, mask.shape[::-1], borderValue=(float(mask.min()),))
    return moved


def with_legacy_torch(host: Any, device: torch.device, methods: tuple[str, ...] = ("init", "track")) -> Any:
    """Make a freshly built host run its methods under `LegacyTorch`."""

    def repaired(method: Any) -> Any:
        @functools.wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            with LegacyTorch(device):
                return method(*args, **kwargs)

        return call

    host.__class__ = subclass(type(host), **{name: repaired(getattr(type(host), name)) for name in methods})
    return host

"""A tiny pysot-style tracker of our own, for tests that must run without checkouts or weight files.

Its weights are set by hand. The backbone measures colours, and the head compares them with the template by
normalised correlation. That is enough to follow the rendered clip. The boxes that it fits are square.
"""

import copy

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


class Config(dict):
    """The part of yacs's `CfgNode` that trackers and adapters use."""

    __setattr__ = dict.__setitem__

    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def clone(self):
        return copy.deepcopy(self)

    def defrost(self):
        """It is never frozen."""


cfg = Config(
    CUDA=False,
    POINT=Config(STRIDE=8),
    TRACK=Config(EXEMPLAR_SIZE=127, INSTANCE_SIZE=255, CONTEXT_AMOUNT=0.5, WINDOW_INFLUENCE=0.3, LR=0.4),
)

TEMPLATE_CELLS, KERNEL_CELLS, RESPONSE_CELLS = 15, 11, 21
ZOOMS = (1 / 1.15, 1.0, 1.15)


def backbone(colour):
    """BGR pixels to eight channels at stride 4: bright, dark, and three pairs of opposite colours."""
    opposites = torch.tensor([(1 / 3, 1 / 3, 1 / 3), (0, -1, 1), (-1, 0.5, 0.5), (-0.5, 1, -0.5)])
    opposites[1:] *= colour
    measure = nn.Conv2d(3, 8, 7, stride=4)
    measure.weight.data = torch.cat([opposites, -opposites])[..., None, None].repeat(1, 1, 7, 7) / (49 * 128)
    measure.bias.data = torch.tensor([-1.0, 0, 0, 0, 1, 0, 0, 0])  # mid-grey gives zero in every channel
    return nn.Sequential(measure, nn.BatchNorm2d(8), nn.ReLU())


def neck():
    """Blurs each channel, down to stride 8."""
    pool, blur = nn.Conv2d(8, 8, 3, stride=2, bias=False), torch.tensor([0.25, 0.5, 0.25])
    pool.weight.data = torch.eye(8)[..., None, None] * torch.outer(blur, blur)
    return pool


class Head(nn.Module):
    """Gives (1, 2, 21, 21) logits, background first, and (1, 4, 21, 21) distances to the box's sides."""

    def __init__(self):
        super().__init__()
        # Each matrix samples the template's rows or columns as if the target had grown by one zoom.
        offsets = torch.arange(KERNEL_CELLS) - KERNEL_CELLS // 2
        places = offsets / torch.tensor(ZOOMS)[:, None] + TEMPLATE_CELLS // 2
        self.register_buffer("zoom", (1 - (places[..., None] - torch.arange(TEMPLATE_CELLS)).abs()).relu())

        self.cls = nn.Conv2d(len(ZOOMS), 2, 1)
        self.cls.weight.data = torch.tensor([(0.0, -5, 0), (0, 7, 0)])[..., None, None]
        self.cls.bias.data = torch.tensor([3.0, -4.2])

        # The slope of the correlation says where the peak is between cells. The zooms say how large it is.
        self.loc = nn.Conv2d(len(ZOOMS), 4, 3, padding=1)
        self.loc.weight.data.zero_()
        across = torch.tensor([(0, 0, 0), (-14.0, 0, 14), (0, 0, 0)])
        self.loc.weight.data[:, 1] = torch.stack([-across, -across.T, across, across.T])
        self.loc.weight.data[:, :, 1, 1] += torch.tensor([-30.0, 0, 30])
        self.loc.bias.data.fill_(cfg.TRACK.EXEMPLAR_SIZE / 4)

    def forward(self, zf, xf):
        kernels = self.zoom[:, None] @ zf @ self.zoom[:, None].transpose(2, 3)
        kernels = kernels - kernels.mean((2, 3), keepdim=True)
        kernels = kernels / (kernels.square().sum((1, 2, 3), keepdim=True) + 0.05).sqrt()
        mean, power = (F.avg_pool2d(each, KERNEL_CELLS, 1) for each in (xf, xf.square()))
        spread = ((power - mean.square()).sum(1, keepdim=True) + 2e-3).sqrt() * KERNEL_CELLS
        correlation = F.conv2d(xf, kernels) / spread
        return self.cls(correlation), self.loc(correlation).clamp(min=1)


class Model(nn.Module):
    def __init__(self, colour=1.0):
        super().__init__()
        self.backbone, self.neck, self.head = backbone(colour), neck(), Head()

    def template(self, z):
        self.zf = self.neck(self.backbone(z))

    def track(self, x):
        cls, loc = self.head(self.zf, self.neck(self.backbone(x)))
        return {"cls": cls, "loc": loc}


class ToyTracker:
    def __init__(self, model):
        self.model = model.eval()
        self.window = np.outer(*[np.hanning(RESPONSE_CELLS)] * 2)

    def get_subwindow(self, im, pos, model_sz, original_sz, avg_chans):
        """(1, 3, model_sz, model_sz): the square of `original_sz` pixels around `pos`."""
        corner = np.floor(pos - original_sz / 2).astype(int)
        start, end = (np.clip(each, 0, im.shape[1::-1]) for each in (corner, corner + original_sz))
        patch = np.full((original_sz, original_sz, 3), avg_chans.astype(np.uint8))
        (left, top), (right, bottom) = start - corner, end - corner
        patch[top:bottom, left:right] = im[start[1] : end[1], start[0] : end[0]]
        crop = torch.from_numpy(cv2.resize(patch, (model_sz, model_sz))).permute(2, 0, 1)[None].float()
        return crop.cuda() if cfg.CUDA else crop

    def template_side(self):
        return np.sqrt(np.prod(self.size + cfg.TRACK.CONTEXT_AMOUNT * self.size.sum()))

    def init(self, img, bbox):
        self.size = np.array(bbox[2:], dtype=float)
        self.center_pos = np.array(bbox[:2], dtype=float) + (self.size - 1) / 2
        self.channel_average = np.array(cv2.mean(img)[:3])
        side = round(self.template_side())
        self.model.template(
            self.get_subwindow(img, self.center_pos, cfg.TRACK.EXEMPLAR_SIZE, side, self.channel_average)
        )

    def track(self, img):
        scale = self.template_side() / cfg.TRACK.EXEMPLAR_SIZE
        side = round(scale * cfg.TRACK.INSTANCE_SIZE)
        outputs = self.model.track(
            self.get_subwindow(img, self.center_pos, cfg.TRACK.INSTANCE_SIZE, side, self.channel_average)
        )
        scores = outputs["cls"].softmax(1)[0, 1].detach().cpu().numpy()
        ranked = scores * (1 - cfg.TRACK.WINDOW_INFLUENCE) + self.window * cfg.TRACK.WINDOW_INFLUENCE
        row, column = np.unravel_index(ranked.argmax(), ranked.shape)
        before, after = outputs["loc"][0, :, row, column].detach().cpu().numpy().reshape(2, 2)

        cell = (np.array([column, row]) - RESPONSE_CELLS // 2) * cfg.POINT.STRIDE
        rate, frame_size = cfg.TRACK.LR * scores[row, column], img.shape[1::-1]
        self.center_pos = np.clip(self.center_pos + scale * (cell + (after - before) / 2), 0, frame_size)
        size = (1 - rate) * self.size + rate * scale * (before + after)
        self.size = np.maximum(np.minimum(size, frame_size), 10)
        return {"bbox": [*(self.center_pos - self.size / 2), *self.size], "best_score": scores[row, column]}


def build(colour=1.0):
    """A stock tracker. With less `colour` it goes more by brightness, which makes a different branch."""
    return ToyTracker(Model(colour))

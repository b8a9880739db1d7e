"""The PyTorch modes in which a frame is tracked, whatever modes the caller has set."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext

import torch

from .host_copy import HostCopy


@contextmanager
def tracking_modes(copies: Sequence[HostCopy]) -> Iterator[None]:
    """Eval mode, without autograd. The caller's modes come back even after an interrupt."""
    gradients = torch.is_grad_enabled()
    training = [layer for each in copies for layer in each.layers if layer.training]
    # The seam watches tensors for in-place changes, which tensors made in inference mode do not record.
    inference = torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext()
    try:
        with inference, ExitStack() as repairs:
            for layer in training:
                layer.training = False
            for each in copies:
                each.gradients = gradients
                repairs.enter_context(each.adapter.repairs())
            torch.set_grad_enabled(False)
            yield
    finally:
        torch.set_grad_enabled(gradients)
        for layer in training:
            layer.training = True

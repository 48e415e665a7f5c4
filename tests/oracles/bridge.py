"""Between PyTorch and NumPy, for dtypes that their own bridge lacks."""

import ml_dtypes
import torch


def to_numpy(tensor):
    assert isinstance(tensor, torch.Tensor)
    if tensor.dtype == torch.bfloat16:
        return tensor.detach().view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return (tensor.view(torch.uint8) if tensor.itemsize == 1 else tensor).detach().numpy()

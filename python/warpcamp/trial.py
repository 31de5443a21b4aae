"""A script that is known to be good, for `setup` and `doctor`."""

import importlib.util

if importlib.util.find_spec("torch"):
    import torch

    numbers = torch.arange(4.0).cuda()
    assert (numbers @ numbers).item() == 14, "an operator gives a wrong result"
if importlib.util.find_spec("triton"):
    import triton  # noqa: F401

"""A `cuda` device for a CPU build of PyTorch, which leaves that dispatch key free.

`native/` is what has to be C++: the allocators, the current device and stream, and views. `cuda`
supplies the bindings that the stock `torch.cuda` is written on. `operators` computes each operator
with PyTorch's CPU kernel, in the emulator's memory, and puts it on the timeline.
"""

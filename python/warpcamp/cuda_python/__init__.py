"""Adapters for cuda-python. The emulator runs PTX, so that is what its compilers are to give."""

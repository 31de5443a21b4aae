// PyTorch's CUDA build generates this. Nothing in it is needed.

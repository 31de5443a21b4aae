"""A thousand small steps, on a weight that starts at 1."""

from sums import bf16, fp32

for name, keep in [("FP32", fp32), ("BF16", bf16)]:
    weight = 1.0
    for _ in range(1000):
        weight = keep(weight - 3e-4)
    print(f"kept in {name}, it ends at {weight:.3f}")

"""What rounding to 4 bits does to a row of weights, of which one in 500 is large."""

import math
import random
from statistics import NormalDist


# ANCHOR: quantise
def round_trip(group: list[float]) -> list[float]:
    scale = max(group, key=abs) / -8
    codes = [min(round(weight / scale) + 8, 15) for weight in group]
    return [(code - 8) * scale for code in codes]
# ANCHOR_END: quantise


random.seed(1)
row = [NormalDist().inv_cdf(random.random()) * (1 if i % 500 else 10) for i in range(4096)]
print("group   bits a weight   error")
for size in [4096, 512, 128, 32]:
    rounded = [w for at in range(0, len(row), size) for w in round_trip(row[at : at + size])]
    error = math.dist(row, rounded) / math.hypot(*row)
    print(f"{size:5} {4 + 16 / size:15.2f} {error:7.0%}")

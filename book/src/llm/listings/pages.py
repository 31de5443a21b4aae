"""How many sequences fit in a KV cache of 180,000 tokens."""

import math
import random

POOL, LONGEST = 180_000, 8192

random.seed(1)
# Most are short, and a few are long.
lengths = [min(LONGEST, 50 + int(-700 * math.log(1 - random.random()))) for _ in range(1000)]

print("room is taken in    sequences   holding tokens")
for name, page in [("pieces of 8,192", LONGEST), ("pages of 256", 256), ("pages of 16", 16)]:
    count = taken = 0
    while (room := math.ceil(lengths[count] / page) * page) <= POOL - taken:
        taken += room
        count += 1
    print(f"{name:<19} {count:9} {sum(lengths[:count]) / taken:16.0%}")

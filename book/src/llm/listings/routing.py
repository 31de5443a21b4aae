"""Sorts six tokens' choices of two experts out of four, and cuts them into tiles."""

from itertools import accumulate

EXPERTS = 4
TOP = 2
TILE = 4

# ANCHOR: sort
choices = [1, 0, 1, 3, 3, 1, 0, 1, 1, 3, 3, 1]  # of pair = token * TOP + choice
counts = [choices.count(expert) for expert in range(EXPERTS)]
starts = [0, *accumulate(counts)]

order = [0] * len(choices)
places = starts.copy()
for pair, expert in enumerate(choices):
    order[places[expert]] = pair
    places[expert] += 1
# ANCHOR_END: sort

print("starts", starts)
print("order ", order)
for expert in range(EXPERTS):
    for first in range(starts[expert], starts[expert + 1], TILE):
        pairs = order[first : min(first + TILE, starts[expert + 1])]
        print(f"a tile of expert {expert} gathers tokens", [pair // TOP for pair in pairs])

"""The wavefronts that ldmatrix takes for one 8×8 matrix, in some layouts of a tile."""

from collections import Counter

# ANCHOR: layouts
# Where each keeps chunk c of row r, in units of 16 bytes.
LAYOUTS = {
    "rows of 128 bytes, plain": lambda r, c: 8 * r + c,
    "rows of 128 bytes, padded": lambda r, c: 9 * r + c,
    "rows of 128 bytes, c ^ (r % 8)": lambda r, c: 8 * r + (c ^ r % 8),
    "rows of 64 bytes, plain": lambda r, c: 4 * r + c,
    "rows of 64 bytes, c ^ (r % 4)": lambda r, c: 4 * r + (c ^ r % 4),
    "rows of 64 bytes, c ^ (r / 2 % 4)": lambda r, c: 4 * r + (c ^ r // 2 % 4),
}
for name, place in LAYOUTS.items():
    rows_in_each_four_banks = Counter(place(row, 0) % 8 for row in range(8))
    print(f"{name:35} {max(rows_in_each_four_banks.values())}")
# ANCHOR_END: layouts

"""The sum of 4,096 squares, in three ways."""

import random
import struct
from collections.abc import Callable


def fp32(value: float) -> float:
    return struct.unpack("f", struct.pack("f", value))[0]


# ANCHOR: round
def bf16(value: float) -> float:
    """The top half of an FP32, rounded to nearest, with ties to even."""
    (bits,) = struct.unpack("I", struct.pack("f", value))
    bits += 0x7FFF + (bits >> 16 & 1)
    return struct.unpack("f", struct.pack("I", bits & 0xFFFF0000))[0]
# ANCHOR_END: round


def in_turn(terms: list[float], keep: Callable[[float], float]) -> float:
    total = 0.0
    for term in terms:
        total = keep(total + term)
    return total


def pairwise(terms: list[float], keep: Callable[[float], float]) -> float:
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return keep(pairwise(terms[:half], keep) + pairwise(terms[half:], keep))


if __name__ == "__main__":
    random.seed(1)
    squares = [bf16(2 * random.random() - 1) ** 2 for _ in range(4096)]
    print(f"exactly           {sum(squares):9.3f}")
    print(f"in turn, in FP32  {in_turn(squares, fp32):9.3f}")
    print(f"in turn, in BF16  {in_turn(squares, bf16):9.3f}")
    print(f"pairwise, in BF16 {pairwise(squares, bf16):9.3f}")

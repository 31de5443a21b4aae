"""The least time for one pass of Llama 3 8B on an A100, in BF16."""

WEIGHTS = 7.5e9  # that a token is multiplied by
CACHE_BYTES = 131_072  # for each token of context
BYTES_PER_SECOND = 1382e9
FLOPS = 312e12


# ANCHOR: step
def step(tokens: int, cached: int) -> float:
    """One pass over `tokens` new tokens, which read `cached` tokens of KV cache in all."""
    memory = (2 * WEIGHTS + cached * CACHE_BYTES) / BYTES_PER_SECOND
    arithmetic = 2 * WEIGHTS * tokens / FLOPS
    return max(memory, arithmetic)
# ANCHOR_END: step


if __name__ == "__main__":
    print("                                       ms   tokens/s")
    for name, tokens, cached in [
        ("prefill of 2,000 tokens", 2000, 0),
        ("decode, 1 sequence", 1, 2000),
        ("decode, 8 sequences", 8, 8 * 2000),
        ("decode, 64 sequences", 64, 64 * 2000),
        ("decode, 64 short sequences", 64, 64 * 100),
    ]:
        seconds = step(tokens, cached)
        print(f"{name:<34} {1000 * seconds:6.1f} {tokens / seconds:10.0f}")

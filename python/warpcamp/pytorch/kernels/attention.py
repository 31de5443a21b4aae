"""The GPU's two fused forms of `scaled_dot_product_attention`, computed in FP32.

Their results are laid out as the GPU's are, which `torch.compile` relies on.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass
class _Attention:
    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    dropout: float
    is_causal: bool
    scale: float | None
    # For dropout, whose mask the backward pass must draw again.
    seed: int

    def __post_init__(self) -> None:
        self.sharing = self.query.size(1) // self.key.size(1)
        self.query = self.query.float()
        self.key = self._for_each_head(self.key.float())
        self.value = self._for_each_head(self.value.float())
        if self.bias is not None:
            self.bias = self.bias.float()
        self.factor = self.query.size(-1) ** -0.5 if self.scale is None else self.scale
        # The CPU has a fused kernel too, but not for all that the GPU's take.
        self.is_fused = self.dropout == 0 and self.value.size(-1) == self.key.size(-1)

    def _for_each_head(self, shared: Tensor) -> Tensor:
        return shared.repeat_interleave(self.sharing, dim=1) if self.sharing > 1 else shared

    def _weights(self) -> tuple[Tensor, Tensor, Tensor]:
        """With each row's log-sum-exp, and what dropout multiplies them by."""
        scores = self.query @ self.key.mT * self.factor
        if self.bias is not None:
            scores += self.bias
        if self.is_causal:
            is_later = scores.new_ones(scores.shape[-2:], dtype=torch.bool).triu(1)
            scores.masked_fill_(is_later, -math.inf)
        generator = torch.Generator().manual_seed(self.seed)
        kept = torch.empty_like(scores).bernoulli_(1 - self.dropout, generator=generator)
        if self.dropout < 1:
            kept /= 1 - self.dropout
        return torch.ops.aten._safe_softmax(scores, -1), scores.logsumexp(-1), kept

    def forward(self) -> tuple[Tensor, Tensor]:
        """The output, and each row's log-sum-exp."""
        if self.is_fused:
            inputs = self.query, self.key, self.value, 0.0, self.is_causal
            return torch._scaled_dot_product_flash_attention_for_cpu(
                *inputs, attn_mask=self.bias, scale=self.factor
            )
        weights, logsumexp, kept = self._weights()
        return (weights * kept) @ self.value, logsumexp

    def backward(self, grad: Tensor, output: Tensor, logsumexp: Tensor) -> list[Tensor]:
        """The gradients of the query, the key and the value."""
        grad = grad.float()
        if self.is_fused:
            logsumexp = logsumexp[..., : self.query.size(2)]
            inputs = grad, self.query, self.key, self.value, output.float(), logsumexp
            fused = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward
            of_query, of_key, of_value = fused(
                *inputs, 0.0, self.is_causal, attn_mask=self.bias, scale=self.factor
            )
        else:
            weights, _, kept = self._weights()
            of_weights = (grad @ self.value.mT) * kept
            of_scores = weights * (of_weights - (of_weights * weights).sum(-1, keepdim=True))
            of_query = of_scores @ self.key * self.factor
            of_key = of_scores.mT @ self.query * self.factor
            of_value = (weights * kept).mT @ grad
        if self.sharing > 1:
            of_key = of_key.unflatten(1, (-1, self.sharing)).sum(2)
            of_value = of_value.unflatten(1, (-1, self.sharing)).sum(2)
        return [of_query, of_key, of_value]


def _new_seed() -> int:
    return int(torch.randint(1 << 31, ()))


def _by_position(values: Tensor, dtype: torch.dtype) -> Tensor:
    """With a position's heads next to each other."""
    return values.transpose(1, 2).contiguous().to(dtype).transpose(1, 2)


def flash(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    seed = _new_seed()
    output, logsumexp = _Attention(
        query, key, value, None, dropout, is_causal, scale, seed
    ).forward()
    state = torch.tensor([seed, 0], dtype=torch.uint64)
    results = torch.empty_like(query).copy_(output), logsumexp.contiguous()
    lengths = None, None, query.size(2), key.size(2)
    return *results, *lengths, state, state[1].clone(), query.new_empty(0)


def flash_backward(*args: Any, scale: float | None = None) -> tuple[Tensor, ...]:
    grad, query, key, value, output, logsumexp, *_, dropout, is_causal, state, _ = args
    attention = _Attention(query, key, value, None, dropout, is_causal, scale, state[0].item())
    grads = zip([query, key, value], attention.backward(grad, output, logsumexp), strict=True)
    return tuple(torch.empty_like(like).copy_(values) for like, values in grads)


def efficient(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    wants_logsumexp: bool,
    dropout: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    seed = _new_seed()
    output, logsumexp = _Attention(
        query, key, value, bias, dropout, is_causal, scale, seed
    ).forward()
    # A GPU's has room for a multiple of 32 rows.
    logsumexp = torch.nn.functional.pad(logsumexp, (0, -query.size(2) % 32)).contiguous()
    if not wants_logsumexp:
        logsumexp = logsumexp[..., :0]
    return _by_position(output, query.dtype), logsumexp, torch.tensor(seed), torch.tensor(0)


def efficient_backward(*args: Any, scale: float | None = None) -> tuple[Tensor | None, ...]:
    grad, query, key, value, bias, output, logsumexp, seed, _, dropout, wanted, *rest = args
    if bias is not None and wanted[3]:
        raise NotImplementedError("warpcamp's fused attention has no gradient for its bias")
    attention = _Attention(query, key, value, bias, dropout, any(rest), scale, int(seed))
    grads = attention.backward(grad, output, logsumexp)
    return *(_by_position(values, query.dtype) for values in grads), None

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from warpcamp import data

VOCABULARY, WIDTH, HEADS, LAYERS = 128, 128, 4, 2
BATCH, LENGTH = 8, 64


def gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    is_later = torch.ones(LENGTH, LENGTH, dtype=torch.bool).triu(1).cuda()
    heads = []
    for q, k, v in zip(*(part.chunk(HEADS, -1) for part in (query, key, value)), strict=True):
        scores = q @ k.transpose(1, 2) / math.sqrt(WIDTH // HEADS)
        heads.append(scores.masked_fill(is_later, -math.inf).softmax(-1) @ v)
    return torch.cat(heads, -1)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.mix = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.mix(attention(*self.qkv(functional.layer_norm(x, [WIDTH])).chunk(3, -1)))
        return x + self.down(gelu(self.up(functional.layer_norm(x, [WIDTH]))))


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.empty(LENGTH, WIDTH))
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.Sequential(*(Layer() for _ in range(LAYERS)))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.layers(self.embedding(tokens) + self.positions)
        return self.head(functional.layer_norm(x, [WIDTH]))


def load(model: nn.Module) -> None:
    sizes = [parameter.numel() for parameter in model.parameters()]
    values = data.input("parameters", [sum(sizes)]).split(sizes)
    for parameter, part in zip(model.parameters(), values, strict=True):
        parameter.data.copy_(part.view_as(parameter))


with torch.device("cuda"):
    model = Transformer()
load(model)
optimiser = torch.optim.AdamW(model.parameters(), lr=2e-3, foreach=False)

# Each row has one token more than the model sees: the last one to predict.
steps = data.size("steps")
tokens = data.input("tokens", [steps + 1, BATCH, LENGTH + 1], torch.int32).long()
losses = []
for step in range(steps):
    batch = tokens[step].cuda()
    loss = functional.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    losses.append(loss.item())

with torch.no_grad():
    data.output("logits", model(tokens[steps, :1, :-1].cuda()))
data.output("losses", torch.tensor(losses))

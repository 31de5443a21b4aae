import torch
from torch import Tensor, nn
from torch.nn import functional

from warpcamp import data

VOCABULARY, WIDTH, HEADS, LAYERS = 128, 128, 4, 2
BATCH, LENGTH = 8, 64


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    heads = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in (query, key, value))
    mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
    return mixed.transpose(1, 2).flatten(2)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.mix = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.mix(attention(*self.qkv(functional.layer_norm(x, [WIDTH])).chunk(3, -1)))
        return x + self.down(functional.gelu(self.up(functional.layer_norm(x, [WIDTH]))))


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
optimiser = torch.optim.AdamW(model.parameters(), lr=2e-3, fused=True, capturable=True)
# A graph always reads the same addresses, so each batch is copied to here.
batch = torch.zeros(BATCH, LENGTH + 1, dtype=torch.long, device="cuda")


def train_step() -> Tensor:
    loss = functional.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.detach()


# The optimiser makes its state in its first step. If that were captured, each replay would zero it.
load(model)
train_step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = train_step()

# The warm-up was a real step, so undo it.
load(model)
for state in optimiser.state.values():
    for tensor in state.values():
        tensor.zero_()
steps = data.size("steps")
losses = torch.empty(steps, device="cuda")

# Each row has one token more than the model sees: the last one to predict.
tokens = data.input("tokens", [steps + 1, BATCH, LENGTH + 1], torch.int32).long().cuda()
for step in range(steps):
    batch.copy_(tokens[step])
    graph.replay()
    losses[step] = loss

with torch.no_grad():
    data.output("logits", model(tokens[steps, :1, :-1]))
data.output("losses", losses)

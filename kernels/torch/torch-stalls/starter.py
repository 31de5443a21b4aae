import torch
from torch import nn
from torch.utils.data import DataLoader

from warpcamp import data

BATCH, FEATURES, HIDDEN, CLASSES = 384, 256, 1536, 10
MAX_NORM = 0.5

torch.manual_seed(0)
with torch.device("cuda"):
    model = nn.Sequential(
        nn.Linear(FEATURES, HIDDEN),
        nn.ReLU(),
        nn.Linear(HIDDEN, HIDDEN),
        nn.ReLU(),
        nn.Linear(HIDDEN, CLASSES),
    )
optimiser = torch.optim.SGD(model.parameters(), lr=0.5)

loader = DataLoader(data.Samples(FEATURES), batch_size=BATCH)
losses = []
for features, labels in loader:
    features = features.cuda()
    labels = labels.cuda()

    is_labelled = labels >= 0
    loss = nn.functional.cross_entropy(model(features)[is_labelled], labels[is_labelled])
    optimiser.zero_grad()
    loss.backward()

    gradients = [parameter.grad for parameter in model.parameters()]
    norm = nn.utils.get_total_norm(gradients)
    if norm > MAX_NORM:
        torch._foreach_mul_(gradients, MAX_NORM / norm)
    optimiser.step()
    losses.append(loss.item())

data.output("losses", torch.tensor(losses))
data.output("weights", model[-1].weight)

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

# Workers read the next batches while the GPU is busy with this one.
loader = DataLoader(data.Samples(FEATURES), batch_size=BATCH, num_workers=4, pin_memory=True)
losses = []
for features, labels in loader:
    features = features.cuda(non_blocking=True)
    labels = labels.cuda(non_blocking=True)

    # Indexing with a mask would wait, to learn how many rows it keeps.
    loss = nn.functional.cross_entropy(model(features), labels, ignore_index=-1)
    optimiser.zero_grad()
    loss.backward()

    # It always multiplies, by a factor of at most 1, so the host never needs the norm.
    nn.utils.clip_grad_norm_(model.parameters(), MAX_NORM)
    optimiser.step()
    losses.append(loss.detach())

data.output("losses", torch.stack(losses))
data.output("weights", model[-1].weight)

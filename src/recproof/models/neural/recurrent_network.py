"""The network behind `gru`, and how it learns."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from recproof.arrays import Ints
from recproof.data.train import Train
from recproof.models.inputs.sequences import steps_back
from recproof.models.inputs.signals import event_weights
from recproof.models.neural.settings import Neural
from recproof.models.neural.training import Network

_NEGATIVES = 256

_DROPOUT = 0.2


class RecurrentNetwork(Network):
    """Predicts each next item in windows of a user's events, by a sampled softmax.

    Items are numbered by `Train.slots`, so those with no event share one vector.
    """

    def __init__(self, model: Neural, train: Train, length: int) -> None:
        super().__init__()
        sequences, width = train.history.sequences, len(train.touched) + 1
        self.items = train.slots[sequences.values].astype(np.int64)
        self.weights = event_weights(train.history)
        # Windows are cut from the newest event back, and each ends where the next begins.
        back = steps_back(sequences)
        before = sequences.lengths.repeat(sequences.lengths) - back - 1
        ends = np.flatnonzero((back % length == 0) & (before > 0))
        self.lengths = np.minimum(before[ends], length)
        self.firsts = ends - self.lengths
        count = int(model.validation * len(ends))
        held = np.random.default_rng(train.seed).permutation(len(ends)) < count
        self.training_sizes, self.validation_sizes = self.lengths * ~held, self.lengths * held
        chances = np.sqrt(np.append(train.popularity[train.touched], 0) + 1)
        self.chances = chances / chances.sum()
        self.vectors = nn.Parameter(0.1 * torch.randn(width, model.factors))
        self.offsets = nn.Parameter(torch.tensor(np.log(self.chances * width), dtype=torch.float32))
        self.cell = nn.GRU(model.factors, model.factors)

    def forward(self, rows: Ints, random: np.random.Generator) -> Tensor:
        lengths = self.lengths[rows]
        padded = torch.tensor(self.firsts[rows] + np.arange(lengths.max())[:, None])
        packed = pack_padded_sequence(padded, torch.tensor(lengths), enforce_sorted=False)
        events = packed.data.numpy()
        drawn = random.choice(len(self.chances), _NEGATIVES, p=self.chances)
        given, wanted = self.items[events], self.items[events + 1]
        vectors = functional.embedding(
            self.tensor(np.concatenate([given, wanted, drawn])), self.vectors
        )
        inputs, targets, others = torch.split(vectors, [len(events), len(events), _NEGATIVES])
        inputs = functional.dropout(inputs, _DROPOUT, self.training)
        states = self.cell(PackedSequence(inputs, packed.batch_sizes))[0].data
        right = (states * targets).sum(1) + self.offsets[self.tensor(wanted)]
        # Each drawn item stands for the inverse of its chance of being drawn.
        corrections = self.tensor(np.log(_NEGATIVES * self.chances[drawn]).astype(np.float32))
        wrong = torch.addmm(self.offsets[self.tensor(drawn)] - corrections, states, others.T)
        wrong = wrong.masked_fill(self.tensor(wanted[:, None] == drawn), -1e4)
        losses = functional.softplus(wrong.logsumexp(1) - right)
        return (losses * self.tensor(self.weights[events + 1] / self.weights.mean())).mean()

"""The network behind `ncf` and `deepfm`, and how it learns."""

import numpy as np
import torch
from scipy.sparse import csr_matrix, eye, hstack
from torch import Tensor, nn
from torch.nn import functional

from recproof.arrays import Floats, Ints
from recproof.data.features import Vocabulary
from recproof.data.train import Train
from recproof.models.base import Losses
from recproof.models.inputs.links import Links
from recproof.models.inputs.signals import held_out, strengths
from recproof.models.neural.towers import FIRST, SECOND, Towers, TwoSided, user_features
from recproof.models.neural.training import Network, train_network

_HIDDEN_SHARE = 0.4
_ID_DROPOUT = 0.3


def fit_towers(
    model: TwoSided, train: Train, people: Vocabulary, things: Vocabulary, shared: bool
) -> Towers:
    """With `shared`, the dot product and the layers read the same embeddings."""
    network, losses = train_network(
        model, lambda: TowerNetwork(model, train, people, things, shared), train.seed
    )
    return network.frozen(train, people, losses)


class Tower(nn.Module):
    """Embeds each field of one side: first the item ids, then each column of attributes."""

    def __init__(self, ids: int, vocabulary: Vocabulary, factors: int, shared: bool) -> None:
        super().__init__()
        self.fields = np.append(np.zeros(ids, np.int32), vocabulary.owners + 1)
        self.count, self.factors = len(vocabulary.columns) + 1, factors
        width = factors if shared else 2 * factors
        self.table = nn.Parameter(0.02 * torch.randn(len(self.fields), 1 + width))
        self.first = nn.Linear(self.count * factors, FIRST, bias=False)

    def forward(self, features: csr_matrix) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's vector, its offset, and its part of the first layer."""
        rows = np.arange(features.shape[0]).repeat(np.diff(features.indptr))
        bags = rows * self.count + self.fields[features.indices]
        starts = np.searchsorted(bags, np.arange(features.shape[0] * self.count))
        indices, offsets, values = (
            torch.tensor(part, device=self.table.device)
            for part in (features.indices.astype(np.int64), starts, features.data)
        )
        fields = functional.embedding_bag(
            indices, self.table, offsets, mode="sum", per_sample_weights=values
        ).view(features.shape[0], self.count, -1)
        shallow, deep = fields[..., 1 : 1 + self.factors], fields[..., -self.factors :]
        vector = shallow.sum(1)
        products = (vector.square().sum(1) - shallow.square().sum((1, 2))) / 2
        return vector, fields[..., 0].sum(1) + products, self.first(deep.flatten(1))

    def whole(self, features: csr_matrix) -> Floats:
        """`forward` as one array, in blocks to bound its memory."""
        blocks = (features[start : start + 4096] for start in range(0, features.shape[0], 4096))
        return np.vstack([torch.column_stack(self(block)).numpy() for block in blocks])


class TowerNetwork(Network):
    """Hides some of each user's items, and learns to tell them from random ones by the rest.

    The dot product has a loss of its own too, so that it can pick the candidates alone. Items
    are numbered by `Train.slots`, so those with no event share one id.
    """

    def __init__(
        self, model: TwoSided, train: Train, people: Vocabulary, things: Vocabulary, shared: bool
    ) -> None:
        super().__init__()
        self.model, self.width = model, len(train.touched) + 1
        pairs = strengths(train.history)
        held = held_out(train, pairs, model.validation)
        held &= not held.all()
        pairs = pairs.recoded(train.slots)
        self.known, self.held = (pairs.where(side).matrix(self.width) for side in (~held, held))
        self.training_sizes, self.validation_sizes = (
            np.diff(self.known.indptr),
            np.diff(self.held.indptr),
        )
        self.mean_weight = pairs.weights.mean()
        self.known.sort_indices()
        self.people = people.matrix(train.users, len(train.user_ids))
        # An untouched item is judged by its attributes if it has any, and else learnt as unwanted.
        self.has_attributes = things.width > 0
        self.pool = np.arange(self.width - self.has_attributes)
        ids = eye(self.width, dtype=np.float32).multiply(np.arange(self.width) < len(self.pool))
        self.ids = csr_matrix(ids)
        self.described = things.matrix(train.items, len(train.item_ids))
        # The last row is drawn only where there are no attributes, so any item's will do.
        self.things = hstack([self.ids, self.described[np.append(train.touched, 0)]], format="csr")
        self.users = Tower(self.width, people, model.factors, shared)
        self.items = Tower(self.width, things, model.factors, shared)
        self.first_bias = nn.Parameter(torch.zeros(FIRST))
        self.taste = nn.Parameter(torch.zeros(model.factors))
        self.level = nn.Parameter(torch.tensor(-np.log(model.negatives), dtype=torch.float32))
        self.second, self.output = nn.Linear(FIRST, SECOND), nn.Linear(SECOND, 1, bias=False)

    def forward(self, rows: Ints, random: np.random.Generator) -> Tensor:
        given, wanted = Links.from_matrix(self.known[rows]), Links.from_matrix(self.held[rows])
        if self.training:
            hidden = random.random(len(given.weights)) < _HIDDEN_SHARE
            hidden[random.integers(len(hidden))] = True
            given, wanted = given.where(~hidden), given.where(hidden)
        drawn = random.choice(self.pool, (len(wanted.weights), self.model.negatives))
        items, places = np.unique(np.column_stack([wanted.rows.values, drawn]), return_inverse=True)
        things = self.things[items]
        if self.training and self.has_attributes:
            # Some items lose their id, as practice for those that have none.
            things.data[
                (things.indices < self.width) & (random.random(things.nnz) < _ID_DROPOUT)
            ] = 0
        people = user_features(given, self.width, self.people[rows])
        scores = self.scores(people, things, wanted.rows.owners, places)
        labels = torch.zeros_like(scores)
        labels[..., 0] = 1
        # A drawn item that is one of the user's own counts for nothing.
        strange = self.known[rows[wanted.rows.owners][:, None], drawn].toarray() == 0
        weights = np.column_stack([wanted.weights / self.mean_weight, strange])
        return functional.binary_cross_entropy_with_logits(scores, labels, self.tensor(weights))

    def scores(self, people: csr_matrix, things: csr_matrix, users: Ints, items: Ints) -> Tensor:
        """By the dot product, then by the whole network, for a row of `items` per user."""
        # A user's offset would be the same for every item, so it is left out.
        user, _, user_first = self.users(people)
        item, offset, item_first = self.items(things)
        who, what = self.tensor(users)[:, None], self.tensor(items)
        pick = functional.embedding
        shallow = (
            (pick(who, user + self.taste) * pick(what, item)).sum(-1) + offset[what] + self.level
        )
        first = pick(who, user_first + self.first_bias) + pick(what, item_first)
        deep = self.output(self.second(first.relu()).relu())[..., 0]
        return torch.stack([shallow, shallow + deep])

    def frozen(self, train: Train, people: Vocabulary, losses: Losses) -> Towers:
        features = self.users.whole(eye(len(self.users.fields), dtype=np.float32, format="csr"))
        features = features[np.append(train.slots, np.arange(self.width, len(features)))]
        if self.has_attributes:
            items = self.items.whole(hstack([self.ids[train.slots], self.described], format="csr"))
        else:
            items = self.items.whole(self.things)[train.slots]
        offset = self.model.factors
        features[:, offset] = 0
        items[:, offset] += self.level.item()
        baseline = torch.cat([self.taste, torch.ones(1), self.first_bias]).numpy()
        layer = torch.column_stack([self.second.weight, self.second.bias]).numpy()
        output = self.output.weight[0].numpy()
        return Towers(
            people, features, baseline, items, layer, output, self.model.candidates, losses
        )

"""Gibbs sampling for a second-order factorisation machine over user and item features.

Every feature has a row `[weight, factors]`. The features of one user, or of one item, fold into
one row `[offset, vector]`, where the offset includes their products with each other, so that
`prediction = user offset + item offset + user vector . item vector`. Given the other side, a
row's error is a quadratic, and the events need one visit per sweep however many features there
are (after Freudenthaler et al., 2011, and Rendle, 2013).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from recproof.arrays import Array, Floats, Ints
from recproof.data.features import Vocabulary
from recproof.models.inputs.links import Links
from recproof.threads import in_blocks, kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

# The priors' own guess at a group's sum of squares, for targets of variance 1.
_SPREAD = 0.1
# Their width at first. Learnt from a random start, they would shrink to nothing for many sweeps.
_FIRST_DEVIATION = 0.2


def fold(features: "csr_matrix", parameters: Floats) -> Floats:
    """Each row's `[offset, vector]`."""
    rows = np.asarray(features @ parameters)
    own = features.power(2) @ np.square(parameters[:, 1:]).sum(axis=1)
    rows[:, 0] += (np.square(rows[:, 1:]).sum(axis=1) - own) / 2
    return rows


def moments(events: Links, others: Floats, unseen: Floats, background: Floats) -> Floats:
    """For each row, the sum of `z z'` over its events, where `z = [1, vector, target - offset]`.

    `unseen` times `background` adds the pairs that stand for "no event".
    """
    sums = unseen[:, None, None] * background
    starts, linked = events.rows.starts, events.rows.values
    in_blocks(
        lambda start, stop: _add_moments(
            starts[start : stop + 1], linked, events.weights, others, sums[start:stop],
            (True,) * len(background), np.ones(len(background)),
        ),
        len(sums),
    )  # fmt: skip
    return sums


def background_of(others: Floats, shares: Floats) -> Floats:
    """The moments of a target of 0 with every one of `others`, each weighted by its share."""
    z = np.column_stack([np.ones(len(others)), others[:, 1:], -others[:, 0]])
    return np.asarray((z.T * shares) @ z)


@dataclass(eq=False)
class Side:
    """The users' or the items' half of the chain. Each group of features learns its own prior."""

    holders: "csr_matrix"
    attributes: int
    groups: Ints
    units: Floats
    parameters: Floats
    rows: Floats
    means: Floats
    precisions: Floats

    @classmethod
    def start(
        cls, vocabulary: Vocabulary, described: "csr_matrix", with_ids: bool,
        units: Floats, random: np.random.Generator,
    ) -> Self:  # fmt: skip
        """Each column is a group, and the ids are the last one.

        `units` gives the size of a weight and of each factor, so that no rating scale is favoured.
        """
        from scipy.sparse import eye, hstack

        ids = eye(described.shape[0], described.shape[0] * with_ids, format="csr")
        features = hstack([described, ids], format="csr")
        groups = np.append(vocabulary.owners, np.full(ids.shape[1], len(vocabulary.columns)))
        parameters = random.normal(0, 0.1, (len(groups), len(units))) * units
        priors = np.zeros((2, groups.max() + 1, len(units)))
        priors[1] = (_FIRST_DEVIATION * units) ** -2
        return cls(
            features.T.tocsr(), vocabulary.width, groups, units, parameters,
            fold(features, parameters), *priors,
        )  # fmt: skip

    @property
    def shared(self) -> Floats:
        """The parameters of the attributes."""
        return self.parameters[: self.attributes]

    def draw_priors(self, random: np.random.Generator) -> None:
        for group, mean in enumerate(self.means):
            members = self.parameters[self.groups == group]
            spread = _SPREAD * self.units**2 + np.square(members - mean).sum(axis=0) + mean**2
            self.precisions[group] = random.gamma(1 + len(members) / 2, 2 / spread)
            count = len(members) + 1
            deviation = (count * self.precisions[group]) ** -0.5
            self.means[group] = random.normal(members.sum(axis=0) / count, deviation)

    def draw(self, sums: Floats, noise: float, random: np.random.Generator) -> None:
        """Draw each parameter in turn, given `moments` and the noise."""
        _draw_parameters(
            self.holders.indptr, self.holders.indices, self.holders.data, self.groups,
            self.means, self.precisions, noise, random.standard_normal(self.parameters.shape),
            sums, self.parameters, self.rows,
        )  # fmt: skip


class Chain:
    """Draws the users, the items and the noise in turn.

    With `negatives`, each user also has a target of 0 with every item that anyone has touched.
    Those pairs together weigh `negatives` times the user's own, and are never listed.
    """

    def __init__(
        self,
        users: Side,
        items: Side,
        targets: Links,
        negatives: float,
        random: np.random.Generator,
    ) -> None:
        self.users, self.items, self.random = users, items, random
        self.by_user, self.by_item = targets, targets.transposed(len(items.rows))
        touched = self.by_item.rows.lengths > 0
        self.unseen, self.shares = negatives * targets.rows.lengths, touched / touched.sum()
        self.count, self.noise = len(targets.weights) * (1 + negatives), users.units[0] ** 2

    def sweep(self, with_priors: bool = True) -> float:
        """Draw everything once. Returns the mean squared error of this draw."""
        users, items = self.users, self.items
        for side in (users, items) if with_priors else ():
            side.draw_priors(self.random)
        sums = moments(
            self.by_user, items.rows, self.unseen, background_of(items.rows, self.shares)
        )
        users.draw(sums, self.noise, self.random)
        sums = moments(
            self.by_item, users.rows, self.shares, background_of(users.rows, self.unseen)
        )
        items.draw(sums, self.noise, self.random)
        signed = np.column_stack([items.rows, np.full(len(items.rows), -1)])
        error = float(((sums @ signed[..., None])[..., 0] * signed).sum())
        self.noise = 1 / self.random.gamma((1 + self.count) / 2, 2 / (users.units[0] ** 2 + error))
        return error / self.count

    def error_on(self, pairs: Links) -> float:
        """The mean squared error of the latest draw on other pairs."""
        users, items = self.users.rows[pairs.rows.owners], self.items.rows[pairs.rows.values]
        predicted = users[:, 0] + items[:, 0] + (users[:, 1:] * items[:, 1:]).sum(axis=1)
        return float(np.mean((pairs.weights - predicted) ** 2))


@kernel
def _add_moments(
    starts: Array, linked: Array, targets: Array, others: Array, sums: Array,
    width: tuple[bool, ...], z: Array,
) -> None:  # fmt: skip
    last = len(width) - 1
    for row in range(len(sums)):
        total = sums[row]
        for place in range(starts[row], starts[row + 1]):
            other = np.uint32(linked[place])
            for f in range(1, last):
                z[f] = others[other, f]
            z[last] = targets[place] - others[other, 0]
            for f in range(len(width)):
                scale = z[f]
                for g in range(len(width)):
                    total[f, g] += scale * z[g]


@kernel
def _draw_parameters(
    starts: Array, holders: Array, values: Array, groups: Array,
    means: Array, precisions: Array, noise: float, normals: Array,
    sums: Array, parameters: Array, rows: Array,
) -> None:  # fmt: skip
    """A step in factor `f` moves a holder's vector by `x`, and its offset by `x * rest`."""
    last = parameters.shape[1]
    for feature in range(len(parameters)):
        for f in range(last):
            old, pull, curvature = parameters[feature, f], 0.0, 0.0
            for place in range(starts[feature], starts[feature + 1]):
                row, x = np.uint32(holders[place]), values[place]
                rest = rows[row, f] - x * old if f else 0.0
                error = sums[row, f, last] + rest * sums[row, 0, last]
                for g in range(last):
                    error -= (sums[row, f, g] + rest * sums[row, 0, g]) * rows[row, g]
                pull += x * error
                bend = sums[row, f, f] + rest * (2 * sums[row, 0, f] + rest * sums[row, 0, 0])
                curvature += x * x * bend
            mean, prior = means[groups[feature], f], precisions[groups[feature], f]
            precision = curvature / noise + prior
            step = (pull / noise + prior * (mean - old)) / precision
            step += normals[feature, f] / np.sqrt(precision)
            parameters[feature, f] += step
            for place in range(starts[feature], starts[feature + 1]):
                row, x = np.uint32(holders[place]), values[place]
                rows[row, 0] += x * step * (rows[row, f] - x * old if f else 0.0)
                rows[row, f] += x * step

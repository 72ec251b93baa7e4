"""A recurrent network over each user's latest events."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from recproof.arrays import Array, Floats
from recproof.data.train import Request, Train
from recproof.errors import ModelError
from recproof.models.base import Range, Space
from recproof.models.inputs.sequences import latest, require_order
from recproof.models.learning.factors import Factors
from recproof.models.neural.settings import Neural
from recproof.models.simd import padded
from recproof.threads import in_blocks, kernel


@dataclass(frozen=True, eq=False)
class Recurrence(Factors):
    """An item's vector ends in its offset.

    Attributes:
        gates: The reset, update and candidate gates' weights, on the item and on the state.
        biases: Their biases, likewise.
    """

    gates: Floats
    biases: Floats
    length: int

    def hidden_states(self, request: Request) -> Floats:
        """Each user's state after their latest events. It is all zeros before the first."""
        recent = latest(request.history.sequences, self.length)
        states = np.zeros((len(request), self.factors), np.float32)
        in_blocks(
            lambda start, stop: _advance(
                states[start:stop], recent.starts[start : stop + 1], recent.values,
                self.item_vectors, self.gates, self.biases, np.empty_like(self.biases),
            ),
            len(request),
        )  # fmt: skip
        return states

    def user_vectors(self, request: Request) -> Floats:
        has_events = request.history.events.lengths > 0
        return padded(np.column_stack([self.hidden_states(request), has_events]))


class Gru(Neural):
    """A gated recurrent unit that predicts the next item (after Hidasi et al., 2016)."""

    name: ClassVar[str] = "gru"
    space: ClassVar[Space] = Neural.space | {"length": Range(5, 100, log=True)}

    learning_rate: float = Field(0.01, gt=0)
    """Adam's step size."""
    length: int = Field(20, ge=1, le=1000)
    """How many of the user's last events to go by."""

    def fit(self, train: Train) -> Recurrence:
        require_order(train, self.name)
        if train.history.events.lengths.max() < 2:
            raise ModelError(
                "gru learns what comes next, but no user has two events to learn from."
            )
        self.require_means(train, len(train.touched), self.factors)
        from recproof.models.neural.recurrent_network import RecurrentNetwork
        from recproof.models.neural.training import train_network

        network, losses = train_network(
            self, lambda: RecurrentNetwork(self, train, self.length), train.seed
        )
        weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
        items = padded(np.column_stack([weights["vectors"], weights["offsets"]])[train.slots])
        gates, biases = (
            np.stack([weights[f"cell.{kind}_ih_l0"], weights[f"cell.{kind}_hh_l0"]])
            for kind in ("weight", "bias")
        )
        return Recurrence(items, self.factors, losses, gates, biases, self.length)


@kernel
def _advance(
    states: Array, starts: Array, items: Array, vectors: Array,
    gates: Array, biases: Array, levels: Array,
) -> None:  # fmt: skip
    """User by user, because BLAS rounds differently for different numbers of users."""
    size = states.shape[1]
    for row in range(len(states)):
        state = states[row]
        for place in range(starts[row], starts[row + 1]):
            item = vectors[items[place]]
            for unit in range(3 * size):
                from_item, from_state = biases[0, unit], biases[1, unit]
                for f in range(size):
                    from_item += gates[0, unit, f] * item[f]
                    from_state += gates[1, unit, f] * state[f]
                levels[0, unit], levels[1, unit] = from_item, from_state
            for f in range(size):
                reset = 1 / (1 + np.exp(-levels[0, f] - levels[1, f]))
                update = 1 / (1 + np.exp(-levels[0, size + f] - levels[1, size + f]))
                candidate = np.tanh(levels[0, 2 * size + f] + reset * levels[1, 2 * size + f])
                state[f] = (1 - update) * candidate + update * state[f]

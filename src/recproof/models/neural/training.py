"""The one training loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from recproof.arrays import Array, Ints
from recproof.models.base import Losses
from recproof.models.neural.settings import Neural

_BATCH, _FEWEST_STEPS = 2048, 16


class Network(nn.Module):
    """Called with some of its rows and a random generator, it gives their mean loss.

    Attributes:
        training_sizes: How many events each row has to learn from.
        validation_sizes: How many it has to be judged on, outside training mode.
    """

    training_sizes: Ints
    validation_sizes: Ints

    def tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, device=next(self.parameters()).device)


Built = TypeVar("Built", bound=Network)


def train_network(model: Neural, build: Callable[[], Built], seed: int) -> tuple[Built, Losses]:
    """The network as it stood after its best epoch, on the CPU."""
    random, losses = np.random.default_rng(seed), Losses()
    with _repeatable(seed):
        network = build().to("cuda" if torch.cuda.is_available() else "cpu")
        optimizer = torch.optim.AdamW(
            network.parameters(), model.learning_rate, weight_decay=model.regularization, fused=True
        )
        # Every step updates every weight, so batches grow with the catalogue to keep time linear.
        batch = max(_BATCH, sum(weights.numel() for weights in network.parameters()) // 256)

        def mean_loss(sizes: Ints, random: np.random.Generator) -> float:
            total = 0.0
            for rows in _batches(sizes, batch, _FEWEST_STEPS if network.training else 1, random):
                with torch.set_grad_enabled(network.training):
                    loss = network(rows, random)
                if network.training:
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                total += loss.item() * sizes[rows].sum()
            return total / int(sizes.sum())

        best = network.state_dict()
        for _ in range(model.epochs):
            network.train()
            training = mean_loss(network.training_sizes, random)
            network.eval()
            if not network.validation_sizes.any():
                losses.add(model, training)
                continue
            losses.add(
                model, training, mean_loss(network.validation_sizes, np.random.default_rng(seed))
            )
            since_best = np.argmin(losses.validation[::-1])
            if since_best == 0:
                best = deepcopy(network.state_dict())
            elif since_best >= model.patience:
                break
        network.load_state_dict(best)
    return network.cpu().requires_grad_(False), losses


def _batches(sizes: Ints, batch: int, fewest: int, random: np.random.Generator) -> list[Ints]:
    rows = random.permutation(np.flatnonzero(sizes))
    return np.array_split(rows, min(len(rows), max(fewest, sizes.sum() // batch)))


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """One thread, so that sums keep their order. The caller's own state is put back after."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)

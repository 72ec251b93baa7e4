"""The settings of a server."""

import ipaddress
import os
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from recproof.errors import InputError, unknown
from recproof.experiments.assignment import Shares
from recproof.settings import Settings

TOKEN = "RECPROOF_TOKEN"
CHAMPION, CHALLENGER, HOLDOUT = ARMS = ("champion", "challenger", "holdout")
NO_EXPERIMENT = "live"
_SHORTEST_TOKEN = 16


def _known_arms(shares: dict[str, float]) -> dict[str, float]:
    for arm in set(shares) - set(ARMS):
        raise unknown("arm", arm, ARMS)
    return {arm: shares[arm] for arm in ARMS if arm in shares}


class Loading(Settings):
    """How a version is opened."""

    blocked: str | None = None
    """A file with an item column: items that nobody may be shown. A server follows its changes."""
    trust_code: bool = False
    """Open a model of your own. That runs code which the store holds."""


class Serving(Loading):
    """How to serve."""

    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs a token in `RECPROOF_TOKEN`."""
    port: int = Field(8000, ge=1, le=65535)
    """The port to listen on."""
    workers: int = Field(1, ge=1, le=256)
    """How many processes answer. Each holds its own copy of the model."""
    split: Annotated[Shares, AfterValidator(_known_arms)] | None = None
    """Shares of users for an experiment, such as champion=45,challenger=45,holdout=10."""
    experiment: str | None = Field(None, pattern=r"^[A-Za-z0-9][\w.-]{0,99}$")
    """The split's name. It salts the assignment, and names the folder of events."""
    impressions: bool = False
    """Record what was shown even when no experiment runs."""
    max_k: int = Field(100, ge=1, le=1000)
    """The longest list in one answer."""
    max_batch: int = Field(1000, ge=1, le=100_000)
    """The most users, history items, blocked items or feedback events in one request."""
    max_body: int = Field(1_000_000, ge=1000)
    """The largest request body, in bytes."""

    @model_validator(mode="after")
    def _named_split(self) -> Self:
        if bool(self.split) != bool(self.experiment) or self.experiment == NO_EXPERIMENT:
            raise ValueError(
                f"A split needs a name of its own, other than '{NO_EXPERIMENT}', as in:\n"
                "  --split champion=50,challenger=50 --experiment spring"
            )
        return self


def is_loopback(host: Any) -> bool:
    """Whether a name or an address is this machine's own, without looking it up."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def token_for(host: str) -> str | None:
    """The token that callers must send. It is no flag, since flags show in the process list."""
    token = os.environ.get(TOKEN, "").strip()
    if len(token) < _SHORTEST_TOKEN and (token or not is_loopback(host)):
        raise InputError(
            f"Serving on {host or 'every address'} needs a token of {_SHORTEST_TOKEN} characters "
            f"or more, and {TOKEN} has {len(token)}.\n"
            f"Make one with: export {TOKEN}=$(openssl rand -hex 24)"
        )
    return token or None

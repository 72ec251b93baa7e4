"""What a model is: settings that can be fitted, and a fitted object that can recommend."""

from abc import abstractmethod
from typing import ClassVar, Protocol

from recproof.data.lists import Lists
from recproof.data.train import Request, Train
from recproof.settings import Settings


class Recommender(Protocol):
    """A fitted model. A user's list never depends on who else is in the request."""

    def recommend(self, request: Request) -> Lists: ...


class Model(Settings):
    """A recommender's settings. Fitting returns a fresh object and leaves these untouched."""

    name: ClassVar[str]

    @abstractmethod
    def fit(self, train: Train) -> Recommender:
        """Learn from one training window."""

    @property
    def spec(self) -> str:
        """The text that would make this model, such as `als:factors=32`."""
        given = [name for name in type(self).model_fields if name in self.model_fields_set]
        settings = ",".join(f"{name}={getattr(self, name)}" for name in given)
        return f"{self.name}:{settings}" if settings else self.name
